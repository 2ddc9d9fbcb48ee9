package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
)

// An Action is how a governed action is found. What it may do next is decided from its steps alone.
type Action struct {
	Workflow     Key
	Scope, State string
	// ExpiresAt is zero once the action has ended.
	ExpiresAt time.Time
}

func (a *Action) queue(b *pgx.Batch, tenant int32) {
	if a != nil {
		b.Queue(`INSERT INTO actions (tenant_id, workflow_key, scope, state, expires_at, position)
			SELECT $1, $2, $3, $4, $5, position FROM workflows WHERE tenant_id = $1 AND workflow_key = $2
			ON CONFLICT (tenant_id, workflow_key) DO UPDATE SET state = excluded.state, expires_at = excluded.expires_at`,
			tenant, a.Workflow, a.Scope, a.State, nullTime(a.ExpiresAt))
	}
}

// Actions lists the workflows of actions that are in sight or within an approver's scopes. An empty state matches all.
func (r Reader) Actions(ctx context.Context, t auth.Tenant, sight Sight, approves []string, state string, page Page) ([]*Workflow, error) {
	q := newQuery(t)
	sql := `SELECT ` + workflowColumns + ` FROM actions a,
		LATERAL (SELECT * FROM workflows WHERE tenant_id = $1 AND workflow_key = a.workflow_key LIMIT 1) AS w WHERE a.tenant_id = $1` + q.equal("a.state", state) +
		` AND (` + q.sees(sight, "w") + ` OR ` + q.inScopes("a.scope", approves) + `)` + q.page(page, "a.position")
	return all(ctx, r, "list actions", r.scanWorkflow(t), sql, q.args...)
}

// OverdueActions returns the workflows of the actions that have not ended and whose time is up.
func (r Reader) OverdueActions(ctx context.Context, t auth.Tenant, now time.Time) ([]Key, error) {
	return all(ctx, r, "find overdue actions", pgx.RowTo[Key], `SELECT workflow_key FROM actions WHERE tenant_id = $1 AND expires_at <= $2`, t.ID, now)
}
