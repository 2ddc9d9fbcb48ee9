package translog

import (
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/note"
)

// A Witness is the public key of a C2SP witness.
type Witness struct{ note.Verifier }

// publicOnly lets torchwood, which derives verifiers only from signers, work from a public key.
type publicOnly ed25519.PublicKey

func (k publicOnly) Public() crypto.PublicKey { return ed25519.PublicKey(k) }

func (publicOnly) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return nil, errors.New("only the public key is known")
}

// ParseWitness reads a witness's verifier key, name+hash+key.
func ParseWitness(vkey string) (Witness, error) {
	name, rest, _ := strings.Cut(vkey, "+")
	_, encoded, _ := strings.Cut(rest, "+")
	if key, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(key) == 1+ed25519.PublicKeySize {
		if s, err := torchwood.NewCosignatureSigner(name, publicOnly(key[1:])); err == nil && s.Verifier().String() == vkey {
			return Witness{s.Verifier()}, nil
		}
	}
	return Witness{}, fmt.Errorf("%q is not a witness's Ed25519 cosignature key, which looks like name+1a2b3c4d+BASE64", vkey)
}

// A Cosignature is a witness's word that a checkpoint extends all that it saw before.
type Cosignature struct {
	Witness   string
	At        time.Time
	Signature note.Signature
}

// Cosignatures returns the valid cosignatures by the given witnesses.
func (c Checkpoint) Cosignatures(witnesses []Witness) []Cosignature {
	var found []Cosignature
	for _, w := range witnesses {
		signature, err := c.signature(w)
		if err != nil {
			continue
		}
		// Zero stands for no time, and the largest times wrap around. Either would precede every revocation.
		seconds, err := torchwood.CosignatureTimestamp(signature)
		if at := time.Unix(seconds, 0); err == nil && at.After(time.Unix(0, 0)) {
			found = append(found, Cosignature{Witness: w.Name(), At: at, Signature: signature})
		}
	}
	return found
}
