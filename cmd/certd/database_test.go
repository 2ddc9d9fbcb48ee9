//go:build unix

package main

import (
	"net/http"
	"os"
	"testing"

	"certd/internal/bintest"
	"certd/internal/pgtest"
)

func TestThePrivateDatabaseSurvivesKills(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	server := sh.Serve()
	key := sh.AdminKey()
	sh.Certd("serve").Want(exitFailed, "another certd serve is using")
	first := seal(server.With(key), "first")

	// This client never reads its reply. Another sees that the commit happened.
	server.Upload(key, "/v1/cers", len(execution("unanswered"))).Send([]byte(execution("unanswered")))
	var hash string
	bintest.Eventually(t, "the record is committed", func() bool {
		hash = server.With(key).Get("/v1/cers?executionId=unanswered").Want(http.StatusOK).Text("items/0/certificateHash")
		return hash != ""
	})
	committed := server.With(key).Get("/v1/cers/" + hash).Want(http.StatusOK)

	server.Kill()
	server = sh.Serve()
	admin := server.With(key)
	wantStored(admin, first)
	wantSame(admin.Post("/v1/cers", execution("unanswered")), committed)

	last := seal(admin, "last").Is("logIndex", "2")
	pgtest.Crash(t, sh.Path("data"))
	server.Logged("PostgreSQL is running again")
	bintest.Eventually(t, "certd has reconnected", func() bool {
		reply := admin.Post("/v1/cers", execution("last"))
		if reply.Status == http.StatusServiceUnavailable {
			return false
		}
		wantSame(reply, last)
		return true
	})
}

func TestCommandsReachThePrivateDatabase(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	early := sh.Certd("tenant", "create", "early").Line()

	server := sh.Serve()
	sealed := seal(server.With(early), "a")
	during := sh.Certd("tenant", "create", "during").Line()
	server.With(during).Get("/v1/cers/" + sealed.Text("certificateHash")).Want(http.StatusNotFound)
	wantStored(server.With(sh.Certd("tenant", "admin-key", "early").Line()), sealed)
	sh.Certd("tenant", "create", "early").Want(exitFailed, "tenant early exists")
	sh.Certd("tenant", "admin-key", "unknown").Want(exitFailed, "no tenant")
	seal(server.With(sh.AdminKey()), "the commands left PostgreSQL running")
	server.Stop()

	recovered := sh.Certd("tenant", "admin-key", "early").Line()
	server = sh.Serve()
	wantStored(server.With(recovered), sealed)
	server.With(recovered).Get("/v1/cers?kind=event").Want(http.StatusOK).Is("items/0/model", "key.created", "items/1/model", "key.created")
	server.Stop()

	if err := os.Remove(sh.Path("data/keyring.json")); err != nil {
		t.Fatal(err)
	}
	sh.Certd("serve").Want(exitFailed, "cannot be used without the keyring")
	if _, err := os.Stat(sh.Path("data/keyring.json")); err == nil {
		t.Error("serve made a new keyring for an old database")
	}
}

func TestAnOutsideDatabaseNeedsItsOwnKeyring(t *testing.T) {
	t.Parallel()
	sh := outside(t)
	sh.With("CERTD_KEYRING=").Certd("serve").Want(exitUnusable, "certd keyring init")
	sh.Certd("serve", "--keyring", "absent.json").Want(exitFailed, "absent.json")
	sh.With("CERTD_KEYRING=").Certd("migrate").Want(0, "up to date")

	server := sh.Serve()
	sealed := seal(server.With(adminKey), "a")
	server.Stop()

	wrong := sh.With("CERTD_KEYRING=wrong.json")
	wrong.Certd("keyring", "init").Want(0)
	wrong.Certd("serve").Want(exitFailed, "not the one that this database was made with")
	wrong.Certd("tenant", "admin-key", "default").Want(exitFailed, "not the one that this database was made with")

	// Only a first start takes a bootstrap key, or the flag would be a way into a running service.
	server = sh.Serve("--bootstrap-key", "another-key-of-enough-length")
	server.Logged("bootstrap-key is not a live key")
	server.With("another-key-of-enough-length").Get("/v1/cers").Want(http.StatusUnauthorized)
	wantStored(server.With(adminKey), sealed)
	if _, err := os.Stat(sh.Path("data")); err == nil {
		t.Error("serve made a data directory that it does not need")
	}
}

func TestSecretsComeFromFiles(t *testing.T) {
	t.Parallel()
	sh, url := bintest.New(t).With("CERTD_KEYRING=keyring.json"), pgtest.New(t)
	sh.Certd("keyring", "init").Want(0)
	sh.Write("url", url+"\r\n")
	sh.Write("it's a key", adminKey+"\n")
	server := sh.With("CERTD_DATABASE_URL_FILE=url").Serve("--read-database-url-file", "url", "--bootstrap-key-file", "it's a key")
	sh.Script("cd /; "+server.Printed(`(?m)^  (curl .*)\n`)).Want(0, `"logIndex":0`)
	server.With(adminKey).Get("/v1/cers").Want(http.StatusOK).Is("items/0/logIndex", "0")
	server.Stop().Without(adminKey, url)

	for _, url := range []string{"postgres://certd:hunter2@/certd?host=" + sh.Dir, "postgres://certd:hunter2@[/certd"} {
		sh.Write("url", url)
		sh.Certd("serve", "--database-url-file", "url").Want(exitFailed).Without("hunter2")
	}
}
