package notary

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/parallel"
	"certd/internal/project"
	"certd/internal/refusal"
	"certd/internal/store"
)

// SpanExecutionID is the executionId of a span's record.
func SpanExecutionID(traceID, spanID string) string { return "otel-" + traceID + "-" + spanID }

var traceIDPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

// BundleTrace registers a project of the records that a trace has so far. The
// project follows from those records and the title alone, so a repeat finds it stored.
func (n *Notary) BundleTrace(ctx context.Context, key *auth.Key, traceID, title string) (Package, error) {
	if traceID = strings.ToLower(traceID); !traceIDPattern.MatchString(traceID) {
		return Package{}, refusal.Invalid.New("must be 32 hex digits").At("/traceId")
	}
	steps, err := n.traceSteps(ctx, key, traceID)
	if err != nil {
		return Package{}, err
	}
	data := traceBundle(traceID, cmp.Or(title, "Trace "+traceID), inTraceOrder(steps))
	if len(data)+packageOverhead > n.Limits.BundleBytes {
		return Package{}, n.traceTooLarge()
	}
	bundle, err := canon.Parse(data)
	if err != nil {
		return Package{}, fmt.Errorf("bundle a trace: %w", err)
	}
	return n.Register(ctx, key, intake.Project{Bundle: bundle})
}

func (n *Notary) traceTooLarge() error {
	return refusal.TooLarge.New("this trace would make a project of over %d bytes; export its records by workflowId", n.Limits.BundleBytes)
}

// A traceStep is the record of a span or of a log event.
type traceStep struct {
	cer.Record
	label, kind, principal string
	// parent is the executionId that the record of the enclosing span would have.
	parent string
	start  uint64
	// logIndex is set for a log event, since those of one call often share a time.
	logIndex int64
	visited  bool
}

// traceSteps reads the records of a trace, all of which the key must be able to read.
func (n *Notary) traceSteps(ctx context.Context, key *auth.Key, traceID string) ([]*traceStep, error) {
	page := store.FirstPage(n.Limits.Steps + 1)
	page.Ascending = true
	// From the primary, since a span that was acknowledged must be in the project.
	rows, err := n.store.Records(ctx, key.Tenant, store.SeeAll, store.RecordFilter{WorkflowID: traceID}, page)
	switch {
	case err != nil:
		return nil, err
	case !slices.ContainsFunc(rows, func(r store.RecordSummary) bool { return key.CanRead(r.AppID, r.Principal) }):
		return nil, notFound("trace")
	case len(rows) > n.Limits.Steps:
		return nil, refusal.TooMany.New("this trace has over %d records, the most that a project may have; export them by workflowId", n.Limits.Steps)
	}
	indexes := make([]int64, len(rows))
	for i, row := range rows {
		indexes[i] = row.Index
	}
	var entries []*store.Entry
	for size := 0; len(indexes) > 0; {
		var more []*store.Entry
		if more, indexes, err = n.store.EntryPage(ctx, key.Tenant, indexes); err != nil {
			return nil, err
		}
		for _, e := range more {
			size += len(e.Body)
		}
		if entries = append(entries, more...); size > n.Limits.BundleBytes {
			return nil, n.traceTooLarge()
		}
	}

	steps, errs := make([]*traceStep, len(entries)), make([]error, len(entries))
	parallel.Each(len(entries), func(i int) { steps[i], errs[i] = n.traceStep(key.Tenant, traceID, entries[i]) })
	steps = slices.DeleteFunc(steps, func(s *traceStep) bool { return s == nil })
	switch err := cmp.Or(errs...); {
	case err != nil:
		return nil, err
	case len(steps) == 0:
		return nil, notFound("trace")
	case slices.ContainsFunc(steps, func(s *traceStep) bool { return !key.CanRead(s.AppID, s.principal) }):
		return nil, refusal.Forbidden.New("this trace has records that this key cannot read; use a key that has read on each of its services")
	}
	return steps, nil
}

// traceStep checks a stored record. It returns nil for one that is erased, or only shares the trace's workflowId.
func (n *Notary) traceStep(t auth.Tenant, traceID string, e *store.Entry) (*traceStep, error) {
	if e.Body == nil {
		return nil, nil
	}
	record, errRecord := checkedRecord(e)
	receipt, errReceipt := n.checkedReceipt(t.Name, e)
	otel := record.Get("snapshot").Get("otel")
	if err := cmp.Or(errRecord, errReceipt); err != nil || !otel.Get("traceId").Is(traceID) {
		return nil, err
	}
	s := &traceStep{Record: cer.Read(record), label: otel.Get("name").Text(),
		kind: receipt.Get("kind").Text(), principal: receipt.Get("principal").Text()}
	if s.label == "" || n.Limits.CheckName(s.label) != "" {
		s.label = s.Model
	}
	start, parent := otel.Get("startTimeUnixNano"), otel.Get("parentSpanId")
	if !start.Exists() {
		start, parent, s.logIndex = otel.Get("timeUnixNano"), otel.Get("spanId"), e.Index+1
	}
	s.start, _ = strconv.ParseUint(start.Text(), 10, 64) // a record without a time goes first
	s.parent = SpanExecutionID(traceID, parent.Text())
	return s, nil
}

// inTraceOrder sorts steps by their start, and moves a parent ahead of a child whose clock was behind.
func inTraceOrder(steps []*traceStep) []*traceStep {
	slices.SortFunc(steps, func(a, b *traceStep) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.logIndex, b.logIndex),
			cmp.Compare(a.CreatedAt, b.CreatedAt), cmp.Compare(a.ExecutionID, b.ExecutionID))
	})
	byID := make(map[string]*traceStep, len(steps))
	for _, s := range steps {
		byID[s.ExecutionID] = s
	}
	ordered := make([]*traceStep, 0, len(steps))
	for _, s := range steps {
		first := len(ordered)
		for ; s != nil && !s.visited; s = byID[s.parent] {
			s.visited, ordered = true, append(ordered, s)
		}
		slices.Reverse(ordered[first:])
	}
	return ordered
}

func traceBundle(traceID, title string, steps []*traceStep) []byte {
	header := project.Header{Title: title, AppName: steps[0].AppID, FrameworkName: "opentelemetry", StartedAt: steps[0].Timestamp}
	entries, refs := make([][]byte, len(steps)), make([]project.Ref, len(steps))
	bodies, placed := map[canon.Digest][]byte{}, map[string]bool{}
	identity := canon.AppendString(nil, title)
	for i, s := range steps {
		entry := project.Entry{StepID: s.ExecutionID, Sequence: int64(i), Label: s.label, Type: s.kind, RecordedAt: s.CreatedAt}
		// Only an earlier step can be a parent, which also cuts a cycle of spans.
		if placed[s.parent] {
			entry.Parents = []string{s.parent}
		}
		entries[i], refs[i] = entry.JSON(s.Record), project.Ref{StepID: entry.StepID, Hash: s.Hash}
		bodies[s.Hash], placed[s.ExecutionID], identity = s.JSON, true, append(identity, s.Hash[:]...)
		header.StartedAt, header.CompletedAt = min(header.StartedAt, s.Timestamp), max(header.CompletedAt, s.CreatedAt)
	}
	digest := canon.Sum(identity)
	header.ID = "trace-" + traceID + "-" + hex.EncodeToString(digest[:12])
	return project.Build(header, entries).Bundle(refs, bodies)
}
