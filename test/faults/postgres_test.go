//go:build faults && linux

package faults

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"certd/internal/bintest"
)

// withPostgres puts PostgreSQL's programs first on the shell's PATH: those already on it, or else Debian's newest.
func withPostgres(sh bintest.Shell) bintest.Shell {
	return sh.With("PATH=" + sh.Path("bin") + ":" + filepath.Dir(program(sh.T, "postgres", "/usr/lib/postgresql/*/bin")) + ":" + os.Getenv("PATH"))
}

func program(t testing.TB, name, debianDir string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	paths, _ := filepath.Glob(filepath.Join(debianDir, name))
	if len(paths) == 0 {
		t.Fatalf("%s is neither on PATH nor in %s; install it", name, debianDir)
	}
	return paths[len(paths)-1]
}

// settings make the server careless by default: a commit that certd did not
// make synchronous stays in memory for ten seconds, and a crash loses it.
const settings = `
listen_addresses = ''
synchronous_commit = off
wal_writer_delay = 10s
shared_buffers = 32MB
wal_keep_size = 128MB
wal_retrieve_retry_interval = 100ms
log_min_messages = fatal
`

// A postgres is a server of the test's own, on a Unix socket in the shell's directory.
type postgres struct {
	sh      bintest.Shell
	process *bintest.Process
}

func newPostgres(t *testing.T) *postgres {
	return &postgres{sh: withPostgres(bintest.New(t).Unprivileged())}
}

// newPrimary starts a server with an empty database named certd.
func newPrimary(t *testing.T) *postgres {
	t.Helper()
	p := newPostgres(t)
	p.sh.Write("settings", settings)
	p.sh.Script(`initdb -D cluster -U certd -E UTF8 --locale=C -A trust --no-sync; cat settings >> cluster/postgresql.conf`).Want(0)
	p.start()
	p.sh.Script(`createdb -h "$PWD" -p 5432 -U certd certd`).Want(0)
	p.query("CHECKPOINT")
	return p
}

func (p *postgres) socket() string { return p.sh.Path(".s.PGSQL.5432") }

func (p *postgres) url(database string) string {
	return "postgres://certd@/" + database + "?port=5432&host=" + p.sh.Dir
}

func (p *postgres) start() {
	p.sh.T.Helper()
	p.process = p.sh.Start("sh", "-c", `exec postgres -D cluster -p 5432 -k "$PWD"`)
	bintest.Eventually(p.sh.T, "PostgreSQL takes connections", func() bool {
		if !p.process.Running() {
			p.sh.T.Fatalf("PostgreSQL did not start: %s", p.process.Wait())
		}
		conn, err := pgx.Connect(p.sh.T.Context(), p.url("postgres"))
		return err == nil && conn.Close(p.sh.T.Context()) == nil
	})
}

// crash ends every process at once. Nothing in memory is written, and the next start has to recover.
func (p *postgres) crash() {
	p.process.Signal(syscall.SIGQUIT)
	p.process.Wait()
}

// follow throws away what the server held, and starts it as a standby.
func (p *postgres) follow(primary *postgres) {
	p.sh.T.Helper()
	p.sh.With("PRIMARY=" + primary.url("certd")).
		Script(`rm -rf cluster; pg_basebackup -d "$PRIMARY" -D cluster --write-recovery-conf --checkpoint=fast --no-sync --no-manifest`).Want(0)
	// Set on both, so that a promoted standby also acknowledges nothing alone.
	p.sh.Script(`echo "synchronous_standby_names = '*'" >> cluster/postgresql.conf`).Want(0)
	p.start()
	primary.await("the standby streams", `SELECT EXISTS (SELECT FROM pg_stat_replication WHERE state = 'streaming' AND application_name = 'walreceiver')`)
}

func (p *postgres) requireStandby() {
	p.query(`ALTER SYSTEM SET synchronous_standby_names = '*'`)
	p.query(`SELECT pg_reload_conf()`)
	p.await("the standby is synchronous", `SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')`)
}

func (p *postgres) promote() {
	p.query(`SELECT pg_promote(wait => false)`)
	p.await("the standby is promoted", `SELECT NOT pg_is_in_recovery()`)
}

// connect opens a session in the database certd. The caller closes it.
func (p *postgres) connect() *pgx.Conn {
	p.sh.T.Helper()
	conn, err := pgx.Connect(p.sh.T.Context(), p.url("certd"))
	if err != nil {
		p.sh.T.Fatal(err)
	}
	return conn
}

// query returns the first column of each row as text.
func (p *postgres) query(sql string, args ...any) []string {
	p.sh.T.Helper()
	conn := p.connect()
	defer conn.Close(p.sh.T.Context())
	rows, _ := conn.Query(p.sh.T.Context(), sql, append([]any{pgx.QueryExecModeSimpleProtocol}, args...)...)
	texts, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) { return string(row.RawValues()[0]), nil })
	if err != nil {
		p.sh.T.Fatalf("%s: %v", sql, err)
	}
	return texts
}

func (p *postgres) await(what, condition string, args ...any) {
	p.sh.T.Helper()
	bintest.Eventually(p.sh.T, what, func() bool { return p.query(condition, args...)[0] == "t" })
}

// awaitWaiting returns once some sessions wait for an event or a type of event, as pg_stat_activity names them.
func (p *postgres) awaitWaiting(sessions int, event string) {
	p.sh.T.Helper()
	p.await("sessions wait for "+event, `SELECT count(*) >= $1 FROM pg_stat_activity WHERE $2 IN (wait_event, wait_event_type)`, sessions, event)
}

// hold runs a statement, and keeps its locks until release rolls it back.
func (p *postgres) hold(sql string) (release func()) {
	p.sh.T.Helper()
	conn := p.connect()
	release = func() { _ = conn.Close(context.Background()) }
	p.sh.T.Cleanup(release)
	if _, err := conn.Exec(p.sh.T.Context(), "BEGIN; "+sql); err != nil {
		p.sh.T.Fatal(err)
	}
	return release
}
