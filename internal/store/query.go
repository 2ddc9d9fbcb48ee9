package store

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"certd/internal/auth"
)

// A Sight is what a reader may see: the apps in its scopes, and whatever is its own.
type Sight struct {
	Scopes    []string
	Principal string
}

// SightOf returns what a key may read.
func SightOf(k *auth.Key) Sight { return Sight{k.Capabilities.Scopes(auth.Read), k.Name} }

// SeeAll is the sight of an auditor, and of certd itself.
var SeeAll = Sight{Scopes: []string{auth.Everything}}

func (s Sight) all() bool { return slices.Contains(s.Scopes, auth.Everything) }

// A Page is a part of a list, among the positions from Start up to End.
type Page struct {
	Start, End int64
	Ascending  bool
	Limit      int
}

// FirstPage returns the newest limit items.
func FirstPage(limit int) Page { return Page{End: math.MaxInt64, Limit: limit} }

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

// A query gathers the arguments of SQL whose shape depends on the filters
// given. Values only ever travel as arguments; $1 is the tenant.
type query struct{ args []any }

func newQuery(t auth.Tenant) *query { return &query{args: []any{t.ID}} }

func (q *query) arg(v any) string {
	q.args = append(q.args, v)
	return "$" + strconv.Itoa(len(q.args))
}

// equal adds a condition unless value is empty.
func (q *query) equal(column, value string) string {
	if value == "" {
		return ""
	}
	return " AND " + column + " = " + q.arg(value)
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

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`)

// inScopes is the condition that column is within one of scopes.
func (q *query) inScopes(column string, scopes []string) string {
	return column + " LIKE ANY(" + q.arg(patterns(scopes)) + "::text[])"
}

func patterns(scopes []string) []string { return column(scopes, likeEscaper.Replace) }

// sees is the condition that a row with an app_id and a principal is in sight.
func (q *query) sees(s Sight, table string) string {
	if s.all() {
		return "true"
	}
	return "(" + table + ".principal = " + q.arg(s.Principal) + " OR " + q.inScopes(table+".app_id", s.Scopes) + ")"
}

// page ends a WHERE clause with the page's range, order and limit.
func (q *query) page(p Page, column string) string {
	return " AND " + column + " >= " + q.arg(p.Start) + " AND " + column + " < " + q.arg(p.End) + q.order(p, column)
}

func (q *query) order(p Page, column string) string {
	if !p.Ascending {
		column += " DESC"
	}
	return " ORDER BY " + column + " LIMIT " + q.arg(p.Limit)
}
