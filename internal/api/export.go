package api

import (
	"certd/internal/evidence"
	"certd/internal/web"
)

func (a *api) export(c *web.Call) error { return evidence.Export(c, a.Notary) }
