package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
	"certd/internal/canon"
)

// A claim is a value that one of the unique indexes allows once in a tenant.
type claim struct {
	index    int
	key      Key
	sequence int32
	hash     canon.Digest
}

// The unique indexes, numbered as the query in sift numbers them.
const (
	entryID = iota
	workflowID
	stepID
	stepPlace
	stepRecord
)

func (w *Write) claims() []claim {
	var claims []claim
	for _, e := range w.Entries {
		claims = append(claims, claim{index: entryID, key: e.idKey})
	}
	if w.Workflow != nil {
		claims = append(claims, claim{index: workflowID, key: w.Workflow.Key})
	}
	for _, s := range w.Steps {
		claims = append(claims, claim{index: stepPlace, key: s.Workflow, sequence: s.Sequence})
		if !s.Closes() {
			claims = append(claims, claim{index: stepID, key: s.key}, claim{index: stepRecord, key: s.Workflow, hash: s.Hash})
		}
	}
	return claims
}

// sift marks each write that repeats something stored or an earlier write, and
// returns the others. So a repeat neither fails its neighbours nor uses up a position.
func (r Reader) sift(ctx context.Context, t auth.Tenant, writes []*Write) ([]*Write, error) {
	var every []claim
	ends := make([]int, len(writes))
	for i, w := range writes {
		every = append(every, w.claims()...)
		ends[i] = len(every)
	}
	indexes, keys, sequences, hashes := make([]int32, len(every)), make([]Key, len(every)), make([]int32, len(every)), make([][]byte, len(every))
	for i := range every {
		c := &every[i]
		indexes[i], keys[i], sequences[i], hashes[i] = int32(c.index), c.key, c.sequence, c.hash[:]
	}
	// Scalar subqueries keep each a probe of its index; EXISTS may be planned as a scan of the whole tenant.
	stored, err := all(ctx, r, "look for repeated writes", pgx.RowTo[int], `
		SELECT n - 1 FROM unnest($2::integer[], $3::uuid[], $4::integer[], $5::bytea[]) WITH ORDINALITY AS c(index, key, sequence, hash, n)
		WHERE CASE c.index
			WHEN 0 THEN (SELECT true FROM entries WHERE tenant_id = $1 AND id_key = c.key)
			WHEN 1 THEN (SELECT true FROM workflows WHERE tenant_id = $1 AND workflow_key = c.key)
			WHEN 2 THEN (SELECT true FROM steps WHERE tenant_id = $1 AND step_key = c.key)
			WHEN 3 THEN (SELECT true FROM steps s WHERE tenant_id = $1 AND workflow_key = c.key AND s.sequence = c.sequence)
			WHEN 4 THEN (SELECT bool_or(workflow_key = c.key) FROM steps s WHERE tenant_id = $1 AND s.hash = c.hash)
		END`, t.ID, indexes, keys, sequences, hashes)
	if err != nil {
		return nil, err
	}
	taken := make(map[claim]bool, len(every))
	for _, i := range stored {
		taken[every[i]] = true
	}

	var fresh []*Write
	start := 0
	for i, w := range writes {
		own := every[start:ends[i]]
		start = ends[i]
		repeat := slices.IndexFunc(own, func(c claim) bool {
			defer func() { taken[c] = true }()
			return taken[c]
		})
		if repeat < 0 {
			w.Err, fresh = nil, append(fresh, w)
			continue
		}
		w.Err = ErrConflict
		for _, c := range own[:repeat] {
			delete(taken, c)
		}
	}
	return fresh, nil
}

// derive fills in the digests and MACs of a write's rows.
func (r Reader) derive(t auth.Tenant, w *Write) {
	for _, e := range w.Entries {
		e.idKey = r.EntryKey(t, e.ID, e.Kind == "")
		if e.Kind != "" {
			e.facetKey = r.facetKey(e.Facet)
		}
	}
	if w.Workflow != nil {
		w.Workflow.mac = r.workflowMAC(t, w.Workflow)
	}
	for i := range w.Steps {
		s := &w.Steps[i]
		if !s.Closes() {
			s.key = r.stepKey(s.Workflow, s.ID)
		}
		s.mac = r.stepMAC(s)
	}
}
