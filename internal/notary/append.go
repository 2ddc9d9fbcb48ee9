package notary

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/project"
	"certd/internal/refusal"
	"certd/internal/store"
)

// tipTime is how long a tip is used without being confirmed by a commit. A stale
// one only costs a second try, except after a restore, which takes longer than this.
const tipTime = 5 * time.Second

// A tip is what this process last knew of a workflow, so that an append needs no read first.
type tip struct {
	// turn lets one request at a time use the fields below.
	turn        chan struct{}
	confirmedAt time.Time
	chain
	// defaults has the workflow's settings without its header.
	defaults intake.Workflow
	starter  string
}

// takeTip waits for this process's other requests on a workflow. The caller must release it.
func (n *Notary) takeTip(ctx context.Context, workflow store.Key) (*tip, error) {
	t, ok := n.tips.Get(workflow)
	if !ok {
		t = &tip{turn: make(chan struct{}, 1)}
		if other, found, _ := n.tips.PeekOrAdd(workflow, t); found {
			t = other
		}
	}
	select {
	case t.turn <- struct{}{}:
		return t, nil
	case <-ctx.Done():
		return nil, errContended
	}
}

func (t *tip) release() { <-t.turn }

func (n *Notary) loadTip(ctx context.Context, key *auth.Key, id string, t *tip) error {
	row, err := n.workflow(ctx, key, id, mayWrite(key))
	if err != nil {
		return err
	}
	last, err := n.store.LastSteps(ctx, key.Tenant, row.Key)
	if err != nil {
		return err
	}
	t.chain, t.defaults, t.starter = chainOf(row, id, last[row.Key]), settingsOf(row), row.Principal
	t.defaults.Header = project.Header{}
	return nil
}

// Append adds steps to a workflow, all or none. Whoever stores the next
// sequence wins, and the loser seals its steps again on the new last hash.
func (n *Notary) Append(ctx context.Context, key *auth.Key, id string, steps []intake.Step) ([]Package, error) {
	if err := key.NeedAny(auth.Seal); err != nil {
		return nil, err
	}
	t, err := n.takeTip(ctx, n.store.WorkflowKey(key.Tenant, id))
	if err != nil {
		return nil, err
	}
	defer t.release()
	for i := range steps {
		// Fixed before the first try, so that a second one recognises its own steps.
		if s := &steps[i]; s.Entry.StepID == "" && isDraft(*s) {
			s.Entry.StepID = uuid.NewString()
		}
	}

	for attempt := range maxAttempts {
		if time.Since(t.confirmedAt) > tipTime {
			err = n.loadTip(ctx, key, id, t)
		} else {
			err = mayWrite(key)(t.defaults.AppID, t.starter)
		}
		if t.confirmedAt = (time.Time{}); err != nil {
			return nil, err
		}
		p := &plan{Notary: n, ctx: ctx, key: key, by: n.actor(key), chain: t.chain, defaults: t.defaults}
		// The usual step is new and follows the last, so the first try asks the database nothing.
		blind := attempt == 0 && !slices.ContainsFunc(steps, p.needsLook)
		if !blind {
			if err := p.look(steps); err != nil {
				return nil, err
			}
		}
		if err := p.place(steps); err != nil && blind {
			continue // it may be a retry of what is already there
		} else if err != nil {
			return nil, err
		}
		if err := n.store.Commit(ctx, key.Tenant, &p.write); errors.Is(err, store.ErrConflict) {
			continue
		} else if err != nil {
			return nil, err
		}
		if len(p.write.Steps) > 0 {
			t.chain, t.confirmedAt = p.chain, time.Now()
		}
		return p.packages(), nil
	}
	return nil, errContended
}

// known is what the database says about the steps of one request.
type known struct {
	steps   map[string]store.Step
	byID    map[store.Key]*store.Entry
	records recordSet
	// members are the records that the workflow holds, among those that matter.
	members map[canon.Digest]bool
}

func (p *plan) needsLook(s intake.Step) bool {
	return !isDraft(s) || slices.ContainsFunc(s.Entry.Parents, func(id string) bool { return id != p.lastID })
}

// lookAhead is how many stored records are read at a time. A short request can name far more than fit in memory.
const lookAhead = 16

// look reads all that could make a step a repeat, or unfit for the workflow.
func (p *plan) look(steps []intake.Step) (err error) {
	r, t := p.store.Reader, p.key.Tenant
	var hashes []canon.Digest
	for _, s := range steps {
		if s.Stored != nil {
			hashes = append(hashes, *s.Stored)
		}
	}
	p.records = recordSet{}
	wanted, size := hashes, 0

	var stepIDs []string
	var ids []store.Key
	for i := range steps {
		s := &steps[i]
		record := cer.Read(s.Ready)
		if s.Stored != nil {
			if p.records[*s.Stored] == nil {
				if _, err := p.records.load(p.ctx, r, t, wanted[:min(len(wanted), lookAhead)]); err != nil {
					return err
				}
			}
			_, stored, err := p.readable(p.ctx, p.key, p.records[*s.Stored])
			if err != nil {
				return placed(err, s.At)
			}
			record, wanted = cer.Read(stored), wanted[1:]
			if size += len(record.JSON); size > p.Limits.BundleBytes {
				return refusal.TooLarge.New("the records named up to here are over the %d bytes of a project", p.Limits.BundleBytes).At(s.At)
			}
		}
		if s.Entry.StepID == "" {
			s.Entry.StepID = record.ExecutionID
		}
		previous, _ := canon.ParseDigest(record.PrevStepHash)
		hashes = append(hashes, record.Hash, previous)
		stepIDs = append(append(stepIDs, s.Entry.StepID), s.Entry.Parents...)
		ids = append(ids, r.EntryKey(t, s.Draft.ExecutionID+record.ExecutionID, false)) // one of the two is empty
	}
	// Entries are read before steps, so that a step stored in between is seen whole.
	if p.byID, err = r.EntriesByKey(p.ctx, t, ids); err != nil {
		return err
	}
	holding, err := r.StepsHolding(p.ctx, t, hashes)
	if err != nil {
		return err
	}
	p.members = map[canon.Digest]bool{}
	for _, s := range holding {
		p.members[s.Hash] = p.members[s.Hash] || s.Workflow == p.chain.key
	}
	if p.steps, err = r.StepsByID(p.ctx, t, p.chain.key, stepIDs); err != nil {
		return err
	}
	hashes = hashes[:0]
	for _, s := range steps {
		if first, repeated := p.steps[s.Entry.StepID]; repeated {
			hashes = append(hashes, first.Hash)
		}
	}
	_, err = p.records.load(p.ctx, r, t, hashes)
	return err
}
