package api

import (
	"cmp"
	"net/http"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/store"
	"certd/internal/web"
)

func (a *api) register(c *web.Call) error {
	data, err := c.File(a.Limits.BundleBytes)
	if err != nil {
		return err
	}
	request, err := a.Limits.Project(data)
	if err != nil {
		return err
	}
	if request.TraceID != "" {
		p, err := a.BundleTrace(c.Context(), c.Key, request.TraceID, request.Title)
		return sendPackage(c, p, err)
	}
	p, err := a.Register(c.Context(), c.Key, request)
	return sendPackage(c, p, err)
}

func (a *api) getProject(c *web.Call) error {
	q := c.Query()
	proof, bare := q.Bool("proof"), q.OneOf("format", "package", "bundle") == "bundle"
	if proof && bare {
		q.Fault("proof", "needs a package to travel in, so it cannot go with format=bundle")
	}
	hash, err := c.HashParam()
	if err := cmp.Or(q.Close(), err); err != nil {
		return err
	}
	p, err := a.Project(c.Context(), c.Key, hash, proof)
	if err == nil && bare {
		return c.Send(http.StatusOK, jsonType, p.Artifact)
	}
	return sendPackage(c, p, err)
}

type projectSummary struct {
	ProjectHash     canon.Digest `json:"projectHash"`
	LogIndex        int64        `json:"logIndex"`
	AttestedAt      string       `json:"attestedAt"`
	ProjectBundleID string       `json:"projectBundleId"`
	ProjectTitle    string       `json:"projectTitle"`
	AppName         string       `json:"appName,omitempty"`
	Tags            []string     `json:"tags"`
	TotalSteps      int          `json:"totalSteps"`
}

func (a *api) listProjects(c *web.Call) error {
	q := c.Query()
	filter, page := q.ProjectFilter(), q.Page()
	if err := q.Close(); err != nil {
		return err
	}
	rows, err := a.Projects(c.Context(), c.Key, filter, page)
	if err != nil {
		return err
	}
	rows, next := web.Cut(page, rows, func(p *store.Project) int64 { return p.Index })
	return sendList(c, rows, next, func(p *store.Project) projectSummary {
		return projectSummary{p.Hash, p.Index, cer.FormatTime(p.AttestedAt), p.ID, p.Title, p.AppName, p.Tags, p.TotalSteps}
	})
}
