//go:build unix

package main

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"certd/internal/bintest"
	"certd/internal/nodetest"
	"certd/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(bintest.Main(m)) }

const adminKey = "an-admin-key-for-these-tests"

// outside returns a shell set up for an empty database of the user's own, which is quicker to get than a private one.
func outside(t *testing.T) bintest.Shell {
	t.Helper()
	sh := bintest.New(t).With("CERTD_DATABASE_URL="+pgtest.New(t), "CERTD_KEYRING=keyring.json", "CERTD_BOOTSTRAP_KEY="+adminKey)
	sh.Certd("keyring", "init").Want(0)
	return sh
}

func execution(id string) string {
	return `{"executionId":"` + id + `","model":"m","input":"a private question","output":"yes"}`
}

func seal(c nodetest.Client, id string) *nodetest.Reply {
	c.T.Helper()
	return c.Post("/v1/cers", execution(id)).Want(http.StatusCreated)
}

// wantStored fails the test unless a record is served with the receipt that it was acknowledged with.
func wantStored(c nodetest.Client, sealed *nodetest.Reply) {
	c.T.Helper()
	wantSame(c.Get("/v1/cers/"+sealed.Text("certificateHash")), sealed)
}

func wantSame(got, first *nodetest.Reply) {
	for _, member := range []string{"cer", "receipt", "signature", "logIndex"} {
		got.Want(http.StatusOK).Is(member, first.Text(member))
	}
}

func TestMisuseExitsWith3AndMakesNothing(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	sh.Write("empty", "\n")
	for command, phrase := range map[string]string{
		"frobnicate":                            "certd --help",
		"serve --max-steps 0":                   "above zero",
		"serve --max-record-bytes lots":         "--max-record-bytes",
		"serve --max-verify-depth 205":          "plus 6",
		"serve --key-rate NaN":                  "--key-rate",
		"serve --sweep-interval 0s":             "--sweep-interval",
		"serve --bootstrap-key short":           "24 or more",
		"serve --bootstrap-key-file empty":      "is empty",
		"serve --database-url-file empty":       "is empty",
		"serve --read-database-url-file absent": "absent",
		"serve --tls-cert empty":                "--tls-key",
		"serve --tls-cert empty --tls-key none": "TLS certificate",
		"serve --listen 8080":                   "a host and a port",
		"demo --url localhost:8080":             "must look like",
		"keyring revoke k1 --at 2027-01-01":     "RFC 3339",
		"log restart":                           "--all",
		"verify --require integrity .":          "folder",
		"tenant create a/b":                     "name",
		"tenant admin-key default":              "no database in",
		"log restart default":                   "no database in",
	} {
		sh.Certd(strings.Fields(command)...).Want(exitUnusable, phrase)
	}
	if _, err := os.Stat(sh.Path("data")); err == nil {
		t.Error("a refused command made the data directory")
	}
}

func TestEveryFlagHasAVariable(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	flag := regexp.MustCompile(`(?m)^ {6}--([a-z-]+)`)
	for _, command := range []string{"serve", "verify", "audit", "migrate", "keyring init", "keyring revoke", "tenant create", "log restart", "pg"} {
		help := sh.Certd(append(strings.Fields(command), "--help")...).Want(0)
		flags := flag.FindAllStringSubmatch(help.Stdout, -1)
		if len(flags) == 0 {
			t.Errorf("found no flags in the help of %s", command)
		}
		for _, name := range flags {
			help.Want(0, "($CERTD_"+strings.ToUpper(strings.ReplaceAll(name[1], "-", "_"))+")")
		}
	}
}

func TestAFlagWinsOverItsVariable(t *testing.T) {
	t.Parallel()
	sh := outside(t).With("CERTD_MAX_RECORD_BYTES=1KiB", "CERTD_MAX_STEPS=1")
	admin := sh.Serve("--max-steps", "2").With(adminKey)
	admin.Post("/v1/cers", execution("a")+strings.Repeat(" ", 1024)).Want(http.StatusRequestEntityTooLarge)
	admin.Post("/v1/cers/batch", strings.Repeat(execution("a")+"\n", 2)).Want(http.StatusOK)
	admin.Post("/v1/cers/batch", strings.Repeat(execution("a")+"\n", 3)).Want(http.StatusUnprocessableEntity)
}
