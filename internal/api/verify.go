package api

import (
	"net/http"

	"certd/internal/evidence"
	"certd/internal/intake"
	"certd/internal/refusal"
	"certd/internal/verify"
	"certd/internal/web"
)

func (a *api) verify(c *web.Call) error {
	q, v := c.Query(), a.Verifier()
	v.Require = verify.Assurance(q.OneOf("require", string(verify.Integrity), string(verify.Signed), string(verify.Logged), string(verify.Witnessed)))
	v.Tenant = q.Name("tenant")
	aief := q.OneOf("format", "aief") != ""
	if err := q.Close(); err != nil {
		return err
	}
	data, err := c.Upload(a.Limits.BundleBytes, "file")
	if err != nil {
		return err
	}
	if evidence.IsPack(data) {
		if aief {
			return refusal.BadRequest.New("the AIEF shape describes one artifact, and this is a pack; leave format out").At("/format")
		}
		verdict, err := evidence.VerifyUpload(data, v, a.Limits.BundleBytes)
		if err != nil {
			return err
		}
		return c.JSON(http.StatusOK, verdict)
	}
	verdict, err := v.File(data)
	if err != nil {
		return intake.Unreadable(err)
	}
	if aief {
		return c.JSON(http.StatusOK, verdict.AIEF())
	}
	return c.JSON(http.StatusOK, verdict)
}
