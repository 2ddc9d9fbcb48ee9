package notary_test

import (
	"fmt"
	"net/http"
	"testing"

	"certd/internal/nodetest"
)

func TestSQLCannotUndoADecision(t *testing.T) {
	t.Parallel()
	const rule = `{"rules": [{"name": "all", "when": "true", "effect": "%s"}]}`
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
			fresh.Post("/v1/actions", proposalOf("k")).Want(201).Is("state", "denied")
		})
	}
}
