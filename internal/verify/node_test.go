package verify_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"filippo.io/torchwood"
	"github.com/digitorus/timestamp"
	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/attest"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/project"
	"certd/internal/translog"
	"certd/internal/verify"
)

const when = "2027-01-02T10:00:00.000Z"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(text string) canon.Value { return must(canon.Parse([]byte(text))) }

func data(text string) cer.Data { return cer.Data{Value: parse(text)} }

func quote(s string) string { return string(canon.Text(s).Bytes()) }

// object joins runs of members.
func object(members ...string) string { return "{" + strings.Join(members, ",") + "}" }

// record seals a record with signals and meta, after the changes.
func record(id string, changes ...func(*cer.Draft)) cer.Record {
	d := cer.Draft{Kind: cer.Execution, Facts: cer.Facts{ExecutionID: id, Timestamp: when, CreatedAt: when, Model: "m"},
		Input: cer.Content{Data: data(`"é😀"`)}, Output: cer.Content{Data: data(`{"allow":true,"scores":[1,0.5]}`)},
		Meta: data(`{"source":"test"}`), Signals: []cer.Signal{{Type: "approval", Source: "github", Payload: data(`{"pr":7}`)}},
		Salt: func(_, field string, _ []byte) []byte { salt := canon.Sum([]byte(field)); return salt[:] }}
	for _, change := range changes {
		change(&d)
	}
	return must(cer.Seal(d))
}

func withMeta(meta string) func(*cer.Draft) { return func(d *cer.Draft) { d.Meta = data(meta) } }

// bundle makes a project of the records, as the steps s0, s1 and so on. One without its JSON is left out.
func bundle(records ...cer.Record) (string, canon.Digest) {
	var entries [][]byte
	stored := map[canon.Digest][]byte{}
	for i, r := range records {
		entries = append(entries, project.Entry{StepID: fmt.Sprint("s", i), Sequence: int64(i), Label: "step", RecordedAt: when}.JSON(r))
		stored[r.Hash] = r.JSON
	}
	m := project.Build(project.Header{ID: "wf", Title: "Review", Tags: []string{"a"}, StartedAt: when, CompletedAt: when, FinalOutputSummary: "done"}, entries)
	return string(m.Bundle(m.Refs(), stored)), m.Hash()
}

// A node signs for one tenant.
type node struct {
	*attest.Keyring
	tenant string
}

func newNode(id string) node { return node{must(attest.NewKeyring(id, time.Now())), "acme"} }

func (n node) verifier() verify.Verifier {
	return verify.Verifier{Trust: verify.Trust{Keys: n.Trusted()}, MaxSteps: 10_000}
}

// A receipt prints as the members of a package.
type receipt attest.Signed

func (r receipt) String() string {
	return fmt.Sprintf(`"receipt":%s,"signature":%q`, r.Receipt, attest.Encode(r.Signature))
}

func (n node) sign(hash canon.Digest, kind cer.Kind, event string) receipt {
	return receipt(n.Attest(attest.Claim{AttestationID: "id", At: must(time.Parse(time.RFC3339, when)), Tenant: n.tenant, Principal: "ci",
		Event: event, Hash: hash, Kind: kind, ProtocolVersion: cer.Protocol120}))
}

func (n node) receipt(r cer.Record) receipt { return n.sign(r.Hash, cer.Execution, "") }

func cerOf(r cer.Record) string { return `"cer":` + string(r.JSON) }

func (n node) pack(r cer.Record, more ...string) string {
	return object(append(more, cerOf(r), n.receipt(r).String())...)
}

func (n node) packProject(records []cer.Record, more ...string) string {
	text, hash := bundle(records...)
	return object(append(more, `"projectBundle":`+text, n.sign(hash, "", "").String())...)
}

// erasure is the package of a record that lists others as erased, with this event on its receipt.
func (n node) erasure(event string, erased ...cer.Record) string {
	var hashes []string
	for _, r := range erased {
		hashes = append(hashes, quote(r.Hash.String()))
	}
	r := record("erasure", func(d *cer.Draft) {
		d.Meta, d.Signals, d.Output.Data = cer.Data{}, nil, data(`{"erased":[`+strings.Join(hashes, ",")+`]}`)
	})
	return object(cerOf(r), n.sign(r.Hash, cer.Event, event).String())
}

// prove makes r entry 1 of a log of two, and returns the members for a package and the checkpoint's body.
func (n node) prove(r receipt, witnesses ...note.Signer) (members, body string) {
	first := translog.LeafHash([]byte("{}"))
	tree, _ := translog.Tree{}.Append([]tlog.Hash{first, translog.LeafHash(r.Receipt)})
	signer := must(translog.NewSigner(translog.Origin{NodeID: n.NodeID(), Tenant: n.tenant}, n.LogKey()))
	body = must(signer.Checkpoint(tree)).Body()
	proof := translog.Proof{Index: 1, Path: tlog.RecordProof{first}, Checkpoint: must(note.Sign(&note.Note{Text: body}, append(witnesses, signer)...))}
	return `"logIndex":1,"proof":` + quote(proof.String()), body
}

// envelope returns the members of a verification envelope, in today's form or the older one.
func (n node) envelope(r cer.Record, older bool) string {
	const attestation = `{"attestationId":"id","attestedAt":"` + when + `","kid":"k1","nodeRuntimeHash":"h","protocolVersion":"1.2.0"}`
	v := parse(string(r.JSON))
	var hashed []string
	for _, name := range []string{"bundleType", "context", "createdAt", "snapshot", "version"} {
		hashed = append(hashed, fmt.Sprintf("%q:%s", name, v.Get(name).Bytes()))
	}
	payload := object(`"attestation":`+attestation, `"bundle":`+object(hashed...))
	if older {
		payload = object(`"attestation":`+attestation, `"bundle":`+string(r.JSON), `"envelopeType":"v"`)
	}
	return fmt.Sprintf(`"verificationEnvelope":{"attestation":%s,"envelopeType":"v"},"verificationEnvelopeSignature":%q`,
		attestation, attest.Encode(n.Sign([]byte(payload))))
}

func newWitness(seed byte) (note.Signer, []translog.Witness) {
	s := must(torchwood.NewCosignatureSigner("w.example", ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))))
	return s, []translog.Witness{must(translog.ParseWitness(s.Verifier().String()))}
}

// newAuthority returns an RFC 3161 authority's root, and a function that gives a package's member for a stamp made now.
func newAuthority() (roots []*x509.Certificate, stamp func(body string) string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	from, to := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "root"}, NotBefore: from, NotAfter: to, IsCA: true,
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	der := must(x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key))
	roots = must(translog.ParseRoots(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	timeStamping := must(asn1.Marshal([]asn1.ObjectIdentifier{{1, 3, 6, 1, 5, 5, 7, 3, 8}}))
	leaf := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "tsa"}, NotBefore: from, NotAfter: to, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Critical: true, Value: timeStamping}},
	}, roots[0], key.Public(), key))))
	return roots, func(body string) string {
		sum := sha256.Sum256([]byte(body))
		ts := timestamp.Timestamp{HashAlgorithm: crypto.SHA256, HashedMessage: sum[:], Time: time.Now(),
			Policy: asn1.ObjectIdentifier{1, 2, 3}, AddTSACertificate: true}
		return `"proofTimestamp":` + quote(base64.StdEncoding.EncodeToString(must(ts.CreateResponseWithOpts(leaf, key, crypto.SHA256))))
	}
}

// judge verifies a readable file, and requires a verdict that can be sent and agrees with itself.
func judge(t testing.TB, v verify.Verifier, file string) *verify.Verdict {
	t.Helper()
	got, err := v.File([]byte(file))
	if err != nil {
		t.Fatalf("%v: %.300s", err, file)
	}
	if _, err := json.Marshal(got); err != nil {
		t.Fatalf("%v: %.300s", err, file)
	}
	checks := got.Checks
	if got.OK != (len(got.Findings) == 0) || got.OK != (got.Code == verify.OK) || got.OK == (got.Assurance == verify.None) ||
		len(got.Errors) != len(got.Findings) || (got.Log != nil && got.Signer == nil) ||
		(got.OK && (checks.BundleIntegrity != verify.Pass || strings.Contains(fmt.Sprint(checks), "FAIL") ||
			(got.Signer == nil) != (got.Assurance == verify.Integrity))) {
		t.Fatalf("the verdict contradicts itself: %+v", got)
	}
	return got
}

// outcome is a pass's assurance and unprotected members, or a failure's code.
func outcome(v *verify.Verdict) string {
	if !v.OK {
		return string(v.Code)
	}
	return strings.Join(append([]string{string(v.Assurance)}, v.Unprotected...), " ")
}

type row struct {
	name     string
	verifier verify.Verifier
	file     string
	want     string
}

func run(t *testing.T, rows []row) {
	t.Helper()
	for _, r := range rows {
		if got := judge(t, r.verifier, r.file); outcome(got) != r.want {
			t.Errorf("%s: got %q, want %q: %s", r.name, outcome(got), r.want, got.Summary)
		}
	}
}
