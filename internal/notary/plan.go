package notary

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/project"
	"certd/internal/refusal"
	"certd/internal/store"
)

// A plan is one try at appending steps. It refuses whatever would make the
// bundle invalid, so that a workflow can always be finalized.
type plan struct {
	*Notary
	ctx      context.Context
	key      *auth.Key
	by       actor
	defaults intake.Workflow
	known
	chain

	write store.Write
	// placements has one for each step so far, and stepIDs and executionIDs those that are new.
	placements            []placement
	stepIDs, executionIDs map[string]bool
}

// A placement is where a step ended up.
type placement struct {
	entry   *store.Entry
	record  cer.Record
	step    store.Step
	stepID  string
	created bool
}

func (p *plan) packages() []Package {
	packages := make([]Package, len(p.placements))
	for i, at := range p.placements {
		packages[i] = recordPackage(at.entry, at.record, at.created)
		packages[i].StepID, packages[i].Sequence = at.stepID, int64(at.step.Sequence)
	}
	return packages
}

// placed gives a refusal that names no place the place of its step.
func placed(err error, at string) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok && len(refused.Places) == 0 {
		placed := *refused
		return placed.At(at)
	}
	return err
}

func (p *plan) place(steps []intake.Step) error {
	p.stepIDs, p.executionIDs = map[string]bool{}, map[string]bool{}
	if p.members == nil {
		p.members = map[canon.Digest]bool{}
	}
	for _, s := range steps {
		place := p.placeNew
		if _, repeated := p.steps[s.Entry.StepID]; repeated {
			place = p.placeRepeat
		}
		if err := p.applyDefaults(&s); err != nil {
			return err
		}
		at, err := place(s)
		if err != nil {
			return placed(err, s.StepAt)
		}
		at.stepID = s.Entry.StepID
		p.placements = append(p.placements, at)
	}
	return nil
}

func isDraft(s intake.Step) bool { return s.Stored == nil && !s.Ready.Exists() }

func (p *plan) applyDefaults(s *intake.Step) error {
	d := &s.Draft
	if d.WorkflowID != "" && d.WorkflowID != p.id {
		return refusal.Invalid.New("must be this workflow's id, or be left out").At(s.StepAt + "/workflowId")
	}
	d.AppID, d.Subject = cmp.Or(d.AppID, p.defaults.AppID), cmp.Or(d.Subject, p.defaults.Subject)
	if d.Kind == cer.Step {
		d.Provider, d.Model = p.defaults.Provider, p.defaults.Model
		s.Entry.Label = cmp.Or(s.Entry.Label, d.Prompt)
	}
	return nil
}

func (p *plan) placeNew(s intake.Step) (placement, error) {
	switch {
	case p.closed:
		return placement{}, errFinalized
	case int(p.count) >= p.Limits.Steps:
		return placement{}, refusal.TooMany.New("a workflow may have at most %d steps; finalize this one and start another", p.Limits.Steps)
	case p.stepIDs[s.Entry.StepID]:
		return placement{}, refusal.Invalid.New("an earlier step of this request has the same stepId")
	}
	for i, parent := range s.Entry.Parents {
		if _, stored := p.steps[parent]; !stored && !p.stepIDs[parent] && parent != p.lastID {
			return placement{}, refusal.Invalid.New("a parent must already be a step of this workflow").At(canon.ItemPointer(s.StepAt+"/parentStepIds", i))
		}
	}
	if isDraft(s) {
		if p.link(&s.Draft, p.defaults.EnableSignals); s.Entry.Parents == nil {
			s.Entry.Parents = p.previous()
		}
	}
	at, err := p.recordFor(s)
	if err != nil {
		return at, err
	}
	if p.members[at.record.Hash] || p.executionIDs[at.record.ExecutionID] {
		return at, refusal.Invalid.New("the workflow already has a step for this execution")
	}

	s.Entry.Label, s.Entry.RecordedAt = cmp.Or(s.Entry.Label, at.record.Model), cer.FormatTime(p.by.at)
	at.step, at.created = p.add(s.Entry, at.record), true
	if p.size > int64(p.Limits.BundleBytes) {
		return at, refusal.TooLarge.New("this step would take the project past %d bytes; finalize this workflow and start another", p.Limits.BundleBytes)
	}
	p.write.Steps = append(p.write.Steps, at.step)
	p.stepIDs[s.Entry.StepID], p.executionIDs[at.record.ExecutionID], p.members[at.record.Hash] = true, true, true
	return at, nil
}

// recordFor returns the record of a new step, and adds it to the write unless it is stored.
func (p *plan) recordFor(s intake.Step) (at placement, err error) {
	record, kind := s.Ready, cer.Execution
	if s.Stored != nil {
		at.entry = p.records[*s.Stored]
		record, err = checkedRecord(at.entry)
		at.record = cer.Read(record)
	} else {
		at.record, kind, err = p.accept(p.key, p.by, s.Record)
	}
	if err != nil {
		return at, err
	}
	if snapshot := record.Get("snapshot"); at.record.WorkflowID == p.id && snapshot.Get("prevStepHash").Exists() && snapshot.Get("prevStepHash").Kind() != canon.Null {
		if previous, ok := canon.ParseDigest(at.record.PrevStepHash); !ok || !p.members[previous] {
			return at, refusal.Kind{Status: refusal.Invalid.Status, Code: string(project.ChainBroken)}.
				New("this record was sealed for this workflow, but follows a record that is not one of its steps")
		}
	}
	if at.entry != nil {
		return at, nil
	}

	if len(p.byID) > 0 {
		at.entry = p.byID[p.store.EntryKey(p.key.Tenant, at.record.ExecutionID, false)]
	}
	switch {
	case at.entry == nil:
		at.entry = p.issue(p.by, at.record, kind, "")
		p.write.Entries = append(p.write.Entries, at.entry)
	case at.entry.Body == nil:
		return at, &ErasedError{}
	case at.entry.Hash != at.record.Hash:
		return at, mutation("executionId", s.At)
	default:
		// The stored copy is the one that the bundle will hold, and it may differ in what no hash covers.
		if err := mayAdopt(p.key, at.entry, at.record); err != nil {
			return at, err
		}
		record, err = checkedRecord(at.entry)
		at.record = cer.Read(record)
	}
	return at, err
}

// placeRepeat answers a step whose id is stored: with the first reply if it asks for the same.
func (p *plan) placeRepeat(s intake.Step) (placement, error) {
	step := p.steps[s.Entry.StepID]
	at := placement{step: step, entry: p.records[step.Hash]}
	if at.entry == nil {
		return at, store.ErrTampered
	}
	stored, err := parseBody(at.entry)
	if err != nil {
		return at, err
	}
	first := registryEntry(step)
	at.record = cer.Read(stored)

	if isDraft(s) {
		then := chain{id: p.id, count: step.Sequence}
		then.lastHash, _ = canon.ParseDigest(at.record.PrevStepHash)
		then.link(&s.Draft, p.defaults.EnableSignals)
		s.Draft = s.Draft.Repeating(stored)
		if s.Entry.Parents == nil {
			s.Entry.Parents = first.Parents
		}
	}
	hash := s.Stored
	if hash == nil {
		again, _, err := p.accept(p.key, p.by, s.Record)
		if err != nil {
			return at, err
		}
		hash, at.record.Openings, at.entry = &again.Hash, again.Openings, asSeenBy(p.key, at.entry, again)
	}
	s.Entry.Label, s.Entry.Sequence, s.Entry.RecordedAt = cmp.Or(s.Entry.Label, at.record.Model), first.Sequence, first.RecordedAt
	if *hash != step.Hash || !bytes.Equal(s.Entry.JSON(at.record), step.Entry) {
		return at, mutation("stepId", s.StepAt)
	}
	return at, nil
}
