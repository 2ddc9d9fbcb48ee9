package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"certd/internal/localpg"
)

// A lab is a scratch directory with the programs under test and one PostgreSQL for them all.
type lab struct {
	options
	dir      string
	postgres string
	pg       *localpg.Server
	running  map[*server]bool
	started  int
}

const adminKey = "a-key-for-the-benchmark-only"

func newLab(o options) *lab {
	l := &lab{options: o, dir: must(os.MkdirTemp("", "certd-bench-")), running: map[*server]bool{}}
	check(os.Chmod(l.dir, 0o755)) // for root, PostgreSQL runs as another user
	output(exec.Command("go", "build", "-o", l.dir, "./plain", "./tessera"))
	output(exec.Command("go", "build", "-C", "..", "-o", l.dir, "./cmd/certd"))
	l.certd("keyring", "init", "--keyring", l.path("keyring.json"))
	check(os.WriteFile(l.path("keys.json"), l.certd("keyring", "public", "--keyring", l.path("keyring.json")), 0o600))
	l.pg = must(localpg.Start(context.Background(), l.path("data"), zap.NewNop()))
	l.postgres = l.pg.URL()
	// A server that has been up for a while reuses its WAL files. Else the first runs would pay for making them.
	query[string](l.postgres, `SELECT count(pg_logical_emit_message(false, '', repeat('x', 16 << 20)))::text FROM generate_series(1, 60)`)
	return l
}

func (l *lab) close() {
	for s := range l.running {
		s.stop()
	}
	check(l.pg.Stop())
	check(os.RemoveAll(l.dir))
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func output(cmd *exec.Cmd) []byte {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%.2000s%s", cmd, err, out, &stderr))
	}
	return out
}

func (l *lab) certd(args ...string) []byte { return output(exec.Command(l.path("certd"), args...)) }

// command runs certd's command line, and returns its time and its peak memory.
func (l *lab) command(args ...string) (took time.Duration, peak float64) {
	took = timed(1, func() {
		cmd := exec.Command(l.path("certd"), args...)
		cmd.Stderr = os.Stderr
		check(cmd.Start())
		done := make(chan error)
		go func() { done <- cmd.Wait() }()
		// The kernel's own figure for a child starts from its parent's size, so it is sampled here.
		for {
			select {
			case err := <-done:
				check(err)
				return
			case <-time.After(5 * time.Millisecond):
				peak = max(peak, memory(cmd.Process.Pid, "VmHWM"))
			}
		}
	})
	return took, peak
}

// memory returns a figure of Linux's for a process in bytes, or 0 if there is none.
func memory(pid int, name string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), name+":")
	var kilobytes float64
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes * 1024
}

func query[T any](url, sql string) (value T) {
	conn := must(pgx.Connect(context.Background(), url))
	defer conn.Close(context.Background())
	rows := must(conn.Query(context.Background(), sql, pgx.QueryExecModeSimpleProtocol))
	for _, v := range must(pgx.CollectRows(rows, pgx.RowTo[T])) {
		value = v
	}
	return value
}

// A server is certd or a baseline, on a database of its own.
type server struct {
	*lab
	cmd              *exec.Cmd
	name             string
	address, metrics string
	database         string
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// start runs a program on an empty database, just after a checkpoint, so that no run pays for the one before.
func (l *lab) start(program string) *server {
	l.started++
	s := &server{lab: l, name: fmt.Sprint(program, l.started), address: freeAddress(), metrics: freeAddress()}
	query[string](l.postgres, `CREATE DATABASE `+s.name)
	query[string](l.postgres, `CHECKPOINT`)
	database := must(url.Parse(l.postgres))
	database.Path = "/" + s.name
	s.database = database.String()

	args := map[string][]string{
		"certd":   {"serve", "--database-url", s.database, "--keyring", l.path("keyring.json"), "--bootstrap-key", adminKey, "--metrics-listen", s.metrics, "--keyless-rate", "0"},
		"plain":   {"--database-url", s.database},
		"tessera": {"--dir", l.path(s.name)},
	}[program]
	s.launch(l.path(program), append(args, "--listen", s.address))
	return s
}

func (s *server) launch(program string, args []string) {
	s.cmd = exec.Command(program, args...)
	log := must(os.Create(s.path(s.name + ".log")))
	defer log.Close()
	s.cmd.Stderr = log
	check(s.cmd.Start())
	s.running[s] = true
	for range 1000 {
		if reply, err := http.Get(s.url("/healthz")); err == nil {
			check(reply.Body.Close())
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	panic(fmt.Sprintf("%s did not start: %s", program, must(os.ReadFile(log.Name()))))
}

func (s *server) url(path string) string { return "http://" + s.address + path }

func (s *server) kill() {
	delete(s.running, s)
	check(s.cmd.Process.Kill())
	_ = s.cmd.Wait() // it was killed
}

func (s *server) restart() {
	s.kill()
	s.launch(s.cmd.Path, s.cmd.Args[1:])
}

func (s *server) stop() {
	s.kill()
	query[string](s.postgres, `DROP DATABASE `+s.name+` WITH (FORCE)`)
	check(os.RemoveAll(s.path(s.name)))
	check(os.Remove(s.path(s.name + ".log")))
}

func (s *server) stored() int { return query[int](s.database, `SELECT count(*) FROM entries`) }

// growth runs work, and returns by how much it raised the server's memory at its peak.
func (s *server) growth(work func()) float64 {
	pid := s.cmd.Process.Pid
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0o200) // resets the peak, on Linux
	before := memory(pid, "VmRSS")
	work()
	return max(0, memory(pid, "VmHWM")-before)
}
