package translog_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"filippo.io/torchwood"

	"certd/internal/translog"
)

var witnessKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))

func witnessFlag() string {
	return must(torchwood.NewCosignatureSigner("w.example", witnessKey)).Verifier().String()
}

// cosignedAt adds the witness's cosignature by hand, since torchwood signs only at the present time.
func cosignedAt(c translog.Checkpoint, seconds uint64) translog.Checkpoint {
	signature := slices.Concat(binary.BigEndian.AppendUint32(nil, must(translog.ParseWitness(witnessFlag())).KeyHash()),
		binary.BigEndian.AppendUint64(nil, seconds), ed25519.Sign(witnessKey, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", seconds, c.Body())))
	c.Note = fmt.Appendf(c.Note, "— w.example %s\n", base64.StdEncoding.EncodeToString(signature))
	return c
}

// FuzzProof requires that a proof has one spelling, and that whatever passes of it, its checkpoint or a cosignature is what was signed.
func FuzzProof(f *testing.F) {
	l, witness := newLog(5), must(translog.ParseWitness(witnessFlag()))
	const seenAt = 1_798_884_000 // a corpus needs the same signature in every run
	signed := cosignedAt(l.checkpoint(), seenAt)
	want := must(translog.NewProver(signed, l.tiles).Prove(2, receipt(2)))
	if err := checkProof(want.String(), receipt(2)); err != nil || len(signed.Cosignatures([]translog.Witness{witness})) != 1 {
		f.Fatalf("the seed does not pass: %v", err)
	}
	f.Add(want.String())
	f.Fuzz(func(t *testing.T, text string) {
		proof, err := translog.ParseProof(text)
		if err != nil {
			return
		}
		c, err := translog.ReadCheckpoint(proof.Checkpoint)
		if err != nil {
			return
		}
		if again, err := translog.ReadCheckpoint([]byte(c.Body() + "\n")); err != nil || again.Origin != c.Origin || again.Tree != c.Tree || proof.String() != text {
			t.Fatalf("%+v reads back as %+v: %v", c, again, err)
		}
		cosignatures := c.Cosignatures([]translog.Witness{witness})
		if (c.Check(logPublic) == nil || len(cosignatures) > 0) && !bytes.HasPrefix(c.Note, []byte(signed.Body()+"\n")) {
			t.Fatalf("nobody signed %q", c.Note)
		}
		if len(cosignatures) > 1 || (len(cosignatures) == 1 && cosignatures[0].At.Unix() != seenAt) {
			t.Fatalf("got %+v", cosignatures)
		}
		if checkProof(text, receipt(2)) == nil && (proof.Index != want.Index || !slices.Equal(proof.Path, want.Path)) {
			t.Fatal("another path passes")
		}
	})
}

// FuzzNames requires that a witness's key and a log's name each have one spelling.
func FuzzNames(f *testing.F) {
	for _, seed := range []string{witnessFlag(), must(origin.VerifierKey(logPublic)), "node/acme", "node/acme/7"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if w, err := translog.ParseWitness(text); err == nil && fmt.Sprint(w.Verifier) != text {
			t.Fatalf("read as %v", w.Verifier)
		}
		if o, err := translog.ParseOrigin(text); err == nil && (o.String() != text || strings.Contains(o.NodeID+o.Tenant, "/")) {
			t.Fatalf("read as %+v", o)
		}
	})
}
