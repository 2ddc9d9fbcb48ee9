//go:build unix

package localpg

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/zap"
)

func TestDataSurvivesACleanRestart(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	ctx, cancel := context.WithCancel(t.Context())
	s, err := Start(ctx, dir, zap.NewNop())
	cancel()
	check(t, err)
	t.Cleanup(func() { check(t, s.Stop()) })
	remember(t, s.URL())
	pid := postmasterPID(dir)
	if group := must(syscall.Getpgid(pid)); group != pid {
		t.Errorf("postmaster %d is in process group %d", pid, group)
	}
	check(t, s.Stop())
	if _, err := os.Stat(pidFile(dir)); alive(pid) || !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("after Stop: alive = %v, postmaster.pid: %v", alive(pid), err)
	}
	wantRemembered(t, opened(t, Start, dir).URL())
}

func TestTuningCanBeEditedButSafetyCannot(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	check(t, opened(t, Start, dir).Stop())
	conf := filepath.Join(dir, ClusterDir, "postgresql.conf")
	edits := "shared_buffers = 64MB\nfsync = off\nsynchronous_commit = off\nfull_page_writes = off\nunix_socket_permissions = 0777\n"
	check(t, os.WriteFile(conf, append(must(os.ReadFile(conf)), edits...), 0))
	url := opened(t, Start, dir).URL()
	for name, want := range map[string]string{
		"shared_buffers": "64MB", "max_wal_size": "4GB",
		"fsync": "on", "synchronous_commit": "on", "full_page_writes": "on", "data_checksums": "on",
		"listen_addresses": "", "unix_socket_permissions": "0700", "server_encoding": "UTF8",
	} {
		if got := query(t, url, "SHOW "+name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
	if got := query(t, url, "SELECT datcollate FROM pg_database WHERE datname = current_database()"); got != "C" {
		t.Errorf("collation = %q", got)
	}
}

func TestAwkwardPaths(t *testing.T) {
	t.Parallel()
	for name, path := range map[string]string{
		"punctuation": `a b+c&d=%41#?'"$é`,
		"comma":       "a,b",
		"long":        strings.Repeat("long/", 40),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(publicDir(t), path)
			s := opened(t, Start, dir)
			remember(t, s.URL())
			check(t, s.Stop())
			serveProcess(t, dir)
			wantRemembered(t, opened(t, Attach, dir).URL())
		})
	}
}

func TestRelativePath(t *testing.T) {
	base := publicDir(t)
	t.Chdir(base)
	s := opened(t, Start, "data")
	t.Chdir("/")
	remember(t, s.URL())
	wantRemembered(t, opened(t, Attach, filepath.Join(base, "data")).URL())
}

func TestSecondServeIsRefused(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	_, url := serveProcess(t, dir)
	link := filepath.Join(publicDir(t), "link")
	check(t, os.Symlink(dir, link))
	_, err := Start(t.Context(), link, zap.NewNop())
	wantError(t, err, "another certd serve", dir)
	remember(t, url)
}

func TestCommandLeavesServeRunning(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	conn := connect(t, opened(t, Start, dir).URL())
	first, second := opened(t, Attach, dir), opened(t, Attach, dir)
	remember(t, first.URL())
	check(t, first.Stop())
	wantRemembered(t, second.URL())
	check(t, second.Stop())
	check(t, conn.Ping(t.Context()))
}

func TestOthersWaitForACommand(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]opener{"serve": Start, "command": Attach} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := dataDir(t)
			check(t, opened(t, Start, dir).Stop()) // leaves a serve's role in the lock file
			holder := opened(t, Attach, dir)
			remember(t, holder.URL())

			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			if _, err := open(ctx, dir, zap.NewNop()); !errors.Is(err, context.Canceled) {
				t.Fatalf("a canceled wait returned %v", err)
			}

			log, logs := observed()
			var next *Server
			done := make(chan error, 1)
			go func() {
				var err error
				next, err = open(t.Context(), dir, log)
				done <- err
			}()
			awaitLog(t, logs, "waiting for another certd", 1)
			check(t, holder.Stop())
			check(t, <-done)
			t.Cleanup(func() { check(t, next.Stop()) })
			wantRemembered(t, next.URL())
		})
	}
}

func TestLogHoldsNoContent(t *testing.T) {
	t.Parallel()
	log, logs := observed()
	s := openedWith(t, Start, dataDir(t), log)
	conn := connect(t, s.URL())
	_, err := conn.Exec(t.Context(), "CREATE TABLE t (v text UNIQUE); INSERT INTO t VALUES ('hush')")
	check(t, err)
	for _, sql := range []string{"INSERT INTO t VALUES ($1)", "SELECT $1::text::int", "SELECT $1 'hush'"} {
		if _, err := conn.Exec(t.Context(), sql, "hush"); err == nil {
			t.Fatalf("%s succeeded", sql)
		}
	}
	_, err = conn.Exec(t.Context(), "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60), 'hush', $1::text", "hush")
	wantError(t, err, "terminating connection")
	check(t, s.Stop())
	awaitLog(t, logs, "terminating connection", 1)
	if leaks := logs.FilterMessageSnippet("hush").All(); len(leaks) > 0 {
		t.Fatalf("the log holds content: %v", leaks)
	}
}

func TestDefaultDataDir(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	for xdg, want := range map[string]string{
		"/xdg":     "/xdg/certd",
		"relative": "/home/u/.local/share/certd",
		"":         "/home/u/.local/share/certd",
	} {
		t.Setenv("XDG_DATA_HOME", xdg)
		if os.Geteuid() == 0 {
			want = "/var/lib/certd"
		}
		if got, err := DefaultDataDir(); got != want || err != nil {
			t.Errorf("with XDG_DATA_HOME=%q: %q, %v; want %q", xdg, got, err, want)
		}
	}
}
