package api

import (
	"net/http"

	"certd/internal/intake"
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
	verdict, err := v.File(data)
	if err != nil {
		return intake.Unreadable(err)
	}
	if aief {
		return c.JSON(http.StatusOK, verdict.AIEF())
	}
	return c.JSON(http.StatusOK, verdict)
}
