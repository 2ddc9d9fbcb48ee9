package notary

import (
	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/store"
)

// An Envelope is NexArt's second signature, over a record and some of its receipt.
type Envelope struct {
	Receipt, Record canon.Value
	// Attestation holds attest.EnvelopeMembers.
	Attestation canon.Value
	Signature   []byte
}

// Envelope signs the envelope of a record that the key has just sealed. It is
// made from the receipt alone, so a retry gets the same one until the signing key is rotated.
func (n *Notary) Envelope(key *auth.Key, p Package) (Envelope, error) {
	// The package of a retry comes from the database, and is not signed over unchecked.
	entry := &store.Entry{Index: p.LogIndex, Hash: p.Hash, Body: p.Artifact, Signed: p.Signed}
	receipt, err := n.checkedReceipt(key.Tenant.Name, entry)
	if err != nil {
		return Envelope{}, err
	}
	record, err := checkedRecord(entry)
	if err != nil {
		return Envelope{}, err
	}
	var w canon.Writer
	w.Object("", append(receipt.Pick(attest.EnvelopeMembers...), canon.Field{Name: "kid", JSON: canon.Text(n.keyring.ActiveKID()).Bytes()})...)
	e := Envelope{Receipt: receipt, Record: record, Attestation: w.Value()}
	e.Signature = n.keyring.Sign(attest.EnvelopePayload(e.Attestation, record))
	return e, nil
}
