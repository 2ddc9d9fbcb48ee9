//go:build unix

package main

import (
	"net/http"
	"testing"

	"certd/internal/bintest"
	"certd/internal/nodetest"
)

// These are the pages that need only bash and curl. test/peers, test/faults and test/deploy follow the others.

// serving returns a shell with a new server, whose key is where the README says.
func serving(t *testing.T, flags ...string) (bintest.Shell, *bintest.Server, nodetest.Client) {
	sh := outside(t).With("CERTD_BOOTSTRAP_KEY=")
	server := sh.Serve(flags...)
	return sh, server, server.With(sh.AdminKey())
}

func TestTheAPIPage(t *testing.T) {
	t.Parallel()
	sh, _, admin := serving(t)
	sh.Follow("docs/api.md", admin.URL).Finish()
	admin.Get("/v1/cers?executionId=run-42").Is("items/0/model", "gpt-4o")
	project := admin.Post("/v1/workflows/refund-1138/finalize", "").Want(http.StatusOK).Is("projectBundle/stepRegistry/1/parentStepIds/0", "order")
	admin.Post("/verify?require=signed", project.String()).Is("ok", "true")
	admin.Get("/v1/keys").Is("items/0/name", "billing-team", "items/1/name", "support-agent")
}

func TestTheActionsPage(t *testing.T) {
	t.Parallel()
	sh, _, admin := serving(t)
	sh.Follow("docs/actions.md", admin.URL).Finish()
	admin.Get("/v1/actions").Is("items/0/state", "approved", "items/0/rule", "small refunds")
	admin.Post("/v1/actions", `{"idempotencyKey":"a","targetSystem":"s","actionType":"delete","title":"t"}`).Is("state", "denied")
	admin.Post("/v1/actions", `{"idempotencyKey":"b","targetSystem":"s","actionType":"pay","title":"t","amount":10001}`).Is("approvalsRequired", "2")
	admin.Post("/v1/actions", `{"idempotencyKey":"c","targetSystem":"s","actionType":"refund","title":"t","amount":-9}`).Is("state", "pending")
}

func TestTheRetentionPage(t *testing.T) {
	t.Parallel()
	sh, _, admin := serving(t)
	sh.Follow("docs/retention.md", admin.URL).Finish()
	admin.Get("/v1/retention").Is("days", "365", "byApp/support-chat", "30")
	admin.Get("/v1/cers?subject=customer-7").Is("items/0/model", "gpt-4o")
}

func TestTheConsolePage(t *testing.T) {
	t.Parallel()
	sh, _, admin := serving(t)
	bintest.Has(t, sh.Follow("docs/console.md", admin.URL).Finish(), "three workflows")
	admin.Get("/v1/actions?state=pending").Is("items/0/state", "pending", "items/1", "")
	bintest.Has(t, sh.Certd("demo", "--url", admin.URL).Want(0).Stdout, "there already")
}
