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
	err := row.Scan(&s.Workflow, &s.Sequence, &key, digest(&s.Hash), &s.Entry, &s.Size, &s.Signals, &s.mac)
	if key != nil {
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
