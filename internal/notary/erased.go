package notary

import (
	"cmp"
	"context"
	"slices"

	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/store"
	"certd/internal/verify"
)

// An ErasedError says that what was asked for is gone for good.
type ErasedError struct {
	// Erasure is the package of the event that says so. It is nil for a write, and for a workflow.
	Erasure *Package
}

func (e *ErasedError) Error() string {
	if e.Erasure == nil {
		return "what was stored under this id was erased, and the id cannot be used again"
	}
	return "this was erased at " + e.Erasure.Signer().AttestedAt
}

// erased returns the error for an entry without a body. Its erasure is of the same app, so it decides who may know.
func (n *Notary) erased(ctx context.Context, key *auth.Key, e *store.Entry, what string) error {
	erasures, err := erasuresOf(ctx, n.store.Reader, key.Tenant, []*store.Entry{e})
	if err != nil {
		return err
	}
	if len(erasures) == 0 {
		return tampered(e, "has no content and no erasure")
	}
	event, _ := canon.Parse(erasures[0].Artifact) // a damaged event belongs to no app
	if !key.CanRead(cer.Read(event).AppID, packageOf(e).Signer().Principal) {
		return notFound(what)
	}
	return &ErasedError{Erasure: &erasures[0]}
}

// erasuresOf returns the erasures that the entries name, in the log's order.
func erasuresOf(ctx context.Context, r store.Reader, t auth.Tenant, entries []*store.Entry) ([]Package, error) {
	var indexes []int64
	for _, e := range entries {
		if e.Body == nil && e.ErasedBy != nil {
			indexes = append(indexes, *e.ErasedBy)
		}
	}
	if len(indexes) == 0 {
		return nil, nil
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	events, err := r.EntriesAt(ctx, t, indexes)
	var erasures []Package
	for _, index := range indexes {
		if e := events[index]; e != nil && e.Body != nil {
			erasures = append(erasures, packageOf(e))
		}
	}
	return erasures, err
}

// An ErasureEvent is one that this node signed.
type ErasureEvent struct {
	Package
	At, Reason string
	hashes     []string // sorted
}

// genuineErasure reads a stored erasure event. The result is empty unless this node signed the entry as one, for this tenant.
func (n *Notary) genuineErasure(t auth.Tenant, e *store.Entry) *ErasureEvent {
	claim, receiptErr := n.checkedReceipt(t.Name, e)
	record, recordErr := checkedRecord(e)
	signer, output := attest.ReadSigner(claim), record.Get("snapshot").Get("output")
	if cmp.Or(receiptErr, recordErr) != nil || signer.Event != verify.ErasureEvent {
		return new(ErasureEvent)
	}
	erasure := &ErasureEvent{Package: packageOf(e), At: signer.AttestedAt, Reason: output.Get("reason").Text(), hashes: output.Get("erased").Texts()}
	erasure.Artifact = record.Bytes()
	slices.Sort(erasure.hashes)
	return erasure
}

// erasedHashes returns what the erasures of some entries list, going only by those that verify.
func (n *Notary) erasedHashes(ctx context.Context, r store.Reader, t auth.Tenant, entries []*store.Entry) (map[string]bool, error) {
	erasures, err := erasuresOf(ctx, r, t, entries)
	erased := map[string]bool{}
	for _, p := range erasures {
		for _, hash := range n.genuineErasure(t, &store.Entry{Hash: p.Hash, Signed: p.Signed, Body: p.Artifact}).hashes {
			erased[hash] = true
		}
	}
	return erased, err
}
