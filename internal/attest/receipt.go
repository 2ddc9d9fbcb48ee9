package attest

import (
	"cmp"
	"runtime"
	"time"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/release"
)

// runtimeHash names the build that signs.
var runtimeHash = canon.Sum([]byte(release.Name + " " + runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH)).String()

// A Claim is what a receipt says: who had which artifact sealed, and when.
type Claim struct {
	AttestationID string
	At            time.Time
	Tenant        string
	Principal     string
	// Event is set only on what certd records of its own accord.
	Event string

	Hash canon.Digest
	// Kind is the kind of a record, and empty for a project. It is signed so
	// that an audit can check every column by which a record is found.
	Kind            cer.Kind
	ProtocolVersion string
}

// A Signed is a canonical receipt and its raw signature.
type Signed struct {
	Receipt   []byte
	Signature []byte
}

// Attest signs a receipt for the claim.
func (k *Keyring) Attest(c Claim) Signed {
	w := canon.NewWriter(576)
	w.BeginObject("")
	w.String("attestationId", c.AttestationID)
	w.String("attestedAt", cer.FormatTime(c.At))
	w.String("attestorKeyId", k.file.ActiveKID)
	if c.Kind != "" {
		w.Digest("certificateHash", c.Hash)
	}
	w.Optional("event", c.Event)
	w.Optional("kind", string(c.Kind))
	w.String("nodeId", k.file.NodeID)
	w.String("nodeRuntimeHash", runtimeHash)
	w.String("principal", c.Principal)
	if c.Kind == "" {
		w.Digest("projectHash", c.Hash)
	}
	w.String("protocolVersion", c.ProtocolVersion)
	w.String("receiptVersion", "attestation.receipt.v1")
	w.String("tenant", c.Tenant)
	w.String("timestampType", "node-issued")
	w.EndObject()
	return Signed{Receipt: w.Bytes(), Signature: k.Sign(w.Bytes())}
}

// A Signer is who stands behind a receipt. Only NodeID is always there.
type Signer struct {
	NodeID     string `json:"nodeId"`
	Tenant     string `json:"tenant,omitempty"`
	Principal  string `json:"principal,omitempty"`
	AttestedAt string `json:"attestedAt,omitempty"`
	Event      string `json:"event,omitempty"`
	KeyID      string `json:"-"`
}

// ReadSigner returns what a receipt says about its signer, without checking it.
func ReadSigner(receipt canon.Value) Signer {
	text := func(name string) string { return receipt.Get(name).Text() }
	return Signer{
		NodeID:     text("nodeId"),
		Tenant:     text("tenant"),
		Principal:  text("principal"),
		AttestedAt: cmp.Or(text("attestedAt"), text("registeredAt")),
		Event:      text("event"),
		KeyID:      cmp.Or(text("attestorKeyId"), text("kid")),
	}
}

// EnvelopeMembers are the members of a verification envelope's attestation that it signs.
var EnvelopeMembers = []string{"attestationId", "attestedAt", "kid", "nodeRuntimeHash", "protocolVersion"}

// EnvelopePayload is what a verification envelope signs.
func EnvelopePayload(attestation, record canon.Value) []byte {
	var w canon.Writer
	w.BeginObject("")
	w.Object("attestation", attestation.Pick(EnvelopeMembers...)...)
	w.Object("bundle", cer.EnvelopeFields(record)...)
	w.EndObject()
	return w.Bytes()
}
