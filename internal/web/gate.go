package web

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"certd/internal/auth"
	"certd/internal/notary"
	"certd/internal/refusal"
)

// Limits bound the load that callers can put on one process.
type Limits struct {
	// InFlightBytes bounds the request bodies and large replies held at once.
	InFlightBytes int64
	// KeyRate and KeylessRate are requests a second for each key, and for each address without a key. 0 is no limit.
	KeyRate, KeylessRate float64
	// StallTime is how long a request's body may pause. 0 is 10 seconds.
	StallTime time.Duration
}

// DefaultLimits are the limits unless an operator changes them.
var DefaultLimits = Limits{InFlightBytes: 512 << 20, KeylessRate: 1000}

// A Gate lets requests in.
type Gate struct {
	notary *notary.Notary
	log    *zap.Logger
	limits Limits
	budget *budget
	rates  *lru.Cache[string, *rate.Limiter]

	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

// NewGate returns a Gate, and registers its metrics.
func NewGate(n *notary.Notary, limits Limits, log *zap.Logger, metrics prometheus.Registerer) *Gate {
	limits.StallTime = cmp.Or(limits.StallTime, stallTime)
	g := &Gate{notary: n, log: log, limits: limits, budget: newBudget(limits.InFlightBytes),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "certd_http_requests_total",
			Help: "Requests by route and status."}, []string{"method", "route", "status"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "certd_http_request_duration_seconds",
			Help: "Time to answer a request.", Buckets: prometheus.ExponentialBuckets(0.00025, 2, 17)}, []string{"method", "route"}),
	}
	g.rates, _ = lru.New[string, *rate.Limiter](50_000) // fails only for a size below 1
	metrics.MustRegister(g.requests, g.durations, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "certd_request_bytes_in_flight",
		Help: "Bytes of request bodies and large replies that are held now."}, g.budget.inUse))
	return g
}

// Serve adapts a handler. write turns a problem into the reply of the route's protocol.
func (g *Gate) Serve(h Handler, write func(*Call, Problem)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := w.(*Call) // put there by Observe
		c.Request = r
		if err := h(c); err != nil {
			c.fail(err, write)
		}
	}
}

// Keyed requires a live API key, as a bearer token. If verbs are given it must have one
// of them in some scope, so that no body is read for a key that the notary would refuse.
func (g *Gate) Keyed(h Handler, verbs ...auth.Verb) Handler {
	return func(c *Call) error {
		secret := c.bearer()
		if secret == "" {
			return refusal.Unauthorized.New("send an API key in the header Authorization: Bearer <key>")
		}
		key, err := g.Authenticate(c, secret)
		if err != nil {
			return err
		}
		if err := cmp.Or(g.Admit(c, key), key.NeedAny(verbs...)); err != nil {
			return err
		}
		return h(c)
	}
}

// Authenticate returns the live key that has a secret. Each wrong secret costs
// a query, so an address may send them only at the keyless rate.
func (g *Gate) Authenticate(c *Call, secret string) (*auth.Key, error) {
	if g.notary.Remembers(secret) {
		return g.notary.Authenticate(c.Context(), secret)
	}
	guesser := "wrong keys from " + c.address()
	if limiter, ok := g.rates.Peek(guesser); ok && limiter.Tokens() < 1 {
		return nil, rateLimited.New("too many unknown API keys have come from this address; try again")
	}
	key, err := g.notary.Authenticate(c.Context(), secret)
	if _, refused := errors.AsType[*refusal.Error](err); refused {
		_ = g.throttle(guesser, g.limits.KeylessRate) // this one still gets its 401
	}
	return key, err
}

// Admit makes an authenticated key the caller, within its rate.
func (g *Gate) Admit(c *Call, key *auth.Key) error {
	c.Key = key
	return g.throttle(key.ID, g.limits.KeyRate)
}

// Keyless lets anyone in, within the rate for their address.
func (g *Gate) Keyless(h Handler) Handler {
	return func(c *Call) error {
		if err := g.throttle(c.address(), g.limits.KeylessRate); err != nil {
			return err
		}
		return h(c)
	}
}

var rateLimited = refusal.Kind{Status: http.StatusTooManyRequests, Code: "RATE_LIMITED"}

// burstSeconds is how much unused rate a caller can save up.
const burstSeconds = 5

func (g *Gate) throttle(caller string, perSecond float64) error {
	if perSecond <= 0 {
		return nil
	}
	limiter, ok := g.rates.Get(caller)
	if !ok {
		limiter = rate.NewLimiter(rate.Limit(perSecond), max(1, int(burstSeconds*perSecond)))
		if other, found, _ := g.rates.PeekOrAdd(caller, limiter); found {
			limiter = other
		}
	}
	if !limiter.Allow() {
		return rateLimited.New("the limit is %g requests a second; slow down and try again", perSecond)
	}
	return nil
}
