package cer

import (
	"fmt"
	"strings"

	"certd/internal/canon"
	"certd/internal/prose"
)

// A Code names a kind of fault in an artifact.
type Code string

// The codes for a record. The names are NexArt's.
const (
	CanonicalizationError   Code = "CANONICALIZATION_ERROR"
	SchemaError             Code = "SCHEMA_ERROR"
	InvalidSHA256Format     Code = "INVALID_SHA256_FORMAT"
	SnapshotHashMismatch    Code = "SNAPSHOT_HASH_MISMATCH"
	InputHashMismatch       Code = "INPUT_HASH_MISMATCH"
	OutputHashMismatch      Code = "OUTPUT_HASH_MISMATCH"
	CertificateHashMismatch Code = "CERTIFICATE_HASH_MISMATCH"
	ContextNotProtected     Code = "CONTEXT_NOT_PROTECTED"
	ContextHashMismatch     Code = "CONTEXT_HASH_MISMATCH"
)

// A Finding is one fault. For a hash, Expected is what the file declares and
// Observed is what its content gives.
type Finding struct {
	Code     Code   `json:"code"`
	Pointer  string `json:"pointer"`
	Message  string `json:"message"`
	Expected string `json:"expected"`
	Observed string `json:"observed"`
	// Unsupported marks a schema error that is an unknown type or version.
	Unsupported bool `json:"-"`
	// Missing marks a schema error that is an absent member.
	Missing bool `json:"-"`
}

// Findings is a list of faults, the decisive one first.
type Findings []Finding

// Show returns v for a finding, short enough to read.
func Show(v canon.Value) string {
	text := v.Bytes()
	switch v.Kind() {
	case canon.Absent:
		return "(missing)"
	case canon.String:
		text = text[1 : len(text)-1]
	}
	const most = 160
	return prose.Clip(most, string(text[:min(len(text), most+1)]))
}

// Schema adds that the value v at pointer is not what the format wants.
func (f *Findings) Schema(pointer, want string, v canon.Value) {
	*f = append(*f, Finding{Code: SchemaError, Pointer: pointer, Expected: want, Observed: Show(v), Missing: !v.Exists(),
		Message: fmt.Sprintf("%s must be %s", pointer[strings.LastIndexByte(pointer, '/')+1:], want)})
}

// RequireText adds a finding for each named member that is not a non-empty string.
func (f *Findings) RequireText(object canon.Value, at string, names ...string) {
	for _, name := range names {
		if v := object.Get(name); !v.HasText() {
			f.Schema(at+"/"+name, "a non-empty string", v)
		}
	}
}

// RequireConstant adds a finding unless the named member is one of known.
func (f *Findings) RequireConstant(object canon.Value, at, name string, known ...string) {
	v := object.Get(name)
	for _, s := range known {
		if v.Is(s) {
			return
		}
	}
	f.Schema(at+"/"+name, `"`+strings.Join(known, `" or "`)+`"`, v)
	(*f)[len(*f)-1].Unsupported = v.Exists()
}

// Mismatch adds that a declared hash is not the computed one.
func (f *Findings) Mismatch(code Code, pointer, message string, declared canon.Value, computed canon.Digest) {
	*f = append(*f, Finding{Code: code, Pointer: pointer, Message: message, Expected: Show(declared), Observed: computed.String()})
}

// Under returns the findings as seen from a file that holds the artifact at pointer.
func (f Findings) Under(pointer string) Findings {
	var moved Findings
	for _, finding := range f {
		finding.Pointer = pointer + finding.Pointer
		moved = append(moved, finding)
	}
	return moved
}
