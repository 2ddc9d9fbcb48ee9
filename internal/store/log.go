package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/auth"
	"certd/internal/translog"
)

func queueStrips(b *pgx.Batch, tenant int32, strips []translog.Strip) {
	if len(strips) == 0 {
		return
	}
	levels, starts, hashes := make([]int32, len(strips)), make([]int64, len(strips)), make([][]byte, len(strips))
	for i, s := range strips {
		levels[i], starts[i], hashes[i] = int32(s.Level), s.Start, s.Hashes
	}
	b.Queue(`INSERT INTO log_hashes SELECT $1, * FROM unnest($2::integer[], $3::bigint[], $4::bytea[])
		ON CONFLICT (tenant_id, level, start) DO UPDATE SET hashes = log_hashes.hashes || excluded.hashes`, tenant, levels, starts, hashes)
}

// Checkpoint returns a tenant's newest checkpoint, checked against the keyring.
func (r Reader) Checkpoint(ctx context.Context, t auth.Tenant) (translog.Checkpoint, error) {
	h, err := r.readHead(ctx, t, "")
	return h.Checkpoint, err
}

// Tiles returns the hashes of each tile. One that the log does not fill comes back short.
func (r Reader) Tiles(ctx context.Context, t auth.Tenant, tiles []tlog.Tile) ([][]byte, error) {
	levels, starts, widths := make([]int32, len(tiles)), make([]int64, len(tiles)), make([]int32, len(tiles))
	for i, tile := range tiles {
		levels[i], starts[i], widths[i] = int32(tile.L), tile.N*translog.TileWidth, int32(tile.W)
	}
	return all(ctx, r, "read the log's tiles", pgx.RowTo[[]byte], `
		SELECT (SELECT substring(string_agg(h.hashes, '' ORDER BY h.start) FOR 32 * t.width) FROM log_hashes h
		        WHERE h.tenant_id = $1 AND h.level = t.level AND h.start >= t.start AND h.start < t.start + t.width)
		FROM unnest($2::integer[], $3::bigint[], $4::integer[]) WITH ORDINALITY AS t(level, start, width, n) ORDER BY n`,
		t.ID, levels, starts, widths)
}

// Prover returns a prover for one of the tenant's checkpoints, which reads under ctx.
func (r Reader) Prover(ctx context.Context, t auth.Tenant, c translog.Checkpoint) *translog.Prover {
	return translog.NewProver(c, func(tiles []tlog.Tile) ([][]byte, error) { return r.Tiles(ctx, t, tiles) })
}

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

// Span returns a range of positions that holds every entry attested from one
// time until another, and few others. A zero time leaves that side open.
func (r Reader) Span(ctx context.Context, t auth.Tenant, from, to time.Time) (start, end int64, err error) {
	span, err := one(ctx, r, "find the positions of a range of times", pgx.RowToStructByPos[struct{ Start, End int64 }], `
		SELECT CASE WHEN $2::timestamptz IS NULL THEN 0 ELSE coalesce(
		           (SELECT start FROM log_blocks WHERE tenant_id = $1 AND latest_so_far >= $2 ORDER BY latest_so_far, start LIMIT 1), tail) END,
		       CASE WHEN $3::timestamptz IS NULL
		              OR EXISTS (SELECT FROM entries WHERE tenant_id = $1 AND log_index >= tail AND attested_at < $3) THEN size
		            ELSE coalesce((SELECT start + 256 FROM log_blocks WHERE tenant_id = $1 AND earliest_onward < $3
		                           ORDER BY earliest_onward DESC, start DESC LIMIT 1), 0) END
		FROM (SELECT size, size - size % 256 AS tail FROM logs WHERE tenant_id = $1) AS log`, t.ID, nullTime(from), nullTime(ceilMicro(to)))
	return span.Start, span.End, err
}
