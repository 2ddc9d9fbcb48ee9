package api_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"certd/internal/attest"
	"certd/internal/nodetest"
	"certd/internal/pgtest"
	"certd/internal/store"
)

func TestForgedKeyRowsDoNotWork(t *testing.T) {
	s := serve(t)
	s.Tenant("victim")
	for i, edit := range []string{
		`capabilities = '{admin:*}'`, `name = 'someone else'`, `tenant_id = (SELECT id FROM tenants WHERE name = 'victim')`,
		`expires_at = '2999-01-01'`, `lineage = '{admin}'`, `mac = ''`,
		`(capabilities, mac) = (SELECT capabilities, mac FROM api_keys WHERE name = 'admin' LIMIT 1)`,
	} {
		c := s.Key(fmt.Sprint("key", i), "viewer")
		s.SQL(`UPDATE api_keys SET `+edit+` WHERE name = $1`, fmt.Sprint("key", i))
		c.Get("/v1/cers").Want(401)
	}

	// A copy of the admin's row under a secret that the forger knows.
	viewer := s.Key("viewer", "viewer")
	s.SQL(`INSERT INTO api_keys SELECT a.tenant_id, 'key_forged', 'forged', v.digest, a.capabilities, a.made_by, a.lineage, now(), NULL, a.mac
		FROM api_keys a, api_keys v WHERE a.name = 'admin' AND v.name = 'viewer'`)
	viewer.Get("/v1/keys").Want(403)
}

func TestEditedWorkflowsAreNeverSigned(t *testing.T) {
	s := serve(t)
	s.Tampered()
	other := replicaOf(s)
	for i, edit := range []string{
		`UPDATE workflows SET header = replace(encode(header, 'escape'), 'Workflow', 'Edited')::bytea WHERE true`,
		`UPDATE workflows SET principal = 'other' WHERE true`,
		`UPDATE steps SET entry = replace(encode(entry, 'escape'), 'Step b', 'Edited')::bytea WHERE true`,
		`UPDATE steps SET hash = sha256(hash) WHERE sequence = 1`,
		`DELETE FROM steps WHERE sequence = 0`,
		`UPDATE entries SET body = replace(encode(body, 'escape'), 'done', 'undone')::bytea WHERE true`,
		`UPDATE entries SET body = NULL, erased_by = 1 WHERE log_index = 0`,
		`DELETE FROM entries WHERE log_index = 0`,
	} {
		tenant := fmt.Sprint("t", i)
		c := s.Tenant(tenant)
		c.Post("/v1/workflows", `{"id":"w"}`).Want(201)
		c.Post("/v1/workflows/w/steps", "["+namedStep("a")+","+namedStep("b")+"]").Want(201)
		s.SQL(edit+` AND tenant_id = (SELECT id FROM tenants WHERE name = $1)`, tenant)
		c.Post("/v1/workflows/w/finalize", "").Want(500, "STORAGE_DAMAGED")
		if i < 4 { // these are the rows that a new step builds on
			other.With(c.Secret).Post("/v1/workflows/w/steps", namedStep("c")).Want(500, "STORAGE_DAMAGED")
		}
		c.Get("/v1/log").Is("size", "2")
	}
}

func TestUntrustedHeadsAreRefusedUntilTheLogIsRestarted(t *testing.T) {
	s := serve(t)
	const restoreHead = `UPDATE logs SET (size, edge, mac) = (SELECT size, edge, mac FROM old_logs);`
	const restoreAll = restoreHead + `DELETE FROM entries WHERE log_index >= (SELECT size FROM logs);
		DELETE FROM log_hashes; INSERT INTO log_hashes TABLE old_hashes`
	for _, c := range []struct {
		name, edit string
		// forks is how many records a replica that never saw the lost ones adds.
		forks int
		// fresh is set if even such a replica must refuse.
		fresh bool
	}{
		{"unsigned", `UPDATE logs SET mac = ''`, 0, true},
		{"another root", `UPDATE logs SET mac = (SELECT mac FROM old_logs)`, 0, true},
		{"missing", `DELETE FROM logs`, 0, true},
		{"behind its entries", restoreHead, 0, true},
		{"rolled back", restoreAll, 0, false},
		{"forked at the same size", restoreAll, 1, false},
		{"forked and longer", restoreAll, 3, false},
	} {
		kept := s.Post("/v1/cers", execution()).Want(201).Text("certificateHash")
		s.SQL(`DROP TABLE IF EXISTS old_logs, old_hashes; CREATE TABLE old_logs AS TABLE logs; CREATE TABLE old_hashes AS TABLE log_hashes`)
		s.Post("/v1/cers", execution()).Want(201)
		origin := s.Get("/v1/log").Text("origin")
		s.SQL(c.edit)

		fresh := replicaOf(s)
		for range c.forks {
			fresh.Post("/v1/cers", execution()).Want(201)
		}
		if c.fresh {
			fresh.Post("/v1/cers", execution()).Want(503, "LOG_UNTRUSTED")
		}
		fresh.Stop()
		if detail := s.Post("/v1/cers", execution()).Want(503, "LOG_UNTRUSTED").Text("detail"); !strings.Contains(detail, "certd log restart default") {
			t.Errorf("%s: %s", c.name, detail)
		}

		s.Advance(time.Minute)
		head, err := s.Notary.RestartLog(t.Context(), "default")
		if err != nil || head.Origin.String() == origin {
			t.Fatalf("%s: restarted as %s: %v", c.name, head.Origin, err)
		}
		s.Get("/v1/cers?limit=1").Is("items/0/model", "log.restarted", "items/0/logIndex", fmt.Sprint(head.N-1))
		wantSigned(s.Client, s.Get("/v1/cers/"+kept+"?proof=true")).Is("log/origin", head.Origin.String())
		if err := s.CheckLogs(); err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
	}

	s.Tampered()
	s.SQL(`DELETE FROM logs; UPDATE entries SET signature = sha512(signature) WHERE log_index = 1`)
	if _, err := s.Notary.RestartLog(t.Context(), "default"); err == nil || !strings.Contains(err.Error(), "entry 1 ") {
		t.Errorf("a restart over a forged entry: %v", err)
	}
}

func TestCheckerNoticesDamage(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	s.Post("/v1/cers/batch", strings.Repeat(execution()+"\n", 4)).Want(200)
	// Each is found before those that came earlier.
	for _, c := range []struct{ edit, want string }{
		{`DELETE FROM entries WHERE log_index = 3; UPDATE log_hashes SET hashes = substring(hashes FOR 96)`, "the head has 4 entries"},
		{`UPDATE log_hashes SET hashes = sha256('') || substring(hashes FROM 33)`, "stored hashes of level 0"},
		{`UPDATE entries SET body = '{}' WHERE log_index = 2`, "entry 2: its record"},
		{`UPDATE entries SET receipt = receipt || ' ' WHERE log_index = 1`, "entry 1: its receipt"},
		{`DELETE FROM entries WHERE log_index = 0`, "entry 0 is missing"},
	} {
		s.SQL(c.edit)
		if err := s.CheckLogs(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.edit, err, c.want)
		}
	}
}

func TestOpeningADatabase(t *testing.T) {
	t.Parallel()
	ours, errOurs := attest.NewKeyring("test.example", time.Now())
	theirs, err := attest.NewKeyring("test.example", time.Now())
	if err != nil || errOurs != nil {
		t.Fatal(err, errOurs)
	}
	open := func(url string, keyring *attest.Keyring) error {
		s, err := store.Open(t.Context(), store.Config{URL: url, Keyring: keyring})
		if err == nil {
			defer s.Close()
			_, err = s.Tenants(t.Context())
		}
		return err
	}
	// What a replica leaves when it is killed while it migrates.
	const dirty = `CREATE TABLE schema_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL); INSERT INTO schema_migrations VALUES (1, true)`
	for _, before := range []string{`SELECT 1`, dirty} {
		db := &nodetest.Server{Client: nodetest.Client{T: t}}
		db.Config.Store.URL = pgtest.New(t)
		db.SQL(before)
		var group sync.WaitGroup
		for range 3 {
			group.Go(func() {
				if err := open(db.Config.Store.URL, ours); err != nil {
					t.Errorf("after %s: %v", before, err)
				}
			})
		}
		group.Wait()
		wantList(t, "dirty", db.SQL(`SELECT dirty FROM schema_migrations`), "f")
		if err := open(db.Config.Store.URL, theirs); err == nil || !strings.Contains(err.Error(), "--keyring") {
			t.Errorf("another keyring: %v", err)
		}
		db.SQL(`UPDATE schema_migrations SET version = 9999`)
		if err := open(db.Config.Store.URL, ours); err == nil || !strings.Contains(err.Error(), "upgrade certd") {
			t.Errorf("a newer schema: %v", err)
		}
	}
}
