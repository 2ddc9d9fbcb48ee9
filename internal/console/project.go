package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"certd/internal/action"
	"certd/internal/canon"
	"certd/internal/notary"
	"certd/internal/project"
	"certd/internal/verify"
	"certd/internal/web"
)

// A projectPage shows a project or, without a Report, a workflow.
type projectPage struct {
	project.Header
	Kind   string
	Hash   *canon.Digest
	Report *report
	Facts  facts
	Steps  stepTable
}

func headerFacts(h project.Header) (fs facts) {
	fs.text("Goal", h.Goal)
	fs.text("Summary", h.Summary)
	fs.text("Final output (unprotected)", h.FinalOutputSummary)
	fs.text("App name", h.AppName)
	fs.text("Framework", h.FrameworkName)
	fs.text("Tags", strings.Join(h.Tags, ", "))
	fs.text("Started", when(h.StartedAt))
	fs.text("Completed", when(h.CompletedAt))
	fs.code("ID", h.ID)
	return fs
}

func (s *console) showProject(c *web.Call) error {
	q := c.Query()
	number := pageNumber(q)
	hash, err := c.HashParam()
	if err := cmp.Or(q.Close(), err); err != nil {
		return err
	}
	p, err := s.Project(c.Context(), c.Key, hash, true)
	if err != nil {
		return err
	}
	verdict, err := s.verifyStored(c.Key, p)
	if err != nil {
		return err
	}
	bundle, _ := canon.Parse(p.Artifact) // the verifier has read it
	var registry []canon.Value
	for _, entry := range bundle.Get("stepRegistry").Items() {
		registry = append(registry, entry)
	}
	records := map[string]canon.Value{}
	for id, record := range bundle.Get("embeddedBundles").Members() {
		records[id.String()] = record
	}
	verdicts := make(map[string]verify.StepVerdict, len(verdict.Steps))
	for _, step := range verdict.Steps {
		verdicts[step.StepID] = step
	}

	page := projectPage{Kind: "Project", Header: project.ReadHeader(bundle), Hash: &hash, Report: describeVerdict(verdict), Steps: layOutSteps(registry, number)}
	page.Facts = headerFacts(page.Header)
	page.Facts.code("Project hash", hash.String())
	// Any caller can copy a packet's title and tags, but not the event on its receipt.
	if verdict.Signer != nil && verdict.Signer.Event == action.PacketEvent {
		page.Kind = "Audit packet of a governed action"
		page.Facts.add(fact{Name: "Action", Value: "Its proposal and timeline", URL: home + "actions/" + page.ID})
	}
	for i := range page.Steps.Rows {
		row := &page.Steps.Rows[i]
		row.Verdict, row.ErasedAt = stepBadge(verdict, verdicts[row.ID]), verdicts[row.ID].ErasedAt
		row.read(records[row.ID])
	}
	page.Steps.drawTimeline()
	return render(c, http.StatusOK, "project", page.Title, page)
}

func (s *console) showWorkflow(c *web.Call) error {
	q := c.Query()
	number := pageNumber(q)
	id, err := c.IDParam()
	if err := cmp.Or(q.Close(), err); err != nil {
		return err
	}
	w, err := s.Workflow(c.Context(), c.Key, id)
	if err != nil {
		return err
	}
	registry := make([]canon.Value, len(w.Steps))
	for i, entry := range w.Steps {
		registry[i], _ = canon.Parse(entry) // its MAC has been checked
	}
	page := projectPage{Kind: "Workflow", Header: w.Header, Hash: w.ProjectHash, Facts: headerFacts(w.Header), Steps: layOutSteps(registry, number)}
	page.Facts.text("Started by key", w.Principal)
	page.Facts.add(fact{Name: "Subject", Value: w.Subject, URL: recordsURL(url.Values{"subject": {w.Subject}})})
	for i := range page.Steps.Rows {
		if err := s.verifyStep(c, &page.Steps.Rows[i]); err != nil {
			return err
		}
	}
	page.Steps.drawTimeline()
	return render(c, http.StatusOK, "project", page.Title, page)
}

// verifyStep checks a step of a workflow under its record's own receipt, as no project covers it yet.
func (s *console) verifyStep(c *web.Call, row *stepRow) error {
	p, err := s.Record(c.Context(), c.Key, row.Hash, false)
	if erased, ok := errors.AsType[*notary.ErasedError](err); ok {
		row.Verdict, row.ErasedAt = badge{neutral, "Erased"}, erased.Erasure.Signer().AttestedAt
		return nil
	} else if isStatus(err, http.StatusNotFound) {
		row.Verdict = badge{neutral, "Not readable"}
		return nil
	} else if err != nil {
		return err
	}
	verdict, err := s.verifyStored(c.Key, p)
	if err != nil {
		return err
	}
	record, _ := canon.Parse(p.Artifact) // the notary has parsed it
	row.Verdict = stepBadge(verdict, verify.StepVerdict{OK: verdict.OK})
	row.read(record)
	return nil
}
