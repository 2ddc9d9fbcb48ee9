package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/translog"
)

// A Target is what a hash names, for an erasure.
type Target struct {
	// Of a project, only Index and Hash are set.
	RecordSummary
	Erased bool
	// Workflow is set for a project that is not erased.
	Workflow *Key
}

// Targets returns what those of the hashes that are stored name.
func (r Reader) Targets(ctx context.Context, t auth.Tenant, hashes []canon.Digest) ([]Target, error) {
	return all(ctx, r, "find what to erase", func(row pgx.CollectableRow) (Target, error) {
		var s Target
		err := row.Scan(&s.Index, digest(&s.Hash), &s.AttestedAt, &s.WorkflowID, &s.Subject, &s.AppID, &s.Kind, &s.Erased, &s.Workflow)
		return s, err
	}, `SELECT e.log_index, e.hash, e.attested_at, coalesce(e.workflow_id, ''), coalesce(e.subject, ''),
			coalesce(f.app_id, ''), coalesce(f.kind, ''), e.body IS NULL,
			(SELECT workflow_key FROM projects WHERE tenant_id = $1 AND log_index = e.log_index)
		FROM unnest($2::bytea[]) AS wanted(hash)
		CROSS JOIN LATERAL (SELECT * FROM entries WHERE tenant_id = $1 AND hash = wanted.hash LIMIT 1) AS e
		LEFT JOIN LATERAL (SELECT * FROM facets WHERE tenant_id = $1 AND facet_key = e.facet_key LIMIT 1) AS f ON true`, t.ID, hashBytes(hashes))
}

// Apps returns every appId that a record has, with "" for none.
func (r Reader) Apps(ctx context.Context, t auth.Tenant) ([]string, error) {
	return all(ctx, r, "list apps", pgx.RowTo[string], `SELECT DISTINCT app_id FROM facets WHERE tenant_id = $1`, t.ID)
}

// WorkflowsAbout returns the workflows that have a subject.
func (r Reader) WorkflowsAbout(ctx context.Context, t auth.Tenant, subject string) ([]Key, error) {
	rows, err := all(ctx, r, "find workflows", r.scanWorkflow(t),
		`SELECT `+workflowColumns+` FROM workflows w WHERE tenant_id = $1 AND subject = $2`, t.ID, subject)
	return column(rows, func(w *Workflow) Key { return w.Key }), err
}

// SteplessWorkflows returns those that were started before a time, and have their text but no step.
func (r Reader) SteplessWorkflows(ctx context.Context, t auth.Tenant, before time.Time) ([]*Workflow, error) {
	return all(ctx, r, "find workflows", func(row pgx.CollectableRow) (*Workflow, error) {
		w, err := r.scanWorkflow(t)(row)
		w.Header = nil // there may be many
		return w, err
	}, `SELECT `+workflowColumns+` FROM workflows w WHERE tenant_id = $1 AND kind = 'workflow' AND header IS NOT NULL AND created_at < $2
		AND (SELECT true FROM steps WHERE tenant_id = $1 AND workflow_key = w.workflow_key AND sequence = 0) IS NULL`, t.ID, before)
}

// WorkflowsByKey returns those of the workflows that exist.
func (r Reader) WorkflowsByKey(ctx context.Context, t auth.Tenant, keys []Key) ([]*Workflow, error) {
	return all(ctx, r, "read workflows", r.scanWorkflow(t), `SELECT `+workflowColumns+` FROM unnest($2::uuid[]) AS wanted(key),
		LATERAL (SELECT * FROM workflows WHERE tenant_id = $1 AND workflow_key = wanted.key LIMIT 1) AS w`, t.ID, keys)
}

// Unerased returns those of the positions whose entries still have their content.
func (r Reader) Unerased(ctx context.Context, t auth.Tenant, indexes []int64) ([]int64, error) {
	return all(ctx, r, "find what to erase", pgx.RowTo[int64], `SELECT index FROM unnest($2::bigint[]) AS wanted(index)
		WHERE (SELECT body IS NOT NULL FROM entries WHERE tenant_id = $1 AND log_index = index)`, t.ID, indexes)
}

// UnerasedSteps counts, for each workflow in turn, the steps whose records still have their content.
func (r Reader) UnerasedSteps(ctx context.Context, t auth.Tenant, workflows []Key) ([]int, error) {
	return all(ctx, r, "count a workflow's records", pgx.RowTo[int], `
		SELECT (SELECT count(*) FROM steps s WHERE tenant_id = $1 AND workflow_key = key
		        AND (SELECT body IS NOT NULL FROM entries e WHERE e.tenant_id = $1 AND e.hash = s.hash LIMIT 1))
		FROM unnest($2::uuid[]) WITH ORDINALITY AS wanted(key, n) ORDER BY n`, t.ID, workflows)
}

// EraseEntries removes the content and search columns of the entries at indexes
// from every table. erasedBy has, for each, the position of the event that says so.
func (tx *Tx) EraseEntries(ctx context.Context, indexes, erasedBy []int64) error {
	facets, err := all(ctx, tx.Reader, "erase entries", pgx.RowTo[Key], `
		WITH old AS MATERIALIZED (
			SELECT e.*, wanted.event FROM unnest($2::bigint[], $3::bigint[]) AS wanted(index, event), LATERAL (
				SELECT ctid AS place, log_index, hash, attested_at, facet_key FROM entries WHERE tenant_id = $1 AND log_index = wanted.index LIMIT 1) AS e
		), blanked AS (
			UPDATE entries e SET body = NULL, facet_key = NULL, execution_id = NULL, workflow_id = NULL, conversation_id = NULL,
				subject = NULL, erased_by = old.event FROM old WHERE e.ctid = old.place
		), silenced AS (
			UPDATE steps SET signals = NULL WHERE tenant_id = $1 AND hash = ANY(ARRAY(SELECT hash FROM old)) AND signals IS NOT NULL
		), uncounted AS (
			INSERT INTO counts SELECT $1, date_bin('1 hour', attested_at, timestamptz 'epoch'), facet_key, -count(*)
			FROM old WHERE facet_key IS NOT NULL AND log_index < $4 GROUP BY 2, 3
			ON CONFLICT (tenant_id, hour, facet_key) DO UPDATE SET records = counts.records + excluded.records
		), unlisted AS (
			DELETE FROM projects WHERE tenant_id = $1 AND log_index = ANY($2) RETURNING log_index, terms
		), unindexed AS (
			DELETE FROM project_terms t WHERE t.ctid = ANY(ARRAY(SELECT (SELECT ctid FROM project_terms
				WHERE tenant_id = $1 AND term = one.term AND log_index = p.log_index) FROM unlisted p, unnest(p.terms) AS one(term)))
		)
		SELECT DISTINCT facet_key FROM old WHERE facet_key IS NOT NULL`, tx.Tenant.ID, indexes, erasedBy, tx.Size-tx.Size%translog.TileWidth)
	if err != nil {
		return err
	}
	// A facet's names are content too, once no record has them.
	_, err = tx.db.Exec(ctx, `DELETE FROM facets f WHERE tenant_id = $1 AND facet_key = ANY($2) AND
		(SELECT log_index FROM entries e WHERE e.tenant_id = $1 AND e.facet_key = f.facet_key ORDER BY log_index DESC LIMIT 1) IS NULL`, tx.Tenant.ID, facets)
	return failed("erase entries", err)
}

// EraseWorkflows removes the text of workflows and of their steps, and returns
// the marks that close those still open. The rows stay, so that their ids and places stay taken.
func (tx *Tx) EraseWorkflows(ctx context.Context, workflows []*Workflow) ([]Step, error) {
	keys := column(workflows, func(w *Workflow) Key { return w.Key })
	steps, err := tx.StepsOf(ctx, tx.Tenant, keys)
	if err != nil {
		return nil, err
	}
	var b pgx.Batch
	var marks []Step
	for _, w := range workflows {
		blank := *w
		blank.Header, blank.Subject = nil, ""
		b.Queue(`UPDATE workflows SET header = NULL, subject = NULL, mac = $3 WHERE tenant_id = $1 AND workflow_key = $2`,
			tx.Tenant.ID, w.Key, tx.workflowMAC(tx.Tenant, &blank))
		own := steps[w.Key]
		b.Queue(`UPDATE steps SET entry = NULL, signals = NULL, mac = substring($3::bytea FROM 32 * sequence + 1 FOR 32)
			WHERE tenant_id = $1 AND workflow_key = $2 AND entry IS NOT NULL`, tx.Tenant.ID, w.Key, tx.blankStepMACs(own))
		if len(own) == 0 || !own[len(own)-1].Closes() {
			marks = append(marks, Step{Workflow: w.Key, Sequence: int32(len(own))})
		}
	}
	b.Queue(`DELETE FROM actions WHERE tenant_id = $1 AND workflow_key = ANY($2)`, tx.Tenant.ID, keys)
	return marks, failed("erase workflows", tx.db.SendBatch(ctx, &b).Close())
}

// blankStepMACs returns, end to end, the MAC that each step has without its entry.
func (r Reader) blankStepMACs(steps []Step) []byte {
	var macs []byte
	for _, s := range steps {
		s.Entry = nil
		macs = append(macs, r.stepMAC(&s)...)
	}
	return macs
}
