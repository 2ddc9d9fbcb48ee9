package console

import (
	"fmt"
	"slices"
	"strings"

	"certd/internal/auth"
	"certd/internal/cer"
	"certd/internal/notary"
	"certd/internal/verify"
)

// A tone is how good a piece of news is. The style sheet gives each its own colour and shape.
type tone string

const (
	good    tone = "good"
	caution tone = "caution"
	bad     tone = "bad"
	neutral tone = "neutral"
)

// A badge is a few words in a tone.
type badge struct {
	Tone tone
	Text string
}

// A report is a verdict in plain words.
type report struct {
	badge
	Summary     string
	Checks      []check
	Findings    few[cer.Finding]
	Signer      facts
	Unprotected few[string]
	CheckedAt   string
}

type check struct {
	Name    string
	Outcome badge
	Meaning string
}

const mostListed = 50

func headline(level verify.Assurance) badge {
	switch level {
	case verify.Integrity:
		return badge{caution, "Unsigned: only its hashes agree"}
	case verify.Signed:
		return badge{good, "Verified: signed"}
	case verify.Logged:
		return badge{good, "Verified: signed and logged"}
	case verify.Witnessed:
		return badge{good, "Verified: signed, logged and witnessed"}
	}
	return badge{bad, "Verification failed"}
}

func checked(name string, outcome verify.Outcome, passed, failed, skipped string) check {
	switch outcome {
	case verify.Pass:
		return check{name, badge{good, "Passed"}, passed}
	case verify.Fail:
		return check{name, badge{bad, "Failed"}, failed}
	}
	return check{name, badge{neutral, "Not checked"}, skipped}
}

func newReport(level verify.Assurance, summary, checkedAt string) *report {
	title := headline(level)
	return &report{badge: title, Summary: sentence(strings.TrimPrefix(summary, title.Text+": ")), CheckedAt: checkedAt}
}

func describeVerdict(v *verify.Verdict) *report {
	r := newReport(v.Assurance, v.Summary, v.VerifiedAt)
	r.Findings, r.Unprotected, r.Checks = firstOf(v.Findings, mostListed), firstOf(v.Unprotected, mostListed), describeChecks(v)
	if s := v.Signer; s != nil {
		if s.AttestedAt != "" {
			r.Summary = strings.Replace(r.Summary, " at "+s.AttestedAt, " on "+when(s.AttestedAt), 1)
		}
		r.Signer.text("Signed by node", s.NodeID)
		r.Signer.text("Tenant", s.Tenant)
		r.Signer.text("Requested by key", s.Principal)
		r.Signer.text("Signed at", when(s.AttestedAt))
		r.Signer.text("Node’s own event", s.Event)
	}
	if v.Log != nil {
		r.Signer.text("Log entry", fmt.Sprintf("%d in %s", v.Log.Index, v.Log.Origin))
		r.Signer.text("Witnessed by", strings.Join(v.Log.Witnesses, ", "))
	}
	r.Signer.text("Time-stamped at", when(v.TimestampedAt))
	r.Signer.text("Disclosed and matching", strings.Join(v.Disclosed, ", "))
	return r
}

func describeChecks(v *verify.Verdict) []check {
	witnessed := verify.Skipped
	if v.Log != nil && len(v.Log.Witnesses) > 0 {
		witnessed = verify.Pass
	}
	signed := "A trusted node signed the receipt."
	if v.Checks.BundleIntegrity == verify.Fail {
		signed = "The receipt is genuine, but it does not vouch for this content."
	}
	checks := []check{
		checked("Content", v.Checks.BundleIntegrity, "The content matches its hashes.",
			"The content does not match its hashes or its format.", "There was no content to check."),
		checked("Signature", v.Checks.NodeSignature, signed,
			"No trusted key signed the receipt as it stands.", "No signature was checked."),
		checked("Receipt", v.Checks.ReceiptConsistency, "The receipt names the hash that the file declares.",
			"The receipt is for something else.", "No receipt was checked."),
		checked("Log", v.Checks.LogInclusion, "The receipt is in the node’s append-only log.",
			"The proof from the log does not hold.", "No proof from the log was checked."),
		checked("Witness", witnessed, "An outside witness cosigned the log.", "", "No trusted witness has cosigned it."),
	}
	if v.Checks.VerificationEnvelope != verify.Skipped {
		checks = append(checks, checked("Envelope", v.Checks.VerificationEnvelope, "The second signature, over the record itself, holds.",
			"The second signature, over the record itself, does not hold.", ""))
	}
	// Anyone can make hashes agree, and a signature says nothing of changed content: neither gets the colour of a pass.
	for i, c := range checks {
		if c.Outcome.Tone == good && (v.Signer == nil || !v.OK) {
			checks[i].Outcome.Tone = neutral
		}
	}
	return checks
}

// verifyStored checks a package from the database as an outsider would, requiring this tenant's signature.
func (s *console) verifyStored(key *auth.Key, p notary.Package) (*verify.Verdict, error) {
	v := s.Verifier()
	v.Require, v.Tenant = verify.Signed, key.Tenant.Name
	verdict, err := v.File(p.JSON())
	if err != nil {
		return nil, fmt.Errorf("read entry %d: %w", p.LogIndex, err)
	}
	// The page shows the position that the proof gives, not the package's copy of it.
	verdict.Unprotected = slices.DeleteFunc(verdict.Unprotected, func(pointer string) bool { return strings.HasSuffix(pointer, "/logIndex") })
	return verdict, nil
}

// stepBadge says what holds of a step, which is no more than holds of the project around it.
func stepBadge(project *verify.Verdict, step verify.StepVerdict) badge {
	switch {
	case !step.OK:
		return badge{bad, "Failed"}
	case step.Erased:
		return badge{neutral, "Erased"}
	case project.Assurance.Below(verify.Signed):
		return badge{neutral, "Hashes agree"}
	}
	return badge{good, "Verified"}
}
