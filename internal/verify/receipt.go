package verify

import (
	"fmt"
	"time"

	"certd/internal/attest"
	"certd/internal/canon"
	"certd/internal/cer"
)

// A receipt is one place in a file where a node may vouch for the artifact.
type receipt struct {
	holder   canon.Value // the object that has the receipt, and perhaps an envelope
	holderAt string

	value       canon.Value
	at          string
	signed      []byte
	signature   canon.Value
	signatureAt string
}

func receiptIn(holder canon.Value, at, signatureName string) receipt {
	r := receipt{holder: holder, holderAt: at, value: holder.Get("receipt"), signature: holder.Get(signatureName)}
	if r.exists() {
		r.at, r.signatureAt, r.signed = at+"/receipt", at+"/"+signatureName, r.value.Bytes()
	}
	return r
}

func present(v canon.Value) bool { return v.Exists() && v.Kind() != canon.Null }

func (r receipt) exists() bool { return present(r.value) || present(r.signature) }

func signatureName(holder canon.Value) string {
	if !holder.Get("signature").Exists() && holder.Get("signatureB64Url").Exists() {
		return "signatureB64Url"
	}
	return "signature"
}

func packageReceipt(root canon.Value) receipt { return receiptIn(root, "", signatureName(root)) }

func metaReceipt(record canon.Value, at string) receipt {
	holder := record.Get("meta").Get("attestation")
	if !holder.Exists() {
		return receipt{}
	}
	return receiptIn(holder, at+"/meta/attestation", signatureName(holder))
}

// nodeReceipt is NexArt's receipt for a project, which holds its own signature and is signed without it.
func nodeReceipt(holder canon.Value, at string) receipt {
	value := holder.Get("nodeReceipt")
	at += "/nodeReceipt"
	return receipt{value: value, at: at, signed: value.With("signature", nil), signature: value.Get("signature"), signatureAt: at + "/signature"}
}

func (c *check) fault(code cer.Code, pointer, format string, args ...any) {
	c.attestation = append(c.attestation, cer.Finding{Code: code, Pointer: pointer, Message: fmt.Sprintf(format, args...)})
}

// checkReceipt checks a receipt for the artifact whose hashName is declared.
// The first that passes names the signer, and vouches for those inside it.
func (c *check) checkReceipt(r receipt, hashName string, declared canon.Value) {
	hasEnvelope := present(r.holder.Get("verificationEnvelope")) || present(r.holder.Get("verificationEnvelopeSignature"))
	hasProof := r.holderAt == "" && present(r.holder.Get("proof"))
	if c.HashesOnly || (!r.exists() && !hasEnvelope && !hasProof) {
		return
	}
	signer := attest.ReadSigner(r.value)
	if _, known := c.Keys[signer.NodeID]; c.vouched && !known {
		return
	}
	checks := &c.verdict.Checks
	if r.value.Kind() != canon.Object || !r.signature.HasText() {
		checks.NodeSignature.note(false)
		c.fault(AttestationMissing, r.at, "the receipt or its signature is missing")
		return
	}

	before := len(c.attestation)
	var seenAt time.Time
	if hasProof {
		seenAt = c.checkProof(r, signer)
	}
	key, authentic := c.key(signer.NodeID, signer.KeyID, r.at, seenAt)
	if authentic && !key.Verify(r.signed, r.signature.Text()) {
		authentic = false
		c.fault(InvalidSignature, r.signatureAt, "the signature is not that of the trusted key over this receipt")
	}
	checks.NodeSignature.note(authentic)
	if authentic {
		c.cover(r.at, r.signatureAt)
	}

	named := r.value.Get(hashName)
	consistent := named.HasText() && named.Equal(declared)
	if checks.ReceiptConsistency.note(consistent); !consistent {
		c.attestation = append(c.attestation, cer.Finding{Code: ReceiptHashMismatch, Pointer: r.at + "/" + hashName,
			Message: "the receipt is for another artifact", Expected: cer.Show(named), Observed: cer.Show(declared)})
	}
	if hasEnvelope {
		c.checkEnvelope(r, signer, seenAt)
	}
	passed := len(c.attestation) == before
	if !passed && hasProof {
		// The place of a forged or foreign receipt in the log says nothing about this artifact.
		c.verdict.Log, c.verdict.TimestampedAt = nil, ""
	}
	if !passed || c.verdict.Signer != nil {
		return
	}
	c.verdict.Signer, c.vouched = &signer, true
	switch log := c.verdict.Log; {
	case log == nil:
		c.verdict.Assurance = Signed
	case len(log.Witnesses) == 0:
		c.verdict.Assurance = Logged
	default:
		c.verdict.Assurance = Witnessed
	}
}

func (c *check) key(nodeID, kid, pointer string, seenAt time.Time) (attest.Key, bool) {
	key, fault := c.Key(nodeID, kid, seenAt)
	if fault != nil {
		c.fault(fault.Code, pointer, "%s", fault.Message)
	}
	return key, fault == nil
}

// Key finds a trusted key. A revoked one serves only if an outsider saw what it signed, at seenAt, before the revocation.
func (t Trust) Key(nodeID, kid string, seenAt time.Time) (attest.Key, *cer.Finding) {
	node, known := t.Keys[nodeID]
	key, found := node.Keys[kid]
	if found && key.Vouches(seenAt) {
		return key, nil
	}
	name := fmt.Sprintf(`key "%s" of node "%s"`, cer.Show(canon.Text(kid)), cer.Show(canon.Text(nodeID)))
	switch {
	case found:
		return key, &cer.Finding{Code: KeyRevoked, Message: name + " is revoked, and no trusted witness or time stamp shows its signature before that"}
	case known:
		return key, &cer.Finding{Code: KeyNotFound, Message: name + " is not among the trusted keys; if the node has rotated its keys, get its key document again"}
	}
	return key, &cer.Finding{Code: KeyNotFound, Message: name + " is not among the trusted keys, which have none of that node"}
}

// checkEnvelope checks NexArt's second signature, in today's form and in the older one.
func (c *check) checkEnvelope(r receipt, signer attest.Signer, seenAt time.Time) {
	outcome := &c.verdict.Checks.VerificationEnvelope
	at := r.holderAt + "/verificationEnvelope"
	envelope, signature := r.holder.Get("verificationEnvelope"), r.holder.Get("verificationEnvelopeSignature").Text()
	if envelope.Kind() != canon.Object || signature == "" {
		c.fault(AttestationMissing, at, "the verification envelope or its signature is missing")
		outcome.note(false)
		return
	}
	attestation, kid := envelope.Get("attestation"), signer.KeyID
	if named := attestation.Get("kid"); named.HasText() {
		kid = named.Text()
	}
	key, ok := c.key(signer.NodeID, kid, at, seenAt)
	if !ok {
		outcome.note(false)
		return
	}
	if key.Revoked {
		// The log holds only the receipt, so whoever took the key could have made the envelope since.
		return
	}
	if key.Verify(attest.EnvelopePayload(attestation, c.artifact), signature) {
		for _, name := range attest.EnvelopeMembers {
			c.cover(at + "/attestation/" + name)
		}
		c.cover(at + "Signature")
		outcome.note(true)
		return
	}
	var old canon.Writer
	old.Object("", canon.Field{Name: "attestation", JSON: attestation.Bytes()}, canon.Field{Name: "bundle", JSON: c.artifact.Bytes()},
		canon.Field{Name: "envelopeType", JSON: envelope.Get("envelopeType").Bytes()})
	if key.Verify(old.Bytes(), signature) {
		c.cover(at+"/attestation", at+"/envelopeType", at+"Signature", c.at)
		outcome.note(true)
		return
	}
	c.fault(InvalidSignature, at+"Signature", "the signature is not that of the trusted key over this envelope and record")
	outcome.note(false)
}
