package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/auth"
	"certd/internal/translog"
)

// KeepLog lets a tenant's log go on under its origin in this database, to which it was moved whole.
func (s *Store) KeepLog(ctx context.Context, t auth.Tenant) error {
	return s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		r := s.in(tx)
		h, err := r.readHead(ctx, t, headColumns+fromHead+` FOR UPDATE`)
		if err == nil {
			_, err = r.plantHead(ctx, t, h)
		}
		return err
	})
}

// A Restart says how a log is to go on under a new origin.
type Restart struct {
	// Epoch is the least that the new origin's may be.
	Epoch int64
	// Replay checks an entry of a log that is being rebuilt, and returns how it changed the controls.
	Replay func(context.Context, Reader, *Entry) (Controls, error)
	// Event makes the write that records the break. previous has no Note if the stored head could not be trusted.
	Event func(previous translog.Checkpoint, kept tlog.Tree, next translog.Origin) (*Write, error)
}

// RestartLog goes on with a tenant's log under a new origin. If the stored head
// or controls cannot be trusted, or lag behind the entries, both are rebuilt from those.
func (s *Store) RestartLog(ctx context.Context, t auth.Tenant, restart Restart) (translog.Checkpoint, error) {
	var next head
	// Rebuilding a long log takes as long as it takes, so this has no time limit.
	err := pgx.BeginTxFunc(ctx, s.pool, begin, func(tx pgx.Tx) error {
		r := s.in(tx)
		r.controls = newControlCache() // what this process has seen may be what was lost
		old, kept, err := r.salvage(ctx, t, restart)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM anchors WHERE tenant_id = $1 AND size > $2`, t.ID, kept.Size); err != nil {
			return err
		}
		kept.epoch = max(restart.Epoch, old.epoch+1)
		if kept, err = r.plantHead(ctx, t, kept); err != nil {
			return err
		}
		var previous translog.Checkpoint
		if old.mac != nil {
			if previous, err = r.sign(t, old); err != nil {
				return err
			}
		}
		write, err := restart.Event(previous, kept.root(), r.origin(t, kept))
		if err != nil {
			return err
		}
		r.derive(t, write)
		next, err = r.extend(ctx, t, kept, []*Write{write}, map[Key]bool{})
		return err
	})
	if err != nil {
		return translog.Checkpoint{}, err
	}
	return s.sign(t, next)
}

// salvage locks the log. It returns the stored head, which is zero if that cannot be trusted, and the head of what the log holds.
func (r Reader) salvage(ctx context.Context, t auth.Tenant, restart Restart) (old, kept head, err error) {
	if _, err := r.db.Exec(ctx, `INSERT INTO logs VALUES ($1, 0, 0, '', '', '', '')
		ON CONFLICT (tenant_id) DO UPDATE SET mac = logs.mac`, t.ID); err != nil {
		return old, kept, err
	}
	stored, distrust := r.readControls(ctx, t)
	if old = stored.head; distrust != nil && !isUntrusted(distrust) {
		return old, kept, distrust
	}
	beyond, err := r.Receipts(ctx, t, old.Size, 1)
	if err != nil || (distrust == nil && len(beyond) == 0) {
		return old, old, err
	}
	if kept, err = r.rebuild(ctx, t, restart); err != nil || old.mac == nil {
		return old, kept, err
	}
	if err = r.checkGrowth(ctx, t, old, kept); errors.Is(err, translog.ErrDamaged) {
		err = errors.New("the entries are not those that the head vouches for, so the log cannot be rebuilt; restore a backup")
	}
	return old, kept, err
}

// rebuild computes the tree, its stored hashes and the controls again from the entries.
func (r Reader) rebuild(ctx context.Context, t auth.Tenant, restart Restart) (h head, err error) {
	controls := Controls{}
	b := new(pgx.Batch)
	b.Queue(`DELETE FROM log_hashes WHERE tenant_id = $1`, t.ID)
	b.Queue(`DELETE FROM controls WHERE tenant_id = $1`, t.ID)
	for more := true; more; b = new(pgx.Batch) {
		entries, err := r.Receipts(ctx, t, h.Size, maxBatchRows)
		if err != nil {
			return h, err
		}
		for i, e := range entries {
			if want := h.Size + int64(i); e.Index != want {
				return h, fmt.Errorf("entry %d is missing, so the log cannot be rebuilt; restore a backup", want)
			}
			changes, err := restart.Replay(ctx, r, e)
			if err != nil {
				return h, fmt.Errorf("the log cannot be rebuilt; restore a backup: %w", err)
			}
			controls.Apply(changes)
		}
		h.Tree = queueLeaves(b, t.ID, h.Tree, entries)
		if more = len(entries) > 0; !more {
			controls.queue(b, t.ID)
		}
		if err := r.db.SendBatch(ctx, b).Close(); err != nil {
			return h, err
		}
	}
	h.controls = controls.sum()
	return h, nil
}
