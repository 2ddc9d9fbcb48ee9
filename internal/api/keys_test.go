package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"certd/internal/nodetest"
)

func TestRoles(t *testing.T) {
	s := serve(t)
	record := "/v1/cers/" + s.Post("/v1/cers", execution()).Want(201).Text("certificateHash")
	for role, want := range map[string]string{
		"agent": "201 404 403 403", "viewer": "403 200 403 403", "auditor": "403 200 200 403", "approver": "403 404 403 403", "admin": "201 200 200 200",
	} {
		c := s.Key("an "+role, role)
		if got := fmt.Sprint(c.Post("/v1/cers", execution()).Status, c.Get(record).Status, c.Get("/v1/log").Status, c.Get("/v1/keys").Status); got != want {
			t.Errorf("%s: seal, read, audit and keys got %s, want %s", role, got, want)
		}
	}
}

func TestScopes(t *testing.T) {
	s := serve(t)
	shop, reader := s.Key("shop", "seal:shop-*"), s.Key("reader", "read:shop-eu", "read:a_%*", "seal:shop-*")
	hashes := map[string]string{}
	for app, status := range map[string]int{"shop-eu": 201, "shop-us": 201, "shop": 403, "": 403, "a_%b": 403, "axyb": 403} {
		shop.Post("/v1/cers", withID("shop's "+app, `"appId":"`+app+`"`)).Want(status)
		hashes[app] = s.Post("/v1/cers", withID("in "+app, `"appId":"`+app+`"`)).Want(201).Text("certificateHash")
	}
	for app, hash := range hashes {
		shop.Get("/v1/cers/" + hash).Want(404)
		if got := reader.Get("/v1/cers/" + hash).Status; (got == 200) != (app == "shop-eu" || app == "a_%b") {
			t.Errorf("reading a record of %q got %d", app, got)
		}
	}
	for _, c := range []struct {
		nodetest.Client
		query, count string
	}{{shop, "", "2"}, {shop, "principal=admin", "0"}, {reader, "", "3"}, {reader, "appId=shop-us", "0"}, {reader, "appId=axyb", "0"}} {
		c.Get("/v1/stats?"+c.query).Is("total", c.count)
		wantList(t, c.query, []string{fmt.Sprint(len(pluck(c.Get("/v1/cers?"+c.query).Value("items"), "kind")))}, c.count)
	}
	reader.Get("/v1/cers?executionId=in+shop-us").Is("items", "[]")

	// A workflow that the reader may read and append to, with a step that it may not read.
	shop.Post("/v1/workflows", `{"id":"w","appId":"shop-eu"}`).Want(201)
	shop.Post("/v1/workflows/w/steps", namedStep("us", `"appId":"shop-us"`)).Want(201)
	shop.Post("/v1/workflows/w/steps", namedStep("bank", `"appId":"bank"`)).Want(403)
	reader.Post("/v1/workflows/w/steps", `{"certificateHash":"`+hashes["shop-us"]+`"}`).Want(404)
	reader.Post("/v1/workflows/w/steps", `{"certificateHash":"`+hashes["shop-eu"]+`"}`).Want(201)
	reader.Post("/v1/workflows/w/finalize", "").Want(403)
	outsider := s.Key("outsider", "seal:bank", "read:bank")
	outsider.Post("/v1/workflows/w/steps", namedStep("x", `"appId":"bank"`)).Want(404)
	outsider.Get("/v1/workflows/w").Want(404)
	outsider.Get("/v1/workflows").Is("items", "[]")

	project := "/v1/projects/" + shop.Post("/v1/workflows/w/finalize", "").Want(201).Text("projectHash")
	reader.Post("/v1/workflows/w/finalize", "").Want(404)
	reader.Get(project).Want(404)
	reader.Get("/v1/projects").Is("items", "[]")
	for _, c := range []nodetest.Client{shop, s.Key("wide", "read:shop*")} {
		c.Get(project).Want(200)
		c.Get("/v1/projects").Is("items/0/projectBundleId", "w")
		c.Get("/v1/workflows").Is("items/0/id", "w")
	}
}

func TestDelegationAndRevocation(t *testing.T) {
	s := serve(t)
	other := replicaOf(s)
	expiry := time.Now().Add(time.Hour).UTC().Format("2006-01-02T15:04:05.000Z")
	made := s.Post("/v1/keys", `{"name":"team","capabilities":["seal:shop*","delegate"],"expiresAt":"`+expiry+`"}`).Want(201)
	team, bystander := s.With(made.Is("root", "team", "capabilities", `["seal:shop*","delegate:*"]`).Text("key")), s.Key("bystander", "delegate")
	for _, stronger := range []string{`"role":"agent"`, `"capabilities":["seal:sho*"]`, `"capabilities":["read:shop"]`, `"capabilities":["admin"]`,
		`"capabilities":["seal:shop"],"expiresAt":"2999-01-01T00:00:00Z"`} {
		team.Post("/v1/keys", `{"name":"x",`+stronger+`}`).Want(403)
	}
	child := team.Key("child", "seal:shop-*", "delegate")
	leaf := child.Post("/v1/keys", `{"name":"leaf","capabilities":["seal:shop-eu"]}`).Want(201).Is("root", "team", "madeBy", "child", "expiresAt", expiry)
	remote := other.With(leaf.Text("key"))
	remote.Post("/v1/cers", execution(`"appId":"shop-eu"`)).Want(201).Is("receipt/principal", "leaf")

	wantList(t, "the keys below child", pluck(child.Get("/v1/keys").Value("items"), "name"), "leaf")
	wantList(t, "the keys in pages", walk(s.Client, "/v1/keys?limit=2", "name"), "leaf", "child", "bystander", "team", "admin")
	child.Do("DELETE", "/v1/keys/"+made.Text("id"), "").Want(404)
	bystander.Do("DELETE", "/v1/keys/"+leaf.Text("id"), "").Want(404)

	other.With(child.Secret).Get("/v1/keys").Want(200) // so that the other replica remembers it
	for range 2 {
		s.Do("DELETE", "/v1/keys/"+made.Text("id"), "").Want(204)
	}
	other.With(child.Secret).Post("/v1/keys", `{"name":"escape","capabilities":["delegate"]}`).Want(401)
	team.Get("/v1/cers").Want(401)
	child.Get("/v1/cers").Want(401)
	waitUntil(t, "the other replica refuses the key", func() bool { return remote.Get("/v1/cers").Status == 401 })
	bystander.Get("/v1/keys").Want(200)
	s.Post("/v1/keys", `{"name":"team","role":"viewer"}`).Want(409, "NAME_TAKEN")

	events := s.Get("/v1/cers?kind=event&order=asc")
	wantList(t, "events", pluck(events.Value("items"), "model"), "key.created", "key.created", "key.created", "key.created", "key.revoked")
	created, revoked := s.Get("/v1/cers/"+events.Text("items/3/certificateHash")), s.Get("/v1/cers/"+events.Text("items/4/certificateHash"))
	wantSigned(s.Client, created).Is("signer/event", "key.created", "signer/principal", "child")
	created.Is("cer/snapshot/output/lineage", `["team","child"]`, "cer/snapshot/output/capabilities", `["seal:shop-eu"]`)
	revoked.Is("cer/snapshot/output/revoked", `["leaf","child","team"]`)

	brief := s.With(s.Post("/v1/keys", `{"name":"brief","role":"viewer","expiresAt":"`+expiry+`"}`).Want(201).Text("key"))
	brief.Get("/v1/cers").Want(200)
	s.Advance(time.Hour)
	brief.Get("/v1/cers").Want(401)
}

func TestLogsAndMetricsHoldNoContentOrSecret(t *testing.T) {
	s := serve(t)
	const private = "p-r-i-v-a-t-e"
	c := s.Key(private, "admin")
	all := fmt.Sprintf(`{"executionId":%[1]q,"appId":%[1]q,"subject":%[1]q,"model":%[1]q,"input":%[1]q,"output":%[1]q`, private)
	c.Post("/v1/cers", all+`}`).Want(201)
	c.Post("/v1/cers", all+`,"prompt":"other"}`).Want(409)
	c.Post("/v1/cers", all+`,"`+private+`":1}`).Want(400)
	c.Post("/v1/cers/batch", all).Want(200)
	c.Get("/v1/cers?subject=" + private).Want(200)
	c.Get("/" + private).Want(404)
	c.Do(private, "/v1/cers", "").Want(405)
	c.With(private).Get("/v1/cers").Want(401)
	finished(c, `{"id":"`+private+`"}`)
	s.SQL(`ALTER TABLE entries ADD CONSTRAINT broken CHECK (false) NOT VALID`) // PostgreSQL's error quotes the row
	c.Post("/v1/cers", execution(`"subject":"`+private+`"`)).Want(503)
	s.Stop()

	families, err := s.Metrics.Gather()
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprint(families, s.SQL(`SELECT api_keys::text FROM api_keys WHERE name = 'admin'`))
	for _, line := range s.Logs.All() {
		text += fmt.Sprintln(line.Message, line.ContextMap())
	}
	for word, want := range map[string]bool{private: false, c.Secret: false, s.Secret: false, "route:/v1/workflows/{id}/steps": true, "broken": true, "certd_commits_total": true} {
		if strings.Contains(text, word) != want {
			t.Errorf("%q in the logs and metrics: %t, want %t", word, !want, want)
		}
	}
}
