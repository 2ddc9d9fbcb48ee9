package store

import (
	"math"
	"slices"
	"strconv"
	"strings"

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
