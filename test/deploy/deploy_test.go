//go:build deploy

// Package deploy_test checks the deployment files with their own tools, and
// starts a real certd with the settings that each gives it. It needs helm,
// docker-compose, promtool, systemd-analyze and openssl on PATH.
package deploy_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"certd/internal/bintest"
	"certd/internal/release"
)

func TestMain(m *testing.M) { os.Exit(bintest.Main(m)) }

const (
	adminKey = "an-admin-key-for-these-tests"
	record   = `{"model":"m","input":"in","output":"out"}`
	// witnessKey is of the Ed25519 key whose seed is all zeros.
	witnessKey = "witness.example+2f6d70a4+BDtqJ7zOtqQtYqOo0CpvDXNlMhV3HeJDpjrASKGLWdop"
)

// onLoopback overrides the addresses that a deployment listens on.
var onLoopback = []string{"CERTD_LISTEN=127.0.0.1:0", "CERTD_METRICS_LISTEN=127.0.0.1:0"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// path returns the absolute path of a file of the checkout.
func path(name string) string { return must(filepath.Abs(filepath.Join("../..", name))) }

func read(name string) string { return string(must(os.ReadFile(path(name)))) }

// matches returns the last group of each match, sorted and without repeats. It ends the test if there is none.
func matches(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[len(match)-1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// absentPeer returns the URL of a witness or an authority that is having an outage.
func absentPeer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEverySettingExists(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	text := read("Dockerfile") + read("docs/anchors.md")
	files := os.DirFS(path("deploy"))
	if err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != ".env" {
			text += string(must(fs.ReadFile(files, name)))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	const setting = `CERTD_[A-Z_]+|--[a-z][a-z-]+`
	known := slices.Concat(
		matches(t, setting, sh.Certd("serve", "--help").Want(0).Stdout),
		[]string{"--platform", "--from", "--build", "--set", "--set-file", "--from-file", "--now"}, // of docker, helm, kubectl and systemctl
	)
	for command, settings := range map[string][]string{"keyring init": {"CERTD_NODE_ID", "--node-id"}, "verify": {"--keys", "--require"}} {
		sh.Certd(append(strings.Fields(command), "--help")...).Want(0, settings...)
		known = append(known, settings...)
	}
	for _, used := range matches(t, setting, text) {
		if !slices.Contains(known, used) {
			t.Errorf("%s is not in certd serve --help", used)
		}
	}
}

func TestTheImageGetsAllThatTheBuildNeeds(t *testing.T) {
	t.Parallel()
	allowed := matches(t, `(?m)^!(.+)$`, read(".dockerignore"))
	const sources = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	listed := bintest.New(t).Start("go", "list", "-C", path("."), "-deps", "-f", sources, "./cmd/certd").Wait().Want(0).Stdout
	for _, top := range matches(t, `(?m)^`+regexp.QuoteMeta(path("."))+`/([^/\n]+)`, listed) {
		if !slices.Contains(allowed, top) {
			t.Errorf(".dockerignore leaves out %s", top)
		}
	}
	if want := "golang:" + matches(t, `(?m)^go (\d+\.\d+)`, read("go.mod"))[0]; !strings.Contains(read("Dockerfile"), want) {
		t.Errorf("the Dockerfile does not build with %s", want)
	}
	if got := matches(t, `appVersion: (.+)`, read("deploy/helm/certd/Chart.yaml"))[0]; got != release.Version {
		t.Errorf("the chart deploys %s, want %s", got, release.Version)
	}
}
