//go:build deploy

package deploy_test

import (
	"net/http"
	"strings"
	"testing"

	"certd/internal/bintest"
	"certd/internal/pgtest"
)

// The page runs but for the lines in bintest.NotRun, whose arguments are held against the files that take them.
func TestTheDeployPage(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	sh.Copy("deploy")
	sh.Script("rm -f deploy/.env; mkdir -p etc/systemd/system").Want(0)
	sh.Write("database-url", pgtest.New(t)+"\n")
	sh.Follow("deploy/README.md", sh.FreeURL()).Finish()
	page := read("deploy/README.md")
	first := func(pattern, text string) string { return matches(t, pattern, text)[0] }

	sh.Start("docker-compose", "-f", first(`docker compose -f (\S+) up`, page), "config").Wait().
		Want(0, "CERTD_KEYRING: "+first(`cp certd:(\S+)`, page), "CERTD_BOOTSTRAP_KEY: "+first(`CERTD_BOOTSTRAP_KEY=(\w+)`, sh.Read("deploy/.env")))

	chart := sh.Script("helm template "+first(`(?m)^helm install (.*)`, page)).Want(0, `name: "`+first(`create secret generic (\S+)`, page)+`"`).Stdout
	for _, file := range matches(t, `--from-file (\S+)`, page) {
		bintest.Has(t, chart, "/etc/certd/"+file)
	}
	sh.Serve("--keyring", "keyring.json", "--database-url-file", "database-url", "--bootstrap-key-file", "bootstrap-key").
		With(strings.TrimSpace(sh.Read("bootstrap-key"))).Post("/v1/cers", record).Want(http.StatusCreated)

	installed := sh.Read("etc/systemd/system/" + first(`systemctl enable --now (\S+)`, page) + ".service")
	for _, file := range matches(t, `(?m)^LoadCredential=[^:]+:/(.+)`, installed) {
		sh.Start("stat", "-c", "mode %a", file).Wait().Want(0, "mode 600")
	}
}
