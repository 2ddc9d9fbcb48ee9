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

func TestSQLCannotUndoADecision(t *testing.T) {
	t.Parallel()
	const (
		proposal = `{"idempotencyKey": "k", "actionType": "a", "targetSystem": "t", "title": "risky"}`
		rule     = `{"rules": [{"name": "all", "when": "true", "effect": "%s"}]}`
	)
	for name, edit := range map[string]string{
		"a hold lifted":      `DELETE FROM controls WHERE name LIKE 'hold %'`,
		"a key revived":      `DELETE FROM controls WHERE name LIKE 'revoked %'`,
		"an old policy":      `UPDATE controls SET body = (SELECT body FROM old_controls WHERE name = 'policy') WHERE name = 'policy'`,
		"a forged retention": `INSERT INTO controls VALUES (1, 'retention', '{"days":0.000000001}')`,
		"all of them, with their hash": `DELETE FROM controls; INSERT INTO controls TABLE old_controls;
			UPDATE logs SET controls = (SELECT controls FROM old_logs)`,
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			record := seal(s.Client, `"subject": "customer-7"`)
			leaked := s.Post("/v1/keys", `{"name": "leaked", "capabilities": ["delegate", "read:*"]}`).Want(201)
			delegated := s.With(leaked.Text("key")).Key("delegated", "read:*")
			s.Do(http.MethodPut, "/v1/policy", fmt.Sprintf(rule, "allow")).Want(200)
			s.SQL(`CREATE TABLE old_controls AS TABLE controls; CREATE TABLE old_logs AS TABLE logs`)

			s.Do(http.MethodPut, "/v1/policy", fmt.Sprintf(rule, "deny")).Want(200)
			s.Do(http.MethodDelete, "/v1/keys/"+leaked.Text("id"), "").Want(204)
			s.Do(http.MethodDelete, "/v1/holds/"+s.Post("/v1/holds", `{"reason": "over", "appId": "a"}`).Want(201).Text("id"), "").Want(204)
			hold := s.Post("/v1/holds", `{"reason": "a case", "subject": "customer-7"}`).Want(201)
			s.SQL(edit)

			fresh := s.Replica()
			fresh.With(delegated.Secret).Get("/v1/cers").Want(503, "LOG_UNTRUSTED")
			erase(fresh.Client, `"subject": "customer-7"`).Want(503, "LOG_UNTRUSTED")
			if sweep(fresh) == nil {
				t.Error("the sweep went on")
			}

			// The log has every decision, so a restart brings them back.
			mustRestart(fresh)
			for _, replica := range []*nodetest.Server{s, fresh} {
				replica.With(delegated.Secret).Get("/v1/cers").Want(401)
				replica.Get("/v1/holds").Is("items/0/id", hold.Text("id"), "items/1", "")
				replica.Get("/v1/retention").Is("days", "null")
				erase(replica.Client, `"subject": "customer-7"`).Want(200).Is("held", hashes(record))
			}
			fresh.Post("/v1/actions", proposal).Want(201).Is("state", "denied")
		})
	}
}

func TestAReplicaNeverGoesBackToOlderControls(t *testing.T) {
	s := start(t)
	leaked := s.Post("/v1/keys", `{"name": "leaked", "role": "viewer"}`).Want(201)
	s.SQL(`CREATE TABLE old_logs AS TABLE logs`)
	s.Do(http.MethodDelete, "/v1/keys/"+leaked.Text("id"), "").Want(204)
	reader := s.Replica()
	reader.Get("/v1/cers").Want(200)
	s.SQL(`DELETE FROM controls; DELETE FROM logs; INSERT INTO logs TABLE old_logs`)
	reader.With(leaked.Text("key")).Get("/v1/cers").Want(401)
}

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
