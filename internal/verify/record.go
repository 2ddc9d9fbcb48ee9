package verify

import (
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
	if !given.Exists() {
		return
	}
	c.cover("/contextInfo")
	if derived := cer.ContextInfo(cer.SignalsOf(c.artifact)); !derived.Equal(given) {
		c.integrity = append(c.integrity, cer.Finding{Code: cer.ContextHashMismatch, Pointer: "/contextInfo",
			Message: "contextInfo does not describe the record's signals", Expected: cer.Show(given), Observed: cer.Show(derived)})
	}
}

// checkOpening holds a disclosed value, given to the verifier or placed beside
// its salt in the package, against the record's commitment.
func (c *check) checkOpening(field string, value canon.Value) {
	opening := c.root.Get("openings").Get(field)
	if !value.Exists() && !opening.Get("value").Exists() {
		return
	}
	at := "/openings/" + field
	c.cover(at + "/salt")
	if !value.Exists() {
		value = opening.Get("value")
		c.cover(at + "/value")
	}
	if fault := cer.CheckOpening(c.artifact, field, opening.Get("salt").Text(), value); fault != nil {
		fault.Pointer = at
		c.integrity = append(c.integrity, *fault)
		return
	}
	c.verdict.Disclosed = append(c.verdict.Disclosed, field)
}
