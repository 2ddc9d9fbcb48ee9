//go:build unix

package localpg

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"go.uber.org/zap/zaptest/observer"
)

// serveVariable turns the test binary into a serve that tests can kill.
const serveVariable = "LOCALPG_TEST_SERVE"

func TestMain(m *testing.M) {
	dir := os.Getenv(serveVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	s, err := Start(context.Background(), dir, zap.NewNop())
	if err == nil {
		fmt.Println(s.URL())
		_, _ = io.Copy(io.Discard, os.Stdin)
		err = s.Stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// serveProcess starts a serve in a process of its own and returns its URL.
func serveProcess(t *testing.T, dir string) (*exec.Cmd, string) {
	t.Helper()
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), serveVariable+"="+dir)
	cmd.Stderr = os.Stderr
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	url, err := bufio.NewReader(stdout).ReadString('\n')
	check(t, err)
	return cmd, strings.TrimSpace(url)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error = %v, want one with %q", err, part)
		}
	}
}

// publicDir returns a temporary directory that every user can enter.
func publicDir(t *testing.T) string {
	t.Helper()
	dir := must(os.MkdirTemp("/tmp", "localpg-")) //nolint:usetesting // t.TempDir may be closed to other users
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	check(t, os.Chmod(dir, 0o755))
	return must(filepath.EvalSymlinks(dir))
}

// dataDir returns the path of a data directory that does not exist yet.
func dataDir(t *testing.T) string {
	t.Helper()
	return filepath.Join(publicDir(t), "data")
}

type opener func(context.Context, string, *zap.Logger) (*Server, error)

func opened(t *testing.T, open opener, dir string) *Server {
	t.Helper()
	return openedWith(t, open, dir, zaptest.NewLogger(t))
}

func openedWith(t *testing.T, open opener, dir string, log *zap.Logger) *Server {
	t.Helper()
	s, err := open(t.Context(), dir, log)
	check(t, err)
	t.Cleanup(func() { check(t, s.Stop()) })
	return s
}

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return conn
}

func query(t *testing.T, url, sql string) (value string) {
	t.Helper()
	check(t, connect(t, url).QueryRow(t.Context(), sql).Scan(&value))
	return value
}

// remember commits a row that wantRemembered looks for.
func remember(t *testing.T, url string) {
	t.Helper()
	_, err := connect(t, url).Exec(t.Context(), "CREATE TABLE memo AS SELECT 'kept ✓' AS word")
	check(t, err)
}

func wantRemembered(t *testing.T, url string) {
	t.Helper()
	if got := query(t, url, "SELECT word FROM memo"); got != "kept ✓" {
		t.Fatalf("memo = %q", got)
	}
}

// eventually is for changes in other processes, which offer nothing to wait on.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	check(t, poll(t.Context(), 2*time.Minute, errors.New("gave up waiting until "+what), func() (bool, error) { return done(), nil }))
}

func observed() (*zap.Logger, *observer.ObservedLogs) {
	core, logs := observer.New(zap.DebugLevel)
	return zap.New(core), logs
}

func awaitLog(t *testing.T, logs *observer.ObservedLogs, text string, times int) {
	t.Helper()
	eventually(t, "the log says "+text, func() bool { return logs.FilterMessageSnippet(text).Len() >= times })
}

func pidFile(dir string) string { return filepath.Join(dir, ClusterDir, "postmaster.pid") }

func postmasterPID(dir string) int {
	first, _, _ := strings.Cut(string(must(os.ReadFile(pidFile(dir)))), "\n")
	return must(strconv.Atoi(first))
}

func kill(t *testing.T, pid int) {
	t.Helper()
	check(t, syscall.Kill(pid, syscall.SIGKILL))
}

// alive does not count a zombie, which has lost its command line.
func alive(pid int) bool {
	line := must(commandLines())[pid]
	return line != "" && !strings.Contains(line, "<defunct>")
}

// busyBackend returns a backend that will not notice its postmaster's death.
func busyBackend(t *testing.T, url string) int {
	t.Helper()
	conn := connect(t, url).PgConn()
	conn.Exec(context.WithoutCancel(t.Context()), "DO $$ BEGIN LOOP END LOOP; END $$")
	watcher := connect(t, url)
	eventually(t, "the backend is busy", func() (busy bool) {
		check(t, watcher.QueryRow(t.Context(), "SELECT state = 'active' FROM pg_stat_activity WHERE pid = $1", int(conn.PID())).Scan(&busy))
		return busy
	})
	return int(conn.PID())
}

// realBinaries returns the PostgreSQL that Start would use, and its account.
func realBinaries(t *testing.T) (binaries, *account) {
	t.Helper()
	a := must(defaultAccount())
	b, err := defaultSource().find(t.Context(), a, anyMajor, zap.NewNop())
	check(t, err)
	return b, a
}
