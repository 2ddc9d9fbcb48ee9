package nodetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/node"
	"certd/internal/translog"
)

// StartChecked is Start for a test that must leave every log whole: it ends with CheckLogs, unless it calls Tampered.
func StartChecked(t testing.TB, options ...func(*node.Config)) *Server {
	t.Helper()
	s := Start(t, options...)
	t.Cleanup(func() {
		if s.tampered {
			return
		}
		if err := s.CheckLogs(); err != nil {
			t.Errorf("the stored log is not whole: %v", err)
		}
	})
	return s
}

// Tampered says that the test has damaged the storage on purpose.
func (s *Server) Tampered() { s.tampered = true }

// CheckLogs rebuilds each tenant's log from its stored entries with x/mod's tlog,
// and holds the positions, receipts, records, stored hashes and head against it.
func (s *Server) CheckLogs() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute) // the test's own has ended by its cleanup
	defer cancel()
	conn, err := pgx.Connect(ctx, s.Config.Store.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
		tenants, err := rowsOf[auth.Tenant](ctx, tx, `SELECT id, name FROM tenants`)
		for _, tenant := range tenants {
			if err := checkLog(ctx, tx, s.Config.Store.Keyring, tenant); err != nil {
				return fmt.Errorf("tenant %s: %w", tenant.Name, err)
			}
		}
		return err
	})
}

func rowsOf[Row any](ctx context.Context, tx pgx.Tx, sql string, args ...any) ([]Row, error) {
	rows, _ := tx.Query(ctx, sql, args...) // the rows carry the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
}

type storedEntry struct {
	Index                          int64
	Hash, Receipt, Signature, Body []byte
	Erased                         bool
}

func (e storedEntry) check(keyring *attest.Keyring, keys attest.KeySet, tenant string) error {
	receipt, _ := canon.Parse(e.Receipt) // a damaged receipt fails below
	signer, hash := attest.ReadSigner(receipt), canon.Digest(e.Hash)
	key, known := keys[keyring.NodeID()].Keys[signer.KeyID]
	if !known || signer.Tenant != tenant || !key.Verify(e.Receipt, attest.Encode(e.Signature)) {
		return errors.New("its receipt is not this node's for this tenant")
	}
	isProject := hash.Matches(receipt.Get("projectHash"))
	if !isProject && !hash.Matches(receipt.Get("certificateHash")) {
		return errors.New("its receipt is for another hash")
	}
	if e.Erased != (e.Body == nil) {
		return errors.New("it must have either a body or an erasure")
	}
	if isProject || e.Erased {
		return nil
	}
	if record, _ := canon.Parse(e.Body); len(cer.Check(record).Findings) > 0 || !hash.Matches(record.Get("certificateHash")) {
		return errors.New("its record does not match its hash")
	}
	return nil
}

// A memoryTree holds every hash of a tree, in tlog's order of storage.
type memoryTree []tlog.Hash

func (m *memoryTree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = (*m)[index]
	}
	return hashes, nil
}

func checkLog(ctx context.Context, tx pgx.Tx, keyring *attest.Keyring, t auth.Tenant) error {
	entries, err := rowsOf[storedEntry](ctx, tx, `SELECT log_index, hash, receipt, signature, body, erased_by IS NOT NULL
		FROM entries WHERE tenant_id = $1 ORDER BY log_index`, t.ID)
	if err != nil {
		return err
	}
	var tree memoryTree
	keys, size := keyring.Trusted(), int64(len(entries))
	for i, e := range entries {
		if e.Index != int64(i) {
			return fmt.Errorf("entry %d is missing", i)
		}
		if err := e.check(keyring, keys, t.Name); err != nil {
			return fmt.Errorf("entry %d: %w", i, err)
		}
		hashes, _ := tlog.StoredHashes(e.Index, e.Receipt, &tree) // reading memory cannot fail
		tree = append(tree, hashes...)
	}

	for level := range 3 {
		var stored, want []byte
		if err := tx.QueryRow(ctx, `SELECT string_agg(hashes, '' ORDER BY start) FROM log_hashes WHERE tenant_id = $1 AND level = $2`,
			t.ID, level).Scan(&stored); err != nil {
			return err
		}
		for n := range size >> (level * translog.TileHeight) {
			want = append(want, tree[tlog.StoredHashIndex(level*translog.TileHeight, n)][:]...)
		}
		if !bytes.Equal(stored, want) {
			return fmt.Errorf("the stored hashes of level %d are not those of the entries", level)
		}
	}

	var headSize int64
	var edge []byte
	if err := tx.QueryRow(ctx, `SELECT size, edge FROM logs WHERE tenant_id = $1`, t.ID).Scan(&headSize, &edge); err != nil {
		return err
	}
	head, err := translog.ParseTree(headSize, edge)
	if err != nil {
		return fmt.Errorf("the head: %w", err)
	}
	if root, _ := tlog.TreeHash(size, &tree); head.Size != size || head.Root() != root {
		return fmt.Errorf("the head has %d entries as %s, but %d are stored, which give %s", head.Size, head.Root(), size, root)
	}
	return nil
}
