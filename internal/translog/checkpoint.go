package translog

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// An Origin names one history of a tenant's log.
type Origin struct {
	NodeID, Tenant string
	// Epoch is 0 until the log is restarted after a restore, and rises with each restart.
	Epoch int64
}

func (o Origin) String() string {
	if o.Epoch == 0 {
		return o.NodeID + "/" + o.Tenant
	}
	return o.NodeID + "/" + o.Tenant + "/" + strconv.FormatInt(o.Epoch, 10)
}

// ParseOrigin reverses Origin.String.
func ParseOrigin(s string) (Origin, error) {
	var o Origin
	var rest, epoch string
	o.NodeID, rest, _ = strings.Cut(s, "/")
	o.Tenant, epoch, _ = strings.Cut(rest, "/")
	o.Epoch, _ = strconv.ParseInt(epoch, 10, 64)
	if o.NodeID == "" || o.Tenant == "" || o.Epoch < 0 || o.String() != s {
		return Origin{}, errors.New("its first line is not the name of a certd log")
	}
	return o, nil
}

// VerifierKey returns the key by which other tools check this origin's checkpoints.
func (o Origin) VerifierKey(key ed25519.PublicKey) (string, error) {
	return note.NewEd25519VerifierKey(o.String(), key)
}

func (o Origin) verifier(key ed25519.PublicKey) (note.Verifier, error) {
	vkey, err := o.VerifierKey(key)
	if err != nil {
		return nil, err
	}
	return note.NewVerifier(vkey)
}

// A Checkpoint is a signed statement of a log's size and root.
type Checkpoint struct {
	Origin Origin
	tlog.Tree
	// Note is the whole signed text, cosignatures included.
	Note []byte
}

// Body returns the text that the signatures and a time stamp cover.
func (c Checkpoint) Body() string {
	return torchwood.Checkpoint{Origin: c.Origin.String(), Tree: c.Tree}.String()
}

// A Signer signs the checkpoints of one origin.
type Signer struct {
	note.Verifier
	origin Origin
	key    ed25519.PrivateKey
}

// NewSigner returns the signer for an origin.
func NewSigner(origin Origin, key ed25519.PrivateKey) (*Signer, error) {
	v, err := origin.verifier(key.Public().(ed25519.PublicKey))
	if err != nil {
		return nil, fmt.Errorf("name the log %q: %w", origin, err)
	}
	return &Signer{Verifier: v, origin: origin, key: key}, nil
}

// Sign implements note.Signer.
func (s *Signer) Sign(msg []byte) ([]byte, error) { return ed25519.Sign(s.key, msg), nil }

// Checkpoint signs the head of a tree.
func (s *Signer) Checkpoint(t Tree) (Checkpoint, error) {
	c := Checkpoint{Origin: s.origin, Tree: tlog.Tree{N: t.Size, Hash: t.Root()}}
	var err error
	c.Note, err = note.Sign(&note.Note{Text: c.Body()}, s)
	return c, err
}

// ReadCheckpoint parses a checkpoint without checking any signature.
func ReadCheckpoint(signed []byte) (Checkpoint, error) {
	body, _, _ := bytes.Cut(signed, []byte("\n\n"))
	parsed, err := torchwood.ParseCheckpoint(string(body) + "\n")
	if err != nil {
		return Checkpoint{}, fmt.Errorf("it is not a checkpoint: %w", err)
	}
	origin, err := ParseOrigin(parsed.Origin)
	return Checkpoint{Origin: origin, Tree: parsed.Tree, Note: signed}, err
}

// Check requires that the checkpoint is signed by a log key under its own origin.
func (c Checkpoint) Check(key ed25519.PublicKey) error {
	v, err := c.Origin.verifier(key)
	if err != nil {
		return fmt.Errorf("no log key is trusted for node %.160q", c.Origin.NodeID)
	}
	_, err = c.signature(v)
	return err
}

// signature returns the valid signature of one signer.
func (c Checkpoint) signature(v note.Verifier) (note.Signature, error) {
	n, err := note.Open(c.Note, note.VerifierList(v))
	if err == nil && n.Text == c.Body() {
		if _, err = base64.StdEncoding.Strict().DecodeString(n.Sigs[0].Base64); err == nil {
			return n.Sigs[0], nil
		}
	}
	return note.Signature{}, fmt.Errorf("the checkpoint has no valid signature by %.320q", v.Name())
}

// OpenCheckpoint reads a checkpoint and checks that it is this tenant's, signed by key.
func OpenCheckpoint(signed []byte, nodeID, tenant string, key ed25519.PublicKey) (Checkpoint, error) {
	c, err := ReadCheckpoint(signed)
	if err != nil {
		return Checkpoint{}, err
	}
	if c.Origin.NodeID != nodeID || c.Origin.Tenant != tenant {
		return Checkpoint{}, fmt.Errorf("the checkpoint is of the log %.320q, not of %.320q", c.Origin, Origin{NodeID: nodeID, Tenant: tenant})
	}
	return c, c.Check(key)
}
