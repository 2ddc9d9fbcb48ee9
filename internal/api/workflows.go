package api

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/notary"
	"certd/internal/web"
)

type workflowView struct {
	ID                 string             `json:"id"`
	State              string             `json:"state"`
	ProjectTitle       string             `json:"projectTitle"`
	ProjectGoal        string             `json:"projectGoal,omitempty"`
	ProjectSummary     string             `json:"projectSummary,omitempty"`
	FinalOutputSummary string             `json:"finalOutputSummary,omitempty"`
	AppName            string             `json:"appName,omitempty"`
	FrameworkName      string             `json:"frameworkName,omitempty"`
	Tags               []string           `json:"tags,omitempty"`
	StartedAt          string             `json:"startedAt"`
	EnableSignals      bool               `json:"enableSignals"`
	AppID              string             `json:"appId,omitempty"`
	Subject            string             `json:"subject,omitempty"`
	Provider           string             `json:"provider"`
	Model              string             `json:"model"`
	Principal          string             `json:"principal"`
	StepCount          int                `json:"stepCount"`
	ContextSummary     cer.ContextSummary `json:"contextSummary"`
	ProjectHash        *canon.Digest      `json:"projectHash,omitzero"`
	Steps              []jsontext.Value   `json:"steps,omitzero"`
}

func viewWorkflow(w notary.Workflow) workflowView {
	v := workflowView{ID: w.ID, State: "open", ProjectTitle: w.Title, ProjectGoal: w.Goal, ProjectSummary: w.Summary,
		FinalOutputSummary: w.FinalOutputSummary, AppName: w.AppName, FrameworkName: w.FrameworkName, Tags: w.Tags,
		StartedAt: w.StartedAt, EnableSignals: w.EnableSignals, AppID: w.AppID, Subject: w.Subject, Provider: w.Provider,
		Model: w.Model, Principal: w.Principal, StepCount: w.StepCount, ContextSummary: w.Context, ProjectHash: w.ProjectHash}
	if w.ProjectHash != nil {
		v.State = "finalized"
	}
	if w.Steps != nil {
		v.Steps = make([]jsontext.Value, len(w.Steps))
		for i, entry := range w.Steps {
			v.Steps[i] = entry
		}
	}
	return v
}

func (a *api) startWorkflow(c *web.Call) error {
	request, err := retriable(c, a.Limits.RecordBytes, a.Limits.Workflow)
	if err != nil {
		return err
	}
	w, err := a.StartWorkflow(c.Context(), c.Key, request)
	if err != nil {
		return err
	}
	return c.JSON(statusOf(w.Created), viewWorkflow(w))
}

func (a *api) getWorkflow(c *web.Call) error {
	w, err := a.Workflow(c.Context(), c.Key, c.Param("id"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, viewWorkflow(w))
}

func (a *api) listWorkflows(c *web.Call) error {
	q := c.Query()
	page := q.Page()
	if err := q.Close(); err != nil {
		return err
	}
	rows, err := a.Workflows(c.Context(), c.Key, page)
	if err != nil {
		return err
	}
	rows, next := web.Cut(page, rows, func(w notary.Workflow) int64 { return w.Position })
	return sendList(c, rows, next, viewWorkflow)
}

func (a *api) appendSteps(c *web.Call) error {
	var array bool
	steps, err := retriable(c, a.Limits.BundleBytes, func(data []byte, retryID string) (steps []intake.Step, err error) {
		steps, array, err = a.Limits.Appending(data, retryID)
		return steps, err
	})
	if err != nil {
		return err
	}
	packages, err := a.Append(c.Context(), c.Key, c.Param("id"), steps)
	if err != nil {
		return err
	}
	if !array {
		return sendPackage(c, packages[0], nil)
	}
	minimal, separator := wantsMinimal(c), []byte("[")
	var parts [][]byte
	for _, p := range packages {
		own := p.Parts(minimal)
		parts, separator = append(append(parts, separator), own[:]...), []byte(",")
	}
	created := slices.ContainsFunc(packages, func(p notary.Package) bool { return p.Created })
	return c.Send(statusOf(created), jsonType, append(parts, []byte("]"))...)
}

func (a *api) finalize(c *web.Call) error {
	ending, refused := decode(c, a.Limits.RecordBytes, a.Limits.Ending)
	if refused != nil {
		// A workflow that is finalized answers with its bundle whatever is sent.
		if w, err := a.Workflow(c.Context(), c.Key, c.Param("id")); err != nil || w.ProjectHash == nil {
			return refused
		}
	}
	p, err := a.Finalize(c.Context(), c.Key, c.Param("id"), ending)
	return sendPackage(c, p, err)
}
