//go:build faults && linux

package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"certd/internal/bintest"
)

func TestPgBouncerInTransactionMode(t *testing.T) {
	pg := newPrimary(t)
	// Fewer server connections than certd has, so that each of its sessions moves between them.
	pg.sh.Write("pgbouncer.ini", fmt.Sprintf(`[databases]
certd = host=%s port=5432
[pgbouncer]
unix_socket_dir = %[1]s
listen_port = 6432
auth_type = trust
auth_file = users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_login_retry = 1
`, pg.sh.Dir))
	pg.sh.Write("users", `"certd" ""`)
	bouncer := func() *bintest.Process {
		p := pg.sh.Start(program(t, "pgbouncer", "/usr/sbin"), "pgbouncer.ini")
		p.Logged("process up")
		return p
	}
	pooler, pooled := bouncer(), "CERTD_DATABASE_URL="+strings.Replace(pg.url("certd"), "5432", "6432", 1)

	sh := newShell(t, pooled)
	sh.Certd("serve").Want(1, "certd migrate")
	sh.Certd("migrate", "--database-url", pg.url("certd")).Want(0)
	f := newFleet(t, 2, pooled)
	l := startLoad(t, f)
	l.progress()
	f.kill(0)
	f.start(0)
	l.progress()
	pg.crash()
	pg.start()
	l.progress()
	pooler.Kill()
	l.awaitRefusal()
	bouncer()
	l.progress()
	l.finish(pg)
}

func TestListsAndExportsReadTheStandby(t *testing.T) {
	primary, standby := newPrimary(t), newPostgres(t)
	standby.follow(primary)
	sh := newShell(t, "CERTD_DATABASE_URL="+primary.url("certd"), "CERTD_READ_DATABASE_URL="+standby.url("certd"))
	server := sh.Serve("--log-level", "info")
	admin := server.With(adminKey)
	shows := func(id string) (list, export bool) {
		return strings.Contains(admin.Get("/v1/cers").Want(http.StatusOK).String(), id),
			strings.Contains(admin.Get("/v1/export?format=jsonl").Want(http.StatusOK).String(), id)
	}
	catchUp := func() {
		standby.await("the standby has caught up", `SELECT pg_last_wal_replay_lsn() >= $1::pg_lsn`, primary.query(`SELECT pg_current_wal_flush_lsn()`)[0])
	}
	admin.Post("/v1/cers", execution("early")).Want(http.StatusCreated)
	catchUp()

	standby.query(`SELECT pg_wal_replay_pause()`)
	standby.await("replay has paused", `SELECT pg_get_wal_replay_pause_state() = 'paused'`)
	late := admin.Post("/v1/cers", execution("lagging")).Want(http.StatusCreated)
	if list, export := shows("lagging"); list || export {
		t.Errorf("read from the primary: the list %t, the export %t", list, export)
	}
	// What a writer relies on never lags.
	admin.Get("/v1/cers/" + late.Text("certificateHash") + "?proof=true").Want(http.StatusOK)
	admin.Post("/v1/cers", execution("lagging")).Want(http.StatusOK).Is("signature", late.Text("signature"))
	admin.Key("new", "viewer").Get("/v1/cers").Want(http.StatusOK)
	sh.Write("ahead.checkpoint", admin.Get("/v1/log/default/checkpoint").Want(http.StatusOK).String())
	auditing := startAudit(sh, admin, "--since", "ahead.checkpoint")
	server.Logged(`(?s)"/v1/export".*"/v1/export"`) // the second export is the audit's

	standby.query(`SELECT pg_wal_replay_resume()`)
	auditing.Wait().Want(0) // lag is not tampering
	catchUp()
	if list, export := shows("lagging"); !list || !export {
		t.Errorf("after the standby caught up: in the list %t, in the export %t", list, export)
	}

	standby.crash()
	admin.Get("/v1/cers").Want(http.StatusServiceUnavailable)
	admin.Post("/v1/cers", execution("without a standby")).Want(http.StatusCreated)
	admin.Get("/readyz").Want(http.StatusOK)
	standby.start()
	bintest.Eventually(t, "lists are served again", func() bool { return admin.Get("/v1/cers").Status == http.StatusOK })

	sh.Certd("serve", "--database-url", standby.url("certd")).Want(1, "read-only")
}

// The server's default is synchronous_commit = off, under which no commit would wait for the standby.
func TestEveryWriteWaitsForTheStandby(t *testing.T) {
	primary, standby := newPrimary(t), newPostgres(t)
	standby.follow(primary)
	primary.requireStandby()
	sh := newShell(t, "CERTD_DATABASE_URL="+primary.url("certd"))
	server := sh.Serve()
	withoutStandby := func(begin func() (finish func())) {
		t.Helper()
		standby.crash()
		finish := begin()
		primary.awaitWaiting(1, "SyncRep")
		standby.start()
		finish()
	}
	for _, write := range []struct {
		path, body string
		status     int
	}{
		{"/v1/cers", execution("under the lock"), http.StatusCreated},
		{"/v1/cers", execution("in one trip"), http.StatusCreated},
		{"/v1/cers", execution("in one trip"), http.StatusOK}, // a retry may have seen a row that only the primary has
		{"/v1/keys", `{"name":"k","role":"agent"}`, http.StatusCreated},
	} {
		withoutStandby(func() func() {
			upload := server.Upload(adminKey, write.path, len(write.body))
			upload.Send([]byte(write.body))
			return func() {
				if answer := upload.Answer(); answer.Status != write.status {
					t.Errorf("POST %s got %s, want %d", write.path, answer, write.status)
				}
			}
		})
	}
}

func TestAReplicaIsKilledWhileItMigrates(t *testing.T) {
	pg := newPrimary(t)
	for name, rollBack := range map[string]bool{"its session runs on": false, "its session is rolled back": true} {
		t.Run(name, func(t *testing.T) {
			pg.query(`DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
			sh := newShell(t, "CERTD_DATABASE_URL="+pg.url("certd"))
			// The migration gets as far as this table, and waits to see whether it will exist.
			release := pg.hold(`CREATE TABLE steps ()`)
			victim := sh.Launch()
			pg.awaitWaiting(1, "transactionid")
			others := []*bintest.Process{sh.Launch(), sh.Launch()}
			pg.awaitWaiting(2, "advisory")
			victim.Kill()
			if rollBack {
				pg.query(`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE wait_event = 'transactionid' ORDER BY backend_start LIMIT 1`)
			}
			release()
			for i, other := range others {
				other.Listening().With(adminKey).Post("/v1/cers", execution(fmt.Sprint(i))).Want(http.StatusCreated).Is("logIndex", fmt.Sprint(i))
			}
			if dirty := pg.query(`SELECT dirty FROM schema_migrations`); len(dirty) != 1 || dirty[0] != "f" {
				t.Errorf("the schema's dirty marks are %v", dirty)
			}
		})
	}
}
