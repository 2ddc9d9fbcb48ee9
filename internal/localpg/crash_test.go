//go:build unix

package localpg

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/zap"
)

func TestKilledPostgresIsRestarted(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	log, logs := observed()
	url := openedWith(t, Start, dir, log).URL()
	remember(t, url)
	neighbor := connect(t, opened(t, Start, dataDir(t)).URL())
	for round := 1; round <= 2; round++ {
		orphan := busyBackend(t, url)
		kill(t, postmasterPID(dir))
		awaitLog(t, logs, "running again", round)
		wantRemembered(t, url)
		if alive(orphan) {
			t.Fatal("the orphaned backend is still running")
		}
	}
	check(t, neighbor.Ping(t.Context()))
}

func TestRestartKeepsTrying(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	log, logs := observed()
	s := openedWith(t, Start, dir, log)
	remember(t, s.URL())
	conf := filepath.Join(dir, ClusterDir, "postgresql.conf")
	good := must(os.ReadFile(conf))
	check(t, os.WriteFile(conf, []byte("no_such_setting = 1\n"), 0))
	kill(t, postmasterPID(dir))
	awaitLog(t, logs, "did not restart", 1)
	check(t, os.WriteFile(conf, good, 0))
	awaitLog(t, logs, "running again", 1)
	wantRemembered(t, s.URL())

	check(t, s.Stop())
	check(t, os.WriteFile(conf, []byte("no_such_setting = 1\n"), 0))
	_, err := Start(t.Context(), dir, zap.NewNop())
	wantError(t, err, "ended while starting", "no_such_setting")
}

func TestStopAfterACrashLeavesNoProcess(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	s := opened(t, Start, dir)
	orphan := busyBackend(t, s.URL())
	kill(t, postmasterPID(dir))
	check(t, s.Stop())
	if alive(orphan) {
		t.Fatal("the orphaned backend is still running")
	}
}

func TestStartAfterServeIsKilled(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	serve, url := serveProcess(t, dir)
	remember(t, url)
	kill(t, serve.Process.Pid)
	wantRemembered(t, opened(t, Start, dir).URL())
}

func TestStartAfterBothAreKilledAndTheNumberIsReused(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	serve, url := serveProcess(t, dir)
	remember(t, url)
	orphan := busyBackend(t, url)
	check(t, serve.Process.Signal(syscall.SIGSTOP)) // or it would restart PostgreSQL
	kill(t, postmasterPID(dir))
	kill(t, serve.Process.Pid)

	// PostgreSQL only minds a process of its own account. This one even works in the cluster.
	bystander := must(defaultAccount()).command(t.Context(), must(exec.LookPath("sleep")), "600")
	if os.Geteuid() != 0 {
		bystander.Dir = filepath.Join(dir, ClusterDir)
	}
	check(t, bystander.Start())
	t.Cleanup(func() { _ = bystander.Wait() })
	for _, path := range []string{pidFile(dir), filepath.Join(dir, ClusterDir, socketName+".lock")} {
		_, rest, _ := strings.Cut(string(must(os.ReadFile(path))), "\n")
		check(t, os.WriteFile(path, []byte(strconv.Itoa(bystander.Process.Pid)+"\n"+rest), 0))
	}

	wantRemembered(t, opened(t, Start, dir).URL())
	if alive(orphan) || !alive(bystander.Process.Pid) {
		t.Fatalf("alive: orphan %v, bystander %v", alive(orphan), alive(bystander.Process.Pid))
	}
}

func TestStartAfterAnInterruptedCreationOrPowerLoss(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	stage := filepath.Join(dir, stagePrefix+"1")
	check(t, os.MkdirAll(filepath.Join(stage, "base"), 0o755))
	s := opened(t, Start, dir)
	remember(t, s.URL())
	check(t, s.Stop())
	if left := must(filepath.Glob(filepath.Join(dir, stagePrefix+"*"))); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	check(t, os.WriteFile(pidFile(dir), nil, 0o600))
	wantRemembered(t, opened(t, Start, dir).URL())
}

func TestPostgresStartedByHandIsLeftAlone(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	s := opened(t, Start, dir)
	check(t, s.Stop())
	b, a := realBinaries(t)
	cluster := must(os.Open(filepath.Join(dir, ClusterDir)))
	defer cluster.Close()
	byHand := a.commandIn(t.Context(), cluster, filepath.Join(b.dir, "postgres"), "-k", ".", "-h", "")
	byHand.Cancel = func() error { return byHand.Process.Signal(syscall.SIGINT) }
	check(t, byHand.Start())
	t.Cleanup(func() { _ = byHand.Wait() })
	eventually(t, "PostgreSQL answers", func() bool { return answers(t.Context(), s.URL()) })

	_, err := Start(t.Context(), dir, zap.NewNop())
	wantError(t, err, "certd did not start", strconv.Itoa(byHand.Process.Pid))
	if got := postmasterPID(dir); got != byHand.Process.Pid {
		t.Fatalf("postmaster.pid names %d", got)
	}
	remember(t, s.URL())
}

func TestNumberReusedByAnotherPostgres(t *testing.T) {
	t.Parallel()
	dir, other := dataDir(t), dataDir(t)
	check(t, opened(t, Start, dir).Stop())
	neighbor := connect(t, opened(t, Start, other).URL())
	check(t, os.WriteFile(pidFile(dir), must(os.ReadFile(pidFile(other))), 0o644))
	remember(t, opened(t, Start, dir).URL())
	check(t, neighbor.Ping(t.Context()))
}
