// Package store is all of certd's SQL, a file for each subject, and the writer
// through which every change to a tenant's data is committed.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"certd/internal/attest"
)

var (
	// ErrNotFound means that no such row exists.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that something in a write exists already. Nothing of the write was stored.
	ErrConflict = errors.New("already stored")
	// ErrUnavailable means that the database could not be used. A write may or may not have been stored.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrBusy means that a write was turned away before it reached the database.
	ErrBusy = errors.New("too many writes are waiting")
	// ErrTampered means that a row is not as certd wrote it.
	ErrTampered = errors.New("stored data was changed outside certd")
)

// failed says which action the database did not carry out.
func failed(action string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pgx.ErrNoRows):
		return ErrNotFound
	case errors.Is(err, ErrTampered):
		return fmt.Errorf("%s: %w", action, err)
	}
	return fmt.Errorf("%s: %w: %w", action, ErrUnavailable, err)
}

// A querier is a pool or a transaction.
type querier interface {
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	Query(context.Context, string, ...any) (pgx.Rows, error)
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// A Reader runs the queries that change nothing.
type Reader struct {
	db       querier
	keyring  *attest.Keyring
	controls *controlCache
}

// in returns the reader for another pool or a transaction.
func (r Reader) in(db querier) Reader {
	r.db = db
	return r
}

// waitLimit bounds each use of the database, so that a silent network ends in a refusal.
const waitLimit = 30 * time.Second

// all runs a query and scans each row.
func all[T any](ctx context.Context, r Reader, action string, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	rows, _ := r.db.Query(ctx, sql, args...) // the rows carry the error
	list, err := pgx.CollectRows(rows, scan)
	return list, failed(action, err)
}

// one is all for a query of at most one row.
func one[T any](ctx context.Context, r Reader, action string, scan pgx.RowToFunc[T], sql string, args ...any) (T, error) {
	list, err := all(ctx, r, action, scan, sql, args...)
	if err == nil && len(list) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		var none T
		return none, err
	}
	return list[0], nil
}

// Config says where the data lives.
type Config struct {
	URL string
	// ReadURL, if set, is a standby for lists and exports.
	ReadURL string
	Keyring *attest.Keyring
}

// A Store is one node's database.
type Store struct {
	Reader
	// Standby may lag behind. Without a ReadURL it reads the primary.
	Standby Reader

	pool, standby *pgxpool.Pool
	metrics       metrics

	mu      sync.Mutex
	writers map[int32]*writer
}

// Open connects, migrates if it must, and refuses a database that belongs to another keyring.
func Open(ctx context.Context, c Config) (*Store, error) {
	if err := Migrate(ctx, c.URL); err != nil {
		return nil, err
	}
	s := &Store{writers: map[int32]*writer{}, metrics: newMetrics()}
	var err error
	if s.pool, err = connect(ctx, c.URL); err != nil {
		return nil, err
	}
	s.standby = s.pool
	if c.ReadURL != "" {
		if s.standby, err = connect(ctx, c.ReadURL); err != nil {
			s.pool.Close()
			return nil, fmt.Errorf("the standby: %w", err)
		}
	}
	s.Reader = Reader{s.pool, c.Keyring, newControlCache()}
	s.Standby = s.in(s.standby)
	if err := s.claim(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close waits for the commits under way, and disconnects. Writes that are still waiting fail.
func (s *Store) Close() {
	s.pool.Close()
	s.standby.Close()
}

// Ping reports whether the database can take writes.
func (s *Store) Ping(ctx context.Context) error {
	standby, err := one(ctx, s.Reader, "reach the database", pgx.RowTo[bool], `SELECT pg_is_in_recovery()`)
	if standby {
		return fmt.Errorf("%w: it is a standby", ErrUnavailable)
	}
	return err
}

// claim binds an empty database to the keyring.
func (s *Store) claim(ctx context.Context) error {
	var nodeID string
	var fingerprint []byte
	err := s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		return tx.QueryRow(ctx, `INSERT INTO node (node_id, fingerprint) VALUES ($1, $2)
			ON CONFLICT (only_row) DO UPDATE SET only_row = true RETURNING node_id, fingerprint`,
			s.keyring.NodeID(), s.keyring.Fingerprint()).Scan(&nodeID, &fingerprint)
	})
	if err != nil {
		return failed("check the keyring against the database", err)
	}
	if !bytes.Equal(fingerprint, s.keyring.Fingerprint()) {
		return fmt.Errorf("this keyring (node %s) is not the one that this database was made with (node %s); give that one with --keyring",
			s.keyring.NodeID(), nodeID)
	}
	return nil
}

// begin commits synchronously whatever the server's default is, and lets the
// server end the transaction if this process freezes while it holds a lock.
var begin = pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL idle_in_transaction_session_timeout = '20s';
	SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') IN ('off', 'local')`}

func (s *Store) transact(ctx context.Context, do func(context.Context, pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	return pgx.BeginTxFunc(ctx, s.pool, begin, func(tx pgx.Tx) error { return do(ctx, tx) })
}

// A Key is a keyed digest of a name. It says nothing of the name to whoever lacks the keyring.
type Key = [16]byte

func (r Reader) key(purpose string, names ...string) Key {
	parts := make([][]byte, len(names))
	for i, name := range names {
		parts[i] = []byte(name)
	}
	return Key(r.keyring.MAC(purpose, parts...))
}
