package store

import (
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"certd/internal/canon"
)

// column gathers one field of each row, in a type that pgx encodes without reflection.
func column[Row, T any](rows []Row, field func(Row) T) pgtype.FlatArray[T] {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = field(row)
	}
	return values
}

func nullKey(k Key) pgtype.UUID { return pgtype.UUID{Bytes: k, Valid: k != Key{}} }

func nullTime(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

func timeOf(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return *t
}

func hashBytes(hashes []canon.Digest) [][]byte {
	return column(hashes, func(d canon.Digest) []byte { return d[:] })
}

// A scannedDigest takes a hash from a bytea. NULL leaves it zero.
type scannedDigest canon.Digest

func digest(d *canon.Digest) *scannedDigest { return (*scannedDigest)(d) }

func (d *scannedDigest) ScanBytes(src []byte) error {
	copy(d[:], src)
	return nil
}
