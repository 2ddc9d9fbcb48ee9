// Package console serves the pages that people read: the verify page, which
// needs no key, and the console, which shows what the signed-in key may see.
package console

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"

	"certd/internal/notary"
	"certd/internal/prose"
	"certd/internal/refusal"
	"certd/internal/web"
)

const (
	home   = "/console/"
	policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

type console struct {
	*notary.Notary
	gate    *web.Gate
	origins *http.CrossOriginProtection
}

// Mount adds the routes to r, which must be under gate.Observe.
func Mount(r chi.Router, gate *web.Gate, n *notary.Notary) {
	s := &console{Notary: n, gate: gate, origins: http.NewCrossOriginProtection()}
	route := func(pattern string, h web.Handler) {
		method, path, _ := strings.Cut(pattern, " ")
		r.Method(method, path, gate.Serve(s.guarded(h), writeProblem))
	}
	keyless := func(pattern string, h web.Handler) { route(pattern, gate.Keyless(h)) }
	keyed := func(pattern string, h web.Handler) { route(pattern, s.signedIn(h)) }

	keyless("GET /", goTo(home))
	keyless("GET /console", goTo(home))
	keyless("GET /console/static/{name}", serveAsset)
	keyless("GET /verify", s.verifyForm)
	keyless("GET /console/verify", goTo("/verify"))
	keyless("POST /console/verify", s.verifyUpload)
	keyless("GET /console/sign-in", s.signInForm)
	keyless("POST /console/sign-in", s.signIn)
	keyless("POST /console/sign-out", s.signOut)

	keyed("GET /console/", s.overview)
	keyed("GET /console/records", tidied(s.listRecords))
	keyed("GET /console/records/{hash}", s.showRecord)
	keyed("GET /console/records/{hash}/download", download("record", n.Record))
	keyed("GET /console/export", s.export)
	keyed("GET /console/projects", tidied(s.listProjects))
	keyed("GET /console/projects/{hash}", s.showProject)
	keyed("GET /console/projects/{hash}/download", download("project", n.Project))
	keyed("GET /console/workflows", s.listWorkflows)
	keyed("GET /console/workflows/{id}", s.showWorkflow)
	keyed("GET /console/actions", s.listActions)
	keyed("GET /console/actions/{id}", s.showAction)
	keyed("GET /console/actions/{id}/download", s.downloadProposal)
	keyed("POST /console/actions/{id}/vote", s.vote)
	keyed("GET /console/retention", s.showRetention)
	keyed("GET /console/keys", s.listKeys)
	keyed("POST /console/keys", s.createKey)
	keyed("POST /console/keys/{id}/revoke", s.revokeKey)
	keyed("GET /console/*", func(*web.Call) error { return refusal.NotFound.New("the console has no such page") })
}

// guarded sets the headers that confine a page, and refuses a form that another site sent.
func (s *console) guarded(h web.Handler) web.Handler {
	return func(c *web.Call) error {
		c.Header().Set("Content-Security-Policy", policy)
		c.Header().Set("Referrer-Policy", "same-origin")
		if s.origins.Check(c.Request) != nil {
			return refusal.Forbidden.New("this form was sent from another site, so nothing was done")
		}
		return h(c)
	}
}

func redirect(c *web.Call, location string) error {
	c.Header().Set("Location", location)
	c.WriteHeader(http.StatusSeeOther)
	return nil
}

func goTo(location string) web.Handler {
	return func(c *web.Call) error { return redirect(c, location) }
}

// maxForm bounds every form but the upload.
const maxForm = 64 << 10

func readForm(c *web.Call) (url.Values, error) {
	data, err := c.Bytes(maxForm)
	if err != nil {
		return nil, err
	}
	form, err := url.ParseQuery(prose.Whole(string(data)))
	if err != nil {
		return nil, refusal.BadRequest.New("the form is unreadable: %v", err)
	}
	return form, nil
}
