package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
)

// A Facet is the few-valued filters of a record. A project has none, and so no Kind.
type Facet struct {
	AppID, Provider, Model string
	Kind                   cer.Kind
	Principal              string
}

// An Entry is one leaf of a log: a record, or the manifest of a project.
// Reading one fills only the fields down to ErasedBy.
type Entry struct {
	Index int64
	Hash  canon.Digest
	attest.Signed
	// Body is canonical JSON, or nil once erased.
	Body []byte
	// ErasedBy is the position of the erasure that removed the body.
	ErasedBy *int64

	// ID is the executionId or the projectBundleId.
	ID         string
	AttestedAt time.Time
	Facet
	WorkflowID, ConversationID, Subject string

	idKey, facetKey Key
}

// EntryKey returns the digest under which a record's or a project's id is unique.
func (r Reader) EntryKey(t auth.Tenant, id string, project bool) Key {
	if project {
		return r.WorkflowKey(t, id)
	}
	return r.key("execution id", t.Name, id)
}

func (r Reader) facetKey(f Facet) Key {
	return r.key("facet", f.AppID, f.Provider, f.Model, string(f.Kind), f.Principal)
}

// maxKnownFacets bounds a writer's memory when callers keep inventing names.
const maxKnownFacets = 10_000

// queueFacets stores the facets that are not among known, and adds them to it.
func queueFacets(b *pgx.Batch, tenant int32, entries []*Entry, known map[Key]bool) {
	if len(known) > maxKnownFacets {
		clear(known)
	}
	for _, e := range entries {
		if e.Kind != "" && !known[e.facetKey] {
			known[e.facetKey] = true
			b.Queue(`INSERT INTO facets VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
				tenant, e.facetKey, e.AppID, e.Provider, e.Model, string(e.Kind), e.Principal)
		}
	}
}

// queueEntries packs each entry's hash, signature, receipt and body end to end
// in packed, and returns that for reuse. An array of bytea would be copied
// several times over on each side of the connection.
func queueEntries(b *pgx.Batch, tenant int32, entries []*Entry, packed []byte) []byte {
	if len(entries) == 0 {
		return packed
	}
	size := 0
	for _, e := range entries {
		size += len(e.Hash) + len(e.Signature) + len(e.Receipt) + len(e.Body)
	}
	packed = slices.Grow(packed, size)
	starts := column(entries, func(e *Entry) int32 {
		start := len(packed) + 1
		packed = append(append(append(append(packed, e.Hash[:]...), e.Signature...), e.Receipt...), e.Body...)
		return int32(start)
	})
	b.Queue(`INSERT INTO entries (tenant_id, log_index, attested_at, id_key, facet_key,
			execution_id, workflow_id, conversation_id, subject, hash, signature, receipt, body)
		SELECT $1, log_index, attested_at, id_key, facet_key,
			nullif(execution_id, ''), nullif(workflow_id, ''), nullif(conversation_id, ''), nullif(subject, ''),
			substr($13::bytea, start, 32), substr($13, start + 32, 64), substr($13, start + 96, receipt), substr($13, start + 96 + receipt, body)
		FROM (SELECT unnest($2::bigint[]), unnest($3::timestamptz[]), unnest($4::uuid[]), unnest($5::uuid[]),
			unnest($6::text[]), unnest($7::text[]), unnest($8::text[]), unnest($9::text[]),
			unnest($10::integer[]), unnest($11::integer[]), unnest($12::integer[])
		) AS e(log_index, attested_at, id_key, facet_key, execution_id, workflow_id, conversation_id, subject, start, receipt, body)`, tenant,
		column(entries, func(e *Entry) int64 { return e.Index }),
		column(entries, func(e *Entry) time.Time { return e.AttestedAt }),
		column(entries, func(e *Entry) pgtype.UUID { return nullKey(e.idKey) }),
		column(entries, func(e *Entry) pgtype.UUID { return nullKey(e.facetKey) }),
		column(entries, func(e *Entry) string {
			if e.Kind == "" {
				return "" // a project's id is in projects
			}
			return e.ID
		}),
		column(entries, func(e *Entry) string { return e.WorkflowID }),
		column(entries, func(e *Entry) string { return e.ConversationID }),
		column(entries, func(e *Entry) string { return e.Subject }),
		starts,
		column(entries, func(e *Entry) int32 { return int32(len(e.Receipt)) }),
		column(entries, func(e *Entry) int32 { return int32(len(e.Body)) }),
		packed)
	return packed
}

const entryColumns = `e.log_index, e.id_key, e.hash, e.receipt, e.signature, e.erased_by, `

func scanEntry(row pgx.CollectableRow) (*Entry, error) {
	e := new(Entry)
	err := row.Scan(&e.Index, &e.idKey, digest(&e.Hash), &e.Receipt, &e.Signature, &e.ErasedBy, &e.Body)
	return e, err
}

func indexBy[K comparable](entries []*Entry, key func(*Entry) K) map[K]*Entry {
	index := make(map[K]*Entry, len(entries))
	for _, e := range entries {
		index[key(e)] = e
	}
	return index
}

// Entry returns the record or project that has a hash.
func (r Reader) Entry(ctx context.Context, t auth.Tenant, hash canon.Digest) (*Entry, error) {
	return one(ctx, r, "read an entry", scanEntry,
		`SELECT `+entryColumns+`e.body FROM entries e WHERE tenant_id = $1 AND hash = $2`, t.ID, hash[:])
}

// entriesBy probes an index once for each distinct value. The limit keeps the planner from scanning the tenant instead.
func (r Reader) entriesBy(ctx context.Context, t auth.Tenant, column, sqlType string, values any) ([]*Entry, error) {
	return all(ctx, r, "read entries", scanEntry, `SELECT `+entryColumns+`e.body FROM (SELECT DISTINCT unnest($2::`+sqlType+`[])) AS wanted(value),
		LATERAL (SELECT * FROM entries WHERE tenant_id = $1 AND `+column+` = wanted.value LIMIT 1) AS e`, t.ID, values)
}

// EntriesByHash returns those of the entries that exist.
func (r Reader) EntriesByHash(ctx context.Context, t auth.Tenant, hashes []canon.Digest) (map[canon.Digest]*Entry, error) {
	entries, err := r.entriesBy(ctx, t, "hash", "bytea", hashBytes(hashes))
	return indexBy(entries, func(e *Entry) canon.Digest { return e.Hash }), err
}

// EntriesByKey returns those of the entries that exist, by their EntryKey.
func (r Reader) EntriesByKey(ctx context.Context, t auth.Tenant, keys []Key) (map[Key]*Entry, error) {
	entries, err := r.entriesBy(ctx, t, "id_key", "uuid", keys)
	return indexBy(entries, func(e *Entry) Key { return e.idKey }), err
}

// EntriesAt returns those of the entries that exist, by their positions.
func (r Reader) EntriesAt(ctx context.Context, t auth.Tenant, indexes []int64) (map[int64]*Entry, error) {
	entries, err := r.entriesBy(ctx, t, "log_index", "bigint", indexes)
	return indexBy(entries, func(e *Entry) int64 { return e.Index }), err
}

// Receipts returns up to limit entries from a position on, in order and without their bodies.
func (r Reader) Receipts(ctx context.Context, t auth.Tenant, from int64, limit int) ([]*Entry, error) {
	return all(ctx, r, "read receipts", scanEntry, `SELECT `+entryColumns+`NULL::bytea FROM entries e
		WHERE tenant_id = $1 AND log_index >= $2 ORDER BY log_index LIMIT $3`, t.ID, from, limit)
}

// pageBytes is about how much content EntryPage returns at a time.
const pageBytes = 4 << 20

// EntryPage returns the entries at some of the given ascending positions: those
// that exist among the first few, up to a bounded size. rest is what is left to ask for.
func (r Reader) EntryPage(ctx context.Context, t auth.Tenant, indexes []int64) (entries []*Entry, rest []int64, err error) {
	asked := indexes[:min(len(indexes), maxBatchRows)]
	entries, err = all(ctx, r, "read entries", scanEntry, `SELECT `+entryColumns+`e.body FROM (
			SELECT e.*, sum(octet_length(e.body)) OVER (ORDER BY wanted.n ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
			FROM unnest($2::bigint[]) WITH ORDINALITY AS wanted(value, n),
			LATERAL (SELECT * FROM entries WHERE tenant_id = $1 AND log_index = wanted.value LIMIT 1) AS e
		) AS e WHERE coalesce(before, 0) < $3`, t.ID, asked, pageBytes)
	size := 0
	for _, e := range entries {
		size += len(e.Body)
	}
	done := len(asked)
	if size >= pageBytes {
		for asked[done-1] != entries[len(entries)-1].Index {
			done--
		}
	}
	return entries, indexes[done:], err
}
