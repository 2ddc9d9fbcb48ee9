package web

import (
	"net"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"

	"certd/internal/canon"
	"certd/internal/intake"
	"certd/internal/refusal"
)

// Param returns a part of the path, decoded.
func (c *Call) Param(name string) string {
	value := chi.URLParam(c.Request, name)
	// chi matches on the raw path whenever decoding it would lose something, such as %2F.
	if decoded, err := url.PathUnescape(value); err == nil && c.Request.URL.RawPath != "" {
		return decoded
	}
	return value
}

// HashParam returns the hash in the path.
func (c *Call) HashParam() (canon.Digest, error) {
	hash, ok := parseHash(c.Param("hash"))
	if !ok {
		return hash, refusal.BadRequest.New("the hash in the path %s", intake.HashHint)
	}
	return hash, nil
}

// IDParam returns the id in the path.
func (c *Call) IDParam() (string, error) { return c.name("the id in the path", c.Param("id")) }

// RetryID returns the Idempotency-Key header, which stands in for a write's missing id.
func (c *Call) RetryID() (string, error) {
	return c.name("the header Idempotency-Key", c.Request.Header.Get("Idempotency-Key"))
}

func (c *Call) name(what, value string) (string, error) {
	if fault := c.gate.notary.Limits.CheckName(value); fault != "" {
		return "", refusal.Invalid.New("%s %s", what, fault)
	}
	return value, nil
}

// Origin is where the caller reached certd. A forged X-Forwarded-Proto changes only what the forger is shown.
func (c *Call) Origin() string {
	if c.Request.TLS != nil || c.Request.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + c.Request.Host
	}
	return "http://" + c.Request.Host
}

func (c *Call) bearer() string {
	if scheme, secret, _ := strings.Cut(c.Request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return ""
}

// address ignores forwarding headers, since any client can send them.
func (c *Call) address() string {
	address, _, _ := net.SplitHostPort(c.Request.RemoteAddr)
	return address
}
