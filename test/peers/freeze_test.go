package peers_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/attest"
	"certd/internal/bintest"
	"certd/internal/node"
	"certd/internal/nodetest"
	"certd/internal/release"
	"certd/internal/web"
)

var freezeInto = flag.String("freeze", "", "the directory in which TestFreeze saves this version's data")

// TestFreeze stores some of everything, under a real witness and authority, and saves it as a release's frozen data.
// Without -freeze it only shows that it still can. cmd/certd's tests open what was saved.
func TestFreeze(t *testing.T) {
	t.Parallel()
	first := nodetest.Start(t)
	admin := first.Client
	agent, approver := admin.Key("agent", "agent"), admin.Key("approver", "approver")
	maker := admin.Post("/v1/keys", `{"name": "maker", "capabilities": ["delegate", "read:*"]}`).Want(201)
	delegated := admin.With(maker.Text("key")).Key("delegated", "read:shop")
	admin.Do("DELETE", "/v1/keys/"+maker.Text("id"), "").Want(204)
	admin.Do("PUT", "/v1/policy", `{"rules": [{"name": "orders", "when": "action.actionType == 'order'", "effect": "approve", "risk": "high"}]}`).Want(200)
	admin.Do("PUT", "/v1/retention", `{"days": 36500, "byApp": {"shop": null}}`).Want(200)

	// Each call is made now, and again at the end, when its reply is saved.
	var calls []bintest.Call
	call := func(by nodetest.Client, method, path, body string) *nodetest.Reply {
		calls = append(calls, bintest.Call{Key: by.Secret, Method: method, Path: path, Body: body})
		return by.Do(method, path, body)
	}
	post := func(path, body string) *nodetest.Reply { return call(agent, "POST", path, body).Want(201) }
	hashOf := func(body string) string { return post("/v1/cers", body).Text("certificateHash") }

	record := hashOf(`{"executionId": "chat", "appId": "shop", "subject": "customer-1", "conversationId": "talk", "provider": "p", "model": "m",
		"input": {"text": "Grüße 😀 \ud83d \u0000", "id": 9007199254740993, "scores": [1.0, 1e-07]}, "output": "ok",
		"signals": [{"type": "check", "source": "filter"}], "meta": {"note": "outside the hash"}}`)
	confidential := hashOf(`{"executionId": "private", "protocolVersion": "1.3.1", "model": "m", "input": "secret", "output": "kept"}`)
	hashOf(`{"executionId": "hashed", "model": "m", "input": 1, "outputHash": "` + record + `"}`)
	hashOf(`{"executionId": "tool", "kind": "tool", "name": "lookup", "input": {}, "error": "timed out"}`)
	hashOf(`{"executionId": "decision", "kind": "decision", "decision": "Refund?", "output": "yes", "provider": "p", "model": "m"}`)
	call(agent, "POST", "/otlp/v1/traces", `{"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "0123456789abcdef0123456789abcdef",
		"spanId": "0123456789abcdef", "name": "chat", "attributes": [{"key": "gen_ai.request.model", "value": {"stringValue": "m"}}]}]}]}]}`).Want(200)
	post("/v1/projects", `{"traceId": "0123456789abcdef0123456789abcdef"}`)

	var steps []string
	for _, id := range []string{"open", "done"} {
		post("/v1/workflows", `{"id": "`+id+`", "projectTitle": "Refund a charge", "appName": "Shop", "tags": ["refund"], "enableSignals": true}`)
		for _, step := range []string{"triage", "refund"} {
			steps = append(steps, post("/v1/workflows/"+id+"/steps", `{"stepId": "`+step+`", "name": "`+step+`", "output": "done"}`).Text("certificateHash"))
		}
	}
	project := agent.Post("/v1/workflows/done/finalize", "").Want(201).Text("projectHash")
	admin.Post("/v1/holds", `{"reason": "A dispute", "subject": "customer-1"}`).Want(201)
	admin.Post("/v1/erasures", `{"reason": "Asked for", "hashes": ["`+steps[2]+`"]}`).Want(201)

	const proposal = `{"idempotencyKey": "%s", "actionType": "order", "targetSystem": "erp", "title": "Order parts", "proposedAfterState": {"ordered": true}}`
	post("/v1/actions", fmt.Sprintf(proposal, "pending"))
	action := "/v1/actions/" + post("/v1/actions", fmt.Sprintf(proposal, "done")).Text("id")
	call(approver, "POST", action+"/approvals", `{"approved": true}`).Want(200)
	call(agent, "POST", action+"/start", `{"attemptId": "first"}`).Want(200)
	packet := call(agent, "POST", action+"/outcome", `{"observedState": {"ordered": true}}`).Want(200).Text("projectHash")
	first.Tenant("other").Post("/v1/cers", `{"model": "m", "input": 1, "output": 2}`).Want(201)

	// The rest is signed with a second key, and fills a tile.
	keyring := must(attest.ParseKeyring(must(first.Config.Store.Keyring.Marshal())))
	if err := keyring.Activate(keyring.Add(time.Now())); err != nil {
		t.Fatal(err)
	}
	first.Stop()
	rotated := first.Replica(func(c *node.Config) { c.Store.Keyring = keyring })
	growTo(rotated, 260)
	authority, authorityDir := startAuthority(t)
	witness := startWitness(t, rotated.Client)
	s := rotated.Replica(withAnchors(authority, witness))
	awaitAnchor(t, s.Client, "cosigned")
	awaitAnchor(t, s.Client, "stamped")

	files := map[string][]byte{"keyring.json": must(keyring.Marshal()), "tsa-root.pem": read(authorityDir, "root.pem"), "witness.txt": fmt.Appendln(nil, witness.Key.Verifier)}
	for name, path := range map[string]string{
		"keys.json": "/.well-known/nexart-node.json", "checkpoint": "/v1/log/default/checkpoint", "pack.zip": "/v1/export",
		"export.jsonl": "/v1/export?format=jsonl&toIndex=20", "record.json": "/v1/cers/" + record + "?proof=true",
		"confidential.json": "/v1/cers/" + confidential + "?proof=true", "project.json": "/v1/projects/" + project + "?proof=true",
		"packet.json": "/v1/projects/" + packet + "?proof=true",
	} {
		files[name] = s.Get(path).Want(200).Body
	}
	for _, path := range []string{"/v1/cers?order=asc&limit=30", "/v1/cers?appId=shop&subject=customer-1&conversationId=talk&from=2020-01-01T00:00:00Z",
		"/v1/cers?executionId=tool", "/v1/cers/" + record + "?proof=true", "/v1/cers/" + steps[2], "/v1/projects?q=refund&tag=refund&appName=Shop",
		"/v1/projects?certificateHash=" + steps[3], "/v1/projects/" + project + "?proof=true", "/v1/workflows", "/v1/workflows/open", "/v1/actions", action,
		"/v1/stats?groupBy=model", "/v1/log", "/v1/keys", "/v1/policy", "/v1/retention", "/v1/holds"} {
		call(s.Client, "GET", path, "")
	}
	call(s.With(delegated.Secret), "GET", "/v1/cers", "").Want(401)
	for i, c := range calls {
		reply := s.With(c.Key).Do(c.Method, c.Path, c.Body)
		calls[i].Status, calls[i].Reply = reply.Status, reply.Value("").With("requestId", nil)
	}
	s.Get("/v1/log").Is("size", "260") // so none of the calls changes anything when it is made again
	files["calls.json"] = must(json.Marshal(bintest.Frozen{At: time.Now(), Admin: admin.Secret, Agent: agent.Secret, Approver: approver.Secret, Calls: calls},
		web.Lenient, jsontext.WithIndent(" ")))

	// Lines that begin with a backslash are for psql, which the tests do without.
	dump := run(t, ".", "pg_dump", "--inserts", "--no-owner", "--no-privileges", s.Config.Store.URL)
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	must(zipper.Write(regexp.MustCompile(`(?m)^\\.*$`).ReplaceAll([]byte(dump), nil)))
	if err := zipper.Close(); err != nil {
		t.Fatal(err)
	}
	files["database.sql.gz"] = packed.Bytes()

	dir := filepath.Join(cmp.Or(*freezeInto, t.TempDir()), release.Version)
	if err := os.Mkdir(dir, 0o755); err != nil { // what a release has frozen is never replaced
		t.Fatal(err)
	}
	for name, data := range files {
		write(t, dir, name, string(data))
	}
}
