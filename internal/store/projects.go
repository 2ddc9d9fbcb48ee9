package store

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"

	"certd/internal/auth"
	"certd/internal/canon"
)

// A Project is the search columns of a finished project.
type Project struct {
	Workflow           Key
	ID, Title, AppName string
	Tags               []string
	TotalSteps         int
	// A reader needs all of Apps, or to be one of Owners. The first owner is the principal on its receipt.
	Apps, Owners []string

	// These are set by reading.
	Index      int64
	Hash       canon.Digest
	AttestedAt time.Time
}

// ReadableBy reports whether a key may read the project, and so all its records.
func (p *Project) ReadableBy(k *auth.Key) bool {
	return slices.Contains(p.Owners, k.Name) || !slices.ContainsFunc(p.Apps, func(app string) bool { return !k.Capabilities.Allow(auth.Read, app) })
}

// terms returns what a project is found by, the likely rarest first.
func terms(appName string, tags []string, title string) []string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) })
	slices.SortStableFunc(words, func(a, b string) int { return len(b) - len(a) })
	all := []string{}
	for _, word := range words {
		all = append(all, "word "+word)
	}
	for _, tag := range tags {
		all = append(all, "tag "+tag)
	}
	if appName != "" {
		all = append(all, "app "+appName)
	}
	return all
}

func (p *Project) queue(b *pgx.Batch, tenant int32, index int64) {
	b.Queue(`WITH indexed AS (INSERT INTO project_terms SELECT DISTINCT $1::integer, unnest($11::text[]), $2::bigint)
		INSERT INTO projects VALUES ($1, $2, $3, $4, $5, $6, coalesce($7::text[], '{}'), $8, $9, $10, $11)`,
		tenant, index, p.Workflow, p.ID, p.Title, p.AppName, p.Tags, p.TotalSteps, p.Apps, p.Owners, terms(p.AppName, p.Tags, p.Title))
}

const (
	projectColumns = `p.workflow_key, p.bundle_id, p.title, p.app_name, p.tags, p.total_steps, p.apps, p.owners, p.log_index, e.hash, e.attested_at`
	projectEntry   = `LATERAL (SELECT hash, attested_at FROM entries WHERE tenant_id = $1 AND log_index = p.log_index LIMIT 1) AS e`
)

func scanProject(row pgx.CollectableRow) (*Project, error) {
	p := new(Project)
	err := row.Scan(&p.Workflow, &p.ID, &p.Title, &p.AppName, &p.Tags, &p.TotalSteps, &p.Apps, &p.Owners, &p.Index, digest(&p.Hash), &p.AttestedAt)
	return p, err
}

// ProjectAt returns the project at a position of the log.
func (r Reader) ProjectAt(ctx context.Context, t auth.Tenant, index int64) (*Project, error) {
	return one(ctx, r, "read a project", scanProject,
		`SELECT `+projectColumns+` FROM projects p, `+projectEntry+` WHERE p.tenant_id = $1 AND p.log_index = $2`, t.ID, index)
}

// ProjectsOf returns the project of each workflow that has one.
func (r Reader) ProjectsOf(ctx context.Context, t auth.Tenant, workflows []Key) (map[Key]*Project, error) {
	projects, err := all(ctx, r, "read projects", scanProject, `SELECT `+projectColumns+` FROM unnest($2::uuid[]) AS wanted(key),
		LATERAL (SELECT * FROM projects WHERE tenant_id = $1 AND workflow_key = wanted.key LIMIT 1) AS p, `+projectEntry, t.ID, workflows)
	found := make(map[Key]*Project, len(projects))
	for _, p := range projects {
		found[p.Workflow] = p
	}
	return found, err
}

// A ProjectFilter picks projects. Empty fields match all.
type ProjectFilter struct {
	AppName, Tag string
	// Words must all be in the title, in any case.
	Words string
	// Holding is the hash of a record that the project contains.
	Holding *canon.Digest
	Period
}

// Projects lists the projects that match and are in sight.
func (r Reader) Projects(ctx context.Context, t auth.Tenant, sight Sight, f ProjectFilter, page Page) ([]*Project, error) {
	page, err := r.narrow(ctx, t, page, f.Period)
	if err != nil {
		return nil, err
	}
	var tags []string
	if f.Tag != "" {
		tags = []string{f.Tag}
	}
	if f.Words != "" && len(terms("", nil, f.Words)) == 0 {
		return nil, nil // no title has a word that is all punctuation
	}
	q, wanted := newQuery(t), terms(f.AppName, tags, f.Words)
	from, position := `projects p`, "p.log_index"
	switch {
	case f.Holding != nil:
		from = `(SELECT workflow_key FROM steps WHERE tenant_id = $1 AND hash = ` + q.arg(f.Holding[:]) + ` OFFSET 0) AS s,
			LATERAL (SELECT * FROM projects WHERE tenant_id = $1 AND workflow_key = s.workflow_key LIMIT 1) AS p`
	case len(wanted) > 0:
		from, position = `(SELECT log_index FROM project_terms WHERE tenant_id = $1 AND term = `+q.arg(wanted[0])+`) AS found,
			LATERAL (SELECT * FROM projects WHERE tenant_id = $1 AND log_index = found.log_index LIMIT 1) AS p`, "found.log_index"
	}
	where := `p.tenant_id = $1 AND p.terms @> ` + q.arg(wanted)
	if !sight.all() {
		where += ` AND (` + q.arg(sight.Principal) + ` = ANY(p.owners)
			OR NOT EXISTS (SELECT FROM unnest(p.apps) AS app WHERE NOT ` + q.inScopes("app", sight.Scopes) + `))`
	}
	sql := `SELECT ` + projectColumns + ` FROM ` + from + `, ` + projectEntry + ` WHERE ` + where + q.during(f.Period, "e.attested_at") + q.page(page, position)
	return all(ctx, r, "list projects", scanProject, sql, q.args...)
}
