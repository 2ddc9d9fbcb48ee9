package console

import (
	"maps"
	"net/http"
	"net/url"
	"time"

	"certd/internal/auth"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/notary"
	"certd/internal/store"
	"certd/internal/web"
)

// A listing is one page of a list, with the filter that chose it.
type listing[Row any] struct {
	Rows []Row
	// Filter is the query without its paging.
	Filter        url.Values
	Newest, Older string
}

func newListing[Row any](c *web.Call, page store.Page, rows []Row, position func(Row) int64) listing[Row] {
	rows, next := web.Cut(page, rows, position)
	query := c.Request.URL.Query()
	list := listing[Row]{Rows: rows, Filter: maps.Clone(query)}
	for _, name := range [...]string{"cursor", "limit", "order"} {
		list.Filter.Del(name)
	}
	if query.Has("cursor") {
		query.Del("cursor")
		list.Newest = withQuery(c.Request.URL.Path, query)
	}
	if next != "" && len(rows) > 0 {
		query.Set("cursor", next)
		list.Older = withQuery(c.Request.URL.Path, query)
	}
	return list
}

func withQuery(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

func recordsURL(filter url.Values) string { return withQuery(home+"records", filter) }

// A browser's date field has no zone, and leaves out seconds that are zero.
var fieldLayouts = [...]string{"2006-01-02T15:04", "2006-01-02T15:04:05"}

// A field is one input of a filter.
type field struct{ Name, Label, Type, Value string }

// Field returns an input with the filter's current value.
func (l listing[Row]) Field(name, label string) field {
	f := field{name, label, "text", l.Filter.Get(name)}
	if name == "from" || name == "to" {
		f.Type = "datetime-local"
		if t, ok := intake.ParseTime(f.Value); ok {
			f.Value = t.UTC().Format(fieldLayouts[min(t.Second(), 1)])
		}
	}
	return f
}

// tidied redirects a submitted filter to an address that is fit to share, and whose query the API takes too.
func tidied(h web.Handler) web.Handler {
	return func(c *web.Call) error {
		query, err := url.ParseQuery(c.Request.URL.RawQuery)
		given, changed := len(query), false
		maps.DeleteFunc(query, func(_ string, values []string) bool { return len(values) == 1 && values[0] == "" })
		for _, name := range [...]string{"from", "to"} {
			for _, layout := range fieldLayouts {
				if t, err := time.Parse(layout, query.Get(name)); err == nil {
					query[name][0], changed = t.Format(time.RFC3339), true
				}
			}
		}
		if err == nil && (changed || len(query) < given) {
			return redirect(c, withQuery(c.Request.URL.Path, query))
		}
		return h(c)
	}
}

type recordsPage struct {
	listing[store.RecordSummary]
	Kinds   []cer.Kind
	Exports []link
}

func (s *console) listRecords(c *web.Call) error {
	q := c.Query()
	filter, page := q.RecordFilter(), q.Page()
	if err := q.Close(); err != nil {
		return err
	}
	rows, err := s.Records(c.Context(), c.Key, filter, page)
	if err != nil {
		return err
	}
	view := recordsPage{listing: newListing(c, page, rows, func(r store.RecordSummary) int64 { return r.Index }),
		Kinds: cer.Kinds}
	if c.Key.Capabilities.Have(auth.Audit) {
		for _, format := range [...][2]string{{"zip", "Evidence pack"}, {"csv", "CSV"}, {"jsonl", "JSON Lines"}} {
			query := maps.Clone(view.Filter)
			query.Set("format", format[0])
			view.Exports = append(view.Exports, link{Text: format[1], URL: withQuery(home+"export", query)})
		}
	}
	return render(c, http.StatusOK, "records", "Records", view)
}

func (s *console) listProjects(c *web.Call) error {
	q := c.Query()
	filter, page := q.ProjectFilter(), q.Page()
	if err := q.Close(); err != nil {
		return err
	}
	rows, err := s.Projects(c.Context(), c.Key, filter, page)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, "projects", "Projects", newListing(c, page, rows, func(p *store.Project) int64 { return p.Index }))
}

func (s *console) listWorkflows(c *web.Call) error {
	q := c.Query()
	page := q.Page()
	if err := q.Close(); err != nil {
		return err
	}
	rows, err := s.Workflows(c.Context(), c.Key, page)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, "workflows", "Workflows", newListing(c, page, rows, func(w notary.Workflow) int64 { return w.Position }))
}
