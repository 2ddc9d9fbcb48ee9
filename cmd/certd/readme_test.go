//go:build unix

package main

import (
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"certd/internal/bintest"
	"certd/internal/nodetest"
)

func TestFirstRecords(t *testing.T) {
	t.Parallel()
	t.Run("as this user", func(t *testing.T) {
		t.Parallel()
		firstRecords(t, bintest.New(t))
	})
	if os.Geteuid() == 0 {
		t.Run("as an ordinary user", func(t *testing.T) {
			t.Parallel()
			firstRecords(t, bintest.New(t).Unprivileged())
		})
	}
}

// firstRecords is a new user's first minutes: the printed line, the README, a restart.
func firstRecords(t *testing.T, sh bintest.Shell) {
	server := sh.Serve()
	key := sh.AdminKey()
	sh.Script(server.Printed(`(?m)^  (curl .*)\n`)).Want(0, `"logIndex":0`)
	for name, want := range map[string]fs.FileMode{"data/admin.key": 0o600, "data/keyring.json": 0o600, "data": 0o700, "data/postgres": 0o700} {
		if info, err := os.Stat(sh.Path(name)); err != nil {
			t.Error(err)
		} else if info.Mode().Perm() != want {
			t.Errorf("%s has mode %o, want %o", name, info.Mode().Perm(), want)
		}
	}

	printed := sh.Follow("README.md", server.URL).Finish()
	bintest.Has(t, printed, `"ok":true`, "tool.json: VERIFIED (signed)", "decision.json: VERIFIED (signed)", "project.json: VERIFIED (signed)")
	if verdict := strings.ToLower(sh.Read("verdict.txt")); strings.Contains(verdict, "triage") || strings.Contains(verdict, "reply") {
		t.Errorf("the verdict should name the edited step and no other: %s", verdict)
	}

	before := everything(server.With(key))
	server.Stop().Without(key, "charged twice")
	server = sh.Serve()
	if after := everything(server.With(key)); after != before {
		t.Errorf("a restart changed what is served from\n%s\nto\n%s", before, after)
	}
	server.With(key).Post("/v1/workflows/refund-4821/finalize", "").Want(http.StatusOK)
	sh.Write("new.json", seal(server.With(key), "after the restart").Is("logIndex", "7").String())
	sh.Certd("verify", "--keys", "keys.json", "new.json").Want(0)
}

// everything returns the log's checkpoint, and each record and project with its proof.
func everything(c nodetest.Client) string {
	all := c.Get("/v1/log/default/checkpoint").Want(http.StatusOK).String()
	for _, list := range []struct {
		path, member string
		length       int
	}{{"/v1/cers", "certificateHash", 6}, {"/v1/projects", "projectHash", 1}} {
		found := 0
		for _, item := range c.Get(list.path).Want(http.StatusOK).Value("items").Items() {
			all += c.Get(list.path + "/" + item.Get(list.member).Text() + "?proof=true").Want(http.StatusOK).String()
			found++
		}
		if found != list.length {
			c.T.Errorf("%s lists %d, want %d", list.path, found, list.length)
		}
	}
	return all
}
