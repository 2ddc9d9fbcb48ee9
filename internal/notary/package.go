package notary

import (
	"encoding/base64"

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
	w.Name(p.ArtifactName())
	return [3][]byte{w.Bytes(), p.Artifact, []byte("}")}
}

// ArtifactName returns the member under which the artifact travels.
func (p Package) ArtifactName() canon.Name {
	if p.Project {
		return canon.Name("projectBundle")
	}
	return canon.Name("cer")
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
