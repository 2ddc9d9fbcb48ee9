package localpg

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"go.uber.org/zap"
)

func TestPostgresEndsWithAKilledServe(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	serve, _ := serveProcess(t, dir)
	pid := postmasterPID(dir)
	kill(t, serve.Process.Pid)
	eventually(t, "PostgreSQL ends", func() bool { return !alive(pid) })
}

func TestPostgresOutlivesTheThreadThatCalledStart(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	var s *Server
	var thread int
	done := make(chan error)
	var start func()
	start = func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		if thread = syscall.Gettid(); thread == os.Getpid() {
			go start() // the main thread never ends
			return
		}
		var err error
		s, err = Start(t.Context(), dir, zap.NewNop())
		done <- err
	}
	go start()
	check(t, <-done)
	t.Cleanup(func() { check(t, s.Stop()) })
	conn := connect(t, s.URL())
	eventually(t, "the thread ends", func() bool {
		_, err := os.Stat(fmt.Sprintf("/proc/self/task/%d", thread))
		return err != nil
	})
	remember(t, s.URL())
	check(t, conn.Ping(t.Context()))
}

func TestClosedAncestorStaysClosed(t *testing.T) {
	t.Parallel()
	home := publicDir(t)
	check(t, os.Chmod(home, 0o700))
	dir := filepath.Join(home, "data")
	remember(t, opened(t, Start, dir).URL())
	for _, path := range []string{home, dir} {
		if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o700 {
			t.Errorf("%s has mode %o", path, mode)
		}
	}
}
