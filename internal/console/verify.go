package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"certd/internal/cer"
	"certd/internal/evidence"
	"certd/internal/verify"
	"certd/internal/web"
)

type verifyPage struct {
	// Unreadable is why there is no verdict.
	Unreadable string
	Report     *report
	File       facts
	Steps      few[stepRow]
	// Export is set for a pack or a JSON Lines export, whose summary names the signer.
	Export   bool
	Erasures few[evidence.ErasureNote]
}

func (s *console) verifyForm(c *web.Call) error {
	return render(c, http.StatusOK, "verify", "Verify a file", verifyPage{})
}

func (s *console) verifyUpload(c *web.Call) error {
	page, err := s.verifyFile(c)
	if refused := refusalOf(err); refused != nil {
		return render(c, refused.Status, "verify", "Unreadable", verifyPage{Unreadable: strings.Replace(refused.Detail, "the body", "the file", 1)})
	} else if err != nil {
		return err
	}
	return render(c, http.StatusOK, "verify", page.Report.Text, page)
}

func (s *console) verifyFile(c *web.Call) (verifyPage, error) {
	data, err := c.Upload(s.Limits.BundleBytes, "file", "text")
	if err != nil {
		return verifyPage{}, err
	}
	pack, verdict, err := evidence.VerifyUpload(data, s.Verifier(), s.Limits.BundleBytes)
	if err != nil {
		return verifyPage{}, err
	} else if pack != nil {
		return describePack(pack), nil
	}
	page := verifyPage{Report: describeVerdict(verdict), Steps: verdictSteps(verdict)}
	page.File.text("Format", verdict.BundleType)
	page.File.code("Declared hash", cmp.Or(verdict.ProjectHash, verdict.CertificateHash))
	page.File.text("Content", map[cer.ContentMode]string{
		cer.HashOnly:     "Holds only the hash of some content",
		cer.Confidential: "Holds only a commitment to some content",
	}[verdict.ContentMode])
	return page, nil
}

// verdictSteps lists a project's steps, the failed ones first so that no limit hides them.
func verdictSteps(v *verify.Verdict) few[stepRow] {
	var failed, others []stepRow
	for i, step := range v.Steps {
		row := stepRow{Number: i + 1, ID: step.StepID, Label: step.StepLabel, Verdict: stepBadge(v, step), ErasedAt: step.ErasedAt}
		if step.OK {
			others = append(others, row)
		} else {
			failed = append(failed, row)
		}
	}
	return firstOf(slices.Concat(failed, others), stepsPerPage)
}
