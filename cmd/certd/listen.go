package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
)

func listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		return nil, unusable(fmt.Errorf("%s must be a host and a port, as in 127.0.0.1:8080", flag))
	} else if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
}

// tlsConfig reads the certificate again when its file changes, so that a renewal needs no restart.
func tlsConfig(certFile, keyFile string) (*tls.Config, error) {
	var mu sync.Mutex
	var current *tls.Certificate
	var changed time.Time
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		info, err := os.Stat(certFile)
		if err == nil && (current == nil || !info.ModTime().Equal(changed)) {
			var next tls.Certificate
			if next, err = tls.LoadX509KeyPair(certFile, keyFile); err == nil {
				current, changed = &next, info.ModTime()
			}
		}
		if current == nil {
			return nil, fmt.Errorf("read the TLS certificate of --tls-cert and --tls-key: %w", err)
		}
		return current, nil // the last whole pair, while a renewal is half written
	}
	_, err := load(nil)
	return &tls.Config{GetCertificate: load, MinVersion: tls.VersionTLS12}, err
}

// newServer bounds what no handler does. Handlers extend the read deadline while a body keeps arriving.
func newServer(h http.Handler, log *zap.Logger) *http.Server {
	return &http.Server{Handler: h, ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: zap.NewStdLog(log)}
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

func metricsHandler(metrics prometheus.Gatherer) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	// Not pprof.Cmdline: the command line may hold secrets.
	for path, profile := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		mux.HandleFunc("GET /debug/pprof/"+path, func(w http.ResponseWriter, r *http.Request) {
			if from, _ := netip.ParseAddrPort(r.RemoteAddr); !from.Addr().IsLoopback() {
				http.Error(w, "profiles are served only to this machine", http.StatusForbidden)
				return
			}
			profile(w, r)
		})
	}
	return mux
}
