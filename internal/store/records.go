package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
	"certd/internal/canon"
)

// A RecordFilter picks records. Empty fields match all.
type RecordFilter struct {
	ExecutionID, WorkflowID, ConversationID, Subject string
	Facet
	Period
}

// A RecordSummary is the search columns of a record.
type RecordSummary struct {
	Index                                            int64
	Hash                                             canon.Digest
	AttestedAt                                       time.Time
	ExecutionID, WorkflowID, ConversationID, Subject string
	Facet
}

func (q *query) facet(f Facet, sight Sight) string {
	return q.sees(sight, "f") + q.equal("f.app_id", f.AppID) + q.equal("f.provider", f.Provider) + q.equal("f.model", f.Model) +
		q.equal("f.kind", string(f.Kind)) + q.equal("f.principal", f.Principal)
}

// Records lists the records that match and are in sight. Erased ones match nothing.
func (r Reader) Records(ctx context.Context, t auth.Tenant, sight Sight, f RecordFilter, page Page) ([]RecordSummary, error) {
	page, err := r.narrow(ctx, t, page, f.Period)
	if err != nil {
		return nil, err
	}
	const columns = `e.log_index, e.hash, e.id_key, e.attested_at, coalesce(e.execution_id, ''), coalesce(e.workflow_id, ''),
		coalesce(e.conversation_id, ''), coalesce(e.subject, ''), f.app_id, f.provider, f.model, f.kind, f.principal`
	q := newQuery(t)
	own := q.equal("e.workflow_id", f.WorkflowID) + q.equal("e.conversation_id", f.ConversationID) + q.equal("e.subject", f.Subject)
	if f.ExecutionID != "" {
		own += " AND e.id_key = " + q.arg(r.EntryKey(t, f.ExecutionID, false))
	}

	// The lateral joins fix the plan: which index leads follows from the filters, not from estimates.
	byFacet := f.Facet != Facet{} || !sight.all()
	if byFacet && own != "" {
		if byFacet, err = r.fewHave(ctx, t, sight, f.Facet, page); err != nil {
			return nil, err
		}
	}
	var sql string
	if !byFacet {
		sql = `SELECT ` + columns + ` FROM entries e,
			LATERAL (SELECT * FROM facets f WHERE f.tenant_id = $1 AND f.facet_key = e.facet_key AND ` + q.facet(f.Facet, sight) + ` LIMIT 1) AS f
			WHERE e.tenant_id = $1` + own + q.during(f.Period, "e.attested_at") + q.page(page, "e.log_index")
	} else {
		// Each facet's newest records come from its own part of the index, so a rare value costs what a common one does.
		sql = `SELECT ` + columns + ` FROM (
				SELECT f.*, e.log_index FROM facets f, LATERAL (
					SELECT e.log_index FROM entries e WHERE e.tenant_id = $1 AND e.facet_key = f.facet_key AND (true` + own + `) IS TRUE` +
			q.during(f.Period, "e.attested_at") + q.page(page, "e.log_index") + `) AS e
				WHERE f.tenant_id = $1 AND ` + q.facet(f.Facet, sight) + q.order(page, "e.log_index") + `
			) AS f, LATERAL (SELECT * FROM entries WHERE tenant_id = $1 AND log_index = f.log_index LIMIT 1) AS e` + q.order(page, "e.log_index")
	}
	return all(ctx, r, "list records", func(row pgx.CollectableRow) (RecordSummary, error) {
		var s RecordSummary
		var idKey Key
		err := row.Scan(&s.Index, digest(&s.Hash), &idKey, &s.AttestedAt, &s.ExecutionID, &s.WorkflowID, &s.ConversationID, &s.Subject,
			&s.AppID, &s.Provider, &s.Model, &s.Kind, &s.Principal)
		// The filter goes by the digest. Showing no id where the two differ lets an audit see an edit to either.
		if idKey != r.EntryKey(t, s.ExecutionID, false) {
			s.ExecutionID = ""
		}
		return s, err
	}, sql, q.args...)
}

// fewRecords can be read in about the time of one page.
const fewRecords = 300

// fewHave reports whether so few records have a facet that its index should lead, ahead of another filter's.
func (r Reader) fewHave(ctx context.Context, t auth.Tenant, sight Sight, f Facet, page Page) (bool, error) {
	q := newQuery(t)
	page.Limit = fewRecords
	sql := `SELECT count(*) FROM (SELECT FROM facets f, LATERAL (
		SELECT FROM entries e WHERE e.tenant_id = $1 AND e.facet_key = f.facet_key` + q.page(page, "e.log_index") + `) AS e
		WHERE f.tenant_id = $1 AND ` + q.facet(f, sight) + ` LIMIT ` + q.arg(fewRecords) + `) AS some_records`
	count, err := one(ctx, r, "list records", pgx.RowTo[int], sql, q.args...)
	return count < fewRecords, err
}

// A Count is the number of records in one hour or day, for one app or model if they were grouped so.
type Count struct {
	Start   time.Time
	Group   string
	Records int64
}

// Grouping names the column by which counts are split.
type Grouping string

// The groupings.
const (
	Ungrouped Grouping = "''"
	ByApp     Grouping = "f.app_id"
	ByModel   Grouping = "f.model"
)

// Counts returns how many records in sight fall in each interval, which is a
// whole number of hours. The period's ends are taken to be whole hours too.
func (r Reader) Counts(ctx context.Context, t auth.Tenant, sight Sight, f Facet, p Period, interval time.Duration, by Grouping) ([]Count, error) {
	q := newQuery(t)
	sql := `
		SELECT date_bin(` + q.arg(interval) + `, c.hour, timestamptz 'epoch'), ` + string(by) + `::text, sum(c.records)::bigint FROM (
			SELECT hour, facet_key, records FROM counts WHERE tenant_id = $1` + q.during(p, "hour") + `
			UNION ALL
			SELECT attested_at, facet_key, 1 FROM entries
			WHERE tenant_id = $1 AND log_index >= (SELECT size - size % 256 FROM logs WHERE tenant_id = $1)` + q.during(p, "attested_at") + `
		) AS c JOIN facets f ON f.tenant_id = $1 AND f.facet_key = c.facet_key
		WHERE ` + q.facet(f, sight) + ` GROUP BY 1, 2 HAVING sum(c.records) > 0 ORDER BY 1, 2`
	return all(ctx, r, "count records", pgx.RowToStructByPos[Count], sql, q.args...)
}
