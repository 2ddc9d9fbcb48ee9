package web

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/refusal"
	"certd/internal/store"
)

// A Query reads a request's query parameters. An empty one counts as absent.
// A fault gives the zero value, and is reported by Close.
type Query struct {
	limits  intake.Limits
	values  url.Values
	refused *refusal.Error
}

// Query starts reading the query parameters.
func (c *Call) Query() *Query {
	q := &Query{limits: c.gate.notary.Limits}
	if raw := c.Request.URL.RawQuery; raw != "" {
		var err error
		if q.values, err = url.ParseQuery(raw); err != nil {
			q.refused = refusal.BadRequest.New("the query is unreadable: %v", err)
		}
	}
	return q
}

// Close refuses the parameters that nobody asked for, and returns the first fault.
func (q *Query) Close() error {
	if len(q.values) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(q.values)))
		q.refused = nil
		q.fault(refusal.Kind{Status: refusal.BadRequest.Status, Code: "UNKNOWN_PARAMETER"}, name, "is not known here")
	}
	if q.refused == nil {
		return nil
	}
	return q.refused
}

func (q *Query) fault(kind refusal.Kind, name, what string) {
	if q.refused == nil {
		q.refused = kind.New("the query parameter %q %s", name, what)
		q.refused.Places = []refusal.Place{{Pointer: canon.Pointer("", name), Detail: q.refused.Detail}}
	}
}

// Fault refuses a parameter.
func (q *Query) Fault(name, what string) { q.fault(refusal.BadRequest, name, what) }

// Name returns a parameter that must be fit to be an id.
func (q *Query) Name(name string) string {
	values := q.values[name]
	delete(q.values, name)
	switch {
	case len(values) == 0:
	case len(values) > 1:
		q.Fault(name, "is given more than once")
	case !utf8.ValidString(values[0]):
		q.Fault(name, "is not UTF-8")
	case q.limits.CheckName(values[0]) != "":
		q.fault(refusal.Invalid, name, q.limits.CheckName(values[0]))
	default:
		return values[0]
	}
	return ""
}

// OneOf returns a parameter that must be among choices, or "".
func (q *Query) OneOf(name string, choices ...string) string {
	s := q.Name(name)
	if s != "" && !slices.Contains(choices, s) {
		q.Fault(name, "must be one of "+strings.Join(choices, ", "))
		return ""
	}
	return s
}

// Choice is OneOf for a named type.
func Choice[T ~string](q *Query, name string, choices ...T) T {
	texts := make([]string, len(choices))
	for i, choice := range choices {
		texts[i] = string(choice)
	}
	return T(q.OneOf(name, texts...))
}

// Bool returns a parameter that is true or false.
func (q *Query) Bool(name string) bool { return q.OneOf(name, "true", "false") == "true" }

// Int returns a whole number from low to high, or fallback if it is absent.
func (q *Query) Int(name string, low, high, fallback int64) int64 {
	s := q.Name(name)
	if s == "" {
		return fallback
	}
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil || n < low || n > high {
		q.Fault(name, "must be a whole number from "+strconv.FormatInt(low, 10)+" to "+strconv.FormatInt(high, 10))
		return fallback
	}
	return n
}

// Time returns an RFC 3339 time, or the zero time.
func (q *Query) Time(name string) time.Time {
	s := q.Name(name)
	// A zone typed as +02:00 arrives with a space for its plus.
	t, ok := intake.ParseTime(strings.ReplaceAll(s, " ", "+"))
	if s != "" && !ok {
		q.Fault(name, intake.TimeHint)
	}
	return t
}

// Hash returns a hash, or nil.
func (q *Query) Hash(name string) *canon.Digest {
	s := q.Name(name)
	if s == "" {
		return nil
	}
	hash, ok := parseHash(s)
	if !ok {
		q.Fault(name, intake.HashHint)
	}
	return &hash
}

// parseHash reads a hash in a URL, where its prefix may be left out.
func parseHash(s string) (canon.Digest, bool) {
	return canon.ParseDigest(canon.DigestPrefix + strings.TrimPrefix(strings.ToLower(s), canon.DigestPrefix))
}

// Period reads from and to.
func (q *Query) Period() store.Period {
	p := store.Period{From: q.Time("from"), To: q.Time("to")}
	if !p.To.IsZero() && p.To.Before(p.From) {
		q.Fault("to", "must not be before from")
	}
	return p
}

// Facet reads the few-valued filters of records.
func (q *Query) Facet() store.Facet {
	return store.Facet{AppID: q.Name("appId"), Provider: q.Name("provider"), Model: q.Name("model"), Kind: Choice(q, "kind", cer.Kinds...), Principal: q.Name("principal")}
}

// RecordFilter reads every filter of records.
func (q *Query) RecordFilter() store.RecordFilter {
	return store.RecordFilter{ExecutionID: q.Name("executionId"), WorkflowID: q.Name("workflowId"),
		ConversationID: q.Name("conversationId"), Subject: q.Name("subject"), Facet: q.Facet(), Period: q.Period()}
}

// ProjectFilter reads every filter of projects.
func (q *Query) ProjectFilter() store.ProjectFilter {
	return store.ProjectFilter{AppName: q.Name("appName"), Tag: q.Name("tag"), Words: q.Name("q"), Holding: q.Hash("certificateHash"), Period: q.Period()}
}
