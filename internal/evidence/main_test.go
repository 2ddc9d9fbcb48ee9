package evidence_test

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/torchwood"
	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"

	"certd/internal/attest"
	"certd/internal/cer"
	"certd/internal/evidence"
	"certd/internal/node"
	"certd/internal/nodetest"
	"certd/internal/notary"
	"certd/internal/pgtest"
	"certd/internal/translog"
	"certd/internal/verify"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A site is a server with one tenant, and an auditor who trusts its keys.
type site struct {
	*nodetest.Server
	verifier verify.Verifier
	sealed   int
}

func newSite(t *testing.T, options ...func(*node.Config)) *site {
	s := nodetest.Start(t, options...)
	return &site{Server: s, verifier: verify.Verifier{Trust: verify.Trust{Keys: s.Config.Store.Keyring.Trusted()}, Require: verify.Signed}}
}

// seal stores n records about a subject, and returns the position of the first.
func (s *site) seal(n int, subject string) int64 {
	s.T.Helper()
	var lines strings.Builder
	for range n {
		s.sealed++
		fmt.Fprintf(&lines, `{"executionId":"e%d","model":"m","appId":"shop","subject":%q,"input":"question %[1]d","output":"yes"}`+"\n", s.sealed, subject)
	}
	index, _ := s.Post("/v1/cers/batch", lines.String()).Want(http.StatusOK).Lines()[0].Want(http.StatusCreated).Value("logIndex").Int()
	return index
}

// project stores two steps and their project, and returns the position of the first step.
func (s *site) project(id string) int64 {
	s.T.Helper()
	s.Post("/v1/workflows", `{"id":"`+id+`","projectTitle":"Refund","appName":"shop","tags":["a","b"]}`).Want(http.StatusCreated)
	s.Post("/v1/workflows/"+id+"/steps", `[{"name":"look","output":"found"},{"name":"pay","output":"paid"}]`).Want(http.StatusCreated)
	index, _ := s.Post("/v1/workflows/"+id+"/finalize", "").Want(http.StatusCreated).Value("logIndex").Int()
	return index - 2
}

func (s *site) erase(selector string) {
	s.T.Helper()
	if reply := s.Post("/v1/erasures", `{"reason":"asked to",`+selector+`}`); reply.Status >= 300 {
		s.T.Fatal(reply)
	}
}

func (s *site) hashAt(index int64) string {
	return "sha256:" + s.SQL(`SELECT encode(hash, 'hex') FROM entries WHERE log_index = $1`, index)[0]
}

func (s *site) checkpoint() []byte {
	return s.Get("/v1/log/default/checkpoint").Want(http.StatusOK).Body
}

// cosign stores the newest checkpoint as an anchor by a new witness, whom the auditor trusts.
func (s *site) cosign() {
	_, key, _ := ed25519.GenerateKey(nil)
	signer := must(torchwood.NewCosignatureSigner("witness.example", key))
	c := must(translog.ReadCheckpoint(s.checkpoint()))
	cosigned := slices.Concat(c.Note, must(note.Sign(&note.Note{Text: c.Body()}, signer))[len(c.Body())+1:])
	s.SQL(`INSERT INTO anchors (tenant_id, size, anchored_at, checkpoint, cosigned) SELECT id, $1, now(), $2, true FROM tenants`, c.N, cosigned)
	s.verifier.Witnesses = append(s.verifier.Witnesses, must(translog.ParseWitness(signer.Verifier().String())))
}

// backUp returns a function that puts the log back as it is now, and goes on with a new process.
func (s *site) backUp() (restore func()) {
	tables := []string{"entries", "logs", "log_hashes"}
	for _, table := range tables {
		s.SQL(`CREATE TABLE old_` + table + ` AS TABLE ` + table)
	}
	return func() {
		for _, table := range tables {
			s.SQL(`DELETE FROM ` + table + `; INSERT INTO ` + table + ` TABLE old_` + table)
		}
		s.Server = s.Replica()
	}
}

// A pack is the files of a zip.
type pack map[string]string

func (s *site) pack(query string) pack {
	s.T.Helper()
	data := s.Get("/v1/export?" + query).Want(http.StatusOK).Body
	p := pack{}
	for _, f := range must(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File {
		p[f.Name] = string(must(io.ReadAll(must(f.Open()))))
	}
	return p
}

func (p pack) with(name, content string) pack {
	p = maps.Clone(p)
	p[name] = content
	return p
}

func (p pack) lines(name string) []string { return slices.Collect(strings.Lines(p[name])) }

func (p pack) zip(extra ...string) []byte {
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	for _, name := range append(slices.Sorted(maps.Keys(p)), extra...) {
		must(io.WriteString(must(z.CreateHeader(&zip.FileHeader{Name: name})), p[name]))
	}
	must(0, z.Close())
	return out.Bytes()
}

// resign signs a changed pack as a dishonest operator could, after edit has had the manifest.
func (s *site) resign(p pack, edit func(manifest map[string]any)) pack {
	var m map[string]any
	must(0, json.Unmarshal([]byte(p["manifest.json"]), &m))
	for name := range m["files"].(map[string]any) {
		sum := sha256.Sum256([]byte(p[name]))
		m["files"].(map[string]any)[name] = map[string]any{"size": len(p[name]), "sha256": hex.EncodeToString(sum[:])}
	}
	if edit != nil {
		edit(m)
	}
	text := string(must(json.Marshal(m)))
	return p.with("manifest.json", text).with("manifest.sig", attest.Encode(s.Config.Store.Keyring.Sign([]byte(notary.ManifestPrefix+text))))
}

func (s *site) verifyZip(data, since []byte) (*evidence.PackVerdict, error) {
	return evidence.VerifyPack(bytes.NewReader(data), int64(len(data)), s.verifier, evidence.PackOptions{Since: since})
}

func (s *site) verify(p pack) *evidence.Result { return s.verifySince(p, nil) }

func (s *site) verifySince(p pack, since []byte) *evidence.Result {
	return &must(s.verifyZip(p.zip(), since)).Result
}

func (s *site) audit(since []byte) *evidence.Result {
	return &must(evidence.Audit(s.T.Context(), s.verifier, evidence.AuditOptions{URL: s.URL, APIKey: s.Secret, Since: since})).Result
}

func wantPass(t *testing.T, r *evidence.Result, complete bool, phrases ...string) {
	t.Helper()
	if !r.OK || r.Complete != complete {
		t.Fatalf("got ok %t and complete %t, want a pass and complete %t: %s", r.OK, r.Complete, complete, r.Summary)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.Summary, phrase) {
			t.Errorf("the summary lacks %q: %s", phrase, r.Summary)
		}
	}
}

// wantFail requires a failure that has a code, if one is given, and names exactly the positions, if any are.
func wantFail(t *testing.T, r *evidence.Result, code cer.Code, positions ...int64) {
	t.Helper()
	var named []int64
	coded := code == ""
	for _, f := range r.Findings {
		if coded = coded || f.Code == code; f.LogIndex != nil {
			named = append(named, *f.LogIndex)
		}
	}
	slices.Sort(named)
	if named = slices.Compact(named); r.OK || r.Complete || r.Assurance != verify.None || !coded || (len(positions) > 0 && !slices.Equal(named, positions)) {
		t.Errorf("got %s at %v, want %s at %v: %s", r.Code, named, code, positions, r.Summary)
	}
}

func (s *site) now() string { return cer.FormatTime(s.Notary.Now()) }

// day moves the clock on, and returns a time that no receipt has.
func (s *site) day() string {
	s.Advance(12 * time.Hour)
	defer s.Advance(12 * time.Hour)
	return s.now()
}
