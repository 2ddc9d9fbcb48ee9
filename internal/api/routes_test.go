package api_test

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"certd/internal/nodetest"
)

// A visit is one request that succeeds for the tenant that owns what it names.
type visit struct {
	// In path and body, {name/member} stands for that member of an earlier visit's reply.
	route, path, body string
	name              string
	// powerless is the status for a key of the tenant that may only approve elsewhere, and
	// foreign for another tenant's admin. Both are 0 for a route that needs no key.
	powerless, foreign int
}

const (
	traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	// owned marks the first tenant's things, and must show in nothing that another key reads.
	owned = "ours"
	span  = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"` + traceID + `","spanId":"00f067aa0ba902b7","name":"chat",
		"startTimeUnixNano":"1798884000000000000","endTimeUnixNano":"1798884001000000000","attributes":[
		{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},{"key":"gen_ai.request.model","value":{"stringValue":"m"}}]}]}]}]}`
)

// visits covers every route, and a route without a path is its own.
var visits = []visit{
	{route: "GET /healthz"},
	{route: "GET /readyz"},
	{route: "GET /openapi.yaml"},
	{route: "GET /.well-known/nexart-node.json"},
	{route: "GET /verify"},

	{"POST /v1/cers", "", execution(`"appId":"ours","subject":"ours","signals":[{"type":"t","source":"s"}]`), "record", 403, 201},
	{"POST /v1/cers/batch", "", execution(`"protocolVersion":"1.3.1"`), "", 403, 200},
	{"GET /v1/cers", "", "", "", 200, 200},
	{"GET /v1/cers/{hash}", "/v1/cers/{record/certificateHash}?proof=true", "", "", 404, 404},
	{"GET /v1/stats", "/v1/stats?groupBy=app", "", "", 200, 200},
	{route: "POST /verify", body: "{record/}"},

	{"POST /v1/workflows", "", `{"projectTitle":"ours"}`, "flow", 403, 201},
	{"POST /v1/workflows/{id}/steps", "/v1/workflows/{flow/id}/steps", namedStep("a", `"subject":"ours"`), "", 403, 404},
	{"GET /v1/workflows", "", "", "", 200, 200},
	{"GET /v1/workflows/{id}", "/v1/workflows/{flow/id}", "", "", 404, 404},
	{"POST /v1/workflows/{id}/finalize", "/v1/workflows/{flow/id}/finalize", "", "project", 403, 404},
	{"GET /v1/projects", "", "", "", 200, 200},
	{"GET /v1/projects/{hash}", "/v1/projects/{project/projectHash}", "", "", 404, 404},

	{"POST /otlp/v1/traces", "", span, "", 403, 200},
	{"POST /otlp/v1/logs", "", `{"resourceLogs":[]}`, "", 403, 200},
	{"POST /v1/projects", "", `{"traceId":"` + traceID + `"}`, "", 403, 404},

	{"POST /v1/cer/ai/create", "", execution(), "created", 403, 200},
	{"POST /api/attest", "", "{created/cer}", "", 403, 200},
	{"POST /api/stamp", "", "{created/cer}", "", 403, 200},
	{"POST /v1/cer/ai/certify", "", execution(`"context":{"signals":[{"type":"t","source":"s"}]}`), "", 403, 200},
	{"GET /v1/cer/public", "/v1/cer/public?certificate_hash={record/certificateHash}", "", "", 404, 404},
	{route: "POST /v1/cer/verify", body: `{"bundle":{record/cer}}`},
	{route: "POST /v1/project-bundle/verify", body: `{"bundle":{project/projectBundle}}`},
	{"POST /v1/project-bundle/register", "", "{project/projectBundle}", "", 403, 200},

	{"POST /v1/keys", "", `{"name":"ours","role":"approver"}`, "approver", 403, 201},
	{"GET /v1/keys", "", "", "", 403, 200},

	{"PUT /v1/policy", "", `{"rules":[{"name":"ours","when":"action.amount > 9","effect":"approve","risk":"high"}]}`, "", 403, 200},
	{"GET /v1/policy", "", "", "", 403, 200},
	{"POST /v1/actions", "", `{"idempotencyKey":"ours","targetSystem":"erp","actionType":"pay","title":"ours","amount":10,"currency":"EUR",
		"description":"d","beforeState":{"paid":false},"proposedAfterState":{"paid":true}}`, "action", 403, 201},
	{"POST /v1/actions/{id}/approvals", "/v1/actions/{action/id}/approvals", `{"approved":true,"comment":"c"}`, "", 404, 404},
	{"POST /v1/actions/{id}/start", "/v1/actions/{action/id}/start", `{"attemptId":"1"}`, "", 403, 404},
	{"POST /v1/actions/{id}/outcome", "/v1/actions/{action/id}/outcome", `{"observedState":{"paid":null}}`, "", 403, 404},
	{"GET /v1/actions", "", "", "", 200, 200},
	{"GET /v1/actions/{id}", "/v1/actions/{action/id}", "", "", 404, 404},
	{"DELETE /v1/keys/{id}", "/v1/keys/{approver/id}", "", "", 403, 404},

	{"POST /v1/holds", "", `{"reason":"ours","appId":"ours"}`, "hold", 403, 201},
	{"GET /v1/holds", "", "", "", 403, 200},
	{"POST /v1/erasures", "", `{"reason":"asked","subject":"ours"}`, "", 403, 201},
	{"DELETE /v1/holds/{id}", "/v1/holds/{hold/id}", "", "", 403, 404},
	{"PUT /v1/retention", "", `{"days":null,"byApp":{"ours":30}}`, "", 403, 200},
	{"GET /v1/retention", "", "", "", 403, 200},

	{"GET /v1/log", "", "", "", 403, 200},
	{"GET /v1/log/{tenant}/checkpoint", "/v1/log/default/checkpoint", "", "", 403, 404},
	{"GET /v1/log/{tenant}/tile/{path}", "/v1/log/default/tile/entries/000.p/3", "", "", 403, 404},
	{"GET /v1/export", "/v1/export?format=jsonl", "", "", 403, 200},
	{"GET /v1/export", "/v1/export?format=csv", "", "", 403, 200},
	{"GET /v1/export", "", "", "", 403, 200},
}

var placeholder = regexp.MustCompile(`\{(\w+)/([\w/]*)\}`)

func TestEveryRouteIsDocumentedAndGuarded(t *testing.T) {
	s := serve(t)
	powerless, reading, writing := s.Key("powerless", "action.approve:elsewhere/*"), s.Tenant("reading"), s.Tenant("writing")
	replies := map[string]*nodetest.Reply{}
	fill := func(text string) string {
		return placeholder.ReplaceAllStringFunc(text, func(match string) string {
			parts := placeholder.FindStringSubmatch(match)
			return replies[parts[1]].Text(parts[2])
		})
	}
	for _, v := range visits {
		method, path, _ := strings.Cut(v.route, " ")
		if v.path != "" {
			path = fill(v.path)
		}
		owner, foreign, body := s.Client, reading, fill(v.body)
		if method != http.MethodGet {
			foreign = writing // so that the one who reads has nothing of its own
		}
		if v.route == "POST /v1/projects" {
			foreign = reading // which has not sent the same trace
		}
		if v.powerless == 0 {
			owner = s.With("")
		} else {
			for i, c := range []nodetest.Client{s.With(""), s.With("certd_unknown"), powerless, foreign} {
				reply := c.Do(method, path, body).Want([]int{401, 401, v.powerless, v.foreign}[i])
				if !strings.Contains(body, owned) && regexp.MustCompile(`\b`+owned+`\b`).Match(reply.Body) {
					t.Errorf("%s shows another key what is not its own: %s", v.route, reply)
				}
			}
		}
		if strings.HasSuffix(path, "/approvals") {
			owner = s.With(replies["approver"].Text("key"))
		}
		if replies[v.name] = owner.Do(method, path, body); replies[v.name].Status >= 300 {
			t.Fatalf("%s: %d %s", v.route, replies[v.name].Status, replies[v.name])
		}
	}

	held := s.HTTP.Transport.(*contract)
	served, documented, succeeded := map[string]bool{}, map[string]bool{}, map[string]bool{}
	err := chi.Walk(held.routes, func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if pattern != "/" && !strings.HasPrefix(pattern, "/console") {
			served[method+" "+documentedPath(pattern)] = true
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for path, item := range held.spec.Paths.Map() {
		for method := range item.Operations() {
			documented[method+" "+path] = true
			_, succeeded[method+" "+path] = held.succeeded.Load(method + " " + path)
		}
	}
	for _, route := range slices.Concat(slices.Collect(maps.Keys(served)), slices.Collect(maps.Keys(documented))) {
		visited := slices.ContainsFunc(visits, func(v visit) bool { return v.route == route })
		if !served[route] || !documented[route] || !visited || !succeeded[route] {
			t.Errorf("%s: served %t, documented %t, visited %t, with a valid reply %t", route, served[route], documented[route], visited, succeeded[route])
		}
	}
}
