package web

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"
	"go.uber.org/zap"

	"certd/internal/refusal"
)

var noSniff, noStore = []string{"nosniff"}, []string{"no-store"}

// Observe is the outermost middleware. It makes the Call, contains panics, and writes the log line and the metrics.
func (g *Gate) Observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := binary.BigEndian.AppendUint64(make([]byte, 0, 8), rand.Uint64())
		c := &Call{ResponseWriter: w, Request: r, ID: hex.EncodeToString(id), gate: g}
		header := w.Header()
		header["X-Request-Id"], header["X-Content-Type-Options"], header["Cache-Control"] = []string{c.ID}, noSniff, noStore

		began := time.Now()
		defer func() {
			broken := false
			if cause := recover(); cause != nil {
				if cause != http.ErrAbortHandler { //nolint:errorlint // a sentinel passed to panic, never wrapped
					g.log.Error("panic", zap.String("requestId", c.ID), zap.Any("cause", cause), zap.Stack("stack"))
				}
				if broken = c.status != 0; !broken {
					c.fail(errors.New("the handler panicked"), WriteProblem)
				}
			}
			g.budget.release(c)
			g.record(c, time.Since(began))
			if broken {
				panic(http.ErrAbortHandler) // so that half a reply cannot pass for a whole one
			}
		}()
		next.ServeHTTP(c, r)
	})
}

// fail replies with an error, or breaks the connection if the reply has begun.
func (c *Call) fail(err error, write func(*Call, Problem)) {
	if c.err = err; c.status != 0 {
		panic(http.ErrAbortHandler)
	}
	problem := c.Problem(err)
	switch problem.Status {
	case http.StatusUnauthorized:
		challenge := `Bearer realm="certd"`
		if c.bearer() != "" {
			challenge += `, error="invalid_token"`
		}
		c.Header().Set("WWW-Authenticate", challenge)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.Header().Set("Retry-After", "1")
	}
	c.Header().Del("Content-Disposition")
	write(c, problem)
}

// record logs the route's pattern and not the path, and a refusal's code and not its text: either could hold a user's names.
func (g *Gate) record(c *Call, took time.Duration) {
	route, method := chi.RouteContext(c.Context()).RoutePattern(), c.Request.Method
	if route == "" || c.status == http.StatusMethodNotAllowed {
		route, method = "unmatched", "other"
	}
	g.requests.WithLabelValues(method, route, strconv.Itoa(c.status)).Inc()
	g.durations.WithLabelValues(method, route).Observe(took.Seconds())

	refused, isRefusal := errors.AsType[*refusal.Error](c.err)
	level := zap.InfoLevel
	switch {
	case !isRefusal && (c.status >= 500 || (c.err != nil && c.status < 400)):
		level = zap.ErrorLevel
	case route == "/healthz" || route == "/readyz":
		level = zap.DebugLevel
	case isRefusal && refused.Status >= 500: // shedding load is a decision, not a failure
		level = zap.WarnLevel
	}
	line := g.log.Check(level, "request")
	if line == nil {
		return
	}
	fields := append(make([]zap.Field, 0, 9), zap.String("requestId", c.ID), zap.String("method", method), zap.String("route", route),
		zap.Int("status", c.status), zap.Int64("bytes", c.sent), zap.Int64("micros", took.Microseconds()))
	if c.Key != nil {
		fields = append(fields, zap.String("tenant", c.Key.Tenant.Name), zap.String("keyId", c.Key.ID))
	}
	if isRefusal {
		fields = append(fields, zap.String("code", refused.Code))
	} else if c.err != nil {
		fields = append(fields, zap.String("error", c.err.Error()))
	}
	line.Write(fields...)
}
