//go:build faults && linux

package faults

import (
	"net/http"
	"strings"
	"testing"

	"certd/internal/bintest"
	"certd/internal/nodetest"
)

const (
	operations      = "docs/operations.md"
	privateDatabase = "docs/private-database.md"
)

// A history is what two tenants did before a backup.
type history struct {
	otherKey      string
	kept, other   *nodetest.Reply
	erased, agent *nodetest.Reply
	origin        string
}

func makeHistory(sh bintest.Shell, admin nodetest.Client) history {
	h := history{otherKey: sh.Certd("tenant", "create", "other").Line(), origin: origin(admin)}
	h.kept = admin.Post("/v1/cers", execution("kept")).Want(http.StatusCreated)
	h.erased = admin.Post("/v1/cers", execution("erased")).Want(http.StatusCreated)
	h.agent = admin.Post("/v1/keys", `{"name":"leaky","role":"agent"}`).Want(http.StatusCreated)
	h.other = admin.With(h.otherKey).Post("/v1/cers", execution("other")).Want(http.StatusCreated)
	admin.Post("/v1/workflows", `{"id":"open"}`).Want(http.StatusCreated)
	admin.Post("/v1/workflows/open/steps", `{"name":"before","output":1}`).Want(http.StatusCreated)
	return h
}

func origin(c nodetest.Client) string { return c.Get("/v1/log").Want(http.StatusOK).Text("origin") }

func pathOf(sealed *nodetest.Reply) string { return "/v1/cers/" + sealed.Text("certificateHash") }

func saveCheckpoint(sh bintest.Shell, admin nodetest.Client, file string) {
	sh.Write(file, admin.Get("/v1/log/default/checkpoint").Want(http.StatusOK).String())
}

// wantWhole checks that the history is served, and can be carried on.
func (h history) wantWhole(sh bintest.Shell, admin nodetest.Client) {
	sh.T.Helper()
	admin.Post("/v1/cers", execution("kept")).Want(http.StatusOK).Is("signature", h.kept.Text("signature"), "logIndex", "0")
	admin.With(h.otherKey).Get(pathOf(h.other)).Want(http.StatusOK).Is("signature", h.other.Text("signature"))
	admin.Post("/v1/workflows/open/steps", `{"name":"after","output":2}`).Want(http.StatusCreated)
	admin.Post("/v1/workflows/open/finalize", "").Want(http.StatusCreated).Is("projectBundle/totalSteps", "2")
	admin.Post("/v1/workflows", `{"id":"new"}`).Want(http.StatusCreated)
	admin.With(sh.Certd("tenant", "create", "new").Line()).Post("/v1/cers", execution("new")).Want(http.StatusCreated)
	audit(sh, admin).Want(0)
	audit(sh, admin.With(h.otherKey)).Want(0)
}

// decide erases a record and revokes a key, both of which must be live.
func (h history) decide(admin nodetest.Client) {
	admin.T.Helper()
	admin.Get(pathOf(h.erased)).Want(http.StatusOK)
	admin.With(h.agent.Text("key")).Get("/v1/cers").Want(http.StatusOK)
	admin.Post("/v1/erasures", `{"reason":"asked","hashes":["`+h.erased.Text("certificateHash")+`"]}`).Want(http.StatusCreated)
	admin.Do(http.MethodDelete, "/v1/keys/"+h.agent.Text("id"), "").Want(http.StatusNoContent)
	admin.Get(pathOf(h.erased)).Want(http.StatusGone)
	admin.With(h.agent.Text("key")).Get("/v1/cers").Want(http.StatusUnauthorized)
}

// carryOn does what a restore will lose, and returns a record of it.
func (h history) carryOn(sh bintest.Shell, admin nodetest.Client) (lost *nodetest.Reply) {
	sh.T.Helper()
	lost = admin.Post("/v1/cers", execution("lost")).Want(http.StatusCreated)
	h.decide(admin)
	saveCheckpoint(sh, admin, "lost.checkpoint")
	return lost
}

// wantRestored checks that the loss is no secret, and makes the lost decisions again. restore is the page's commands.
func (h history) wantRestored(sh bintest.Shell, admin nodetest.Client, lost *nodetest.Reply, restore string) {
	sh.T.Helper()
	restored := origin(admin)
	if restored == h.origin {
		sh.T.Errorf("the restored log goes on under its old origin %s", h.origin)
	}
	admin.With(h.otherKey).Get("/v1/cers?kind=event").Want(http.StatusOK).Is("items/0/model", "log.restarted")
	admin.Get(pathOf(lost)).Want(http.StatusNotFound)
	admin.Post("/verify?require=signed", lost.String()).Want(http.StatusOK).Is("ok", "true")
	admin.Post("/v1/cers", lost.Text("cer")).Want(http.StatusCreated)
	h.decide(admin)

	// A second restore, by mistake over what is now live, must stop before it changes anything.
	// It runs without -e, as at a prompt, where a failed line does not stop the next.
	sh.Start("bash", "-c", "stop() { :; }\n"+restore).Wait().Want(1, "exists")
	if origin(admin) != restored {
		sh.T.Error("a restore that failed went on to restart the log")
	}
	admin.Get(pathOf(h.erased)).Want(http.StatusGone)
	audit(sh, admin, "--since", "lost.checkpoint").Want(1)
}

// ownedDatabase makes an empty database whose owner is no superuser, as on a managed service.
func ownedDatabase(pg *postgres, name string) (url string) {
	pg.query(`CREATE ROLE ` + name + ` LOGIN`)
	pg.query(`CREATE DATABASE ` + name + ` OWNER ` + name)
	return strings.Replace(pg.url(name), "certd@", name+"@", 1)
}

func TestTheOperationsPage(t *testing.T) {
	pg := newPrimary(t)
	restored := ownedDatabase(pg, "restored")
	sh := withPostgres(bintest.New(t)).With("CERTD_DATABASE_URL="+ownedDatabase(pg, "old"), "NEW_URL="+restored)
	url := sh.FreeURL()
	page := sh.Follow("docs/operations.md", url)
	page.Until("## Back up")
	sh = sh.With("CERTD_KEYRING=keyring.json")
	// The page restarts the server, so no connection is kept.
	admin := nodetest.Client{T: t, URL: url, HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: bintest.Patience}}.
		With(strings.TrimSpace(sh.Read("admin.key")))
	h := makeHistory(sh, admin)

	page.Until("### Keep the decisions")
	lost := h.carryOn(sh, admin)
	page.Until("## Restore")
	bintest.Has(t, sh.Read("events.jsonl"), h.erased.Text("certificateHash"), "key.revoked", h.agent.Text("id"))

	page.Until("## Rotate or lose a key")
	sh = sh.With("CERTD_DATABASE_URL="+restored, "CERTD_KEYRING=backup/keyring.json")
	h.wantRestored(sh, admin, lost, sh.Commands(operations, "## Restore"))

	page.Finish()
	sh.Write("old.json", h.kept.String())
	sh.Write("new.json", admin.Post("/v1/cers", execution("rotated")).Want(http.StatusCreated).Is("receipt/attestorKeyId", "k2").String())
	sh.Certd("verify", "--keys", "keys.json", "old.json", "new.json").Want(0)
	h.wantWhole(sh.With("CERTD_KEYRING=keyring.json"), admin)
}

// The private database is made by the PostgreSQL under test, unless a newer one is installed.
func TestThePrivateDatabasePage(t *testing.T) {
	moved := ownedDatabase(newPrimary(t), "moved")
	sh := withPostgres(bintest.New(t)).With("NEW_URL=" + moved)
	server := sh.Serve()
	key := sh.AdminKey()
	h := makeHistory(sh, server.With(key))
	page := sh.Follow("docs/private-database.md", server.URL)
	page.Until("## Restore")
	lost := h.carryOn(sh, server.With(key))
	server.Stop()

	const move = "## Move to your own PostgreSQL"
	page.Until(move)
	sh = sh.With("CERTD_DATA_DIR=" + sh.Path("restored"))
	server = sh.Serve()
	h.wantRestored(sh, server.With(key), lost, sh.Commands(privateDatabase, "## Restore"))
	before := origin(server.With(key))
	saveCheckpoint(sh, server.With(key), "last.checkpoint")
	sh.Start("bash", "-c", sh.Commands(privateDatabase, move)).Wait().Want(1)
	server.With(key).Post("/v1/cers", execution("not moved yet")).Want(http.StatusCreated)
	server.Stop()

	page.Finish()
	sh = sh.With("CERTD_DATABASE_URL="+moved, "CERTD_KEYRING=keyring.json")
	admin := sh.Serve().With(key)
	h.wantWhole(sh, admin)
	audit(sh, admin, "--since", "last.checkpoint").Want(0)
	if got := origin(admin); got != before {
		t.Errorf("the move changed the origin from %s to %s", before, got)
	}
}
