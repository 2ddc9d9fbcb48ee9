package nexart

import (
	"net/http"

	"certd/internal/attest"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/notary"
	"certd/internal/web"
)

func (a *routes) attest(c *web.Call) error {
	data, err := c.Text(a.Limits.RecordBytes)
	if err != nil {
		return err
	}
	request, err := a.Limits.BareRecord(data)
	if err != nil {
		return asInvalidBundle(err)
	}
	p, err := a.Seal(c.Context(), c.Key, request)
	if err != nil {
		return asInvalidBundle(err)
	}
	return a.sendAttested(c, p, false)
}

func (a *routes) draft(c *web.Call) (cer.Draft, error) {
	retryID, err := c.RetryID()
	if err != nil {
		return cer.Draft{}, err
	}
	data, err := c.Text(a.Limits.RecordBytes)
	if err != nil {
		return cer.Draft{}, err
	}
	return a.Limits.NexArtExecution(data, retryID)
}

func (a *routes) certify(c *web.Call) error {
	draft, err := a.draft(c)
	if err != nil {
		return err
	}
	p, err := a.Seal(c.Context(), c.Key, intake.Record{Draft: draft})
	if err != nil {
		return err
	}
	return a.sendAttested(c, p, true)
}

func (a *routes) create(c *web.Call) error {
	draft, err := a.draft(c)
	if err != nil {
		return err
	}
	record, err := a.Preview(c.Key, draft)
	if err != nil {
		return err
	}
	w := canon.NewWriter(len(record.JSON) + 320)
	w.BeginObject("")
	w.Bool("ok", true)
	w.Digest("certificateHash", record.Hash)
	record.Openings.Write(&w)
	w.Raw("cer", record.JSON)
	w.EndObject()
	return c.Send(http.StatusOK, jsonType, w.Bytes())
}

// sendAttested replies as NexArt's node does: a package, its envelope, and the receipt's members under several more names.
func (a *routes) sendAttested(c *web.Call, p notary.Package, withRecord bool) error {
	e, err := a.Envelope(c.Key, p)
	if err != nil {
		return err
	}
	w := canon.NewWriter(4096)
	repeat := func(names ...string) {
		for _, name := range names {
			w.Raw(name, e.Receipt.Get(name).Bytes())
		}
	}
	w.BeginObject("")
	w.Bool("ok", true)
	p.WriteMembers(&w)
	repeat("attestationId", "attestorKeyId", "nodeRuntimeHash", "protocolVersion")
	w.String("bundleType", cer.BundleType)
	w.Raw("issuedAt", e.Receipt.Get("attestedAt").Bytes())
	w.Raw("kid", e.Receipt.Get("attestorKeyId").Bytes())

	w.BeginObject("attestation")
	repeat("attestationId", "attestedAt", "certificateHash", "nodeRuntimeHash", "protocolVersion")
	w.String("bundleType", cer.BundleType)
	w.Strings("checks", []string{"snapshot_hashes", "certificate_hash"})
	w.Raw("requestId", e.Receipt.Get("attestationId").Bytes())
	w.Bool("verified", true)
	w.EndObject()

	w.BeginObject("timestamp")
	w.Raw("provider", e.Receipt.Get("nodeId").Bytes())
	w.String("status", "ok")
	w.Raw("type", e.Receipt.Get("timestampType").Bytes())
	w.EndObject()

	writeEnvelope(&w, e)
	w.String("verificationUrl", c.Origin()+"/console/records/"+p.Hash.String())
	c.Header().Set("X-Certificate-Hash", p.Hash.String())
	if !withRecord {
		w.EndObject()
		return c.Send(http.StatusOK, jsonType, w.Bytes())
	}
	w.Raw("createdAt", e.Record.Get("createdAt").Bytes())
	w.String("signatureB64Url", attest.Encode(p.Signature))
	w.String("requestId", c.ID)
	w.Name(p.ArtifactName())
	return c.Send(http.StatusOK, jsonType, w.Bytes(), p.Artifact, []byte("}"))
}

func writeEnvelope(w *canon.Writer, e notary.Envelope) {
	var signed []string
	for _, field := range cer.EnvelopeFields(e.Record) {
		if len(field.JSON) > 0 {
			signed = append(signed, field.Name)
		}
	}
	w.BeginObject("verificationEnvelope")
	w.String("algorithm", algorithm)
	w.Raw("attestation", e.Attestation.Bytes())
	w.String("canonicalization", "jcs")
	w.String("envelopeType", "nexart.verification.envelope.v2")
	w.Raw("kid", e.Attestation.Get("kid").Bytes())
	w.String("scope", "whitelist")
	w.BeginObject("signedFields")
	w.Strings("attestation", attest.EnvelopeMembers)
	w.Strings("bundle", signed)
	w.EndObject()
	w.String("specVersion", "v0.16.1")
	w.EndObject()
	w.String("verificationEnvelopeSignature", attest.Encode(e.Signature))
}

func (a *routes) register(c *web.Call) error {
	data, err := c.File(a.Limits.BundleBytes)
	if err != nil {
		return err
	}
	request, err := a.Limits.BareProject(data)
	if err != nil {
		return asInvalidBundle(err)
	}
	p, err := a.Register(c.Context(), c.Key, request)
	if err != nil {
		return asInvalidBundle(err)
	}
	receipt, _ := canon.Parse(p.Receipt) // a damaged receipt fails at the caller's verifier
	signature := attest.Encode(p.Signature)

	var w canon.Writer
	w.BeginObject("")
	w.Bool("ok", true)
	w.Digest("projectHash", p.Hash)
	w.Raw("registrationId", receipt.Get("attestationId").Bytes())
	w.Raw("registeredAt", receipt.Get("attestedAt").Bytes())
	w.Raw("nodeReceipt", receipt.With("signature", canon.Text(signature).Bytes()))
	w.BeginObject("receipt")
	w.String("alg", algorithm)
	w.Raw("kid", receipt.Get("attestorKeyId").Bytes())
	w.String("sig", signature)
	w.EndObject()
	w.EndObject()
	return c.Send(http.StatusOK, jsonType, w.Bytes())
}
