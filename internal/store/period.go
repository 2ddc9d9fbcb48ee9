package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
)

// A Period is a range of times that includes its start and not its end. A zero time leaves that side open.
type Period struct{ From, To time.Time }

// Holds reports whether t is in the period.
func (p Period) Holds(t time.Time) bool {
	return !t.Before(p.From) && (p.To.IsZero() || t.Before(p.To))
}

// narrow cuts a page down to the positions that a period can have.
func (r Reader) narrow(ctx context.Context, t auth.Tenant, page Page, p Period) (Page, error) {
	if p == (Period{}) {
		return page, nil
	}
	start, end, err := r.Span(ctx, t, p.From, p.To)
	page.Start, page.End = max(page.Start, start), min(page.End, end)
	return page, err
}

func (q *query) during(p Period, column string) string {
	var sql string
	if !p.From.IsZero() {
		sql += " AND " + column + " >= " + q.arg(ceilMicro(p.From))
	}
	if !p.To.IsZero() {
		sql += " AND " + column + " < " + q.arg(ceilMicro(p.To))
	}
	return sql
}

// ceilMicro rounds a bound up to what PostgreSQL can hold, which keeps both >= and < exact.
func ceilMicro(t time.Time) time.Time { return t.Add(time.Microsecond - 1).Truncate(time.Microsecond) }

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
