// Package nexart serves the routes of NexArt's attestation node, so that its
// clients work with their nodeUrl pointed at certd. Each is a translation onto the notary.
package nexart

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/go-chi/chi/v5"

	"certd/internal/auth"
	"certd/internal/notary"
	"certd/internal/refusal"
	"certd/internal/web"
)

const (
	jsonType  = "application/json"
	algorithm = "Ed25519"
)

type routes struct{ *notary.Notary }

// Mount adds the routes to r, which must be under gate.Observe.
func Mount(r chi.Router, gate *web.Gate, n *notary.Notary) {
	a := &routes{n}
	sealing := func(h web.Handler) http.HandlerFunc { return gate.Serve(gate.Keyed(h, auth.Seal), writeError) }
	r.Post("/api/attest", sealing(a.attest))
	r.Post("/api/stamp", sealing(a.attest))
	r.Post("/v1/cer/ai/certify", sealing(a.certify))
	r.Post("/v1/cer/ai/create", sealing(a.create))
	r.Post("/v1/project-bundle/register", sealing(a.register))
	r.Post("/v1/cer/verify", gate.Serve(gate.Keyless(a.verifyRecord), writeError))
	r.Post("/v1/project-bundle/verify", gate.Serve(gate.Keyless(a.verifyProject), writeError))
	r.Get("/v1/cer/public", gate.Serve(gate.Keyed(a.lookUp), writeError))
}

func (a *routes) lookUp(c *web.Call) error {
	q := c.Query()
	hash, id := q.Hash("certificate_hash"), q.Name("execution_id")
	if (hash == nil) == (id == "") {
		q.Fault("certificate_hash", `or "execution_id" is required, but not both`)
	}
	err := q.Close()
	var p notary.Package
	switch {
	case err != nil:
	case hash != nil:
		p, err = a.Record(c.Context(), c.Key, *hash, false)
	default:
		p, err = a.RecordByID(c.Context(), c.Key, id)
	}
	if err != nil {
		return err
	}
	parts := p.Parts(false)
	return c.Send(http.StatusOK, jsonType, parts[:]...)
}

var invalidBundle = refusal.Kind{Status: http.StatusBadRequest, Code: "INVALID_BUNDLE"}

// asInvalidBundle gives NexArt's code to the refusal of a ready-made artifact, and keeps ours in the message.
func asInvalidBundle(err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok || refused.Status != http.StatusUnprocessableEntity {
		return err
	}
	invalid := invalidBundle.New("%s: %s", refused.Code, refused.Detail)
	invalid.Places = refused.Places
	return invalid
}

func writeError(c *web.Call, p web.Problem) {
	switch {
	case p.Code == invalidBundle.Code:
	case p.Status == http.StatusBadRequest, p.Status == http.StatusUnprocessableEntity:
		p.Status, p.Code = http.StatusBadRequest, "VALIDATION_ERROR"
	case p.Status == http.StatusServiceUnavailable:
		p.Code = "SERVICE_UNAVAILABLE"
	}
	details := make([]string, len(p.Errors))
	for i, place := range p.Errors {
		details[i] = cmp.Or(place.Pointer, "the body") + ": " + place.Detail
	}
	_ = c.JSON(p.Status, struct { // text alone always encodes
		Error     string   `json:"error"`
		Message   string   `json:"message"`
		Details   []string `json:"details"`
		RequestID string   `json:"requestId"`
	}{p.Code, p.Detail, details, p.RequestID})
}
