package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"certd/internal/localpg"
	"certd/internal/node"
	"certd/internal/parallel"
	"certd/internal/release"
)

type serveCommand struct {
	Listen              string `default:"127.0.0.1:8080" help:"The address of the API and the console."`
	MetricsListen       string `placeholder:"ADDRESS" help:"An address for /metrics and /debug/pprof. Off unless set."`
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

// tlsConfig is nil for plain HTTP.
func (c serveCommand) tlsConfig() (*tls.Config, error) {
	if c.TLSCert == "" && c.TLSKey == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("read the TLS certificate of --tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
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
	secure, err := c.tlsConfig()
	if err != nil {
		return unusable(err)
	}
	parallel.LeaveRoomForIO()
	log, flush := newLogger(c.LogLevel)
	defer func() { _ = flush() }()

	d, err := c.open(ctx, localpg.Start, log)
	if err != nil {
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
	return c.serve(ctx, n, log, secure, keyFile)
}

func (c serveCommand) serve(ctx context.Context, n *node.Node, log *zap.Logger, secure *tls.Config, keyFile string) error {
	failed := make(chan error, 2)
	server, scheme := newServer(lastOnceDone(ctx, n.Handler), log), "http"
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	if secure != nil {
		listener, scheme = tls.NewListener(listener, secure), "https"
	}
	if c.MetricsListen != "" {
		metricsListener, err := net.Listen("tcp", c.MetricsListen)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --metrics-listen", err)
		}
		metrics := newServer(metricsHandler(n), log)
		defer metrics.Close()
		log.Info("serving metrics", zap.Stringer("address", metricsListener.Addr()))
		go func() { failed <- metrics.Serve(metricsListener) }()
	}
	go func() { failed <- server.Serve(listener) }()
	log.Info("serving", zap.Stringer("address", listener.Addr()), zap.String("version", release.Version))
	greet(scheme, listener.Addr().(*net.TCPAddr), keyFile)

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

// lastOnceDone makes each reply its connection's last once ctx has ended. Clients that hold a
// connection then move to another replica during the drain, and not when it closes under a request.
func lastOnceDone(ctx context.Context, h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ctx.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		h.ServeHTTP(w, r)
	})
}

// newServer bounds what no handler does. Handlers extend the read deadline while a body keeps arriving.
func newServer(h http.Handler, log *zap.Logger) *http.Server {
	return &http.Server{Handler: h, ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: zap.NewStdLog(log)}
}

func metricsHandler(n *node.Node) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(n.Metrics, promhttp.HandlerOpts{}))
	// Not pprof.Cmdline: the command line may hold secrets.
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return mux
}
