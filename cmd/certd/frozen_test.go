//go:build unix

package main

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"certd/internal/attest"
	"certd/internal/bintest"
	"certd/internal/canon"
	"certd/internal/node"
	"certd/internal/nodetest"
	"certd/internal/pgtest"
	"certd/internal/web"
)

// Each folder holds what one release stored. None is ever changed or removed: a version that fails here has broken users' data.
const frozenDir = "testdata/frozen"

func TestWhatEachReleaseStoredStillWorks(t *testing.T) {
	t.Parallel()
	releases, err := os.ReadDir(frozenDir)
	if err != nil || len(releases) == 0 {
		t.Fatalf("there is no frozen data: %v", err)
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			sh := bintest.New(t)
			if err := os.CopyFS(sh.Dir, os.DirFS(filepath.Join(frozenDir, release.Name()))); err != nil {
				t.Fatal(err)
			}
			const verify = "certd verify --keys keys.json --tsa-root tsa-root.pem --witness $(cat witness.txt) --require witnessed "
			sh.Script(verify+"record.json confidential.json project.json packet.json export.jsonl").Want(0, "Time-stamped at", "1 of them erased")
			sh.Script(verify+"--since checkpoint pack.zip").Want(0, "VERIFIED (witnessed, complete)")

			var frozen bintest.Frozen
			if err := json.Unmarshal([]byte(sh.Read("calls.json")), &frozen, web.Lenient); err != nil || len(frozen.Calls) == 0 {
				t.Fatalf("calls.json: %v", err)
			}
			s := restore(t, sh, frozen)
			for _, c := range frozen.Calls {
				want, err := canon.Parse(c.Reply)
				if got := s.With(c.Key).Do(c.Method, c.Path, c.Body).Want(c.Status); err != nil || !says(got.Value(""), want) {
					t.Errorf("%s %s: got\n%s\nwant\n%s (%v)", c.Method, c.Path, got, want.Bytes(), err)
				}
			}

			extend(s, frozen)
			if err := s.CheckLogs(); err != nil {
				t.Error(err)
			}
			sh.Write("later.zip", s.Get("/v1/export").Want(200).String())
			sh.Certd("verify", "--keys", "keys.json", "--since", "checkpoint", "later.zip").Want(0, "VERIFIED (logged, complete)")
			sh.Certd("audit", "--url", s.URL, "--api-key", frozen.Admin, "--keys", "keys.json", "--since", "checkpoint").Want(0, "It extends the saved checkpoint")
		})
	}
}

// restore loads the dump, and returns a replica on it whose clock goes on from when it was made.
func restore(t *testing.T, sh bintest.Shell, frozen bintest.Frozen) *nodetest.Server {
	keyring, errKeyring := attest.LoadKeyring(sh.Path("keyring.json"))
	packed, err := gzip.NewReader(strings.NewReader(sh.Read("database.sql.gz")))
	if err := errors.Join(err, errKeyring); err != nil {
		t.Fatal(err)
	}
	url := pgtest.New(t)
	dump, errDump := io.ReadAll(packed)
	conn, err := pgx.Connect(t.Context(), url)
	if err == nil {
		_, err = conn.Exec(t.Context(), string(dump))
		conn.Close(t.Context())
	}
	if err := errors.Join(err, errDump); err != nil {
		t.Fatal(err)
	}
	sh.Certd("log", "keep", "--all", "--database-url", url, "--keyring", "keyring.json").Want(0, "default", "other")

	fresh, since := nodetest.Start(t), time.Since(frozen.At)
	s := fresh.Replica(func(c *node.Config) {
		c.Store.URL, c.Store.Keyring, c.Clock = url, keyring, func() time.Time { return time.Now().Add(-since) }
	})
	s.Secret = frozen.Admin
	// A released migration that was edited would leave old databases without the change.
	const schema = `SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable) FROM information_schema.columns WHERE table_schema = 'public'
		UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
		UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'public'::regnamespace ORDER BY 1`
	if migrated, made := s.SQL(schema), fresh.SQL(schema); !slices.Equal(migrated, made) {
		t.Fatalf("the migrated schema is\n%q\nbut a new one is\n%q", migrated, made)
	}
	return s
}

// says reports whether a reply has all that an earlier one had. An object may have gained members.
func says(got, want canon.Value) bool {
	if got.Kind() != want.Kind() || (want.Kind() != canon.Object && want.Kind() != canon.Array) {
		return got.Equal(want)
	}
	members := map[string]canon.Value{}
	for name, v := range got.Members() {
		members[string(name)] = v
	}
	for name, v := range want.Members() {
		if !says(members[string(name)], v) {
			return false
		}
	}
	items := func(array canon.Value) (all []canon.Value) {
		for _, item := range array.Items() {
			all = append(all, item)
		}
		return all
	}
	return slices.EqualFunc(items(got), items(want), says)
}

// extend goes on with all that the release left open.
func extend(s *nodetest.Server, frozen bintest.Frozen) {
	agent := s.With(frozen.Agent)
	verified := func(pkg *nodetest.Reply) { s.Post("/verify?require=signed", pkg.String()).Is("ok", "true") }
	verified(seal(agent, "later"))
	agent.Post("/v1/workflows/open/steps", `{"name": "later", "output": "done"}`).Want(201).Is("sequence", "2")
	verified(agent.Post("/v1/workflows/open/finalize", "").Want(201).Is("projectBundle/totalSteps", "3"))

	action := "/v1/actions/" + s.Get("/v1/actions?state=pending").Text("items/0/id")
	s.With(frozen.Approver).Post(action+"/approvals", `{"approved": true}`).Want(200)
	agent.Post(action+"/start", `{"attemptId": "later"}`).Want(200)
	verified(s.Get("/v1/projects/" + agent.Post(action+"/outcome", `{"observedState": {"ordered": true}}`).Is("state", "verified").Text("projectHash")))

	const erasure = `{"reason": "Asked for", "subject": "customer-1"}`
	held := s.Post("/v1/erasures", erasure).Want(200).Text("held/0")
	s.Do("DELETE", "/v1/holds/"+s.Get("/v1/holds").Text("items/0/id"), "").Want(204)
	s.Post("/v1/erasures", erasure).Want(201).Is("erased/0", held)
	s.Post("/v1/erasures", `{"reason": "Asked for", "workflowId": "done"}`).Want(201).Is("workflows", "1")
}
