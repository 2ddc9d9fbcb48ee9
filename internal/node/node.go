// Package node wires certd's parts into one running replica.
package node

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/go-chi/cors"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"

	"certd/internal/anchor"
	"certd/internal/api"
	"certd/internal/attest"
	"certd/internal/console"
	"certd/internal/intake"
	"certd/internal/nexart"
	"certd/internal/notary"
	"certd/internal/otlp"
	"certd/internal/refusal"
	"certd/internal/store"
	"certd/internal/verify"
	"certd/internal/web"
)

// Config is all that a replica is told.
type Config struct {
	Store store.Config
	// Trust is whom POST /verify trusts besides this node, whose keys are added to it.
	Trust       verify.Trust
	Limits      intake.Limits
	Load        web.Limits
	CORSOrigins []string
	Anchors     anchor.Config
	// SweepInterval is the time between looks for expired actions and for records past their retention.
	SweepInterval time.Duration
	Log           *zap.Logger
	// Clock defaults to time.Now.
	Clock func() time.Time
}

// A Node is one replica.
type Node struct {
	Notary  *notary.Notary
	Handler http.Handler
	Metrics *prometheus.Registry

	store      *store.Store
	log        *zap.Logger
	draining   atomic.Bool
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open connects to the database and starts the background work.
func Open(ctx context.Context, c Config) (*Node, error) {
	if c.Trust.Keys == nil {
		c.Trust.Keys = attest.KeySet{}
	}
	if err := c.Trust.Keys.Add(c.Store.Keyring.Document()); err != nil {
		return nil, err
	}
	s, err := store.Open(ctx, c.Store)
	if err != nil {
		return nil, err
	}
	n := &Node{store: s, log: c.Log, Metrics: prometheus.NewRegistry(),
		Notary: notary.New(notary.Config{Store: s, Keyring: c.Store.Keyring, Trust: c.Trust, Limits: c.Limits, Clock: c.Clock})}
	n.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	n.Metrics.MustRegister(s.Collectors()...)
	n.Handler = n.routes(c)

	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.startBackground(ctx, c)
	return n, nil
}

func (n *Node) routes(c Config) http.Handler {
	gate := web.NewGate(n.Notary, c.Load, c.Log, n.Metrics)
	r := chi.NewRouter()
	r.Use(gate.Observe, middleware.GetHead)
	if len(c.CORSOrigins) > 0 {
		// Without credentials, so another origin can use an API key but never the console's cookie.
		r.Use(cors.Handler(cors.Options{
			AllowedOrigins: c.CORSOrigins,
			AllowedMethods: []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete},
			AllowedHeaders: []string{"Authorization", "Content-Type", "Content-Encoding", "Idempotency-Key", "Prefer"},
			ExposedHeaders: []string{"X-Request-Id", "Retry-After", "Content-Disposition"},
			MaxAge:         600,
		}))
	}
	api.Mount(r, gate, n.Notary, n.ready)
	nexart.Mount(r, gate, n.Notary)
	otlp.Mount(r, gate, n.Notary)
	console.Mount(r, gate, n.Notary)
	return r
}

func (n *Node) ready(ctx context.Context) error {
	if n.draining.Load() {
		return refusal.Kind{Status: http.StatusServiceUnavailable, Code: "DRAINING"}.New("this replica is stopping")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return n.store.Ping(ctx)
}

// Drain makes the readiness check fail, so that a load balancer sends no more traffic.
func (n *Node) Drain() { n.draining.Store(true) }

// Close stops the background work, finishes the commits under way and disconnects.
func (n *Node) Close() {
	n.stop()
	n.background.Wait()
	n.store.Close()
}
