package store

import (
	"bytes"
	"context"
	"crypto/hmac"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/translog"
)

// A head is where a tenant's log stands. Its row carries a MAC, so a commit
// needs no signature: a checkpoint is signed from it when one is asked for.
type head struct {
	translog.Tree
	epoch int64
	// controls is the hash of the tenant's Controls, so that none can be taken back without the log.
	controls canon.Digest
	// home is the database in which the log may grow.
	home string
	// mac is nil only in the zero head.
	mac []byte
}

// A HeadError says why certd will not extend a tenant's stored log.
type HeadError struct{ Tenant, Reason, Remedy string }

func (e *HeadError) Error() string {
	return fmt.Sprintf("certd will not extend the log of tenant %s: %s. If the database was restored from a backup, stop every replica and run `certd log restart %[1]s`; %[3]s",
		e.Tenant, e.Reason, e.Remedy)
}

func untrusted(t auth.Tenant, format string, args ...any) *HeadError {
	return &HeadError{t.Name, fmt.Sprintf(format, args...), "if not, it was changed outside certd: keep a copy as evidence, and run the same"}
}

func isUntrusted(err error) bool {
	_, ok := errors.AsType[*HeadError](err)
	return ok
}

// vouched returns h with its MAC.
func (r Reader) vouched(t auth.Tenant, h head) head {
	numbers := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(h.epoch)), uint64(h.Size))
	h.mac = r.keyring.MAC("head", []byte(t.Name), numbers, h.Edge(), h.controls[:], []byte(h.home))
	return h
}

// before reports whether h is an earlier head than other.
func (h head) before(other head) bool {
	return h.epoch < other.epoch || (h.epoch == other.epoch && h.Size < other.Size)
}

func (h head) root() tlog.Tree { return tlog.Tree{N: h.Size, Hash: h.Root()} }

func (r Reader) origin(t auth.Tenant, h head) translog.Origin {
	return translog.Origin{NodeID: r.keyring.NodeID(), Tenant: t.Name, Epoch: h.epoch}
}

// sign gives the same checkpoint each time, since Ed25519 is deterministic.
func (r Reader) sign(t auth.Tenant, h head) (translog.Checkpoint, error) {
	signer, err := translog.NewSigner(r.origin(t, h), r.keyring.LogKey())
	if err != nil {
		return translog.Checkpoint{}, err
	}
	return signer.Checkpoint(h.Tree)
}

// Checkpoint returns a tenant's newest checkpoint.
func (r Reader) Checkpoint(ctx context.Context, t auth.Tenant) (translog.Checkpoint, error) {
	h, err := r.readHead(ctx, t, headColumns+fromHead)
	if err != nil {
		return translog.Checkpoint{}, err
	}
	return r.sign(t, h)
}

const (
	headColumns = `SELECT epoch, size, edge, controls, home, mac`
	fromHead    = ` FROM logs WHERE tenant_id = $1`
)

// readHead checks the head that a query selects. more takes the columns after headColumns.
func (r Reader) readHead(ctx context.Context, t auth.Tenant, sql string, more ...any) (head, error) {
	var edge []byte
	h, err := one(ctx, r, "read the log's head", func(row pgx.CollectableRow) (h head, err error) {
		err = row.Scan(append([]any{&h.epoch, &h.Size, &edge, digest(&h.controls), &h.home, &h.mac}, more...)...)
		return h, err
	}, sql, t.ID)
	if errors.Is(err, ErrNotFound) {
		return head{}, untrusted(t, "its head is missing")
	} else if err != nil {
		return head{}, err
	}
	if h.Tree, err = translog.ParseTree(h.Size, edge); err != nil || !hmac.Equal(h.mac, r.vouched(t, h).mac) {
		return head{}, untrusted(t, "its stored head is not one that certd wrote")
	}
	return h, nil
}

// lockHead takes the tenant's lock and returns its head, if that follows from the one seen before.
func (r Reader) lockHead(ctx context.Context, t auth.Tenant, seen head) (head, error) {
	var here string
	stored, err := r.readHead(ctx, t, headColumns+`, this_database()`+fromHead+` FOR UPDATE`, &here)
	switch {
	case err != nil:
		return head{}, err
	case stored.home != here:
		return head{}, &HeadError{t.Name, "it was written in another database than this one",
			"if it was moved or upgraded with nothing lost, run `certd log keep " + t.Name + "`"}
	case seen.mac == nil || stored.epoch > seen.epoch || bytes.Equal(stored.mac, seen.mac):
		return stored, nil
	case stored.before(seen):
		return head{}, untrusted(t, "its stored head (%s, %d entries) is older than one that this process wrote (%s, %d entries)",
			r.origin(t, stored), stored.Size, r.origin(t, seen), seen.Size)
	}
	if err = r.checkGrowth(ctx, t, seen, stored); errors.Is(err, translog.ErrDamaged) {
		return head{}, untrusted(t, "it does not extend the %d entries that this process wrote", seen.Size)
	}
	return stored, err
}

// checkGrowth returns translog.ErrDamaged unless the stored hashes show that newer extends older.
func (r Reader) checkGrowth(ctx context.Context, t auth.Tenant, older, newer head) error {
	_, err := r.Prover(ctx, t, translog.Checkpoint{Tree: newer.root()}).ProveGrowth(older.root())
	return err
}

// plantHead makes h the tenant's head, at home in this database, whatever was there.
func (r Reader) plantHead(ctx context.Context, t auth.Tenant, h head) (_ head, err error) {
	if h.home, err = one(ctx, r, "identify the database", pgx.RowTo[string], `SELECT this_database()`); err != nil {
		return h, err
	}
	h = r.vouched(t, h)
	_, err = r.db.Exec(ctx, `INSERT INTO logs VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (tenant_id) DO UPDATE SET (epoch, size, edge, controls, home, mac) = ($2, $3, $4, $5, $6, $7)`,
		t.ID, h.epoch, h.Size, h.Edge(), h.controls[:], h.home, h.mac)
	return h, err
}
