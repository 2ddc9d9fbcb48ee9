package notary

import (
	"encoding/base64"
	"fmt"

	"certd/internal/attest"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/store"
)

// A Package is an artifact with what vouches for it. Written out, it verifies as it is.
type Package struct {
	// Created is set if this request stored it.
	Created bool
	Project bool
	// Artifact is the canonical record or project bundle.
	Artifact []byte
	Hash     canon.Digest
	attest.Signed
	LogIndex int64

	Signals  canon.Value
	Openings *cer.Openings
	// Proof and Stamp are set when a proof was asked for.
	Proof string
	Stamp []byte
	// Erasures account for the records that a project lacks.
	Erasures []Package
	// StepID and Sequence place a record in the workflow that it was just appended to.
	StepID   string
	Sequence int64
}

func packageOf(e *store.Entry) Package {
	return Package{Artifact: e.Body, Hash: e.Hash, Signed: e.Signed, LogIndex: e.Index}
}

// recordPackage is the package of a record that is at hand.
func recordPackage(e *store.Entry, record cer.Record, created bool) Package {
	p := packageOf(e)
	p.Created, p.Signals, p.Openings = created, record.Signals, record.Openings
	return p
}

// Parts returns the package's JSON in pieces, so that a large artifact is not
// copied. minimal leaves the artifact out.
func (p Package) Parts(minimal bool) [3][]byte {
	w := canon.NewWriter(320 + len(p.Receipt) + 2*len(p.Proof))
	w.BeginObject("")
	p.WriteMembers(&w)
	if minimal || p.Artifact == nil {
		w.EndObject()
		return [3][]byte{w.Bytes()}
	}
	name := "cer"
	if p.Project {
		name = "projectBundle"
	}
	w.Name(canon.Name(name))
	return [3][]byte{w.Bytes(), p.Artifact, []byte("}")}
}

// JSON returns the whole package.
func (p Package) JSON() []byte {
	parts := p.Parts(false)
	return append(append(parts[0], parts[1]...), parts[2]...)
}

// WriteMembers adds all but the artifact to an open object.
func (p Package) WriteMembers(w *canon.Writer) {
	if p.Project {
		w.Digest("projectHash", p.Hash)
	} else {
		w.Digest("certificateHash", p.Hash)
	}
	w.Int("logIndex", p.LogIndex)
	if p.StepID != "" {
		w.String("stepId", p.StepID)
		w.Int("sequence", p.Sequence)
	}
	w.Raw("receipt", p.Receipt)
	w.String("signature", attest.Encode(p.Signature))
	if p.Signals.Exists() {
		w.Raw("contextInfo", cer.ContextInfo(p.Signals).Bytes())
	}
	p.Openings.Write(w)
	w.Optional("proof", p.Proof)
	w.Optional("proofTimestamp", base64.StdEncoding.EncodeToString(p.Stamp))
	if len(p.Erasures) > 0 {
		w.BeginArray("erasures")
		for _, erasure := range p.Erasures {
			w.Raw("", erasure.JSON())
		}
		w.EndArray()
	}
}

// Signer returns what the receipt says about who asked for it.
func (p Package) Signer() attest.Signer {
	receipt, _ := canon.Parse(p.Receipt) // a damaged receipt names nobody
	return attest.ReadSigner(receipt)
}

// An ErasedError says that what was asked for is gone for good.
type ErasedError struct {
	// Erasure is the package of the event that says so. It is nil for a write, and for a workflow.
	Erasure *Package
}

func (e *ErasedError) Error() string {
	if e.Erasure == nil {
		return "what was stored under this id was erased, and the id cannot be used again"
	}
	return "this was erased at " + e.Erasure.Signer().AttestedAt
}

// tampered says what is wrong with a stored entry.
func tampered(e *store.Entry, fault string) error {
	return fmt.Errorf("entry %d %s: %w", e.Index, fault, store.ErrTampered)
}

// parseBody reads a stored record or manifest without checking it.
func parseBody(e *store.Entry) (canon.Value, error) {
	if e.Body == nil && e.ErasedBy != nil {
		return canon.Value{}, &ErasedError{}
	}
	v, err := canon.Parse(e.Body)
	if err != nil {
		return v, tampered(e, "is unreadable")
	}
	return v, nil
}

// checkedRecord reads a stored record, and requires that it is the one that its hash names.
func checkedRecord(e *store.Entry) (canon.Value, error) {
	v, err := parseBody(e)
	if err == nil && (len(cer.Check(v).Findings) > 0 || !e.Hash.Matches(v.Get("certificateHash"))) {
		err = tampered(e, "does not match its hash")
	}
	return v, err
}

// checkedReceipt reads a stored receipt, and requires that this node signed it for this tenant and entry.
func (n *Notary) checkedReceipt(tenant string, e *store.Entry) (canon.Value, error) {
	receipt, _ := canon.Parse(e.Receipt) // a damaged receipt fails below
	signer := attest.ReadSigner(receipt)
	key, known := n.trust.Keys[n.keyring.NodeID()].Keys[signer.KeyID]
	if !known || signer.Tenant != tenant || !key.Verify(e.Receipt, attest.Encode(e.Signature)) ||
		(!e.Hash.Matches(receipt.Get("certificateHash")) && !e.Hash.Matches(receipt.Get("projectHash"))) {
		return receipt, tampered(e, "has no valid receipt")
	}
	return receipt, nil
}
