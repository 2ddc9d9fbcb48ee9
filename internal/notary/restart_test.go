package notary_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"certd/internal/nodetest"
)

func mustRestart(s *nodetest.Server) {
	s.T.Helper()
	s.Advance(time.Minute)
	if _, err := s.Notary.RestartLog(s.T.Context(), "default"); err != nil {
		s.T.Fatal(err)
	}
}

// backUp returns a function that puts today's rows back in the same tables, as a recovery to this point in time would.
func backUp(s *nodetest.Server) (restore func()) {
	save, back := "CREATE SCHEMA backup;", ""
	for _, table := range s.SQL(`SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'tenants'`) {
		save += fmt.Sprintf("CREATE TABLE backup.%s AS TABLE %[1]s;", table)
		back += fmt.Sprintf("DELETE FROM %s; INSERT INTO %[1]s TABLE backup.%[1]s;", table)
	}
	s.SQL(save)
	return func() { s.SQL(back) }
}

func proposalOf(key string) string {
	return `{"idempotencyKey": "` + key + `", "actionType": "a", "targetSystem": "t", "title": "risky"}`
}

const allowAll = `{"rules": [{"name": "all", "when": "true", "effect": "allow"}]}`

func TestACopiedDatabaseTakesNoWritesUntilItIsExplained(t *testing.T) {
	s := start(t)
	const body = `{"model": "m", "input": 1, "output": 2}`
	record := seal(s.Client, `"appId": "a"`)
	s.Do(http.MethodPut, "/v1/retention", `{"days": 30}`).Want(200)
	open := "/v1/actions/" + s.Post("/v1/actions", `{"idempotencyKey": "k", "actionType": "a", "targetSystem": "t", "title": "open"}`).Want(201).Text("id")
	origin := s.Get("/v1/log").Text("origin")
	// As a restore does, this makes the table anew with the same rows.
	restored := func() *nodetest.Server {
		s.SQL(`CREATE TABLE copy (LIKE logs INCLUDING ALL); INSERT INTO copy TABLE logs; DROP TABLE logs; ALTER TABLE copy RENAME TO logs`)
		s.Post("/v1/cers", body).Want(503, "LOG_UNTRUSTED") // not on a replica that ran all along either
		r := s.Replica()
		r.Get("/v1/cers/" + record + "?proof=true").Want(200)
		if detail := r.Post("/v1/cers", body).Want(503, "LOG_UNTRUSTED").Text("detail"); !strings.Contains(detail, "certd log keep default") {
			t.Errorf("detail = %s", detail)
		}
		return r
	}

	r := restored()
	if err := r.Notary.KeepLog(t.Context(), "default"); err != nil {
		t.Fatal(err)
	}
	r.Post("/v1/cers", body).Want(201)
	r.Get("/v1/log").Is("origin", origin)
	r.Get("/v1/retention").Is("days", "30")
	r.Get(open).Is("state", "pending")

	r = restored()
	mustRestart(r)
	r.Post("/v1/cers", body).Want(201)
	r.Get("/v1/retention").Is("days", "null")
	r.Post("/verify", r.Get("/v1/projects/"+r.Get(open).Is("state", "unreported").Text("projectHash")).String()).Is("ok", "true")
	if r.Get("/v1/log").Text("origin") == origin {
		t.Error("the restarted log kept its origin")
	}
}

func TestAReplicaNeverActsOnControlsFromBeforeARollback(t *testing.T) {
	s := start(t)
	record := seal(s.Client, `"subject": "customer-7"`)
	leaked := s.Post("/v1/keys", `{"name": "leaked", "role": "viewer"}`).Want(201)
	restore := backUp(s)
	s.Do(http.MethodDelete, "/v1/keys/"+leaked.Text("id"), "").Want(204)
	seal(s.Client, `"appId": "lost"`)
	reader := s.Replica()
	reader.Get("/v1/cers").Want(200)

	restore()
	reader.With(leaked.Text("key")).Get("/v1/cers").Want(503, "LOG_UNTRUSTED")
	fresh := s.Replica()
	fresh.Post("/v1/holds", `{"reason": "a case", "subject": "customer-7"}`).Want(201)
	erase(reader.Client, `"subject": "customer-7"`).Want(503, "LOG_UNTRUSTED")
	fresh.Get("/v1/cers/" + record).Want(200)
}

func TestARestartReplaysNoCopiedEvent(t *testing.T) {
	t.Parallel()
	const copyOf = `CREATE TABLE copy AS SELECT * FROM entries WHERE log_index = %d; UPDATE copy SET log_index = %d, id_key = gen_random_uuid();
		DELETE FROM entries WHERE log_index = %[2]d; INSERT INTO entries TABLE copy; DROP TABLE copy;`
	for want, edit := range map[string]string{
		"a copy of an earlier event": fmt.Sprintf(copyOf, 0, 3),
		"not those that the head":    fmt.Sprintf(copyOf, 2, 3) + fmt.Sprintf(copyOf, 2, 1),
	} {
		s := nodetest.Start(t)
		s.Do(http.MethodPut, "/v1/policy", allowAll).Want(200)
		s.Do(http.MethodPut, "/v1/policy", `{"rules": []}`).Want(200)
		seal(s.Client, `"appId": "a"`)
		s.SQL(edit)
		if _, err := s.Notary.RestartLog(t.Context(), "default"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARestartLeavesNoActionThatCouldRunTwice(t *testing.T) {
	s := start(t)
	s.Do(http.MethodPut, "/v1/policy", allowAll).Want(200)
	s.Post("/v1/actions", proposalOf("damaged")).Want(201)
	ran := "/v1/actions/" + s.Post("/v1/actions", proposalOf("ran")).Want(201).Text("id")
	restore := backUp(s)
	s.Post(ran+"/start", `{"attemptId": "a"}`).Want(200)
	lost := s.Get("/v1/cers/" + s.Post("/v1/actions", proposalOf("lost")).Text("proposalHash")).Text("cer")
	lostHold := s.Post("/v1/holds", `{"reason": "a case", "appId": "a"}`).Text("id")

	restore()
	s.SQL(`DELETE FROM steps WHERE workflow_key = (SELECT workflow_key FROM actions WHERE position = 0)`)
	s.Advance(8 * day) // past its expiry, which would say that it never started
	r := s.Replica()
	if _, err := r.Notary.RestartLog(t.Context(), "default"); err == nil || !strings.Contains(err.Error(), "not every open action") {
		t.Errorf("got %v, want word of the damaged action", err)
	}
	r.Get(ran).Is("state", "unreported")
	r.Post("/v1/cers", lost).Want(201)
	r.Post("/v1/actions", proposalOf("lost")).Want(409, "EXECUTION_MUTATION_DETECTED")
	r.Post("/v1/holds", `{"reason": "another case", "appId": "b"}`).Want(201)
	r.Do(http.MethodDelete, "/v1/holds/"+lostHold, "").Want(404)
}
