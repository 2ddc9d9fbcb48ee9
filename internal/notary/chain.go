package notary

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/project"
	"certd/internal/store"
)

// packageOverhead is room in a project's size for what finalizing, the receipt and a proof add.
const packageOverhead = 4 << 10

// A chain is the end of a workflow: all that is needed to add the next step.
type chain struct {
	key      store.Key
	id       string
	count    int32
	lastID   string
	lastHash canon.Digest
	size     int64
	closed   bool
}

// chainOf returns the chain that ends with last, which is the zero Step for a workflow without any.
func chainOf(row *store.Workflow, id string, last store.Step) chain {
	c := chain{key: row.Key, id: id, size: int64(len(row.Header)) + packageOverhead}
	switch {
	case last.Workflow != row.Key:
	case last.Closes():
		c.count, c.closed = last.Sequence, true
	default:
		c.count, c.lastID, c.lastHash, c.size = last.Sequence+1, registryEntry(last).StepID, last.Hash, last.Size
	}
	return c
}

func registryEntry(s store.Step) project.Entry {
	v, _ := canon.Parse(s.Entry) // its MAC has been checked; an erased one is empty
	return project.Entry{StepID: v.Get("stepId").Text(), Sequence: int64(s.Sequence), Label: v.Get("stepLabel").Text(),
		Type: v.Get("stepType").Text(), Summary: v.Get("stepSummary").Text(), Parents: v.Get("parentStepIds").Texts(),
		RecordedAt: v.Get("recordedAt").Text()}
}

// link makes a draft the next step.
func (c *chain) link(d *cer.Draft, signal bool) {
	index := int64(c.count)
	d.WorkflowID, d.StepIndex = c.id, &index
	if c.count == 0 {
		return
	}
	if d.PrevStepHash = c.lastHash.String(); signal {
		d.Signals = append(slices.Clip(d.Signals), cer.ChainSignal(index, c.lastHash))
	}
}

// previous returns the default parents of the next step.
func (c *chain) previous() []string {
	if c.count == 0 {
		return nil
	}
	return []string{c.lastID}
}

// add moves the chain on by a step that holds record, and returns the step's row.
func (c *chain) add(entry project.Entry, record cer.Record) store.Step {
	entry.Sequence = int64(c.count)
	s := store.Step{Workflow: c.key, Sequence: c.count, ID: entry.StepID, Hash: record.Hash, Entry: entry.JSON(record)}
	s.Size = c.size + int64(len(record.JSON)+len(s.Entry)+len(canon.NameOf(s.ID))+len(`,"":,`))
	if record.Signals.Exists() {
		var summary cer.ContextSummary
		summary.Add(record.Signals)
		s.Signals, _ = json.Marshal(summary, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // cannot fail
	}
	c.count, c.lastID, c.lastHash, c.size = c.count+1, s.ID, s.Hash, s.Size
	return s
}

// conclude adds to a write the project that ends a workflow of count steps.
// apps are those of its records, and event is set if certd made it of its own accord.
func (n *Notary) conclude(w *store.Write, by actor, row *store.Workflow, manifest project.Manifest, count int, apps []string, event string) *store.Entry {
	header := project.ReadHeader(manifest.Value)
	e := &store.Entry{Hash: manifest.Hash(), Body: manifest.Bytes(), ID: header.ID}
	n.attest(by, e, cer.Protocol120, event)
	apps = append(slices.Clone(apps), row.AppID)
	slices.Sort(apps)
	w.Entries = append(w.Entries, e)
	w.Steps = append(w.Steps, store.Step{Workflow: row.Key, Sequence: int32(count)})
	w.Project = &store.Project{Workflow: row.Key, ID: header.ID, Title: header.Title, AppName: header.AppName, Tags: header.Tags,
		TotalSteps: count, Apps: slices.Compact(apps), Owners: slices.Compact([]string{by.principal, row.Principal})}
	return e
}
