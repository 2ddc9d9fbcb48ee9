package nexart

import (
	"net/http"
	"slices"
	"strings"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/project"
	"certd/internal/refusal"
	"certd/internal/verify"
	"certd/internal/web"
)

// verdict verifies a body of {bundle}, which must not be of the type that the other route is for.
func (a *routes) verdict(c *web.Call, otherType, otherRoute string) (*verify.Verdict, canon.Value, error) {
	data, err := c.File(a.Limits.BundleBytes)
	if err != nil {
		return nil, canon.Value{}, err
	}
	v := a.Verifier()
	doc, err := v.Read(data)
	bundle := doc.Get("bundle")
	switch {
	case err != nil:
		return nil, bundle, intake.Unreadable(err)
	case bundle.Kind() != canon.Object || doc.Len() > 1:
		// With a second artifact beside it, a verdict could be taken for the wrong one's.
		return nil, bundle, refusal.Invalid.New(`the body must be {"bundle": {…}} and nothing else; POST /verify takes a whole package`)
	case bundle.Get("bundleType").Is(otherType):
		return nil, bundle, invalidBundle.New("this is a %s; send it to %s", otherType, otherRoute).At("/bundle/bundleType")
	}
	return v.Document(doc), bundle, nil
}

func (a *routes) verifyProject(c *web.Call) error {
	verdict, _, err := a.verdict(c, cer.BundleType, "/v1/cer/verify")
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, verdict)
}

type recordVerdict struct {
	Status     string   `json:"status"`
	ReasonCode cer.Code `json:"reasonCode"`
	Checks     struct {
		Structure       string `json:"structure"`
		CertificateHash string `json:"certificateHash"`
		InputHash       string `json:"inputHash"`
		OutputHash      string `json:"outputHash"`
		Signature       string `json:"signature"`
	} `json:"checks"`
	ComputedCertificateHash *string `json:"computedCertificateHash"`
	Classification          string  `json:"classification"`
}

const pass, fail, skipped = "pass", "fail", "skipped"

func (a *routes) verifyRecord(c *web.Call) error {
	v, bundle, err := a.verdict(c, project.BundleType, "/v1/project-bundle/verify")
	if err != nil {
		return err
	}
	outcome := func(codes ...cer.Code) string {
		if slices.ContainsFunc(v.Findings, func(f cer.Finding) bool { return slices.Contains(codes, f.Code) }) {
			return fail
		}
		return pass
	}
	reply := recordVerdict{Status: strings.ToLower(v.Status), ReasonCode: v.Code, Classification: v.Status}
	checks := &reply.Checks
	checks.Structure = outcome(cer.CanonicalizationError, cer.SchemaError, cer.InvalidSHA256Format)
	checks.CertificateHash, checks.InputHash, checks.OutputHash = skipped, skipped, skipped
	if checks.Signature = strings.ToLower(string(v.Checks.NodeSignature)); v.Checks.ReceiptConsistency == verify.Fail || v.Checks.VerificationEnvelope == verify.Fail {
		checks.Signature = fail
	}
	if checks.Structure == fail {
		return c.JSON(http.StatusOK, reply)
	}

	checks.CertificateHash, reply.ComputedCertificateHash = pass, &v.CertificateHash
	for _, f := range v.Findings {
		if f.Code == cer.CertificateHashMismatch || f.Code == cer.ContextNotProtected {
			checks.CertificateHash, reply.ComputedCertificateHash = fail, &f.Observed
		}
	}
	held := func(name string) bool {
		return bundle.Get("snapshot").Get(name).Exists() && !cer.Concealed(bundle.Get("snapshot"), name)
	}
	if held("input") {
		checks.InputHash = outcome(cer.InputHashMismatch, cer.SnapshotHashMismatch)
	}
	if held("output") {
		checks.OutputHash = outcome(cer.OutputHashMismatch, cer.SnapshotHashMismatch)
	}
	return c.JSON(http.StatusOK, reply)
}
