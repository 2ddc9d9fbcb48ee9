package attest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"certd/internal/canon"
	"certd/internal/cer"
)

var now = time.Date(2027, 1, 2, 12, 0, 0, 0, time.FixedZone("", 2*60*60))

// fixed has the key of RFC 8032's first test vector.
const (
	seed   = "nWGxne/9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A="
	public = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"
	key1   = `{"kid":"k1","seed":"` + seed + `","createdAt":"2027-01-01T00:00:00.000Z"}`
	fixed  = `{"format":"certd.keyring.v1","nodeId":"node","activeKid":"k1","keys":[` + key1 + `],"logSeed":"` + seed + `","secret":"` + seed + `"}`
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestGoldenReceipts(t *testing.T) {
	t.Parallel()
	k := must(ParseKeyring([]byte(fixed)))
	const hash = `"sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"`
	const start = `{"attestationId":"id","attestedAt":"2027-01-02T10:00:00.000Z","attestorKeyId":"k1",`
	const end = `"protocolVersion":"1.2.0","receiptVersion":"attestation.receipt.v1","tenant":"acme","timestampType":"node-issued"}`
	node := `"nodeId":"node","nodeRuntimeHash":"` + runtimeHash + `","principal":"ci",`
	for _, c := range []struct {
		kind        cer.Kind
		event, want string
	}{
		{cer.Execution, "", start + `"certificateHash":` + hash + `,"kind":"execution",` + node + end},
		{cer.Event, "erasure", start + `"certificateHash":` + hash + `,"event":"erasure","kind":"event",` + node + end},
		{"", "", start + node + `"projectHash":` + hash + `,` + end},
	} {
		got := k.Attest(Claim{AttestationID: "id", At: now, Tenant: "acme", Principal: "ci", Event: c.event, Hash: canon.Sum(nil),
			Kind: c.kind, ProtocolVersion: cer.Protocol120})
		parsed := must(canon.Parse(got.Receipt))
		if string(got.Receipt) != c.want || string(parsed.Bytes()) != c.want ||
			!ed25519.Verify(must(base64.RawURLEncoding.DecodeString(public)), []byte(c.want), got.Signature) {
			t.Errorf("got %s", got.Receipt)
		}
		if signer := ReadSigner(parsed); signer != (Signer{"node", "acme", "ci", "2027-01-02T10:00:00.000Z", c.event, "k1"}) {
			t.Errorf("signer = %+v", signer)
		}
	}
}

func TestKeyDocument(t *testing.T) {
	t.Parallel()
	spki := must(x509.MarshalPKIXPublicKey(ed25519.PublicKey(must(base64.RawURLEncoding.DecodeString(public)))))
	want := fmt.Sprintf(`{"activeKid":"k1","keys":[{"alg":"Ed25519","algorithm":"Ed25519","createdAt":%[1]q,"kid":"k1","notBefore":%[1]q,`+
		`"publicKey":%[2]q,"publicKeyJwk":{"crv":"Ed25519","kty":"OKP","x":%[2]q},"publicKeySpkiB64":%[3]q,"revoked":false,`+
		`"status":"active","use":"sig","validFrom":%[1]q,"validTo":null}],"logKey":%[2]q,"nodeId":"node"}`,
		"2027-01-01T00:00:00.000Z", public, base64.StdEncoding.EncodeToString(spki))
	if got := must(ParseKeyring([]byte(fixed))).Document(); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestRotationAndRevocation(t *testing.T) {
	t.Parallel()
	k := must(NewKeyring("", now))
	message, fingerprint := []byte("{}"), k.Fingerprint()
	old, before := Encode(k.Sign(message)), k.Document()
	for i, step := range []struct {
		do       func() error
		refused  bool
		statuses string
	}{
		{func() error { k.Add(now); return nil }, false, "k1: active active"},
		{func() error { return k.Revoke("k1", now) }, true, "k1: active active"},
		{func() error { return k.Activate("k3") }, true, "k1: active active"},
		{func() error { return k.Activate("k2") }, false, "k2: deprecated active"},
		{func() error { return k.Revoke("k1", now.Add(time.Hour)) }, false, "k2: revoked active"},
		{func() error { return k.Revoke("k1", now) }, false, "k2: revoked active"},
		{func() error { return k.Revoke("k1", now.Add(time.Minute)) }, false, "k2: revoked active"},
		{func() error { return k.Activate("k1") }, true, "k2: revoked active"},
	} {
		err := step.do()
		got := k.ActiveKID() + ":"
		for _, key := range must(canon.Parse(k.Document())).Get("keys").Items() {
			got += " " + key.Get("status").Text()
		}
		if (err != nil) != step.refused || got != step.statuses {
			t.Fatalf("step %d: %s (%v), want %s", i, got, err, step.statuses)
		}
	}
	for _, documents := range [][][]byte{{before, k.Document()}, {k.Document(), before}} {
		set := KeySet{}
		for _, doc := range documents {
			must(0, set.Add(doc))
		}
		k1, k2 := set[k.NodeID()].Keys["k1"], set[k.NodeID()].Keys["k2"]
		if !k1.Revoked || !k1.RevokedAt.Equal(now) || k2.Revoked || !k1.Verify(message, old) || k2.Verify(message, old) ||
			!k2.Verify(message, Encode(k.Sign(message))) {
			t.Errorf("k1 = %+v, k2 = %+v", k1, k2)
		}
	}
	if !bytes.Equal(k.Fingerprint(), fingerprint) || bytes.Equal(must(NewKeyring(k.NodeID(), now)).Fingerprint(), fingerprint) {
		t.Error("a fingerprint must outlast rotation, and differ between keyrings")
	}
	if kid := must(ParseKeyring([]byte(strings.ReplaceAll(fixed, `"k1"`, `"k2"`)))).Add(now); kid != "k3" {
		t.Errorf("with k1 cut from the file, the next key is %s", kid)
	}
}

func TestSignatureHasOneSpelling(t *testing.T) {
	t.Parallel()
	k := must(ParseKeyring([]byte(fixed)))
	s := Encode(k.Sign(nil))
	for _, other := range []string{"", s + "==", s + "\n", s[:85] + string(s[85]+1)} {
		if k.Trusted()["node"].Keys["k1"].Verify(nil, other) {
			t.Errorf("%q passed", other)
		}
	}
}

func TestMACKeepsPartsApart(t *testing.T) {
	t.Parallel()
	k, a, b := must(ParseKeyring([]byte(fixed))), []byte("a"), []byte("b")
	seen := map[string]bool{}
	for i, mac := range [][]byte{k.MAC("p", a, b), k.MAC("p", []byte("ab")), k.MAC("pa", b), k.MAC("q", a, b), k.MAC("p", a, b, nil)} {
		if seen[string(mac)] {
			t.Errorf("case %d repeats another", i)
		}
		seen[string(mac)] = true
	}
}

func TestBadKeyDocumentsAddNothing(t *testing.T) {
	t.Parallel()
	other := strings.Repeat("A", 43)
	with := func(members string) string {
		return `{"nodeId":"node","keys":[{"kid":"new","publicKeyJwk":{"x":"` + other + `"}},{` + members + `}]}`
	}
	for doc, want := range map[string]string{
		`<html>`:      "HTML",
		`{"keys":[]}`: "not a key document",
		`{"nodeId":"node","keys":[],"logKey":"AA"}`:                        "32 bytes",
		`{"nodeId":"node","keys":[],"logKey":"` + other + `"}`:             "a different one",
		with(`"kid":"k2","publicKey":"AA"`):                                "/keys/1: a key needs",
		with(`"kid":"k1","publicKey":"` + other + `"`):                     "a different key",
		with(`"kid":"k2","publicKey":"` + other + `","revokedAt":1798884`): "revokedAt",
		with(`"kid":"k2","publicKey":"` + other + `","revoked":"true"`):    "true or false",
	} {
		set := must(ParseKeyring([]byte(fixed))).Trusted()
		if err := set.Add([]byte(doc)); !strings.Contains(fmt.Sprint(err), want) || len(set["node"].Keys) != 1 {
			t.Errorf("%s: got %v with %d keys, want %q", doc, err, len(set["node"].Keys), want)
		}
	}
}

func TestKeyringFile(t *testing.T) {
	t.Parallel()
	path, k := filepath.Join(t.TempDir(), "keyring.json"), must(NewKeyring("node", now))
	must(0, k.Create(path))
	if must(NewKeyring("node", now)).Create(path) == nil {
		t.Error("Create replaced a keyring")
	}
	must(0, k.Activate(k.Add(now)))
	must(0, k.Revoke("k1", now))
	must(0, k.Save(path))
	back := must(LoadKeyring(path))
	if !bytes.Equal(back.Document(), k.Document()) || !bytes.Equal(back.Sign(nil), k.Sign(nil)) || !bytes.Equal(back.Fingerprint(), k.Fingerprint()) {
		t.Error("the keyring changed on its way through a file")
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("mode = %s", mode)
	}
	if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 {
		t.Errorf("left behind: %v", files)
	}
}

func TestDamagedKeyringsAreRefusedWithoutQuotingSecrets(t *testing.T) {
	t.Parallel()
	var damaged []string
	for n := range fixed {
		damaged = append(damaged, fixed[:n])
	}
	for _, edit := range [][2]string{
		{".v1", ".v2"}, {`"node"`, `"a/b"`}, {`"activeKid":"k1"`, `"activeKid":"k2"`}, {seed, seed[4:]}, {`"secret"`, `"secrets"`},
		{`,"secret":"` + seed + `"`, ""}, {`"seed":"` + seed + `",`, ""}, {key1, key1 + "," + key1},
		{`"kid":"k1"`, `"kid":"k1","revokedAt":"2027-01-01T00:00:00.000Z"`},
		{key1, key1 + `,{"kid":"k2","seed":"` + seed + `","revokedAt":"yesterday"}`},
	} {
		damaged = append(damaged, strings.Replace(fixed, edit[0], edit[1], 1))
	}
	for _, file := range damaged {
		if _, err := ParseKeyring([]byte(file)); err == nil || strings.Contains(err.Error(), seed[4:12]) {
			t.Errorf("%s: got %v", file, err)
		}
	}
}
