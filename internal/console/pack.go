package console

import (
	"fmt"

	"certd/internal/evidence"
	"certd/internal/prose"
	"certd/internal/web"
)

func (s *console) export(c *web.Call) error { return evidence.Export(c, s.Notary) }

func describePack(v *evidence.PackVerdict) verifyPage {
	r := newReport(v.Assurance, v.Summary, v.VerifiedAt)
	for _, f := range firstOf(v.Findings, mostListed).Items {
		r.Findings.Items = append(r.Findings.Items, f.Finding)
	}
	r.Findings.More = int(v.Faults) - len(r.Findings.Items)
	page := verifyPage{Report: r, Export: true, Erasures: firstOf(v.Erasures, mostListed)}
	if !v.OK {
		return page
	}

	passed := badge{good, "Passed"}
	r.Checks = []check{{"Entries", passed, "Each is covered by a receipt that a trusted node signed."}}
	if v.Scope != nil {
		r.Checks = append(r.Checks, check{"Manifest", passed, "A trusted node signed the list of files, and each file matches it."},
			check{"Log", passed, "Each receipt is in the node’s append-only log."})
		page.File.text("Log", v.Origin)
		page.File.text("Range", v.Scope.Positions())
		page.File.text("Dates", v.Scope.Dates())
		page.File.text("Filter", v.Scope.Terms())
		page.File.text("Exported by key", v.ExportedBy)
		page.File.text("Exported at", when(v.ExportedAt))
	}
	complete := check{"Completeness", passed, "No entry of its range is missing."}
	if !v.Complete {
		complete.Outcome, complete.Meaning = badge{caution, "Not shown"}, "Only a pack that is filtered by nothing but dates can show that no entry was left out."
	}
	r.Checks = append(r.Checks, complete)

	n := v.Counts
	page.File.text("Holds", fmt.Sprintf("%s, %s and %s", prose.Count(n.Records, "record"), prose.Count(n.Projects, "project"), prose.Count(n.Events, "event")))
	if n.Unprotected > 0 {
		page.File.text("Unprotected", prose.Number(n.Unprotected)+" of them hold a part that their hash leaves out, such as meta")
	}
	return page
}
