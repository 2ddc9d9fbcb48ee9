//go:build faults && linux

package faults

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"certd/internal/bintest"
	"certd/internal/nodetest"
)

const manual = "../../docs/operations.md"

// follow runs the commands under a heading of the manual.
func follow(sh bintest.Shell, heading string) bintest.Result {
	sh.T.Helper()
	// Without -e, as at a prompt, where a failed line does not stop the next.
	return withPostgres(sh).Start("sh", "-c", strings.Join(bintest.Commands(sh.T, manual, heading), "\n")).Wait()
}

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

// backUpAndRestore loses what follows a backup, restores it in the shell after, and makes the lost decisions again.
func backUpAndRestore(sh bintest.Shell, backup string, after bintest.Shell, restore string) {
	t := sh.T
	server := sh.Serve()
	admin := server.With(adminKey)
	h := makeHistory(sh, admin)
	follow(sh, backup).Want(0)

	lost := admin.Post("/v1/cers", execution("lost")).Want(http.StatusCreated)
	decide := func() {
		admin.Post("/v1/erasures", `{"reason":"asked","hashes":["`+h.erased.Text("certificateHash")+`"]}`).Want(http.StatusCreated)
		admin.Do(http.MethodDelete, "/v1/keys/"+h.agent.Text("id"), "").Want(http.StatusNoContent)
		admin.Get(pathOf(h.erased)).Want(http.StatusGone)
		admin.With(h.agent.Text("key")).Get("/v1/cers").Want(http.StatusUnauthorized)
	}
	decide()
	follow(sh.With("CERTD_URL="+server.URL, "CERTD_API_KEY="+adminKey), "#### Before clients return").Want(0)
	if events := sh.Read("events.jsonl"); !strings.Contains(events, h.erased.Text("certificateHash")) || !strings.Contains(events, "key.revoked") {
		t.Errorf("the exported events do not say what to erase and revoke again: %s", events)
	}
	saveCheckpoint(sh, admin, "lost.checkpoint")
	server.Stop()

	follow(after, restore).Want(0)
	admin = after.Serve().With(adminKey)
	if origin(admin) == h.origin {
		t.Errorf("the restored log goes on under its old origin %s", h.origin)
	}
	admin.With(h.otherKey).Get("/v1/cers?kind=event").Want(http.StatusOK).Is("items/0/model", "log.restarted")
	admin.Get(pathOf(lost)).Want(http.StatusNotFound)
	admin.Post("/verify?require=signed", lost.String()).Want(http.StatusOK).Is("ok", "true")
	admin.Post("/v1/cers", lost.Text("cer")).Want(http.StatusCreated)

	admin.Get(pathOf(h.erased)).Want(http.StatusOK)
	admin.With(h.agent.Text("key")).Get("/v1/cers").Want(http.StatusOK)
	decide()

	// A second restore, by mistake over what is now live, must stop before it changes anything.
	restored := origin(admin)
	follow(after, restore).Want(1)
	if origin(admin) != restored {
		t.Error("a restore that failed went on to restart the log")
	}
	admin.Get(pathOf(h.erased)).Want(http.StatusGone)
	h.wantWhole(after, admin)
	audit(after, admin, "--since", "lost.checkpoint").Want(1)
}

// privateShell is for a private database, which is made by the PostgreSQL under test unless a newer one is installed.
func privateShell(t *testing.T) bintest.Shell {
	return withPostgres(bintest.New(t)).With("CERTD_BOOTSTRAP_KEY=" + adminKey)
}

func TestRestoreThePrivateDatabase(t *testing.T) {
	sh := privateShell(t)
	backUpAndRestore(sh, "### Back up the private database",
		sh.With("CERTD_DATA_DIR="+sh.Path("restored"), "CERTD_BOOTSTRAP_KEY="), "#### Into a private database")
}

// ownedDatabase makes an empty database whose owner is no superuser, as on a managed service.
func ownedDatabase(pg *postgres, name string) (url string) {
	pg.query(`CREATE ROLE ` + name + ` LOGIN`)
	pg.query(`CREATE DATABASE ` + name + ` OWNER ` + name)
	return strings.Replace(pg.url(name), "certd@", name+"@", 1)
}

func TestRestoreYourOwnDatabase(t *testing.T) {
	pg := newPrimary(t)
	sh := newShell(t, "CERTD_DATABASE_URL="+ownedDatabase(pg, "old"))
	backUpAndRestore(sh, "### Back up your own database",
		sh.With("CERTD_DATABASE_URL="+ownedDatabase(pg, "restored"), "CERTD_KEYRING=backup/keyring.json"), "#### Into your own database")
}

func TestMoveToYourOwnDatabase(t *testing.T) {
	sh, url := privateShell(t), ownedDatabase(newPrimary(t), "moved")
	server := sh.Serve()
	h := makeHistory(sh, server.With(adminKey))
	saveCheckpoint(sh, server.With(adminKey), "last.checkpoint")
	const move = "## Move to your own PostgreSQL"
	follow(sh.With("NEW_URL="+url), move).Want(1, "another certd serve")
	server.Stop()

	follow(sh.With("NEW_URL="+url), move).Want(0)
	sh = sh.With("CERTD_DATABASE_URL="+url, "CERTD_KEYRING=keyring.json")
	server = sh.Serve("--metrics-listen", "127.0.0.1:0")
	h.wantWhole(sh, server.With(adminKey))
	if got := origin(server.With(adminKey)); got != h.origin {
		t.Errorf("the move changed the origin from %s to %s", h.origin, got)
	}

	// The manual's audit, against the checkpoint from before the move.
	before := sh.Read("last.checkpoint")
	follow(sh.With("CERTD_URL="+server.URL, "CERTD_API_KEY="+adminKey), "## Monitor").Want(0)
	if sh.Read("last.checkpoint") == before {
		t.Error("the audit saved no newer checkpoint")
	}
}

func TestTheManualNamesRealFlagsAndMetrics(t *testing.T) {
	sh := newShell(t, "CERTD_DATABASE_URL="+newPrimary(t).url("certd"))
	server := sh.Serve("--metrics-listen", "127.0.0.1:0", "--log-level", "info")
	server.With(adminKey).Post("/v1/cers", execution("a")).Want(http.StatusCreated)
	server.Logged(`"route":"/v1/cers"`)
	exposed := server.Metrics().Get("/metrics").String()
	help := sh.Script("certd serve --help; certd audit --help").Want(0).Stdout
	text, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	for pattern, known := range map[string]string{"`(certd_[a-z_]+)`": exposed, "`(--[a-z-]+)": help} {
		names := regexp.MustCompile(pattern).FindAllSubmatch(text, -1)
		if len(names) == 0 {
			t.Errorf("nothing in the manual matches %s", pattern)
		}
		for _, name := range names {
			if !regexp.MustCompile(" " + string(name[1]) + "[ =]").MatchString(known) {
				t.Errorf("the manual names %s, which certd does not have", name[1])
			}
		}
	}
}
