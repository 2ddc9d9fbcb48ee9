package evidence_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"certd/internal/attest"
	"certd/internal/evidence"
	"certd/internal/node"
	"certd/internal/verify"
)

// mixed returns a site whose log has every kind of entry, under two checkpoints.
func mixed(t *testing.T) *site {
	s := newSite(t)
	s.seal(2, "ann")
	s.seal(1, "bob")
	s.cosign()
	s.erase(`"hashes":["` + s.hashAt(s.project("w")) + `"]`)
	s.erase(`"subject":"ann"`)
	return s
}

func TestAPackSaysWhatItHolds(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	p := s.pack("")
	r := s.verify(p)
	wantPass(t, r, true, "the whole log", "content of 3 entries is gone")
	if want := (evidence.Counts{Entries: r.Size, Records: 5, Projects: 1, Events: r.Size - 6, Erased: 3}); r.Counts != want || r.Assurance != verify.Logged {
		t.Errorf("got %+v at %s, want %+v at logged", r.Counts, r.Assurance, want)
	}
	if e := r.Erasures[0]; len(r.Erasures) != 2 || e.Entries != 2 || e.Reason != "asked to" ||
		!strings.Contains(p["entries.csv"], fmt.Sprintf("%s,%d,asked to", e.At, e.LogIndex)) || !strings.Contains(p["report.html"], e.What()) {
		t.Errorf("the erasures %+v are not told in the verdict, the table and the report", r.Erasures)
	}
	for name, content := range p {
		if strings.Contains(content, "question 1") {
			t.Errorf("%s holds erased content", name)
		}
	}

	// This range ends before its erasure, and lies under the cosigned checkpoint.
	s.verifier.Require = verify.Witnessed
	wantPass(t, s.verify(s.pack(fmt.Sprint("toIndex=", r.Erasures[0].Last+1))), true, "complete for its range", "2 entries is gone")
	wantPass(t, s.verify(s.pack("subject=bob")), false, "pack of 1 entry", `filtered (subject "bob")`)
	wantFail(t, s.verify(p), verify.AssuranceTooLow)
	s.verifier.Require = verify.Signed
	wantPass(t, s.verify(s.pack("subject=nobody")), false, "pack of 0 entries")
	s.verifier.Tenant = "other"
	wantFail(t, s.verify(p), verify.WrongTenant)
}

func TestAnyLineDroppedOrChangedFails(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	from := s.day()
	s.seal(1, "cy")
	for _, p := range []pack{s.pack(""), s.pack("from=" + from)} {
		wantPass(t, s.verify(p), true)
		for name := range p {
			lines := p.lines(name)
			for i, line := range lines {
				if name == "report.html" && i%20 > 0 {
					continue // one hash covers it all
				}
				changed := []byte(line)
				changed[len(line)/2] ^= 1
				for _, put := range []string{"", string(changed), line + line} {
					if s.verify(p.with(name, strings.Join(slices.Concat(lines[:i], []string{put}, lines[i+1:]), ""))).OK {
						t.Errorf("%s passed with line %d as %.80q", name, i+1, put)
					}
				}
			}
		}
	}
}

func TestAnOperatorCannotSignAwayAnEntry(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	p := s.pack("")
	wantPass(t, s.verify(s.resign(p, nil)), true)
	lines := p.lines("entries.jsonl")
	with := func(i int, put ...string) *evidence.Result {
		return s.verify(s.resign(p.with("entries.jsonl", strings.Join(slices.Concat(lines[:i], put, lines[i+1:]), "")), nil))
	}
	hash := regexp.MustCompile(`\\n([A-Za-z0-9+/]{43}=)`)
	for i, line := range lines {
		wantFail(t, with(i), evidence.EntryMissing)
		wantFail(t, with(i, line, line), evidence.EntryOutOfPlace, int64(i))
		wantFail(t, with(i, regexp.MustCompile(`,"proof":"[^"]*"`).ReplaceAllString(line, "")), verify.LogProofInvalid)
		if head, _, whole := strings.Cut(line, `,"cer":`); whole && !strings.Contains(head, "erasure") {
			wantFail(t, with(i, head+"}\n"), evidence.ErasureUnproved, int64(i))
			wantFail(t, with(i, fmt.Sprintf(`%s,"erasedBy":%d}`+"\n", head, len(lines)-1)), evidence.ErasureUnproved, int64(i))
		}
		places := hash.FindAllStringSubmatchIndex(line, -1)
		if len(places) < 2 {
			t.Fatalf("found no proof in %s", line)
		}
		for _, at := range places {
			other := map[bool]string{true: "B", false: "A"}[line[at[2]] == 'A']
			wantFail(t, with(i, line[:at[2]]+other+line[at[2]+1:]), "")
		}
	}
	wantFail(t, s.verify(s.resign(p, func(m map[string]any) { m["consistency"] = nil })), verify.LogProofInvalid)
	wantFail(t, s.verify(s.resign(p, func(m map[string]any) {
		proof := m["consistency"].([]any)[0].(map[string]any)["proof"].([]any)
		proof[0] = proof[1]
	})), evidence.LogInconsistent)
}

func TestAPackByDatesShowsItsEdges(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.seal(300, "a")
	from, first := s.day(), s.seal(5, "b")
	quiet, to := s.day(), s.day()
	s.seal(40, "c")
	p := s.pack("from=" + from + "&to=" + to)
	wantPass(t, s.verify(p), true, fmt.Sprintf("entries %d to %d", first, first+4), "only nearly")
	if n := len(p.lines("neighbours.jsonl")); n != 64 || strings.Contains(p["neighbours.jsonl"], "question") {
		t.Errorf("got %d neighbours, want 64 without content", n)
	}
	wantPass(t, s.verify(s.pack("to="+to)), true, fmt.Sprintf("entries 0 to %d", first+4))
	wantPass(t, s.verify(s.pack("from="+to)), true, "pack of 40 entries", "after the export")
	wantPass(t, s.verify(s.pack("from="+quiet+"&to="+to)), true, "no entries")
	wantPass(t, s.verify(s.pack("from="+s.day())), true, "no entries")
	wantPass(t, s.verify(s.pack("to=2001-01-01T00:00:00Z")), true, "no entries")
	wantFail(t, s.verify(s.resign(p.with("neighbours.jsonl", ""), nil)), evidence.EntryMissing, first-32, first+5)
	wantFail(t, s.verify(s.resign(p, func(m map[string]any) { delete(m["scope"].(map[string]any), "to") })), evidence.DatesNotCovered)

	s.SQL(`UPDATE entries SET attested_at = attested_at - interval '1 day' WHERE log_index = $1`, first)
	s.SQL(`UPDATE entries SET attested_at = attested_at + interval '9 days' WHERE log_index = $1`, first+4)
	wantFail(t, s.verify(s.pack("from="+from+"&to="+to)), evidence.DatesNotCovered, first, first+4)
}

func TestAPackByDatesTakesWhatLiesOutOfOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	from := s.day()
	s.seal(1, "a")
	s.Advance(-24 * time.Hour)
	s.seal(1, "early")
	s.Advance(24 * time.Hour)
	s.seal(1, "a")
	wantPass(t, s.verify(s.pack("from="+from)), true, "pack of 3 entries")
	if n := len(s.Get("/v1/export?format=jsonl&from=" + from).Lines()); n != 2 {
		t.Errorf("JSON Lines has %d lines, want the 2 within the dates", n)
	}
}

func TestAPackAgainstASavedCheckpoint(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	restore := s.backUp()
	saved := map[int64][]byte{}
	for range 17 {
		size := s.seal(1, "a") + 1
		saved[size] = s.checkpoint()
	}
	last := s.seal(1, "a")
	for size, note := range saved {
		for _, from := range []int64{size - 1, size} {
			wantPass(t, s.verifySince(s.pack(fmt.Sprintf("fromIndex=%d&toIndex=%d", from, from+1)), note), true, "extends the saved")
		}
	}
	wantPass(t, s.verifySince(s.pack("subject=nobody"), bytes.ReplaceAll(s.checkpoint(), []byte("\n"), []byte("\r\n"))), false, "extends the saved")
	wantFail(t, s.verifySince(s.pack(fmt.Sprint("fromIndex=", last)), saved[9]), evidence.SinceNotProvable)

	restore()
	s.seal(10, "b")
	p := s.pack("")
	wantPass(t, s.verify(p), true)
	for _, note := range saved {
		wantFail(t, s.verifySince(p, note), evidence.LogInconsistent)
	}
	if _, err := s.verifyZip(p.zip(), newSite(t).checkpoint()); err == nil {
		t.Error("a saved checkpoint under an untrusted key was used")
	}
}

func TestAPacksOwnKeysCountForNothing(t *testing.T) {
	t.Parallel()
	s, impostor := newSite(t), newSite(t)
	impostor.seal(2, "a")
	p := impostor.pack("")
	wantFail(t, s.verify(p), "")
	s.Post("/verify", string(p.zip())).Want(http.StatusOK).Is("ok", "false", "complete", "false")

	s.verifier = verify.Verifier{HashesOnly: true}
	wantPass(t, s.verify(p), false, "anyone could have made it")
	wantFail(t, s.verify(impostor.resign(p.with("entries.jsonl", strings.Replace(p["entries.jsonl"], `"yes"`, `"yet"`, 1)), nil)), "")
}

func TestAManifestCannotPassForAReceipt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	record := s.Get("/v1/cers/" + s.hashAt(s.seal(1, "a"))).Text("cer")
	p := s.pack("")
	s.Post("/verify", fmt.Sprintf(`{"cer":%s,"receipt":%s,"signature":%q}`, record, p["manifest.json"], strings.TrimSpace(p["manifest.sig"]))).
		Is("ok", "false", "checks/nodeSignature", "FAIL")
	asReceipt := attest.Encode(s.Config.Store.Keyring.Sign([]byte(p["manifest.json"])))
	wantFail(t, s.verify(p.with("manifest.sig", asReceipt)), verify.InvalidSignature)
}

func TestOddZips(t *testing.T) {
	t.Parallel()
	const limit = 32 << 20
	s := newSite(t, func(c *node.Config) { c.Limits.BundleBytes = limit })
	s.seal(2, "a")
	p, served := s.pack(""), s.Get("/v1/export").Body
	s.With("").Post("/verify?require=logged", string(served)).Want(http.StatusOK).Is("ok", "true", "complete", "true", "counts/records", "2")
	s.Post("/verify?format=aief", string(served)).Want(http.StatusBadRequest)

	moved := pack{"pack/": "", "pack/.DS_Store": "x", "__MACOSX/pack/._manifest.json": "x"}
	for name, content := range p {
		moved[`pack\`+name] = content
	}
	wantPass(t, s.verify(moved), true)
	wantFail(t, s.verify(moved.with("report.html", "all is well")), evidence.FileMismatch)
	wantFail(t, s.verify(p.with("notes.txt", "")), evidence.FileMismatch)
	for name := range p {
		wantFail(t, &must(s.verifyZip(p.zip(name), nil)).Result, evidence.FileMismatch)
	}

	many := make([]string, 30_000)
	for i := range many {
		many[i] = fmt.Sprint(i)
	}
	for what, data := range map[string][]byte{"cut short": served[:len(served)-30], "no pack": pack{"a": "b"}.zip(), "many files": p.zip(many...)} {
		if _, err := s.verifyZip(data, nil); err == nil {
			t.Errorf("%s: got a verdict, want it unreadable", what)
		}
		s.Post("/verify", string(data)).Want(http.StatusBadRequest)
	}

	for _, target := range []string{"entries.jsonl", "report.html", "manifest.json"} {
		var bomb bytes.Buffer
		z := zip.NewWriter(&bomb)
		for name, content := range p.with(target, strings.Repeat("{", limit+1)) {
			must(must(z.Create(name)).Write([]byte(content)))
		}
		must(0, z.Close())
		s.Post("/verify", bomb.String()).Want(http.StatusRequestEntityTooLarge)
		wantFail(t, &must(s.verifyZip(bomb.Bytes(), nil)).Result, "")
	}
	if r := s.verify(p.with("entries.jsonl", strings.Repeat("\n", 1<<20))); r.OK || r.Faults > 10_010 {
		t.Errorf("a million empty lines gave %d findings", r.Faults)
	}
}

func TestARevokedKeyNeedsAnEarlierWitness(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.seal(1, "ann")
	s.erase(`"hashes":["` + s.hashAt(s.project("w")) + `"]`)
	s.erase(`"subject":"ann"`)
	s.cosign()
	before := s.pack("")

	keyring := must(attest.ParseKeyring(must(s.Config.Store.Keyring.Marshal())))
	old := keyring.ActiveKID()
	must(0, keyring.Activate(keyring.Add(time.Now())))
	must(0, keyring.Revoke(old, time.Now().Add(time.Minute)))
	s.Server, s.verifier.Keys = s.Replica(func(c *node.Config) { c.Store.Keyring = keyring }), keyring.Trusted()
	s.seal(1, "cy")
	wantFail(t, s.verify(before), verify.KeyRevoked)
	wantPass(t, s.verify(s.pack("")), true)
	wantPass(t, s.audit(nil), true, "witnessed by witness.example")
	s.verifier.Witnesses = nil
	wantFail(t, s.verify(s.pack("")), verify.KeyRevoked)
	wantFail(t, s.audit(nil), verify.KeyRevoked)
}
