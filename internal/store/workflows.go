package store

import (
	"context"
	"crypto/hmac"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
)

// WorkflowKind says who adds a workflow's steps.
type WorkflowKind string

// The kinds of workflow.
const (
	ByCallers  WorkflowKind = "workflow"
	ByAction   WorkflowKind = "action"
	Registered WorkflowKind = "registered" // complete when it arrives
)

// A Workflow is how a project was started.
type Workflow struct {
	Key                       Key
	Kind                      WorkflowKind
	AppID, Principal, Subject string
	CreatedAt                 time.Time
	// Header is canonical JSON, or nil once erased.
	Header []byte
	// Position orders the workflows of a tenant. It is set by reading.
	Position int64

	mac []byte
}

// WorkflowKey returns the digest under which a workflow's id is unique.
func (r Reader) WorkflowKey(t auth.Tenant, id string) Key { return r.key("project id", t.Name, id) }

func (r Reader) workflowMAC(t auth.Tenant, w *Workflow) []byte {
	return r.keyring.MAC("workflow", []byte(t.Name), w.Key[:], []byte(w.Kind), []byte(w.AppID), []byte(w.Principal), []byte(w.Subject),
		binary.BigEndian.AppendUint64(nil, uint64(w.CreatedAt.UnixMilli())), w.Header)
}

func (w *Workflow) queue(b *pgx.Batch, tenant int32) {
	if w != nil {
		b.Queue(`INSERT INTO workflows (tenant_id, workflow_key, kind, app_id, principal, subject, header, mac, created_at, position)
			SELECT $1, $2, $3, $4, $5, nullif($6, ''), $7, $8, $9, coalesce(max(position) + 1, 0) FROM workflows WHERE tenant_id = $1 AND kind = $3`,
			tenant, w.Key, string(w.Kind), w.AppID, w.Principal, w.Subject, w.Header, w.mac, w.CreatedAt)
	}
}

const workflowColumns = `w.workflow_key, w.kind, w.app_id, w.principal, coalesce(w.subject, ''), w.header, w.position, w.mac, w.created_at`

func (r Reader) scanWorkflow(t auth.Tenant) pgx.RowToFunc[*Workflow] {
	return func(row pgx.CollectableRow) (*Workflow, error) {
		w := new(Workflow)
		err := row.Scan(&w.Key, &w.Kind, &w.AppID, &w.Principal, &w.Subject, &w.Header, &w.Position, &w.mac, &w.CreatedAt)
		if err == nil && !hmac.Equal(w.mac, r.workflowMAC(t, w)) {
			err = fmt.Errorf("workflow %d: %w", w.Position, ErrTampered)
		}
		return w, err
	}
}

// Workflow returns a workflow of any kind.
func (r Reader) Workflow(ctx context.Context, t auth.Tenant, key Key) (*Workflow, error) {
	return one(ctx, r, "read a workflow", r.scanWorkflow(t),
		`SELECT `+workflowColumns+` FROM workflows w WHERE tenant_id = $1 AND workflow_key = $2`, t.ID, key)
}

// Workflows lists the workflows that callers started and a reader may see.
func (r Reader) Workflows(ctx context.Context, t auth.Tenant, sight Sight, page Page) ([]*Workflow, error) {
	q := newQuery(t)
	sql := `SELECT ` + workflowColumns + ` FROM workflows w
		WHERE tenant_id = $1 AND kind = 'workflow' AND header IS NOT NULL AND ` + q.sees(sight, "w") + q.page(page, "position")
	return all(ctx, r, "list workflows", r.scanWorkflow(t), sql, q.args...)
}
