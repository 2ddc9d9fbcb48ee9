package store

import (
	"context"
	"crypto/hmac"
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"certd/internal/auth"
	"certd/internal/canon"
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
	// Header is canonical JSON, or nil once erased.
	Header []byte
	// Position orders the workflows of a tenant. It is set by reading.
	Position int64

	mac []byte
}

// WorkflowKey returns the digest under which a workflow's id is unique.
func (r Reader) WorkflowKey(t auth.Tenant, id string) Key { return r.key("project id", t.Name, id) }

func (r Reader) workflowMAC(t auth.Tenant, w *Workflow) []byte {
	return r.keyring.MAC("workflow", []byte(t.Name), w.Key[:], []byte(w.Kind), []byte(w.AppID), []byte(w.Principal), []byte(w.Subject), w.Header)
}

func (w *Workflow) queue(b *pgx.Batch, tenant int32) {
	if w != nil {
		b.Queue(`INSERT INTO workflows (tenant_id, workflow_key, kind, app_id, principal, subject, header, mac, position)
			SELECT $1, $2, $3, $4, $5, nullif($6, ''), $7, $8, coalesce(max(position) + 1, 0) FROM workflows WHERE tenant_id = $1 AND kind = $3`,
			tenant, w.Key, string(w.Kind), w.AppID, w.Principal, w.Subject, w.Header, w.mac)
	}
}

const workflowColumns = `w.workflow_key, w.kind, w.app_id, w.principal, coalesce(w.subject, ''), w.header, w.position, w.mac`

func (r Reader) scanWorkflow(t auth.Tenant) pgx.RowToFunc[*Workflow] {
	return func(row pgx.CollectableRow) (*Workflow, error) {
		w := new(Workflow)
		err := row.Scan(&w.Key, &w.Kind, &w.AppID, &w.Principal, &w.Subject, &w.Header, &w.Position, &w.mac)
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

// A Step is one place in a workflow. One without a Hash closes the workflow.
type Step struct {
	Workflow Key
	Sequence int32
	// ID is the stepId. Reading leaves it empty.
	ID   string
	Hash canon.Digest
	// Entry is the canonical registry entry. A registered project keeps its entries in its manifest alone.
	Entry []byte
	// Size is that of the bundle up to this step.
	Size int64
	// Signals is the summary of the record's signals as JSON, or nil.
	Signals []byte

	key Key
	mac []byte
}

// Closes reports whether s is the mark after a workflow's last step.
func (s Step) Closes() bool { return s.Hash == canon.Digest{} }

func (r Reader) stepKey(workflow Key, id string) Key {
	return r.key("step id", string(workflow[:]), id)
}

// stepMAC is bound to the tenant through the workflow's key.
func (r Reader) stepMAC(s *Step) []byte {
	numbers := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(s.Sequence)), uint64(s.Size))
	return r.keyring.MAC("step", s.Workflow[:], numbers, s.key[:], s.Hash[:], s.Entry)
}

func queueSteps(b *pgx.Batch, tenant int32, steps []Step) {
	if len(steps) == 0 {
		return
	}
	b.Queue(`INSERT INTO steps (tenant_id, workflow_key, sequence, step_key, hash, entry, size, signals, mac)
		SELECT $1, unnest($2::uuid[]), unnest($3::integer[]), unnest($4::uuid[]),
			unnest($5::bytea[]), unnest($6::bytea[]), unnest($7::bigint[]), unnest($8::bytea[]), unnest($9::bytea[])`, tenant,
		column(steps, func(s Step) pgtype.UUID { return nullKey(s.Workflow) }),
		column(steps, func(s Step) int32 { return s.Sequence }),
		column(steps, func(s Step) pgtype.UUID { return nullKey(s.key) }),
		column(steps, func(s Step) []byte {
			if s.Closes() {
				return nil
			}
			return s.Hash[:]
		}),
		column(steps, func(s Step) []byte { return s.Entry }),
		column(steps, func(s Step) int64 { return s.Size }),
		column(steps, func(s Step) []byte { return s.Signals }),
		column(steps, func(s Step) []byte { return s.mac }))
}

const stepColumns = `s.workflow_key, s.sequence, s.step_key, s.hash, s.entry, s.size, s.signals, s.mac`

func (r Reader) scanStep(row pgx.CollectableRow) (Step, error) {
	var s Step
	var key *Key
	var hash []byte
	err := row.Scan(&s.Workflow, &s.Sequence, &key, &hash, &s.Entry, &s.Size, &s.Signals, &s.mac)
	if copy(s.Hash[:], hash); key != nil {
		s.key = *key
	}
	if err == nil && !hmac.Equal(s.mac, r.stepMAC(&s)) {
		err = fmt.Errorf("step %d: %w", s.Sequence, ErrTampered)
	}
	return s, err
}

// Steps returns all the steps of a workflow in order, with the closing mark if it has one.
func (r Reader) Steps(ctx context.Context, t auth.Tenant, workflow Key) ([]Step, error) {
	steps, err := r.StepsOf(ctx, t, []Key{workflow})
	return steps[workflow], err
}

// StepsOf returns all the steps of each workflow in order, with its closing mark if it has one.
func (r Reader) StepsOf(ctx context.Context, t auth.Tenant, workflows []Key) (map[Key][]Step, error) {
	steps, err := all(ctx, r, "read a workflow's steps", r.scanStep, `SELECT `+stepColumns+` FROM unnest($2::uuid[]) AS wanted(key),
		LATERAL (SELECT * FROM steps WHERE tenant_id = $1 AND workflow_key = wanted.key ORDER BY sequence OFFSET 0) AS s`, t.ID, workflows)
	found := make(map[Key][]Step, len(workflows))
	for _, s := range steps {
		if next := len(found[s.Workflow]); int(s.Sequence) != next {
			return nil, fmt.Errorf("step %d is missing: %w", next, ErrTampered)
		}
		found[s.Workflow] = append(found[s.Workflow], s)
	}
	return found, err
}

// LastSteps returns the last step, or the closing mark, of each workflow that has any.
func (r Reader) LastSteps(ctx context.Context, t auth.Tenant, workflows ...Key) (map[Key]Step, error) {
	steps, err := all(ctx, r, "read a workflow's last step", r.scanStep, `SELECT `+stepColumns+` FROM unnest($2::uuid[]) AS wanted(key),
		LATERAL (SELECT * FROM steps WHERE tenant_id = $1 AND workflow_key = wanted.key ORDER BY sequence DESC LIMIT 1) AS s`, t.ID, workflows)
	last := make(map[Key]Step, len(steps))
	for _, s := range steps {
		last[s.Workflow] = s
	}
	return last, err
}

// StepsByID returns those of a workflow's steps that exist.
func (r Reader) StepsByID(ctx context.Context, t auth.Tenant, workflow Key, ids []string) (map[string]Step, error) {
	keys, named := make([]Key, len(ids)), make(map[Key]string, len(ids))
	for i, id := range ids {
		keys[i] = r.stepKey(workflow, id)
		named[keys[i]] = id
	}
	steps, err := all(ctx, r, "read steps", r.scanStep, `SELECT `+stepColumns+` FROM unnest($2::uuid[]) AS wanted(key),
		LATERAL (SELECT * FROM steps WHERE tenant_id = $1 AND step_key = wanted.key LIMIT 1) AS s`, t.ID, keys)
	found := make(map[string]Step, len(steps))
	for _, s := range steps {
		found[named[s.key]] = s
	}
	return found, err
}

// StepsHolding returns the steps of any workflow that hold one of the records.
func (r Reader) StepsHolding(ctx context.Context, t auth.Tenant, hashes []canon.Digest) ([]Step, error) {
	return all(ctx, r, "read steps", r.scanStep, `SELECT `+stepColumns+` FROM unnest($2::bytea[]) AS wanted(hash),
		LATERAL (SELECT * FROM steps WHERE tenant_id = $1 AND hash = wanted.hash OFFSET 0) AS s`, t.ID, hashBytes(hashes))
}

// StepSignals returns the signal summaries of each workflow's steps.
func (r Reader) StepSignals(ctx context.Context, t auth.Tenant, workflows []Key) (map[Key][][]byte, error) {
	type row struct {
		Workflow Key
		Signals  [][]byte
	}
	rows, err := all(ctx, r, "read a workflow's signals", pgx.RowToStructByPos[row], `SELECT key,
		ARRAY(SELECT signals FROM steps WHERE tenant_id = $1 AND workflow_key = key AND signals IS NOT NULL)
		FROM unnest($2::uuid[]) AS wanted(key)`, t.ID, workflows)
	signals := make(map[Key][][]byte, len(rows))
	for _, row := range rows {
		signals[row.Workflow] = row.Signals
	}
	return signals, err
}
