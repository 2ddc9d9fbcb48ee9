// Package web is what every HTTP route of certd shares: request ids, logs and
// metrics, API keys, limits on bodies and rates, and the meaning of errors.
package web

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"certd/internal/auth"
	"certd/internal/refusal"
)

// A Call is one request and its reply.
type Call struct {
	http.ResponseWriter
	Request *http.Request
	ID      string
	// Key is set once the request is authenticated.
	Key *auth.Key

	gate     *Gate
	status   int
	sent     int64
	reserved int64 // bytes of the budget, charged to payer
	payer    int32
	err      error
}

// A Handler serves a call. If it returns an error before writing, the error becomes the reply.
type Handler func(*Call) error

// Context returns the request's context.
func (c *Call) Context() context.Context { return c.Request.Context() }

// Unwrap lets http.ResponseController reach the connection.
func (c *Call) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// WriteHeader notes the status for the log.
func (c *Call) WriteHeader(status int) {
	if c.status == 0 {
		c.status = status
		c.ResponseWriter.WriteHeader(status)
	}
}

// Write sends part of the reply, giving the client time in proportion to its size.
func (c *Call) Write(data []byte) (int, error) {
	c.WriteHeader(http.StatusOK)
	_ = http.NewResponseController(c.ResponseWriter).SetWriteDeadline(time.Now().Add(3*stallTime + timeFor(len(data))))
	n, err := c.ResponseWriter.Write(data)
	c.sent += int64(n)
	return n, err
}

// Param returns a part of the path, decoded.
func (c *Call) Param(name string) string {
	value := chi.URLParam(c.Request, name)
	// chi matches on the raw path whenever decoding it would lose something, such as %2F.
	if decoded, err := url.PathUnescape(value); err == nil && c.Request.URL.RawPath != "" {
		return decoded
	}
	return value
}

// RetryID returns the Idempotency-Key header, which stands in for a write's missing id.
func (c *Call) RetryID() (string, error) {
	id := c.Request.Header.Get("Idempotency-Key")
	if fault := c.gate.notary.Limits.CheckName(id); fault != "" {
		return "", refusal.Invalid.New("the header Idempotency-Key %s", fault)
	}
	return id, nil
}

// Send replies with a body in parts. A client that has gone is not an error of the server's.
func (c *Call) Send(status int, contentType string, parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if status < http.StatusMultipleChoices {
		if err := c.gate.budget.holdReply(c, int64(size)); err != nil {
			return err
		}
	}
	c.Header()["Content-Type"] = []string{contentType}
	c.Header()["Content-Length"] = []string{strconv.Itoa(size)}
	c.WriteHeader(status)
	for _, part := range parts {
		if len(part) > 0 {
			_, _ = c.Write(part)
		}
	}
	return nil
}

// Lenient are the options for JSON that carries users' text, which may hold half of a surrogate pair.
// Sealed JSON inside a reply keeps its escapes, or it would no longer verify.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true), json.Deterministic(true))

// JSON replies with a value.
func (c *Call) JSON(status int, v any) error {
	data, err := json.Marshal(v, Lenient)
	if err != nil {
		return fmt.Errorf("encode the reply: %w", err)
	}
	return c.Send(status, "application/json", data)
}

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
		c.Header().Set("WWW-Authenticate", `Bearer realm="certd"`)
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
