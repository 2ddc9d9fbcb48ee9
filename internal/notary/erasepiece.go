package notary

import (
	"context"
	"maps"
	"slices"

	"certd/internal/canon"
	"certd/internal/project"
	"certd/internal/store"
	"certd/internal/verify"
)

// A choice is what one piece of an erasure takes.
type choice struct {
	// entries has the records and projects by app, since an event is read by whoever may read its app.
	entries   map[string][]store.RecordSummary
	workflows []*store.Workflow
}

// A touched workflow is one that holds a selected record or is selected itself.
type touched struct {
	*store.Workflow
	project *store.Project
	// held covers its records too.
	held bool
}

// touch reads the workflows that are not erased yet, and whether each must be left.
func (e *erasing) touch(ctx context.Context, r store.Reader, holds held, keys []store.Key) (map[store.Key]touched, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	rows, err := r.WorkflowsByKey(ctx, e.tenant, keys)
	if err != nil {
		return nil, err
	}
	projects, err := r.ProjectsOf(ctx, e.tenant, keys)
	found := make(map[store.Key]touched, len(rows))
	for _, row := range rows {
		if row.Header == nil {
			continue
		}
		w, hash := touched{Workflow: row, project: projects[row.Key]}, canon.Digest{}
		if w.project != nil {
			hash = w.project.Hash
		}
		// What an open action may do next is decided from its records.
		w.held = holds(hash, row.Subject, settingsOf(row).ID, row.AppID) || (row.Kind == store.ByAction && w.project == nil)
		found[row.Key] = w
	}
	return found, err
}

// choose leaves out what is gone or held, adds the workflows that lose their last record, and notes it all in the result.
func (e *erasing) choose(ctx context.Context, r store.Reader, records []store.RecordSummary, named []store.Key) (choice, error) {
	c := choice{entries: map[string][]store.RecordSummary{}}
	indexes, hashes := make([]int64, len(records)), make([]canon.Digest, len(records))
	for i, s := range records {
		indexes[i], hashes[i] = s.Index, s.Hash
	}
	unerased, err := r.Unerased(ctx, e.tenant, indexes)
	if err != nil {
		return c, err
	}
	slices.Sort(unerased)
	holds, err := e.held(ctx, r, e.tenant)
	if err != nil {
		return c, err
	}
	steps, err := r.StepsHolding(ctx, e.tenant, hashes)
	if err != nil {
		return c, err
	}
	homes, keys := map[canon.Digest][]store.Key{}, map[store.Key]bool{}
	for _, key := range named {
		keys[key] = true
	}
	for _, s := range steps {
		homes[s.Hash], keys[s.Workflow] = append(homes[s.Hash], s.Workflow), true
	}
	workflows, err := e.touch(ctx, r, holds, slices.Collect(maps.Keys(keys)))
	if err != nil {
		return c, err
	}

	for _, s := range records {
		if _, there := slices.BinarySearch(unerased, s.Index); !there {
			continue
		}
		isHeld := holds(s.Hash, s.Subject, s.WorkflowID, s.AppID) || slices.ContainsFunc(homes[s.Hash], func(key store.Key) bool { return workflows[key].held })
		for _, key := range homes[s.Hash] {
			if isHeld {
				e.spared[key] = true
			} else {
				e.going[key]++
			}
		}
		if isHeld {
			e.result.Held = append(e.result.Held, s.Hash)
		} else {
			e.take(&c, s)
		}
	}
	return c, e.chooseWorkflows(ctx, r, &c, workflows, named)
}

func (e *erasing) take(c *choice, s store.RecordSummary) {
	c.entries[s.AppID], e.result.Erased = append(c.entries[s.AppID], s), append(e.result.Erased, s.Hash)
}

func (e *erasing) chooseWorkflows(ctx context.Context, r store.Reader, c *choice, workflows map[store.Key]touched, named []store.Key) error {
	if len(workflows) == 0 {
		return nil
	}
	keys := slices.Collect(maps.Keys(workflows))
	left, err := r.UnerasedSteps(ctx, e.tenant, keys)
	if err != nil {
		return err
	}
	for i, key := range keys {
		w, losesAll := workflows[key], e.going[key] > 0 && e.going[key] == left[i]
		if e.finished[key] || (!losesAll && !slices.Contains(named, key)) || (e.onlyEmpty && left[i] > 0) {
			continue
		}
		e.finished[key] = true
		switch stays := w.held || e.spared[key]; {
		case stays && w.project != nil:
			e.result.Held = append(e.result.Held, w.project.Hash)
		case !stays:
			c.workflows, e.result.Workflows = append(c.workflows, w.Workflow), e.result.Workflows+1
			if w.project != nil {
				if err := e.checkProject(ctx, r, w); err != nil {
					return err
				}
				e.result.Projects++
				e.take(c, store.RecordSummary{Index: w.project.Index, Hash: w.project.Hash, Facet: store.Facet{AppID: w.AppID}})
			} else if _, listed := c.entries[w.AppID]; !listed {
				c.entries[w.AppID] = nil // it has no hash, but its erasure is logged
			}
		}
	}
	return nil
}

// checkProject requires that the entry which a workflow's row points at is that workflow's project.
func (e *erasing) checkProject(ctx context.Context, r store.Reader, w touched) error {
	entry, err := r.Entry(ctx, e.tenant, w.project.Hash)
	if err != nil {
		return err
	}
	manifest, err := parseBody(entry)
	if err != nil || manifest.Get("projectBundleId").Text() != settingsOf(w.Workflow).ID || !(project.Manifest{Value: manifest}).Matches(entry.Hash) {
		return tampered(entry, "is not its workflow's project")
	}
	return nil
}

// carryOut erases what was chosen, and returns the events that say so.
func (e *erasing) carryOut(ctx context.Context, tx *store.Tx, c choice) (*store.Write, error) {
	write, by := new(store.Write), actor{e.tenant, e.principal, e.Now()}
	var indexes, erasedBy []int64
	for _, app := range slices.Sorted(maps.Keys(c.entries)) {
		for rest, first := c.entries[app], true; first || len(rest) > 0; first = false {
			some := rest[:min(len(rest), erasePiece)]
			rest = rest[len(some):]
			event, err := e.event(by, verify.ErasureEvent, app, func(w *canon.Writer) {
				w.String("reason", e.reason)
				w.String("requestedBy", e.principal)
				w.BeginArray("erased")
				for _, s := range some {
					w.Digest("", s.Hash)
					indexes, erasedBy = append(indexes, s.Index), append(erasedBy, tx.Size+int64(len(write.Entries)))
				}
				w.EndArray()
			})
			if err != nil {
				return nil, err
			}
			write.Entries, e.result.Events = append(write.Entries, event.Entries...), append(e.result.Events, event.Entries[0].Hash)
		}
	}
	err := tx.EraseEntries(ctx, indexes, erasedBy)
	if err == nil && len(c.workflows) > 0 {
		write.Steps, err = tx.EraseWorkflows(ctx, c.workflows)
	}
	return write, err
}
