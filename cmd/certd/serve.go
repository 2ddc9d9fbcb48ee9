package main

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"certd/internal/localpg"
	"certd/internal/node"
	"certd/internal/parallel"
	"certd/internal/release"
)

type serveCommand struct {
	Listen              string `default:"127.0.0.1:8080" help:"The address of the API and the console."`
	MetricsListen       string `placeholder:"ADDRESS" help:"An address for /metrics and, from this machine only, /debug/pprof. Off unless set."`
	databaseFlags       `embed:""`
	ReadDatabaseURL     string `name:"read-database-url" xor:"standby" placeholder:"URL" help:"A standby for lists and exports."`
	ReadDatabaseURLFile string `name:"read-database-url-file" xor:"standby" placeholder:"FILE" help:"Read --read-database-url from a file."`
	bootstrapFlags      `embed:""`

	TLSCert       string        `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain."`
	TLSKey        string        `name:"tls-key" and:"tls" placeholder:"FILE" help:"The certificate's private key."`
	CORSOrigin    []string      `name:"cors-origin" placeholder:"ORIGIN" help:"A web origin whose pages may call the API."`
	TrustedKeys   []string      `placeholder:"FILE" help:"Key documents of other nodes, whose receipts /verify is to accept."`
	SweepInterval time.Duration `default:"1m" help:"Time between looks for expired actions and for records past their retention."`
	DrainDelay    time.Duration `default:"0s" help:"On a stop, how long to go on serving while /readyz fails."`
	LogLevel      zapcore.Level `default:"info" help:"debug, info, warn or error. info has a line for each request."`

	anchorFlags `embed:"" group:"Outside anchors"`
	limitFlags  `embed:"" group:"Limits"`
}

// stopTime is how long requests under way get to finish.
const stopTime = 30 * time.Second

// newLogger writes JSON lines, all of them: zap's production preset would drop repeats.
func newLogger(level zapcore.Level) (log *zap.Logger, flush func() error) {
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	out := &zapcore.BufferedWriteSyncer{WS: zapcore.AddSync(struct{ io.Writer }{os.Stderr}), FlushInterval: 100 * time.Millisecond}
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(encoding), out, level)), out.Stop
}

func (c serveCommand) config() (config node.Config, err error) {
	config.CORSOrigins, config.SweepInterval = c.CORSOrigin, c.SweepInterval
	if config.Limits, config.Load, err = c.limits(); err != nil {
		return config, err
	}
	if c.SweepInterval <= 0 {
		return config, errors.New("--sweep-interval must be above zero")
	}
	if config.Anchors, err = c.anchors(); err != nil {
		return config, err
	}
	config.Trust, err = loadTrust(c.TrustedKeys, c.Witness, c.TSARoot)
	return config, err
}

func (c serveCommand) Run(ctx context.Context) (err error) {
	config, err := c.config()
	if err != nil {
		return unusable(err)
	}
	chosenKey, err := c.chosenKey()
	if err != nil {
		return unusable(err)
	}
	readURL, err := secretFrom(c.ReadDatabaseURL, c.ReadDatabaseURLFile)
	if err != nil {
		return unusable(err)
	}
	// The port comes first, so that a start that cannot have it leaves nothing behind.
	listener, scheme, err := c.listener()
	if err != nil {
		return err
	}
	defer listener.Close()
	parallel.LeaveRoomForIO()
	log, flush := newLogger(c.LogLevel)
	defer func() { _ = flush() }()

	d, err := c.open(ctx, localpg.Start, log)
	if err != nil && ctx.Err() != nil {
		return errors.New("stopped before the database was ready")
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.stop()) }()
	config.Log, config.Store = log, d.Config
	config.Store.ReadURL = readURL
	n, err := node.Open(ctx, config)
	if err != nil {
		return err
	}
	defer n.Close()
	keyFile, err := c.bootstrap(ctx, n.Notary, chosenKey, log)
	if err != nil {
		return err
	}
	return c.serve(ctx, n, log, listener, func() { greet(scheme, listener.Addr().(*net.TCPAddr), keyFile) })
}

func (c serveCommand) listener() (listener net.Listener, scheme string, err error) {
	if c.TLSCert == "" && c.TLSKey == "" {
		listener, err = listen("--listen", c.Listen)
		return listener, "http", err
	}
	secure, err := tlsConfig(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, "", unusable(err)
	}
	listener, err = listen("--listen", c.Listen)
	return tls.NewListener(listener, secure), "https", err
}

func (c serveCommand) serve(ctx context.Context, n *node.Node, log *zap.Logger, listener net.Listener, serving func()) error {
	failed := make(chan error, 2)
	server := newServer(lastOnceDone(ctx, n.Handler), log)
	if c.MetricsListen != "" {
		metricsListener, err := listen("--metrics-listen", c.MetricsListen)
		if err != nil {
			return err
		}
		metrics := newServer(metricsHandler(n.Metrics), log)
		defer metrics.Close()
		log.Info("serving metrics", zap.Stringer("address", metricsListener.Addr()))
		go func() { failed <- metrics.Serve(metricsListener) }()
	}
	go func() { failed <- server.Serve(listener) }()
	log.Info("serving", zap.Stringer("address", listener.Addr()), zap.String("version", release.Version))
	serving()

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	n.Drain()
	log.Info("stopping")
	time.Sleep(c.DrainDelay)
	server.RegisterOnShutdown(func() { log.Info("finishing the requests under way") })
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTime)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		log.Warn("cutting off the requests that did not finish in time")
		return server.Close()
	}
	return nil
}
