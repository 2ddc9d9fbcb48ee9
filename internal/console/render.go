package console

import (
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/prose"
	"certd/internal/refusal"
	"certd/internal/release"
	"certd/internal/web"
)

//go:embed templates static
var files embed.FS

// pages holds each page's template, with the layout and the parts that all share.
var pages = func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(template.FuncMap{
		"asset": assetURL, "clip": prose.Clip, "short": short, "brief": brief, "shortHash": shortHash, "number": prose.Number, "count": prose.Count[int],
		"when": when, "sentence": sentence, "pathEscape": url.PathEscape,
	}).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is well formed
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
}()

type link struct {
	Text, URL string
	Current   bool
}

// A frame is what the layout puts around a page.
type frame struct {
	Title, Version string
	Key            *auth.Key
	Menu           []link
	Page           any
}

// menu lists the sections that are of use to the caller.
func menu(c *web.Call) []link {
	at := c.Request.URL.Path
	if c.Key == nil {
		verifying := strings.HasSuffix(at, "/verify")
		return []link{{"Verify a file", "/verify", verifying}, {"Console", home, !verifying}}
	}
	links := []link{{"Overview", home, at == home}}
	add := func(text, section string, verbs ...auth.Verb) {
		if c.Key.NeedAny(verbs...) == nil {
			links = append(links, link{text, home + section, strings.HasPrefix(at, home+section)})
		}
	}
	add("Records", "records")
	add("Projects", "projects")
	add("Workflows", "workflows")
	add("Actions", "actions")
	add("Retention", "retention", auth.Admin)
	add("Keys", "keys", auth.Admin, auth.Delegate)
	return append(links, link{Text: "Verify a file", URL: "/verify"})
}

// overrides spells out the characters that reorder text, by which a value could read as another.
var overrides = func() *strings.Replacer {
	var pairs []string
	for _, r := range "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069" {
		pairs = append(pairs, string(r), fmt.Sprintf(`\u%04x`, r))
	}
	return strings.NewReplacer(pairs...)
}()

func render(c *web.Call, status int, name, title string, page any) error {
	var html strings.Builder
	if err := pages[name].ExecuteTemplate(&html, "layout", frame{brief(title), release.Version, c.Key, menu(c), page}); err != nil {
		return fmt.Errorf("render the page %s: %w", name, err)
	}
	// Stored text may hold half of a surrogate pair.
	return c.Send(status, "text/html; charset=utf-8", []byte(overrides.Replace(prose.Whole(html.String()))))
}

func writeProblem(c *web.Call, p web.Problem) {
	var err error
	if p.Status == http.StatusGone {
		err = render(c, p.Status, "erased", "Erased", describeErasure(p.Erasure))
	} else {
		err = render(c, p.Status, "problem", p.Title, p)
	}
	if err != nil {
		web.WriteProblem(c, p)
	}
}

// refusalOf returns what the person can put right in a form, or nil for any other error.
func refusalOf(err error) *refusal.Error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Status < http.StatusInternalServerError {
		return refused
	}
	return nil
}

// assetURLs name each static file with a digest of its content, so that browsers can keep it for good.
var assetURLs = func() map[string]string {
	entries, _ := files.ReadDir("static") // embedded, so it is there
	urls := map[string]string{}
	for _, entry := range entries {
		data, _ := files.ReadFile("static/" + entry.Name())
		urls[entry.Name()] = home + "static/" + entry.Name() + "?v=" + shortHash(canon.Sum(data))
	}
	return urls
}()

func assetURL(name string) string { return assetURLs[name] }

func serveAsset(c *web.Call) error {
	name := c.Param("name")
	data, err := files.ReadFile("static/" + name)
	if err != nil {
		return refusal.NotFound.New("the console has no such file")
	}
	// During an upgrade, a replica can be asked for another version than it has.
	if c.Request.URL.RequestURI() == assetURL(name) {
		c.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	return c.Send(http.StatusOK, mime.TypeByExtension(path.Ext(name)), data)
}
