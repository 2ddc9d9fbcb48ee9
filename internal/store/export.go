package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
)

// Cover returns the shortest range among the first size entries before which
// all are earlier than the period, and after which all are later.
func (r Reader) Cover(ctx context.Context, t auth.Tenant, p Period, size int64) (start, end int64, err error) {
	if start, end, err = r.Span(ctx, t, p.From, p.To); err != nil {
		return 0, 0, err
	}
	q := newQuery(t)
	first, last := "0", q.arg(size)+"::bigint"
	within := `SELECT log_index FROM entries WHERE tenant_id = $1 AND log_index < ` + last
	if !p.From.IsZero() {
		first = `coalesce((` + within + ` AND log_index >= ` + q.arg(start) + q.during(Period{From: p.From}, "attested_at") +
			` ORDER BY log_index LIMIT 1), ` + last + `)`
	}
	if !p.To.IsZero() {
		last = `coalesce((` + within + ` AND log_index < ` + q.arg(end) + q.during(Period{To: p.To}, "attested_at") +
			` ORDER BY log_index DESC LIMIT 1) + 1, 0)`
	}
	cover, err := one(ctx, r, "find the entries of a range of times", pgx.RowToStructByPos[struct{ Start, End int64 }],
		`SELECT `+first+`::bigint, `+last+` FROM logs WHERE tenant_id = $1`, q.args...)
	// The ends cross only around a hole in the log, which the range should then show.
	return min(cover.Start, cover.End), max(cover.Start, cover.End), err
}
