package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/auth"
	"certd/internal/translog"
)

// queueLeaves gives entries their positions at the end of a tree, stores their hashes, and returns the longer tree.
func queueLeaves(b *pgx.Batch, tenant int32, tree translog.Tree, entries []*Entry) translog.Tree {
	if len(entries) == 0 {
		return tree
	}
	leaves := make([]tlog.Hash, len(entries))
	for i, e := range entries {
		e.Index, leaves[i] = tree.Size+int64(i), translog.LeafHash(e.Receipt)
	}
	tree, strips := tree.Append(leaves)
	b.Queue(`INSERT INTO log_hashes SELECT $1, unnest($2::integer[]), unnest($3::bigint[]), unnest($4::bytea[])
		ON CONFLICT (tenant_id, level, start) DO UPDATE SET hashes = log_hashes.hashes || excluded.hashes`, tenant,
		column(strips, func(s translog.Strip) int32 { return int32(s.Level) }),
		column(strips, func(s translog.Strip) int64 { return s.Start }),
		column(strips, func(s translog.Strip) []byte { return s.Hashes }))
	return tree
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
