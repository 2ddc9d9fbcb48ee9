package translog_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/note"

	"certd/internal/translog"
)

func checkProof(text string, leaf []byte) error {
	proof, err := translog.ParseProof(text)
	if err != nil {
		return err
	}
	checkpoint, err := translog.OpenCheckpoint(proof.Checkpoint, origin.NodeID, origin.Tenant, logPublic)
	if err != nil {
		return err
	}
	return proof.Check(checkpoint, leaf)
}

func TestEveryDamageToAProofFails(t *testing.T) {
	t.Parallel()
	l := newLog(21)
	proof := must(translog.NewProver(l.checkpoint(), l.tiles).Prove(10, receipt(10)))
	text := proof.String()
	if err := checkProof(text, receipt(10)); err != nil || !strings.HasPrefix(text, "c2sp.org/tlog-proof@v1\nindex 10\n") {
		t.Fatalf("%v: %s", err, text)
	}
	if checkProof(text, receipt(11)) == nil {
		t.Error("the proof holds for another receipt")
	}
	var damaged []string
	for i := range len(text) {
		damaged = append(damaged, text[:i], text[:i]+text[i+1:])
		for _, extra := range []string{"\n", "\r", "0", "+", " "} {
			damaged = append(damaged, text[:i+1]+extra+text[i+1:])
		}
		for bit := range 8 {
			b := []byte(text)
			b[i] ^= 1 << bit
			damaged = append(damaged, string(b))
		}
	}
	for i, h := range proof.Path {
		for _, replacement := range [][]int{{}, {i, i}, {(i + 1) % len(proof.Path)}} {
			other := proof
			other.Path = slices.Clone(proof.Path[:i])
			for _, from := range replacement {
				other.Path = append(other.Path, proof.Path[from])
			}
			other.Path = append(other.Path, proof.Path[i+1:]...)
			damaged = append(damaged, other.String())
		}
		damaged = append(damaged, strings.Replace(text, h.String(), l.tree.Root().String(), 1))
	}
	for _, other := range damaged {
		if checkProof(other, receipt(10)) == nil {
			t.Errorf("passed: %q", other)
		}
	}
}

func TestOrigins(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]translog.Origin{
		"node/acme": origin, "node/acme/1798884000": {NodeID: "node", Tenant: "acme", Epoch: 1798884000},
		"": {}, "node": {}, "/acme": {}, "node/acme/": {}, "node/acme/0": {}, "node/acme/01": {}, "node/acme/-1": {}, "node/acme/1/2": {},
	} {
		if got, err := translog.ParseOrigin(text); got != want || (err == nil) != (want.NodeID != "") {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestCheckpointBelongsToOneLog(t *testing.T) {
	t.Parallel()
	tree := newLog(3).tree
	restarted := translog.Origin{NodeID: "node", Tenant: "acme", Epoch: 7}
	c := must(must(translog.NewSigner(restarted, logKey)).Checkpoint(tree))
	opened := must(note.Open(c.Note, note.VerifierList(must(note.NewVerifier(must(restarted.VerifierKey(logPublic)))))))
	if want := "node/acme/7\n3\n" + tree.Root().String() + "\n"; opened.Text != want {
		t.Errorf("got %q, want %q", opened.Text, want)
	}
	borrowed := must(note.Sign(&note.Note{Text: c.Body()}, must(translog.NewSigner(origin, logKey))))
	hostile := bytes.Replace(c.Note, []byte("acme"), []byte("\x1b[2J"+strings.Repeat("x", 5000)), 1)
	for _, test := range []struct {
		note         []byte
		node, tenant string
		key          ed25519.PublicKey
		want         string
	}{
		{c.Note, "node", "acme", logPublic, "<nil>"},
		{c.Note, "node", "other", logPublic, `not of "node/other"`},
		{c.Note, "other", "acme", logPublic, `not of "other/acme"`},
		{c.Note, "node", "acme", nil, "no log key"},
		{c.Note, "node", "acme", make([]byte, 32), "no valid signature"},
		{borrowed, "node", "acme", logPublic, "no valid signature"},
		{hostile, "node", "acme", logPublic, `\x1b[2J`},
	} {
		got := fmt.Sprint(errOf(translog.OpenCheckpoint(test.note, test.node, test.tenant, test.key)))
		if !strings.Contains(got, test.want) || len(got) > 1000 {
			t.Errorf("got %.200q, want %q", got, test.want)
		}
	}
}

func TestCosignatures(t *testing.T) {
	t.Parallel()
	witness := func(name string, seed byte) (*torchwood.CosignatureSigner, translog.Witness) {
		s := must(torchwood.NewCosignatureSigner(name, ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))))
		return s, must(translog.ParseWitness(s.Verifier().String()))
	}
	signer, trusted := witness("w.example", 1)
	stranger, _ := witness("s.example", 2)
	_, namesake := witness("w.example", 3)

	c, start := newLog(3).checkpoint(), time.Now().Truncate(time.Second)
	cosigned := must(note.Sign(&note.Note{Text: c.Body()}, must(translog.NewSigner(origin, logKey)), stranger, signer))
	c = must(translog.OpenCheckpoint(cosigned, "node", "acme", logPublic))
	if got := c.Cosignatures([]translog.Witness{namesake, trusted}); len(got) != 1 || got[0].Witness != "w.example" ||
		got[0].At.Before(start) || got[0].At.After(time.Now()) {
		t.Errorf("got %+v", got)
	}

	line := cosigned[bytes.LastIndex(cosigned, []byte("— w.example")):]
	moved := newLog(4).checkpoint()
	moved.Note = append(moved.Note, line...)
	others := []translog.Checkpoint{moved}
	for i := len(cosigned) - len(line); i < len(cosigned); i++ {
		c.Note = bytes.Clone(cosigned)
		c.Note[i] ^= 1
		others = append(others, c)
	}
	for _, other := range others {
		if got := other.Cosignatures([]translog.Witness{trusted}); got != nil {
			t.Errorf("%s passed as %+v", other.Note, got)
		}
	}
	for _, vkey := range []string{"", "w.example", "x" + signer.Verifier().String(), must(origin.VerifierKey(logPublic))} {
		if _, err := translog.ParseWitness(vkey); err == nil {
			t.Errorf("%q was taken for a witness", vkey)
		}
	}
}

func TestACosignatureNeedsATime(t *testing.T) {
	t.Parallel()
	trusted := []translog.Witness{must(translog.ParseWitness(witnessFlag()))}
	for seconds, want := range map[uint64]int{0: 0, 1: 1, 1798884000: 1, math.MaxInt64: 0, math.MaxInt64 + 1: 0} {
		c := cosignedAt(newLog(3).checkpoint(), seconds)
		if got := c.Cosignatures(trusted); len(got) != want {
			t.Errorf("at %d: got %+v, want %d", seconds, got, want)
		}
	}
}

func TestMalformedStampsNeverReachTheParser(t *testing.T) {
	t.Parallel()
	wrap := func(inside []byte) []byte {
		return must(asn1.Marshal(asn1.RawValue{Tag: asn1.TagSequence, IsCompound: true, Bytes: inside}))
	}
	// Each level's child runs past its parent, so a lenient reader reads the rest twice.
	overlapping, deep := []byte{5, 0}, []byte{5, 0}
	for range 20 {
		overlapping = append([]byte{0x30, 2}, wrap(overlapping)...)
		deep = wrap(wrap(deep))
	}
	for _, token := range [][]byte{overlapping, deep, bytes.Repeat([]byte{5, 0}, 40_000)} {
		reply := wrap(append(wrap([]byte{2, 1, 0}), wrap(token)...))
		if _, err := newLog(1).checkpoint().CheckStamp(reply, []*x509.Certificate{{}}); !strings.Contains(fmt.Sprint(err), "not DER") {
			t.Errorf("got %v", err)
		}
	}
}
