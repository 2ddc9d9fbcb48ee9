// Package web is what every HTTP route of certd shares: request ids, logs and
// metrics, API keys, limits on bodies and rates, and the meaning of errors.
package web

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/auth"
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
