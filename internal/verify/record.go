package verify

import (
	"slices"

	"certd/internal/canon"
	"certd/internal/cer"
)

func (c *check) checkRecord() {
	report := cer.Check(c.artifact)
	declared := c.artifact.Get("certificateHash")
	c.integrity, c.covered = report.Findings.Under(c.at), report.Covered
	c.verdict.ContentMode = report.Mode
	if declared.HasText() {
		c.verdict.CertificateHash = cer.Show(declared)
	}

	if !c.inner {
		c.checkRepeated("certificateHash", declared, cer.CertificateHashMismatch)
		c.checkContextInfo()
		c.checkOpening("input", c.Input)
		c.checkOpening("output", c.Output)
		c.checkReceipt(packageReceipt(c.root), "certificateHash", declared)
	}
	c.checkReceipt(metaReceipt(c.artifact, c.at), "certificateHash", declared)
}

func (c *check) checkContextInfo() {
	given := c.root.Get("contextInfo")
	if !present(given) {
		return
	}
	c.cover("/contextInfo")
	if derived := cer.ContextInfo(cer.SignalsOf(c.artifact)); !derived.Equal(given) {
		c.integrity = append(c.integrity, cer.Finding{Code: cer.ContextHashMismatch, Pointer: "/contextInfo",
			Message: "contextInfo does not describe the record's signals", Expected: cer.Show(given), Observed: cer.Show(derived)})
	}
}

// checkOpening holds each disclosed value, the one given to the verifier and
// the one beside its salt in the package, against the record's commitment.
func (c *check) checkOpening(field string, given canon.Value) {
	opening := c.root.Get("openings").Get(field)
	values := slices.DeleteFunc([]canon.Value{given, opening.Get("value")}, func(v canon.Value) bool { return !v.Exists() })
	if len(values) == 0 {
		return
	}
	at := "/openings/" + field
	c.cover(at+"/salt", at+"/value")
	for _, value := range values {
		if fault := cer.CheckOpening(c.artifact, field, opening.Get("salt").Text(), value); fault != nil {
			fault.Pointer = at
			c.integrity = append(c.integrity, *fault)
			return
		}
	}
	c.verdict.Disclosed = append(c.verdict.Disclosed, field)
}
