package intake

import (
	"cmp"
	"fmt"
	"slices"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/project"
	"certd/internal/refusal"
)

// A Workflow is a request to start one.
type Workflow struct {
	project.Header
	EnableSignals bool
	// AppID and Subject are defaults for every step, and Provider and Model for those of kind step.
	AppID, Subject, Provider, Model string
}

// Workflow reads the body that starts a workflow. retryID stands in for a missing id.
func (l Limits) Workflow(data []byte, retryID string) (Workflow, error) {
	o, err := l.Object(data)
	if err != nil {
		return Workflow{}, err
	}
	w := Workflow{
		Header: project.Header{
			ID:                 cmp.Or(o.Name("id"), retryID),
			Title:              cmp.Or(o.Name("projectTitle"), "Workflow"),
			Goal:               o.Text("projectGoal"),
			Summary:            o.Text("projectSummary"),
			AppName:            o.Name("appName"),
			FrameworkName:      o.Text("frameworkName"),
			Tags:               o.Names("tags"),
			StartedAt:          o.Timestamp("startedAt"),
			FinalOutputSummary: o.Text("finalOutputSummary"),
		},
		EnableSignals: o.Bool("enableSignals"),
		AppID:         o.Name("appId"),
		Subject:       o.Name("subject"),
		Provider:      cmp.Or(o.Name("provider"), "agent-kit"),
		Model:         cmp.Or(o.Name("model"), "workflow-step"),
	}
	if w.ID == "." || w.ID == ".." {
		o.Fault("id", "cannot be a dot or two, which clients drop from a URL")
	}
	return w, o.Close()
}

// An Ending is what finalizing adds to a workflow. Empty members leave it as it was started.
type Ending struct {
	CompletedAt, Summary, FinalOutputSummary string
	Tags                                     []string
}

// Ending reads the body that finalizes a workflow.
func (l Limits) Ending(data []byte) (Ending, error) {
	o, err := l.Object(data)
	if err != nil {
		return Ending{}, err
	}
	e := Ending{o.Timestamp("completedAt"), o.Text("projectSummary"), o.Text("finalOutputSummary"), o.Names("tags")}
	return e, o.Close()
}

// A Step is a request to append a draft, a ready-made record or, if Stored is set, a stored one.
type Step struct {
	Record
	Stored *canon.Digest
	// Entry has what the caller said of the step. Its Parents is nil unless given.
	Entry project.Entry
	// StepAt points at the step in the request.
	StepAt string
}

// Appending reads one step or an array of them. retryID stands in for missing stepIds.
func (l Limits) Appending(data []byte, retryID string) (steps []Step, array bool, err error) {
	body, err := l.Read(data)
	if err != nil {
		return nil, false, err
	}
	if body.doc.Kind() != canon.Array {
		if len(data) > l.RecordBytes {
			return nil, false, l.recordTooLarge("")
		}
		return []Step{body.Root().step(retryID)}, false, body.Err()
	}
	for at, item := range body.items(body.data(), "") {
		steps = append(steps, body.object(item, at).step(NthRetryID(retryID, len(steps))))
	}
	if len(steps) == 0 {
		body.refuse(refusal.Invalid.New("must hold at least one step").At(""))
	}
	return steps, true, body.Err()
}

// NthRetryID derives the retry id of one among many writes from that of their request.
func NthRetryID(retryID string, n int) string {
	if retryID == "" {
		return ""
	}
	return fmt.Sprintf("%s/%d", retryID, n)
}

func (o *Object) step(retryID string) Step {
	s := Step{StepAt: o.at, Entry: project.Entry{
		StepID:  o.Name("stepId"),
		Label:   o.Text("stepLabel"),
		Summary: o.Text("stepSummary"),
		Type:    o.Text("stepType"),
		Parents: o.Names("parentStepIds"),
	}}
	if sorted := slices.Sorted(slices.Values(s.Entry.Parents)); len(slices.Compact(sorted)) < len(s.Entry.Parents) {
		o.Fault("parentStepIds", "must not name a step twice")
	}
	if hash, given := o.Hash("certificateHash"); given {
		o.RequireSealable()
		s.Stored, s.At = &hash, o.at+"/certificateHash"
	} else if o.Has("cer") {
		s.Record = o.ready(o.Typed("cer", canon.Object), o.at+"/cer")
	} else {
		o.Raw("cer")
		kind := cer.Kind(o.OneOf("kind", string(cer.Step), string(cer.Execution), string(cer.Tool), string(cer.Decision)))
		if kind == "" && o.Has("kind") {
			return s
		}
		if kind == "" && !o.Has("name") && o.Has("model") {
			o.Fault("kind", `is required unless the step is {name, output}; for a model call, send "kind": "execution"`)
			return s
		}
		if len(o.value.Bytes()) > o.RecordBytes {
			o.refuse(o.recordTooLarge(o.at))
		}
		s.Draft, s.At = o.Draft(cmp.Or(kind, cer.Step)), o.at
	}
	s.Entry.StepID = cmp.Or(s.Entry.StepID, s.Draft.ExecutionID, retryID)
	_ = o.Close() // the body keeps the refusal
	return s
}
