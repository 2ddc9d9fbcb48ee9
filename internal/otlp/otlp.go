// Package otlp takes OpenTelemetry traces and logs over OTLP/HTTP, and seals a
// record for each span or event that is about a model, a tool or an agent.
package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"certd/internal/auth"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/notary"
	"certd/internal/parallel"
	"certd/internal/refusal"
	"certd/internal/web"
)

// Mount adds the routes to r, which must be under gate.Observe.
func Mount(r chi.Router, gate *web.Gate, n *notary.Notary) {
	r.Route("/otlp", func(r chi.Router) {
		for path, s := range map[string]*signal{"/v1/traces": traces, "/v1/logs": logs} {
			r.Post(path, gate.Serve(gate.Keyed(func(c *web.Call) error { return export(c, n, s) }, auth.Seal), writeStatus))
		}
		// An SDK that is given the endpoint sends its metrics there too.
		r.NotFound(gate.Serve(func(*web.Call) error {
			return refusal.NotFound.New("certd takes only /otlp/v1/traces and /otlp/v1/logs; for metrics, set OTEL_METRICS_EXPORTER=none")
		}, writeStatus))
	})
}

// An encoding is JSON or protobuf. A reply is in the encoding of its request.
type encoding struct {
	contentType string
	open        func(data []byte) cursor
	// exported is the reply to an export, and status the reply to one that failed whole.
	exported func(counter string, rejected int, message string) []byte
	status   func(code int, message string) []byte
}

func encodingOf(c *web.Call) *encoding {
	if strings.Contains(strings.ToLower(c.Request.Header.Get("Content-Type")), "protobuf") {
		return &protobufEncoding
	}
	return &jsonEncoding
}

func export(c *web.Call, n *notary.Notary, s *signal) error {
	e := encodingOf(c)
	items, err := readItems(c, e, s, n.Limits)
	if err != nil {
		return err
	}
	drafts, faults := make([]*cer.Draft, len(items)), make([]error, len(items))
	parallel.Each(len(items), func(i int) { drafts[i], faults[i] = translate(s, e, n.Limits, items[i]) })

	var sealed []int
	equal := map[string]int{}
	for i, d := range drafts {
		if d == nil || faults[i] != nil {
			continue
		}
		if sealed = append(sealed, i); s == logs {
			equal[d.ExecutionID]++
			d.ExecutionID += "-" + strconv.Itoa(equal[d.ExecutionID])
		}
	}
	var outage error
	n.SealEach(c.Context(), c.Key, len(sealed), func(i int) (intake.Record, error) {
		return intake.Record{Draft: *drafts[sealed[i]]}, nil
	}, func(i int, _ notary.Package, err error) {
		// A client never retries a partial success, so what may pass must fail the whole request.
		if faults[sealed[i]] = err; err != nil && outage == nil && c.Problem(err).Status >= http.StatusInternalServerError {
			outage = err
		}
	})
	if outage != nil {
		return outage
	}
	rejected, message := summarize(s, faults)
	return c.Send(http.StatusOK, e.contentType, e.exported(s.counter, rejected, message))
}

func readItems(c *web.Call, e *encoding, s *signal, limits intake.Limits) ([]item, error) {
	read := c.Text
	if e == &protobufEncoding {
		read = c.Bytes
	}
	data, err := read(limits.BundleBytes)
	if err != nil || len(data) == 0 {
		return nil, err
	}
	r := newReader(e, data, limits)
	items := r.split(s)
	switch err := r.err(); {
	case errors.Is(err, errTooMany):
		return nil, refusal.TooLarge.New("%v; send smaller batches", err)
	case err != nil:
		return nil, refusal.BadRequest.New("the body is unreadable as OTLP in %s: %v", e.contentType, err)
	}
	size := 0
	for _, it := range items {
		size += len(it.data) + len(it.resource.kept.json) + len(it.scope.json)
	}
	if size > limits.BundleBytes {
		return nil, refusal.TooLarge.New("with its resource and scope copied into each record, this export is over %d bytes; send smaller batches", limits.BundleBytes)
	}
	return items, nil
}

// summarize counts the faults, and describes the first few by their place in the request.
func summarize(s *signal, faults []error) (rejected int, message string) {
	const mostNamed = 5
	var named []string
	for i, err := range faults {
		if err == nil {
			continue
		}
		if rejected++; rejected <= mostNamed {
			named = append(named, fmt.Sprintf("%s %d: %v", s.noun, i+1, err))
		}
	}
	return rejected, strings.Join(named, "; ")
}

// rpcCodes are the codes of google.rpc.Status, by HTTP status.
var rpcCodes = map[int]int{
	http.StatusNotFound:              5,
	http.StatusForbidden:             7,
	http.StatusRequestEntityTooLarge: 8,
	http.StatusTooManyRequests:       8,
	http.StatusInternalServerError:   13,
	http.StatusServiceUnavailable:    14,
	http.StatusUnauthorized:          16,
}

func writeStatus(c *web.Call, p web.Problem) {
	const invalidArgument = 3
	if p.Status == http.StatusRequestTimeout { // after which OTLP forbids a retry, so the spans would be lost
		p.Status = http.StatusServiceUnavailable
	}
	e := encodingOf(c)
	_ = c.Send(p.Status, e.contentType, e.status(cmp.Or(rpcCodes[p.Status], invalidArgument), p.Detail)) // Send never fails
}
