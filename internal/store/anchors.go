package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
)

// An Anchor is a checkpoint that someone outside has vouched for.
type Anchor struct {
	Size int64
	At   time.Time
	// Checkpoint is the signed note, with its cosignatures if Cosigned.
	Checkpoint []byte
	Cosigned   bool
	// Stamp is an RFC 3161 reply over the checkpoint's body, or nil.
	Stamp []byte
}

// Anchor returns the newest anchor that covers the first size entries, a
// cosigned one if there is any. With before set, it must be older than that.
func (r Reader) Anchor(ctx context.Context, t auth.Tenant, size int64, before time.Time) (Anchor, error) {
	const newest = `(SELECT size, anchored_at, checkpoint, cosigned, stamp FROM anchors
		WHERE tenant_id = $1 AND size >= $2 AND ($3::timestamptz IS NULL OR anchored_at < $3) `
	return one(ctx, r, "read an anchor", pgx.RowToStructByPos[Anchor],
		newest+`AND cosigned ORDER BY size DESC LIMIT 1) UNION ALL `+newest+`ORDER BY size DESC LIMIT 1) ORDER BY cosigned DESC LIMIT 1`,
		t.ID, size, nullTime(before))
}

// AnchorOf returns the anchor of exactly one size.
func (r Reader) AnchorOf(ctx context.Context, t auth.Tenant, size int64) (Anchor, error) {
	return one(ctx, r, "read an anchor", pgx.RowToStructByPos[Anchor],
		`SELECT size, anchored_at, checkpoint, cosigned, stamp FROM anchors WHERE tenant_id = $1 AND size = $2`, t.ID, size)
}

// ChangeAnchor edits the anchor of one size under a lock, so that replicas add
// to each other's work. A new anchor comes to change with an empty Checkpoint.
func (s *Store) ChangeAnchor(ctx context.Context, t auth.Tenant, size int64, change func(*Anchor) error) error {
	return failed("save an anchor", s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, `INSERT INTO anchors VALUES ($1, $2, now(), '', false, NULL)
			ON CONFLICT (tenant_id, size) DO UPDATE SET cosigned = anchors.cosigned
			RETURNING size, anchored_at, checkpoint, cosigned, stamp`, t.ID, size)
		a, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Anchor])
		if err != nil {
			return err
		}
		if err := change(&a); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `UPDATE anchors SET anchored_at = $3, checkpoint = $4, cosigned = $5, stamp = $6 WHERE tenant_id = $1 AND size = $2`,
			t.ID, size, a.At, a.Checkpoint, a.Cosigned, a.Stamp)
		return err
	}))
}

// ThinAnchors keeps the last anchor of each span of time, and the spans widen
// with age. Each of cuts ends a span too, so the last anchor before it stays
// for good. Cosigned and stamped anchors do not stand in for each other.
func (s *Store) ThinAnchors(ctx context.Context, t auth.Tenant, now time.Time, cuts []time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	_, err := s.pool.Exec(ctx, `
		DELETE FROM anchors WHERE tenant_id = $1 AND size IN (
		    SELECT size FROM (
		        SELECT size, row_number() OVER (
		            PARTITION BY span, date_bin(span, anchored_at, timestamptz 'epoch'),
		                         width_bucket(anchored_at, coalesce($3::timestamptz[], '{}')), cosigned, stamp IS NULL
		            ORDER BY size DESC) AS place
		        FROM anchors, LATERAL (SELECT CASE
		            WHEN anchored_at > $2::timestamptz - interval '2 days'  THEN interval '1 minute'
		            WHEN anchored_at > $2::timestamptz - interval '90 days' THEN interval '1 hour'
		            WHEN anchored_at > $2::timestamptz - interval '2 years' THEN interval '1 day'
		            ELSE interval '30 days' END) AS age(span)
		        WHERE tenant_id = $1 AND anchored_at < $2::timestamptz - interval '1 hour') AS old
		    WHERE place > 1)`,
		t.ID, now, slices.SortedFunc(slices.Values(cuts), time.Time.Compare)) // width_bucket needs them sorted
	return failed("thin out old anchors", err)
}
