package verify

import (
	"fmt"
	"slices"

	"certd/internal/attest"
	"certd/internal/cer"
	"certd/internal/project"
)

// The codes for receipts, the log and what was required, beside those of cer and project.
const (
	OK                  cer.Code = "OK"
	AttestationMissing  cer.Code = "ATTESTATION_MISSING"
	KeyNotFound         cer.Code = "ATTESTATION_KEY_NOT_FOUND"
	KeyRevoked          cer.Code = "KEY_REVOKED"
	InvalidSignature    cer.Code = "ATTESTATION_INVALID_SIGNATURE"
	ReceiptHashMismatch cer.Code = "RECEIPT_HASH_MISMATCH"
	LogProofInvalid     cer.Code = "LOG_PROOF_INVALID"
	WrongTenant         cer.Code = "WRONG_TENANT"
	AssuranceTooLow     cer.Code = "ASSURANCE_TOO_LOW"
)

// attestationOrder ranks the codes that come after those of the artifact itself.
var attestationOrder = []cer.Code{AttestationMissing, KeyNotFound, KeyRevoked, InvalidSignature, ReceiptHashMismatch, LogProofInvalid}

// Assurance says how much a pass means.
type Assurance string

// The levels of assurance, weakest first.
const (
	None      Assurance = "none"      // the file failed
	Integrity Assurance = "integrity" // the hashes agree, but anyone could have made the file
	Signed    Assurance = "signed"    // a trusted node signed a receipt for it
	Logged    Assurance = "logged"    // and that receipt is in the node's log
	Witnessed Assurance = "witnessed" // under a checkpoint that a trusted witness cosigned
)

var levels = []Assurance{None, Integrity, Signed, Logged, Witnessed}

// Below reports whether a is weaker than other.
func (a Assurance) Below(other Assurance) bool {
	return slices.Index(levels, a) < slices.Index(levels, other)
}

// UnmarshalText reads a level that can be required.
func (a *Assurance) UnmarshalText(text []byte) error {
	if !slices.Contains(levels[1:], Assurance(text)) {
		return fmt.Errorf("must be one of %s, %s, %s or %s", Integrity, Signed, Logged, Witnessed)
	}
	*a = Assurance(text)
	return nil
}

// Outcome is the result of one check.
type Outcome string

// The outcomes. Skipped means that there was nothing to check.
const (
	Pass    Outcome = "PASS"
	Fail    Outcome = "FAIL"
	Skipped Outcome = "SKIPPED"
)

// note records one more result of a check. A failure is never undone.
func (o *Outcome) note(passed bool) {
	if !passed {
		*o = Fail
	} else if *o != Fail {
		*o = Pass
	}
}

// Checks are the outcomes by layer.
type Checks struct {
	BundleIntegrity      Outcome `json:"bundleIntegrity"`
	NodeSignature        Outcome `json:"nodeSignature"`
	ReceiptConsistency   Outcome `json:"receiptConsistency"`
	VerificationEnvelope Outcome `json:"verificationEnvelope"`
	LogInclusion         Outcome `json:"logInclusion"`
}

// adoptFailures fails each check that the receipt of a step failed. One that it passed says nothing about the project.
func (c *Checks) adoptFailures(step Checks) {
	if step.NodeSignature == Fail {
		c.NodeSignature = Fail
	}
	if step.ReceiptConsistency == Fail {
		c.ReceiptConsistency = Fail
	}
	if step.VerificationEnvelope == Fail {
		c.VerificationEnvelope = Fail
	}
}

// A Verdict says exactly what holds of a file.
type Verdict struct {
	OK          bool            `json:"ok"`
	Status      string          `json:"status"`
	Code        cer.Code        `json:"code"`
	Assurance   Assurance       `json:"assurance"`
	Summary     string          `json:"summary"`
	Errors      []string        `json:"errors"`
	ReasonCodes []string        `json:"reasonCodes"`
	Findings    cer.Findings    `json:"findings"`
	Unprotected []string        `json:"unprotected"`
	ContentMode cer.ContentMode `json:"contentMode,omitempty"`
	// Disclosed names the confidential fields whose value was shown and matches its commitment.
	Disclosed []string       `json:"disclosed,omitempty"`
	Checks    Checks         `json:"checks"`
	Signer    *attest.Signer `json:"signer,omitempty"`
	Log       *Inclusion     `json:"log,omitempty"`
	// TimestampedAt is when a trusted authority saw a checkpoint that holds the receipt.
	TimestampedAt string `json:"timestampedAt,omitempty"`

	BundleType      string        `json:"bundleType,omitempty"`
	CertificateHash string        `json:"certificateHash,omitempty"`
	ProjectHash     string        `json:"projectHash,omitempty"`
	Steps           []StepVerdict `json:"steps,omitzero"`
	Envelope        *Envelope     `json:"envelope,omitempty"`

	VerifiedAt string `json:"verifiedAt"`
	Verifier   string `json:"verifier"`
}

// Inclusion is where a proof places the receipt.
type Inclusion struct {
	Origin    string   `json:"origin"`
	Index     int64    `json:"index"`
	Size      int64    `json:"size"`
	Witnesses []string `json:"witnesses,omitempty"`
}

// A StepVerdict is the verdict on one step of a project.
type StepVerdict struct {
	StepID    string `json:"stepId"`
	StepLabel string `json:"stepLabel"`
	Sequence  int64  `json:"sequence"`
	// OK covers both the record and how it fits the registry.
	OK     bool `json:"ok"`
	Erased bool `json:"erased,omitzero"`
	// ErasedAt is the time on the erasure's receipt.
	ErasedAt string `json:"erasedAt,omitempty"`
	// Detailed is the verdict on the record alone, or nil if there is none.
	Detailed *Verdict `json:"detailed"`
}

// Envelope sums up a project apart from its receipt.
type Envelope struct {
	OK               bool     `json:"ok"`
	Code             cer.Code `json:"code"`
	Errors           []string `json:"errors"`
	ProjectHashValid bool     `json:"projectHashValid"`
	StructuralValid  bool     `json:"structuralValid"`
	TotalSteps       int      `json:"totalSteps"`
	PassedSteps      int      `json:"passedSteps"`
	FailedSteps      int      `json:"failedSteps"`
}

// ErasedSteps counts the steps whose records are accounted for by an erasure.
func (v *Verdict) ErasedSteps() int {
	n := 0
	for _, step := range v.Steps {
		if step.Erased {
			n++
		}
	}
	return n
}

func codeOf(findings cer.Findings) cer.Code {
	if len(findings) == 0 {
		return OK
	}
	return findings[0].Code
}

func messagesOf(findings cer.Findings) []string {
	messages := make([]string, len(findings))
	for i, f := range findings {
		messages[i] = f.Message
	}
	return messages
}

// reasons maps a finding onto NexArt's reason codes and onto the reasons of the AIEF draft.
func reasons(f cer.Finding) (nexart, aief string) {
	switch f.Code {
	case cer.CanonicalizationError, cer.SchemaError, cer.InvalidSHA256Format:
		if f.Unsupported {
			return "SCHEMA_VERSION_UNSUPPORTED", "unsupportedSchema"
		}
		if f.Missing {
			return "BUNDLE_CORRUPTED", "protectedFieldMissing"
		}
		return "BUNDLE_CORRUPTED", "malformedArtifact"
	case project.StepRegistryMismatch:
		return "BUNDLE_HASH_MISMATCH", "incompleteArtifact"
	case project.ChainBroken:
		return "BUNDLE_HASH_MISMATCH", "chainBreakDetected"
	case AttestationMissing:
		return "NODE_SIGNATURE_MISSING", "incompleteArtifact"
	case KeyNotFound:
		return "NODE_SIGNATURE_INVALID", "verificationMaterialUnavailable"
	case KeyRevoked, InvalidSignature:
		return "NODE_SIGNATURE_INVALID", "signatureInvalid"
	case ReceiptHashMismatch, WrongTenant:
		return string(f.Code), "signatureInvalid"
	case LogProofInvalid:
		return string(f.Code), "integrityProofMismatch"
	case AssuranceTooLow:
		return string(f.Code), "verificationMaterialUnavailable"
	}
	return "BUNDLE_HASH_MISMATCH", "integrityProofMismatch"
}

// AIEF is a verdict in the shape of section 9 of the AIEF draft.
type AIEF struct {
	Result Outcome `json:"result"`
	Reason *string `json:"reason"`
	Checks struct {
		SchemaSupported   bool `json:"schemaSupported"`
		IntegrityValid    bool `json:"integrityValid"`
		ProtectedSetValid bool `json:"protectedSetValid"`
		ChainValid        bool `json:"chainValid"`
	} `json:"checks"`
}

// AIEF returns the verdict in that shape.
func (v *Verdict) AIEF() AIEF {
	var a AIEF
	a.Result.note(v.OK)
	seen := map[string]bool{}
	for i, f := range v.Findings {
		_, reason := reasons(f)
		if seen[reason] = true; i == 0 {
			a.Reason = &reason
		}
	}
	// A file too malformed to check has shown nothing to be valid.
	readable := !seen["unsupportedSchema"] && !seen["malformedArtifact"]
	a.Checks.SchemaSupported = readable
	a.Checks.IntegrityValid = v.Checks.BundleIntegrity == Pass
	a.Checks.ProtectedSetValid = readable && !seen["protectedFieldMissing"] && v.Code != cer.ContextNotProtected
	a.Checks.ChainValid = readable && !seen["chainBreakDetected"]
	return a
}
