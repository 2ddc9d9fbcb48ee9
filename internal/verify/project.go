package verify

import (
	"slices"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/parallel"
	"certd/internal/project"
	"certd/internal/prose"
)

// maxStepFindings is how many faults inside steps are all told. After that each
// step tells only its first, so that a small file cannot make a huge verdict.
const maxStepFindings = 1000

func (c *check) checkProject() {
	declared := project.DeclaredHash(c.artifact)
	if declared.HasText() {
		c.verdict.ProjectHash = cer.Show(declared)
	}
	// Receipts come first, because what the steps may leave out depends on them.
	if !c.inner {
		c.checkReceipt(packageReceipt(c.root), "projectHash", declared)
	}
	if c.at != "" {
		c.checkReceipt(nodeReceipt(c.root, ""), "projectHash", declared)
	}
	c.checkReceipt(nodeReceipt(c.artifact, c.at), "projectHash", declared)
	erasedAt := c.checkErasures()

	report := project.Check(c.artifact, func(hash string) bool { return erasedAt[hash] != "" })
	c.covered = report.Covered
	steps := make([]StepVerdict, len(report.Steps))
	parallel.Each(len(steps), func(i int) { steps[i] = c.checkStep(report.Steps[i], erasedAt) })

	envelope := &Envelope{ProjectHashValid: report.HashValid, StructuralValid: report.StructuralValid, TotalSteps: len(steps)}
	var inSteps cer.Findings
	c.verdict.ContentMode = cer.Full
	for i, step := range steps {
		if step.OK {
			envelope.PassedSteps++
		}
		if step.Detailed != nil {
			inSteps = c.adoptStep(inSteps, report.Steps[i], step.Detailed)
		}
	}
	c.integrity = slices.Concat(report.Findings, inSteps, report.Chain).Under(c.at)
	envelope.FailedSteps = envelope.TotalSteps - envelope.PassedSteps
	envelope.OK, envelope.Code, envelope.Errors = len(c.integrity) == 0, codeOf(c.integrity), messagesOf(c.integrity)
	c.verdict.Steps, c.verdict.Envelope = steps, envelope
	c.checkRepeated("projectHash", declared, project.ProjectHashMismatch)
	if c.Input.Exists() || c.Output.Exists() {
		c.integrity = append(c.integrity, cer.Finding{Code: cer.SchemaError, Pointer: c.at,
			Message: "a value was disclosed, but this is a project; verify the package of the confidential record itself"})
	}
}

// within begins the check of a record that lies inside the file.
func (c *check) within(record canon.Value) check {
	inner := c.begin(file{root: record, artifact: record})
	inner.vouched, inner.inner = c.vouched, true
	return inner
}

func (c *check) checkStep(step project.Step, erasedAt map[string]string) StepVerdict {
	v := StepVerdict{StepID: prose.Whole(step.ID), StepLabel: prose.Whole(step.Entry.Get("stepLabel").Text()), OK: !step.Broken, Erased: step.Erased}
	v.Sequence, _ = step.Entry.Get("sequence").Int()
	if step.Erased {
		v.ErasedAt = erasedAt[step.Entry.Get("certificateHash").Text()]
	}
	if step.Record.Exists() {
		inner := c.within(step.Record)
		inner.run()
		v.Detailed = inner.finish()
		v.OK = v.OK && v.Detailed.OK
	}
	return v
}

// adoptStep carries what was found in a step's record over to the project.
func (c *check) adoptStep(findings cer.Findings, step project.Step, detailed *Verdict) cer.Findings {
	if len(findings) >= maxStepFindings && !detailed.OK {
		detailed.Findings, detailed.Errors = slices.Clone(detailed.Findings[:1]), slices.Clone(detailed.Errors[:1])
	}
	at := step.Pointer()
	for _, f := range detailed.Findings {
		f.Pointer, f.Message = at+f.Pointer, step.Name()+": "+f.Message
		findings = append(findings, f)
	}
	unprotected := detailed.Unprotected
	if len(unprotected) > 1 && len(unprotected)*len(at) > len(step.Record.Bytes()) {
		unprotected = []string{""} // naming each would outweigh the record
	}
	for _, pointer := range unprotected {
		c.verdict.Unprotected = append(c.verdict.Unprotected, c.at+at+pointer)
	}
	c.verdict.Checks.adoptFailures(detailed.Checks)
	if mode := detailed.ContentMode; mode != "" && mode != cer.Full && c.verdict.ContentMode != cer.Confidential {
		c.verdict.ContentMode = mode
	}
	return findings
}

// checkErasures returns when each record was erased, by its hash, going only
// by erasures that the project's own node and tenant signed.
func (c *check) checkErasures() map[string]string {
	signer, erasures := c.verdict.Signer, c.root.Get("erasures")
	if signer == nil || c.inner || erasures.Kind() != canon.Array {
		return nil
	}
	c.cover("/erasures")
	erasedAt, unprotected := map[string]string{}, []string{}
	for i, pkg := range erasures.Items() {
		at := canon.ItemPointer("/erasures", i)
		erasure, err := c.Erasure(pkg, signer.NodeID, signer.Tenant)
		if err != nil {
			unprotected = append(unprotected, at)
		}
		for _, hash := range erasure.Hashes {
			erasedAt[hash] = erasure.At
		}
		for _, pointer := range erasure.Unprotected {
			unprotected = append(unprotected, at+pointer)
		}
		// certd's own packages have one such member each, the logIndex.
		if len(unprotected) > maxListed+2*len(erasedAt) {
			unprotected = []string{"/erasures"}
			break
		}
	}
	c.verdict.Unprotected = append(c.verdict.Unprotected, unprotected...)
	return erasedAt
}
