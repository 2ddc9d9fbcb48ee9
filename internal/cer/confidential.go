package cer

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"certd/internal/canon"
)

// Openings are the salts, in hex, with which a confidential record's input and output can be disclosed.
type Openings struct{ Input, Output string }

// Write adds the openings, if there are any, to an open object.
func (o *Openings) Write(w *canon.Writer) {
	if o != nil {
		w.BeginObject("openings")
		w.Object("input", canon.Field{Name: "salt", JSON: canon.Text(o.Input).Bytes()})
		w.Object("output", canon.Field{Name: "salt", JSON: canon.Text(o.Output).Bytes()})
		w.EndObject()
	}
}

// A Salter derives the salt for a field's canonical value.
type Salter func(executionID, field string, value []byte) []byte

func commitment(salt []byte, value canon.Value) string {
	mac := hmac.New(sha256.New, salt)
	mac.Write(value.Bytes())
	return "hmac-sha256:" + hex.EncodeToString(mac.Sum(nil))
}

// Concealed reports whether a snapshot holds a commitment in place of its input or output.
func Concealed(snapshot canon.Value, field string) bool {
	return snapshot.Get(field).Get("_redacted").True() && snapshot.Get("protocolVersion").Is(Protocol131)
}

// conceal replaces the content by a commitment to it, and returns the salt.
// Content that was given only as a hash keeps that hash, and has no salt.
func (content *Content) conceal(salter Salter, executionID, field string) string {
	if !content.Exists() {
		return ""
	}
	salt := salter(executionID, field, content.Bytes())
	var w canon.Writer
	w.BeginObject("")
	w.Bool("_redacted", true)
	w.String("commitment", commitment(salt, content.Value))
	w.String("commitmentScheme", "hmac-sha256-v1")
	w.String("mode", string(Confidential))
	w.EndObject()
	content.Value = w.Value()
	if len(content.Quoted) > 0 {
		content.Quoted = []string{""} // pointers would give away the content's names
	}
	return hex.EncodeToString(salt)
}

// CheckOpening returns a fault unless value and salt give the record's commitment for field, "input" or "output".
func CheckOpening(record canon.Value, field, salt string, value canon.Value) *Finding {
	fault := &Finding{Code: InputHashMismatch}
	if field == "output" {
		fault.Code = OutputHashMismatch
	}
	snapshot := record.Get("snapshot")
	declared := snapshot.Get(field).Get("commitment")
	// A null was sealed as text, and the record says so.
	if value.Kind() == canon.Null && slices.Contains(snapshot.Get("capture").Get("stringified").Texts(), "/snapshot/"+field) {
		value = canon.Text("null")
	}
	raw, err := hex.DecodeString(salt)
	switch {
	case !declared.HasText() || !Concealed(snapshot, field):
		fault.Message = "a value was disclosed, but the record's " + field + " is not confidential"
	case err != nil || len(raw) != sha256.Size || hex.EncodeToString(raw) != salt:
		fault.Message = "the disclosed " + field + " cannot be checked without its salt, which the reply to sealing has under openings"
	case declared.Text() != commitment(raw, value):
		fault.Message = "the disclosed " + field + " is not the one that the record commits to"
		fault.Expected, fault.Observed = Show(declared), commitment(raw, value)
	default:
		return nil
	}
	return fault
}
