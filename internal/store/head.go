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

// A head is a checked checkpoint, with what is needed to sign the next.
type head struct {
	translog.Checkpoint
	tree   translog.Tree
	signer *translog.Signer
}

// A HeadError says why certd will not extend a tenant's stored log.
type HeadError struct{ Tenant, Reason string }

func (e *HeadError) Error() string {
	return fmt.Sprintf("certd will not extend the log of tenant %s: %s. If the database was restored from a backup, run `certd log restart %s`; "+
		"if not, it was changed outside certd, and `certd audit` shows where", e.Tenant, e.Reason, e.Tenant)
}

func (r Reader) newHead(origin translog.Origin, tree translog.Tree) (head, error) {
	signer, err := translog.NewSigner(origin, r.keyring.LogKey())
	if err != nil {
		return head{}, err
	}
	checkpoint, err := signer.Checkpoint(tree)
	return head{checkpoint, tree, signer}, err
}

// append gives entries their positions, and signs the tree that holds them.
func (h head) append(entries []*Entry) (head, []translog.Strip, error) {
	if len(entries) == 0 {
		return h, nil, nil
	}
	leaves := make([]tlog.Hash, len(entries))
	for i, e := range entries {
		e.Index, leaves[i] = h.N+int64(i), translog.LeafHash(e.Receipt)
	}
	var strips []translog.Strip
	var err error
	h.tree, strips = h.tree.Append(leaves)
	h.Checkpoint, err = h.signer.Checkpoint(h.tree)
	return h, strips, err
}

type headRow struct {
	Size             int64
	Edge, Checkpoint []byte
}

func (r Reader) readHead(ctx context.Context, t auth.Tenant, lock string) (head, error) {
	row, err := one(ctx, r, "read the log's head", pgx.RowToStructByPos[headRow],
		`SELECT size, edge, checkpoint FROM logs WHERE tenant_id = $1 `+lock, t.ID)
	if errors.Is(err, ErrNotFound) {
		return head{}, &HeadError{t.Name, "its head is missing"}
	} else if err != nil {
		return head{}, err
	}
	checkpoint, err := translog.OpenCheckpoint(row.Checkpoint, r.keyring.NodeID(), t.Name, r.keyring.PublicLogKey())
	if err != nil {
		return head{}, &HeadError{t.Name, "its stored head fails its own signature"}
	}
	tree, err := translog.ParseTree(row.Size, row.Edge)
	if err != nil || tree.Size != checkpoint.N || tree.Root() != checkpoint.Hash {
		return head{}, &HeadError{t.Name, "its stored head does not fit its own signature"}
	}
	signer, err := translog.NewSigner(checkpoint.Origin, r.keyring.LogKey())
	return head{checkpoint, tree, signer}, err
}

// lockHead takes the tenant's lock and returns its head, if that follows from the one seen before.
func (r Reader) lockHead(ctx context.Context, t auth.Tenant, seen head) (head, error) {
	stored, err := r.readHead(ctx, t, "FOR UPDATE")
	switch {
	case err != nil:
		return head{}, err
	case stored.Origin.Epoch > seen.Origin.Epoch || seen.Note == nil || (stored.Origin == seen.Origin && stored.Tree == seen.Tree):
		return stored, nil
	case stored.Origin.Epoch < seen.Origin.Epoch || stored.N < seen.N:
		return head{}, &HeadError{t.Name, fmt.Sprintf("its stored head (%s, %d entries) is older than one that this process signed (%s, %d entries)",
			stored.Origin, stored.N, seen.Origin, seen.N)}
	}
	if _, err = r.Prover(ctx, t, stored.Checkpoint).ProveGrowth(seen.Tree); errors.Is(err, translog.ErrDamaged) {
		return head{}, &HeadError{t.Name, fmt.Sprintf("it does not extend the %d entries that this process signed", seen.N)}
	}
	return stored, err
}

// RestartLog goes on with a tenant's log under a new origin, beginning with the
// entry that event makes. If the stored head cannot be trusted or is behind the
// entries, the tree is rebuilt from them, and each must pass genuine.
func (s *Store) RestartLog(ctx context.Context, t auth.Tenant, epoch int64, genuine func(*Entry) error,
	event func(old translog.Checkpoint, next translog.Origin) (*Entry, error)) (translog.Checkpoint, error) {
	var next head
	// Rebuilding a long log takes as long as it takes, so this has no time limit.
	err := pgx.BeginTxFunc(ctx, s.pool, begin, func(tx pgx.Tx) error {
		r := Reader{tx, s.keyring}
		if _, err := tx.Exec(ctx, `INSERT INTO logs VALUES ($1, 0, '', '') ON CONFLICT DO NOTHING`, t.ID); err != nil {
			return err
		}
		old, err := r.readHead(ctx, t, "FOR UPDATE")
		var beyond []*Entry
		if err == nil {
			beyond, err = r.Receipts(ctx, t, old.N, 1)
		}
		if _, untrusted := errors.AsType[*HeadError](err); untrusted || len(beyond) > 0 {
			old.tree, err = r.rebuildTree(ctx, t, genuine)
			old.Tree = tlog.Tree{N: old.tree.Size, Hash: old.tree.Root()}
		}
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM anchors WHERE tenant_id = $1 AND size > $2`, t.ID, old.N); err != nil {
			return err
		}
		origin := translog.Origin{NodeID: s.keyring.NodeID(), Tenant: t.Name, Epoch: max(epoch, old.Origin.Epoch+1)}
		restarted, err := r.newHead(origin, old.tree)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE logs SET checkpoint = $2 WHERE tenant_id = $1`, t.ID, restarted.Note); err != nil {
			return err
		}
		entry, err := event(old.Checkpoint, origin)
		if err != nil {
			return err
		}
		write := &Write{Entries: []*Entry{entry}}
		r.derive(t, write)
		next, err = (&writer{tenant: t, facets: map[Key]bool{}}).extend(ctx, tx, restarted, []*Write{write})
		return err
	})
	if hasState(err, uniqueViolation) {
		return translog.Checkpoint{}, fmt.Errorf("the log holds rows beyond its head, so the restore was not whole: %w", err)
	}
	return next.Checkpoint, err
}

// rebuildTree computes the tree and its stored hashes again from the entries.
func (r Reader) rebuildTree(ctx context.Context, t auth.Tenant, genuine func(*Entry) error) (translog.Tree, error) {
	var tree translog.Tree
	if _, err := r.db.Exec(ctx, `DELETE FROM log_hashes WHERE tenant_id = $1`, t.ID); err != nil {
		return tree, err
	}
	for {
		entries, err := r.Receipts(ctx, t, tree.Size, maxBatchRows)
		if err != nil || len(entries) == 0 {
			return tree, err
		}
		leaves := make([]tlog.Hash, len(entries))
		for i, e := range entries {
			if want := tree.Size + int64(i); e.Index != want {
				return tree, fmt.Errorf("entry %d is missing, so the log cannot be rebuilt; restore a backup", want)
			}
			if err := genuine(e); err != nil {
				return tree, fmt.Errorf("entry %d is not as certd wrote it, so the log cannot be rebuilt; restore a backup: %w", e.Index, err)
			}
			leaves[i] = translog.LeafHash(e.Receipt)
		}
		var strips []translog.Strip
		var b pgx.Batch
		tree, strips = tree.Append(leaves)
		queueStrips(&b, t.ID, strips)
		if err := r.db.SendBatch(ctx, &b).Close(); err != nil {
			return tree, err
		}
	}
}
