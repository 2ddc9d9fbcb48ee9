package evidence_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"certd/internal/cer"
	"certd/internal/evidence"
	"certd/internal/verify"
)

func TestTheAuditNamesWhatSQLChanged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// The statements count from the first record: 0 to 4 are records, 5 and 6 steps, 7 their project, 8 is erased by 9, and 10 and 11 are the newest.
	base := s.seal(5, "ann")
	s.project("w")
	s.seal(1, "gone")
	s.erase(`"subject":"gone"`)
	s.seal(2, "bob")
	saved := s.checkpoint()
	wantPass(t, s.audit(saved), true, "extends the saved", "1 entry is gone")
	tables := []string{"entries", "facets", "projects", "logs", "log_hashes"}
	for _, table := range tables {
		s.SQL(`CREATE TABLE good_` + table + ` AS TABLE ` + table)
	}

	const edit = `convert_to(replace(convert_from(%s, 'UTF8'), '%s', '%s'), 'UTF8')`
	set := func(what string) string { return `UPDATE entries SET ` + what + ` WHERE log_index = #+1` }
	for _, c := range []struct {
		sql       string
		code      cer.Code
		positions []int64
		// unseen is set for what is no part of a pack.
		unseen bool
	}{
		{sql: set(`body = ` + fmt.Sprintf(edit, "body", "yes", "no")), code: cer.OutputHashMismatch, positions: []int64{1}},
		{sql: set(`body = (SELECT body FROM entries WHERE log_index = #)`), positions: []int64{1}},
		{sql: set(`body = E'{\n'`), code: evidence.EntryMissing, positions: []int64{1}},
		{sql: set(`body = NULL`), code: evidence.EntryMissing, positions: []int64{1}},
		{sql: set(`erased_by = #+9`), positions: []int64{1}},
		{sql: set(`erased_by = #+9, body = NULL, facet_key = NULL`), positions: []int64{1}},
		{sql: set(`erased_by = #+2, body = NULL, facet_key = NULL`), positions: []int64{1}},
		{sql: set(`receipt = ` + fmt.Sprintf(edit, "receipt", "admin", "alice")), positions: []int64{1}},
		{sql: set(`receipt = ''`), positions: []int64{1}},
		{sql: set(`signature = sha512(signature)`), code: verify.InvalidSignature, positions: []int64{1}},
		{sql: set(`hash = sha256(hash)`), positions: []int64{1}},
		{sql: `UPDATE entries SET signature = sha512(signature) WHERE log_index = #+8`, code: verify.InvalidSignature, positions: []int64{8}},
		{sql: `UPDATE entries SET body = ` + fmt.Sprintf(edit, "body", "Refund", "Gift") + ` WHERE log_index = #+7`, positions: []int64{7}},
		{sql: `DELETE FROM entries WHERE log_index IN (#+1, #+3)`, code: evidence.EntryMissing, positions: []int64{1, 3}},
		{sql: `DELETE FROM entries WHERE log_index = #+9`, code: evidence.EntryMissing, positions: []int64{8, 9}},
		{sql: `DELETE FROM entries WHERE log_index BETWEEN #+5 AND #+7; DELETE FROM projects`, code: evidence.EntryMissing, positions: []int64{5, 6, 7}},
		{sql: `DELETE FROM entries WHERE log_index >= #+10`, code: evidence.EntryMissing, positions: []int64{10, 11}},
		{sql: `UPDATE entries SET log_index = -log_index WHERE log_index IN (#+1, #+3); UPDATE entries SET log_index = 2*# + 4 + log_index WHERE log_index < 0`,
			positions: []int64{1, 3}},
		{sql: `UPDATE log_hashes SET hashes = overlay(hashes PLACING sha256('') FROM 32*(#+1) + 1)`},
		{sql: `DELETE FROM log_hashes`},

		{set(`subject = 'bob'`), evidence.ListMismatch, []int64{1}, true},
		{set(`subject = NULL`), evidence.ListMismatch, []int64{1}, true},
		{set(`execution_id = 'x'`), evidence.ListMismatch, []int64{1}, true},
		{set(`id_key = gen_random_uuid()`), evidence.ListMismatch, []int64{1}, true},
		{set(`workflow_id = 'x'`), evidence.ListMismatch, []int64{1}, true},
		{set(`conversation_id = 'x'`), evidence.ListMismatch, []int64{1}, true},
		{set(`attested_at = attested_at - interval '1 day'`), evidence.ListMismatch, []int64{1}, true},
		{set(`facet_key = NULL`), evidence.ListMismatch, []int64{1}, true},
		{`UPDATE facets SET app_id = 'x' WHERE kind = 'step'`, evidence.ListMismatch, []int64{5, 6}, true},
		{`UPDATE facets SET provider = 'x' WHERE kind = 'step'`, evidence.ListMismatch, []int64{5, 6}, true},
		{`UPDATE facets SET model = 'x' WHERE kind = 'step'`, evidence.ListMismatch, []int64{5, 6}, true},
		{`UPDATE facets SET principal = 'x' WHERE kind = 'step'`, evidence.ListMismatch, []int64{5, 6}, true},
		{`UPDATE facets SET kind = 'tool' WHERE kind = 'step'`, evidence.ListMismatch, []int64{5, 6}, true},
		{`UPDATE entries SET facet_key = (SELECT facet_key FROM facets LIMIT 1) WHERE log_index IN (#+7, #+8)`, evidence.ListMismatch, []int64{7, 8}, true},
		{`UPDATE projects SET title = 'x'`, evidence.ListMismatch, []int64{7}, true},
		{`UPDATE projects SET tags = '{a}'`, evidence.ListMismatch, []int64{7}, true},
		{`UPDATE projects SET total_steps = 1`, evidence.ListMismatch, []int64{7}, true},
		{`DELETE FROM projects`, evidence.ListMismatch, []int64{7}, true},
		{set(`log_index = #+50`), evidence.ListMismatch, []int64{1, 50}, true},
		{`UPDATE logs SET size = size - 1`, evidence.LogInconsistent, nil, true},
	} {
		t.Run(c.sql, func(t *testing.T) {
			s.SQL(strings.ReplaceAll(c.sql, "#", fmt.Sprint(base)))
			for i := range c.positions {
				c.positions[i] += base
			}
			if wantFail(t, s.audit(saved), c.code, c.positions...); !c.unseen {
				wantFail(t, s.verify(s.pack("")), c.code, c.positions...)
			}
			var undo string
			for _, table := range tables {
				undo += `DELETE FROM ` + table + `; INSERT INTO ` + table + ` TABLE good_` + table + `;`
			}
			s.SQL(undo)
		})
	}
	wantPass(t, s.audit(saved), true)
}

func TestTheAuditNarrowsDownASwapThatTookItsLeavesAlong(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.seal(1100, "a")
	wantPass(t, s.audit(nil), true, "No saved checkpoint")
	s.SQL(`UPDATE entries SET log_index = -log_index WHERE log_index IN (320, 321); UPDATE entries SET log_index = 641 + log_index WHERE log_index < 0;
		UPDATE log_hashes SET hashes = substr(hashes, 33, 32) || substr(hashes, 1, 32) || substr(hashes, 65) WHERE level = 0 AND start = 320`)
	wantFail(t, s.audit(nil), evidence.LogInconsistent, 256)
}

func TestTheAuditCatchesARestore(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	kept := s.seal(3, "a") + 3
	early, restore := s.checkpoint(), s.backUp()
	s.seal(3, "a")
	late := s.checkpoint()

	restore()
	wantFail(t, s.audit(late), evidence.LogInconsistent, kept)
	s.seal(5, "b")
	wantPass(t, s.audit(early), true)
	wantFail(t, s.audit(late), evidence.LogInconsistent)

	restore()
	must(s.Notary.RestartLog(t.Context(), "default"))
	s.seal(5, "c")
	wantPass(t, s.audit(early), true, "restarted", fmt.Sprintf("keeping %d entries", kept))
	wantPass(t, s.verifySince(s.pack(""), early), true, "restarted")
	wantFail(t, s.audit(late), evidence.LogInconsistent)
	restarted := s.checkpoint()
	restore()
	s.seal(9, "d")
	wantFail(t, s.audit(restarted), evidence.LogInconsistent)
}

// through audits by way of a handler that stands before the site's own.
func (s *site) through(before func(w http.ResponseWriter, r *http.Request) (answered bool)) (*evidence.AuditVerdict, error) {
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !before(w, r) {
			s.Handler.ServeHTTP(w, r)
		}
	}))
	defer front.Close()
	return evidence.Audit(s.T.Context(), s.verifier, evidence.AuditOptions{URL: front.URL, APIKey: s.Secret})
}

func TestTheAuditOutlastsABusyServer(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	whole := s.Get("/v1/export?format=jsonl&proof=false").String()
	if strings.Contains(whole, `"proof"`) {
		t.Error("the audit's stream has proofs")
	}
	var mu sync.Mutex
	calls := map[string]int{}
	wantPass(t, &must(s.through(func(w http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		calls[r.URL.String()]++
		switch n := calls[r.URL.String()]; {
		case n <= 2:
			w.Header().Set("Retry-After", "0")
			w.WriteHeader([]int{http.StatusTooManyRequests, http.StatusServiceUnavailable}[n-1])
			return true
		case r.URL.Query().Get("fromIndex") == "0":
			_, _ = io.WriteString(w, whole[:len(whole)/3])
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
		return false
	})).Result, true)
}

func TestTheAuditDoesNotBelieveTheServer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.seal(3, "a")
	lines := strings.SplitAfter(s.Get("/v1/export?format=jsonl&proof=false").String(), "\n")
	foreign := s.Tenant("other").Post("/v1/cers", `{"model":"m","input":"q","output":"a"}`).Want(http.StatusCreated).String() + "\n"
	serving := func(path, body string) *evidence.Result {
		return &must(s.through(func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == path {
				_, _ = io.WriteString(w, body)
			}
			return r.URL.Path == path
		})).Result
	}
	wantPass(t, serving("/v1/export", strings.Join(lines, "")), true)
	wantFail(t, serving("/v1/export", ""), evidence.EntryMissing, 0)
	wantFail(t, serving("/v1/export", lines[0]+strings.Join(lines[2:], "")), evidence.EntryMissing, 1)
	wantFail(t, serving("/v1/export", lines[0]+lines[0]+strings.Join(lines[2:], "")), evidence.EntryOutOfPlace, 0, 1)
	wantFail(t, serving("/v1/export", foreign+strings.Join(lines[1:], "")), verify.WrongTenant, 0)
	wantFail(t, serving("/v1/log/default/checkpoint", string(newSite(t).checkpoint())), verify.LogProofInvalid)
}

func TestAnErasureDuringTheAuditIsNoFault(t *testing.T) {
	t.Parallel()
	// Each route in turn answers from before the erasure, and the other from after it.
	for _, stale := range []string{"/v1/export?format=jsonl&proof=false", "/v1/cers?order=asc&limit=1000"} {
		s := newSite(t)
		s.seal(3, "ann")
		before, head := s.Get(stale).Body, s.checkpoint()
		s.erase(`"subject":"ann"`)
		wantPass(t, &must(s.through(func(w http.ResponseWriter, r *http.Request) bool {
			switch q := r.URL.Query(); {
			case strings.HasSuffix(r.URL.Path, "/checkpoint") && head != nil:
				_, _ = w.Write(head)
				head = nil
			case strings.HasPrefix(r.URL.String(), stale) && q.Get("cursor")+q.Get("fromIndex") == "0":
				_, _ = w.Write(before)
			default:
				return false
			}
			return true
		})).Result, true, "3 entries is gone")
	}
}

func TestAWeakKeyIsNoSignOfTampering(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.seal(1, "a")
	admin := s.Client
	for _, key := range []string{"wrong", admin.Key("viewer", "viewer").Secret, admin.Key("blind", "audit").Secret} {
		if verdict, err := evidence.Audit(t.Context(), s.verifier, evidence.AuditOptions{URL: s.URL, APIKey: key}); err == nil {
			t.Errorf("got the verdict %s, want an error", verdict.Summary)
		}
	}
	s.Client = admin.Key("auditor", "auditor")
	wantPass(t, s.audit(nil), true)
}
