package notary

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/project"
	"certd/internal/refusal"
	"certd/internal/store"
)

// A Workflow is a project under construction, or finished.
type Workflow struct {
	intake.Workflow
	// Created is set if this request started it.
	Created   bool
	Principal string
	Position  int64
	StepCount int
	Context   cer.ContextSummary
	// ProjectHash is set once it is finalized.
	ProjectHash *canon.Digest
	// Steps has the canonical registry entries, when one workflow is read.
	Steps [][]byte
}

func headerJSON(w intake.Workflow) []byte {
	var out canon.Writer
	out.BeginObject("")
	w.Write(&out)
	if w.EnableSignals {
		out.Bool("enableSignals", true)
	}
	out.Optional("provider", w.Provider)
	out.Optional("model", w.Model)
	out.EndObject()
	return out.Bytes()
}

func settingsOf(row *store.Workflow) intake.Workflow {
	v, _ := canon.Parse(row.Header) // its MAC has been checked
	return intake.Workflow{Header: project.ReadHeader(v), EnableSignals: v.Get("enableSignals").True(),
		AppID: row.AppID, Subject: row.Subject, Provider: v.Get("provider").Text(), Model: v.Get("model").Text()}
}

// StartWorkflow starts a workflow.
func (n *Notary) StartWorkflow(ctx context.Context, key *auth.Key, request intake.Workflow) (Workflow, error) {
	if err := key.Need(auth.Seal, request.AppID); err != nil {
		return Workflow{}, err
	}
	if request.ID == "" {
		request.ID = uuid.NewString()
	}
	started := request
	started.StartedAt = cmp.Or(request.StartedAt, cer.FormatTime(n.Now()))
	row := &store.Workflow{Key: n.store.WorkflowKey(key.Tenant, request.ID), Kind: store.ByCallers,
		AppID: request.AppID, Principal: key.Name, Subject: request.Subject, CreatedAt: n.Now(), Header: headerJSON(started)}
	err := n.store.Commit(ctx, key.Tenant, &store.Write{Workflow: row})
	if !errors.Is(err, store.ErrConflict) {
		return Workflow{Workflow: started, Created: true, Principal: key.Name}, err
	}

	first, err := n.store.Workflow(ctx, key.Tenant, row.Key)
	if err != nil {
		return Workflow{}, err
	}
	if first.Header == nil {
		return Workflow{}, &ErasedError{}
	}
	request.StartedAt = cmp.Or(request.StartedAt, settingsOf(first).StartedAt)
	if first.Kind != row.Kind || first.AppID != row.AppID || first.Subject != row.Subject || !bytes.Equal(first.Header, headerJSON(request)) {
		return Workflow{}, mutation("id", "/id")
	}
	described, err := n.describe(ctx, n.store.Reader, key.Tenant, []*store.Workflow{first})
	if err != nil {
		return Workflow{}, err
	}
	if !key.CanRead(first.AppID, first.Principal) {
		described[0].Context, described[0].ProjectHash = cer.ContextSummary{}, nil
	}
	return described[0], nil
}

// workflow returns the row of a workflow that callers build, if may allows its app and starter.
func (n *Notary) workflow(ctx context.Context, key *auth.Key, id string, may func(appID, starter string) error) (*store.Workflow, error) {
	row, err := n.store.Workflow(ctx, key.Tenant, n.store.WorkflowKey(key.Tenant, id))
	if err == nil && row.Kind != store.ByCallers {
		err = store.ErrNotFound
	}
	if err != nil {
		return nil, orNotFound(err, "workflow")
	}
	if err := may(row.AppID, row.Principal); err != nil {
		return nil, err
	}
	if row.Header == nil {
		return nil, &ErasedError{}
	}
	return row, nil
}

func mayRead(key *auth.Key) func(appID, starter string) error {
	return func(appID, starter string) error {
		if !key.CanRead(appID, starter) {
			return notFound("workflow")
		}
		return nil
	}
}

// mayWrite names the missing capability only to a key that may know of the workflow.
func mayWrite(key *auth.Key) func(appID, starter string) error {
	return func(appID, starter string) error {
		if err := key.Need(auth.Seal, appID); err != nil {
			return cmp.Or(mayRead(key)(appID, starter), err)
		}
		return nil
	}
}

// Workflow returns one workflow with its steps.
func (n *Notary) Workflow(ctx context.Context, key *auth.Key, id string) (Workflow, error) {
	row, err := n.workflow(ctx, key, id, mayRead(key))
	if err != nil {
		return Workflow{}, err
	}
	described, err := n.describe(ctx, n.store.Reader, key.Tenant, []*store.Workflow{row})
	if err != nil {
		return Workflow{}, err
	}
	steps, err := n.store.Steps(ctx, key.Tenant, row.Key)
	w := described[0]
	w.Steps = entriesOf(steps[:min(len(steps), w.StepCount)])
	return w, err
}

// entriesOf returns the registry entries of steps, less the closing mark.
func entriesOf(steps []store.Step) [][]byte {
	entries := make([][]byte, 0, len(steps))
	for _, s := range steps {
		if !s.Closes() {
			entries = append(entries, s.Entry)
		}
	}
	return entries
}

// Workflows lists the workflows that the key may read.
func (n *Notary) Workflows(ctx context.Context, key *auth.Key, page store.Page) ([]Workflow, error) {
	rows, err := n.store.Standby.Workflows(ctx, key.Tenant, store.SightOf(key), page)
	if err != nil {
		return nil, err
	}
	return n.describe(ctx, n.store.Standby, key.Tenant, rows)
}

func keysOf(rows []*store.Workflow) []store.Key {
	keys := make([]store.Key, len(rows))
	for i, row := range rows {
		keys[i] = row.Key
	}
	return keys
}

func (n *Notary) describe(ctx context.Context, r store.Reader, t auth.Tenant, rows []*store.Workflow) ([]Workflow, error) {
	// Projects are read first: a workflow that has one has all its steps.
	keys := keysOf(rows)
	projects, err := r.ProjectsOf(ctx, t, keys)
	if err != nil {
		return nil, err
	}
	last, err := r.LastSteps(ctx, t, keys...)
	if err != nil {
		return nil, err
	}
	signals, err := r.StepSignals(ctx, t, keys)
	if err != nil {
		return nil, err
	}
	workflows := make([]Workflow, len(rows))
	for i, row := range rows {
		w := Workflow{Workflow: settingsOf(row), Principal: row.Principal, Position: row.Position}
		w.StepCount = int(chainOf(row, w.ID, last[row.Key]).count)
		if p := projects[row.Key]; p != nil {
			w.ProjectHash = &p.Hash
		}
		for _, data := range signals[row.Key] {
			var summary cer.ContextSummary
			if err := json.Unmarshal(data, &summary, jsontext.AllowDuplicateNames(true)); err != nil {
				return nil, errors.Join(store.ErrTampered, err)
			}
			w.Context.Merge(summary)
		}
		workflows[i] = w
	}
	return workflows, nil
}

var errFinalized = refusal.Finalized.New("the workflow is finalized and takes no more steps; start another")
