//go:build unix

package localpg

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
	"go.uber.org/zap"
)

// fakeInstall makes programs under base that only report a version.
func fakeInstall(t *testing.T, base, version string) {
	t.Helper()
	dir := filepath.Join(base, version)
	check(t, os.Mkdir(dir, 0o700))
	for _, name := range []string{"postgres", "initdb"} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho 'postgres (PostgreSQL) "+version+"'\n"), 0o700))
	}
	check(t, makePublic(dir))
}

// badMirror is the real provider, served bytes that are not the pinned release.
func badMirror(t *testing.T) embedded.BinaryProvider {
	t.Helper()
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "not the release")
	}))
	t.Cleanup(mirror.Close)
	return embedded.DownloadProvider{CacheDir: t.TempDir(), BaseURL: mirror.URL}
}

// Not parallel: a fork elsewhere could hold the new scripts open for writing.
func TestChoiceOfInstalledVersion(t *testing.T) {
	base := publicDir(t)
	for _, version := range []string{"9.6.24", "14.9", "15.1", "16.2", "17beta1"} {
		fakeInstall(t, base, version)
	}
	a := must(defaultAccount())
	src := source{patterns: []string{filepath.Join(base, "*", "postgres")}}
	for major, want := range map[int]string{anyMajor: "17beta1", 15: "15.1", 16: "16.2"} {
		b, err := src.installed(t.Context(), a, major)
		if err != nil || filepath.Base(b.dir) != want {
			t.Errorf("for %d chose %q, %v; want %s", major, b.dir, err, want)
		}
	}
	src.patterns = []string{filepath.Join(base, "14.9", "postgres")}
	_, err := src.installed(t.Context(), a, anyMajor)
	wantError(t, err, "is version 14")
}

func TestWithoutBinariesTheInstallCommandIsNamed(t *testing.T) {
	t.Parallel()
	_, err := open(t.Context(), dataDir(t), serving, source{provider: badMirror(t)}, zap.NewNop())
	wantError(t, err, "`apt install postgresql`", "--database-url", "SHA-256 mismatch")
}

func TestDownloadedBinariesRun(t *testing.T) {
	t.Parallel()
	b, _ := realBinaries(t)
	entry := filepath.Join(publicDir(t), "entry")
	var asked []embedded.PostgresVersion
	// Laid out as the real provider does it, under a private directory.
	src := source{provider: embedded.ProviderFunc(func(_ context.Context, r embedded.BinaryRequest) (*embedded.Installation, error) {
		asked = append(asked, r.Version)
		return &embedded.Installation{Dir: filepath.Join(entry, "release"), Release: func() error { return nil }}, nil
	})}
	check(t, os.MkdirAll(filepath.Join(entry, "release"), 0o700))
	check(t, os.Symlink(b.dir, filepath.Join(entry, "release", "bin")))
	download := func(ctx context.Context, dir string, log *zap.Logger) (*Server, error) {
		return open(ctx, dir, serving, src, log)
	}
	dir := dataDir(t)
	s := opened(t, download, dir)
	remember(t, s.URL())
	check(t, s.Stop())
	wantRemembered(t, opened(t, download, dir).URL())
	if len(asked) != 2 || asked[0] != embedded.V18 || asked[1] != downloads[b.major] {
		t.Fatalf("asked for %v, want the newest and then the data's version %d", asked, b.major)
	}
}

func TestDataOfAnotherVersionIsKept(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	s := opened(t, Start, dir)
	remember(t, s.URL())
	check(t, s.Stop())
	b, _ := realBinaries(t)
	src := source{patterns: []string{filepath.Join(b.dir, "postgres")}, provider: badMirror(t)}
	other := 16
	if b.major == other {
		other++
	}
	file := filepath.Join(dir, ClusterDir, "PG_VERSION")
	for version, want := range map[string]string{
		fmt.Sprint(other): fmt.Sprintf("`apt install postgresql-%d`", other),
		"99":              "no checksum for PostgreSQL 99",
		"14":              "pg_upgrade",
		"9.6":             "pg_upgrade",
		"":                "restore it",
	} {
		check(t, os.WriteFile(file, []byte(version+"\n"), 0))
		_, err := open(t.Context(), dir, serving, src, zap.NewNop())
		wantError(t, err, want)
	}
	check(t, os.WriteFile(file, fmt.Appendln(nil, b.major), 0))
	check(t, os.Rename(file, file+".away"))
	_, err := open(t.Context(), dir, serving, src, zap.NewNop())
	wantError(t, err, "is not a PostgreSQL cluster")
	check(t, os.Rename(file+".away", file))
	wantRemembered(t, opened(t, Start, dir).URL())
}
