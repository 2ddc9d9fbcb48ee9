package api

import (
	"net/http"

	"certd/internal/evidence"
	"certd/internal/refusal"
	"certd/internal/verify"
	"certd/internal/web"
)

func (a *api) verify(c *web.Call) error {
	q, v := c.Query(), a.Verifier()
	v.Require = web.Choice(q, "require", verify.Integrity, verify.Signed, verify.Logged, verify.Witnessed)
	v.Tenant = q.Name("tenant")
	aief := q.OneOf("format", "aief") != ""
	if err := q.Close(); err != nil {
		return err
	}
	data, err := c.Upload(a.Limits.BundleBytes, "file")
	if err != nil {
		return err
	}
	pack, verdict, err := evidence.VerifyUpload(data, v, a.Limits.BundleBytes)
	switch {
	case err != nil:
		return err
	case pack != nil && aief:
		return refusal.BadRequest.New("the AIEF shape describes one artifact, and this is an export of many; leave format out").At("/format")
	case pack != nil:
		return c.JSON(http.StatusOK, pack)
	case aief:
		return c.JSON(http.StatusOK, verdict.AIEF())
	}
	return c.JSON(http.StatusOK, verdict)
}
