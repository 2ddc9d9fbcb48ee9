// Package api is certd's own HTTP API. Each handler decodes, calls the notary and replies.
package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"certd"
	"certd/internal/auth"
	"certd/internal/evidence"
	"certd/internal/notary"
	"certd/internal/refusal"
	"certd/internal/web"
)

type api struct {
	*notary.Notary
	keyDocument []byte
	ready       func(context.Context) error
}

// Mount adds the routes to r, which must be under gate.Observe. ready reports whether the process should get traffic.
func Mount(r chi.Router, gate *web.Gate, n *notary.Notary, ready func(context.Context) error) {
	a := &api{Notary: n, keyDocument: n.KeyDocument(), ready: ready}
	route := func(pattern string, h web.Handler) {
		method, path, _ := strings.Cut(pattern, " ")
		r.Method(method, path, gate.Serve(h, web.WriteProblem))
	}
	keyed := func(pattern string, h web.Handler, verbs ...auth.Verb) { route(pattern, gate.Keyed(h, verbs...)) }

	route("GET /healthz", plain(a.healthz))
	route("GET /readyz", plain(a.readyz))
	route("GET /openapi.yaml", gate.Keyless(plain(a.openAPI)))
	route("GET /.well-known/nexart-node.json", gate.Keyless(plain(a.nodeKeys)))
	route("POST /verify", gate.Keyless(a.verify))

	keyed("POST /v1/cers", plain(a.seal), auth.Seal)
	keyed("POST /v1/cers/batch", plain(a.sealBatch), auth.Seal)
	keyed("GET /v1/cers", a.listRecords)
	keyed("GET /v1/cers/{hash}", a.getRecord)
	keyed("GET /v1/stats", a.stats)

	keyed("POST /v1/workflows", plain(a.startWorkflow), auth.Seal)
	keyed("GET /v1/workflows", a.listWorkflows)
	keyed("GET /v1/workflows/{id}", plain(a.getWorkflow))
	keyed("POST /v1/workflows/{id}/steps", plain(a.appendSteps), auth.Seal)
	keyed("POST /v1/workflows/{id}/finalize", plain(a.finalize), auth.Seal)
	keyed("POST /v1/projects", plain(a.register), auth.Seal)
	keyed("GET /v1/projects", a.listProjects)
	keyed("GET /v1/projects/{hash}", a.getProject)

	keyed("GET /v1/log", plain(a.getLog))
	keyed("GET /v1/log/{tenant}/checkpoint", plain(a.getCheckpoint))
	keyed("GET /v1/log/{tenant}/tile/*", plain(a.getTile))
	keyed("GET /v1/export", func(c *web.Call) error { return evidence.Export(c, n) })

	keyed("POST /v1/keys", plain(a.createKey), auth.Admin, auth.Delegate)
	keyed("GET /v1/keys", a.listKeys)
	keyed("DELETE /v1/keys/{id}", plain(a.revokeKey))

	keyed("PUT /v1/policy", plain(a.putPolicy), auth.Admin)
	keyed("GET /v1/policy", plain(a.getPolicy))
	keyed("POST /v1/actions", plain(a.propose), auth.Propose)
	keyed("GET /v1/actions", a.listActions)
	keyed("GET /v1/actions/{id}", a.getAction)
	keyed("POST /v1/actions/{id}/approvals", plain(a.vote), auth.Approve)
	keyed("POST /v1/actions/{id}/start", plain(a.startAction), auth.Propose)
	keyed("POST /v1/actions/{id}/outcome", plain(a.reportOutcome), auth.Propose)

	keyed("POST /v1/erasures", plain(a.erase), auth.Erase)
	keyed("PUT /v1/retention", plain(a.putRetention), auth.Admin)
	keyed("GET /v1/retention", plain(a.getRetention))
	keyed("POST /v1/holds", plain(a.placeHold), auth.Admin)
	keyed("GET /v1/holds", a.listHolds)
	keyed("DELETE /v1/holds/{id}", plain(a.releaseHold))

	r.NotFound(gate.Serve(func(*web.Call) error {
		return refusal.NotFound.New("there is no such route; /openapi.yaml lists them")
	}, web.WriteProblem))
	r.MethodNotAllowed(gate.Serve(func(c *web.Call) error { return wrongMethod(c, r) }, web.WriteProblem))
}

func wrongMethod(c *web.Call, routes chi.Routes) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if routes.Match(chi.NewRouteContext(), method, c.Request.URL.EscapedPath()) {
			allowed = append(allowed, method)
		}
	}
	c.Header().Set("Allow", strings.Replace(strings.Join(allowed, ", "), "GET", "GET, HEAD", 1))
	return refusal.WrongMethod.New("this route takes only %s", strings.Join(allowed, " and "))
}

// plain is for a route that takes no query parameters.
func plain(h web.Handler) web.Handler {
	return func(c *web.Call) error {
		if c.Request.URL.RawQuery != "" {
			if err := c.Query().Close(); err != nil {
				return err
			}
		}
		return h(c)
	}
}

func (a *api) healthz(c *web.Call) error {
	return c.Send(http.StatusOK, jsonType, []byte(`{"status":"ok"}`))
}

func (a *api) readyz(c *web.Call) error {
	if err := a.ready(c.Context()); err != nil {
		return err
	}
	return a.healthz(c)
}

func (a *api) openAPI(c *web.Call) error {
	return c.Send(http.StatusOK, "application/yaml", certd.OpenAPI)
}

func (a *api) nodeKeys(c *web.Call) error { return c.Send(http.StatusOK, jsonType, a.keyDocument) }
