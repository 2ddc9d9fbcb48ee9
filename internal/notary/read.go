package notary

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/project"
	"certd/internal/refusal"
	"certd/internal/store"
)

// notFound is the answer both for what does not exist and for what the key may not see.
func notFound(what string) error {
	return refusal.NotFound.New("there is no such %s that this key can read", what)
}

func orNotFound(err error, what string) error {
	if errors.Is(err, store.ErrNotFound) {
		return notFound(what)
	}
	return err
}

// Record returns the package of a record.
func (n *Notary) Record(ctx context.Context, key *auth.Key, hash canon.Digest, proof bool) (Package, error) {
	e, err := n.store.Entry(ctx, key.Tenant, hash)
	if err != nil {
		return Package{}, orNotFound(err, "record")
	}
	p, _, err := n.readable(ctx, key, e)
	if err == nil && proof {
		err = n.proofs(ctx, n.store.Reader, key.Tenant).attach(&p)
	}
	return p, err
}

// RecordByID returns the package of the record that has an executionId.
func (n *Notary) RecordByID(ctx context.Context, key *auth.Key, executionID string) (Package, error) {
	id := n.store.EntryKey(key.Tenant, executionID, false)
	found, err := n.store.EntriesByKey(ctx, key.Tenant, []store.Key{id})
	if err != nil {
		return Package{}, err
	}
	p, _, err := n.readable(ctx, key, found[id])
	return p, err
}

// readable returns a stored record, which may be nil, if the key may read it.
func (n *Notary) readable(ctx context.Context, key *auth.Key, e *store.Entry) (Package, canon.Value, error) {
	if e == nil || isProject(e) {
		return Package{}, canon.Value{}, notFound("record")
	}
	if e.Body == nil {
		return Package{}, canon.Value{}, n.erased(ctx, key, e, "record")
	}
	record, err := parseBody(e)
	if err != nil {
		return Package{}, record, err
	}
	p := packageOf(e)
	if !key.CanRead(record.Get("snapshot").Get("appId").Text(), p.Signer().Principal) {
		return Package{}, canon.Value{}, notFound("record")
	}
	p.Signals = cer.SignalsOf(record)
	return p, record, nil
}

// Project returns the package of a project, with the erasures of the records that it has lost.
func (n *Notary) Project(ctx context.Context, key *auth.Key, hash canon.Digest, proof bool) (Package, error) {
	e, err := n.store.Entry(ctx, key.Tenant, hash)
	switch {
	case err != nil:
		return Package{}, orNotFound(err, "project")
	case !isProject(e):
		return Package{}, notFound("project")
	case e.Body == nil:
		return Package{}, n.erased(ctx, key, e, "project")
	}
	row, err := n.store.ProjectAt(ctx, key.Tenant, e.Index)
	if err == nil && !row.ReadableBy(key) {
		err = store.ErrNotFound
	}
	if err != nil {
		return Package{}, orNotFound(err, "project")
	}
	p, err := projectPackage(ctx, n.store.Reader, key.Tenant, e, nil)
	if err != nil || !proof {
		return p, err
	}
	// An erasure by a revoked key counts only with a proof that it is from before then.
	proofs := n.proofs(ctx, n.store.Reader, key.Tenant)
	for i, erasure := range p.Erasures {
		if n.trust.Keys[n.keyring.NodeID()].Keys[erasure.Signer().KeyID].Revoked {
			if err := proofs.attach(&p.Erasures[i]); err != nil {
				return p, err
			}
		}
	}
	err = n.proofs(ctx, n.store.Reader, key.Tenant).attach(&p)
	return p, err
}

// projectPackage puts a stored manifest together with its records, some of which may be at hand.
func projectPackage(ctx context.Context, r store.Reader, t auth.Tenant, e *store.Entry, records recordSet) (Package, error) {
	body, err := parseBody(e)
	if err != nil {
		return Package{}, err
	}
	manifest := project.Manifest{Value: body}
	refs := manifest.Refs()
	hashes := make([]canon.Digest, len(refs))
	for i, ref := range refs {
		hashes[i] = ref.Hash
	}
	if records == nil {
		records = recordSet{}
	}
	if _, err := records.load(ctx, r, t, hashes); err != nil {
		return Package{}, err
	}
	bodies := make(map[canon.Digest][]byte, len(records))
	for hash, record := range records {
		bodies[hash] = record.Body
	}
	p := packageOf(e)
	p.Project, p.Artifact = true, manifest.Bundle(refs, bodies)
	p.Erasures, err = erasuresOf(ctx, r, t, slices.Collect(maps.Values(records)))
	return p, err
}

// Records lists the records that the key may read.
func (n *Notary) Records(ctx context.Context, key *auth.Key, f store.RecordFilter, page store.Page) ([]store.RecordSummary, error) {
	return n.store.Standby.Records(ctx, key.Tenant, store.SightOf(key), f, page)
}

// Projects lists the projects that the key may read.
func (n *Notary) Projects(ctx context.Context, key *auth.Key, f store.ProjectFilter, page store.Page) ([]*store.Project, error) {
	return n.store.Standby.Projects(ctx, key.Tenant, store.SightOf(key), f, page)
}

// Counts counts the records that the key may read. It widens the period to whole intervals, in UTC.
func (n *Notary) Counts(ctx context.Context, key *auth.Key, f store.Facet, p store.Period, interval time.Duration, by store.Grouping) ([]store.Count, error) {
	p.From = p.From.Truncate(interval)
	if !p.To.IsZero() {
		p.To = p.To.Add(interval - 1).Truncate(interval)
	}
	return n.store.Standby.Counts(ctx, key.Tenant, store.SightOf(key), f, p, interval, by)
}
