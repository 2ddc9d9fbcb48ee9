package notary

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"certd/internal/action"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/store"
)

func (n *Notary) loadAction(ctx context.Context, t auth.Tenant, id string) (*Action, error) {
	row, err := n.store.Workflow(ctx, t, n.store.WorkflowKey(t, id))
	switch {
	case err != nil:
		return nil, err
	case row.Kind != store.ByAction:
		return nil, store.ErrNotFound
	case row.Header == nil:
		return nil, &ErasedError{}
	}
	actions, err := loadActions(ctx, n.store.Reader, t, []*store.Workflow{row})
	if err != nil {
		return nil, err
	}
	return actions[0], nil
}

// loadActions folds each action from its steps. A step's MAC vouches for its
// hash and the hash for its record, so no approval can be made up with SQL.
func loadActions(ctx context.Context, r store.Reader, t auth.Tenant, rows []*store.Workflow) ([]*Action, error) {
	steps, err := r.StepsOf(ctx, t, keysOf(rows))
	if err != nil {
		return nil, err
	}
	var hashes []canon.Digest
	var closed []store.Key
	for key, own := range steps {
		if hashes = append(hashes, hashesOf(own)...); own[len(own)-1].Closes() {
			closed = append(closed, key)
		}
	}
	records := recordSet{}
	if _, err := records.load(ctx, r, t, hashes); err != nil {
		return nil, err
	}
	var packets map[store.Key]*store.Project
	if len(closed) > 0 {
		if packets, err = r.ProjectsOf(ctx, t, closed); err != nil {
			return nil, err
		}
	}
	actions := make([]*Action, len(rows))
	for i, row := range rows {
		if actions[i], err = foldAction(row, steps[row.Key], records); err != nil {
			return nil, err
		}
		if packet := packets[row.Key]; packet != nil {
			actions[i].Packet = &packet.Hash
		}
	}
	return actions, nil
}

func foldAction(row *store.Workflow, steps []store.Step, records recordSet) (*Action, error) {
	if len(steps) < 2 {
		return nil, fmt.Errorf("an action has lost its first steps: %w", store.ErrTampered)
	}
	header, _ := canon.Parse(row.Header) // its MAC has been checked
	a := &Action{row: row, Position: row.Position, entries: entriesOf(steps), Action: action.Action{
		ID: header.Get("projectBundleId").Text(), Title: header.Get("projectTitle").Text(), Scope: header.Get("scope").Text(),
		AppID: row.AppID, Proposer: row.Principal}}
	a.ExpiresAt, _ = time.Parse(time.RFC3339, header.Get("expiresAt").Text())
	a.chain = chainOf(row, a.ID, steps[len(steps)-1])

	for _, step := range steps[:len(a.entries)] {
		entry, stored := registryEntry(step), records[step.Hash]
		stage := action.Stage{Name: entry.Type, State: action.State(entry.Summary), At: entry.RecordedAt, Hash: step.Hash}
		// Only an action that has ended can have lost a record.
		if stored == nil || (stored.Body == nil && !a.chain.closed) {
			return nil, fmt.Errorf("the record of an action's step %d is missing: %w", step.Sequence, store.ErrTampered)
		}
		if stage.Principal = packageOf(stored).Signer().Principal; stored.Body != nil {
			record, err := checkedRecord(stored)
			if err != nil {
				return nil, err
			}
			stage.Details.Value = record.Get("snapshot").Get("output")
		}
		a.Stages = append(a.Stages, stage)
	}
	return a, nil
}

// expire ends an action if its time is up, and returns it as it then stands.
func (n *Notary) expire(ctx context.Context, t auth.Tenant, a *Action) (*Action, error) {
	if n.expiry(a) == nil {
		return a, nil
	}
	return n.advance(ctx, t, a.ID, n.expiry, noStage)
}

// pollTime is how often a waiting read looks for a new stage, which any replica may have stored.
const pollTime = 100 * time.Millisecond

// Action returns an action. With a wait, it returns once the state has changed or that long has passed.
func (n *Notary) Action(ctx context.Context, key *auth.Key, id string, wait time.Duration) (*Action, error) {
	deadline := time.After(wait)
	var first action.State
	for {
		a, err := n.loadAction(ctx, key.Tenant, id)
		if err == nil && !a.ReadableBy(key) {
			err = store.ErrNotFound
		}
		if err != nil {
			return nil, orNotFound(err, "action")
		}
		if first == "" {
			first = a.State()
		}
		if a, err = n.expire(ctx, key.Tenant, a); err != nil || wait == 0 || a.State() != first || first.Ended() {
			return a, err
		}
		if moved, err := n.awaitStage(ctx, key.Tenant, a, deadline); err != nil || !moved {
			return a, err
		}
	}
}

// awaitStage reports whether the action got another stage, or ran out of time, before the deadline.
func (n *Notary) awaitStage(ctx context.Context, t auth.Tenant, a *Action, deadline <-chan time.Time) (bool, error) {
	for {
		select {
		case <-deadline:
			return false, nil
		case <-ctx.Done():
			return false, nil
		case <-time.After(pollTime):
		}
		last, err := n.store.LastSteps(ctx, t, a.row.Key)
		if err != nil || last[a.row.Key].Sequence >= a.chain.count || !n.Now().Before(a.ExpiresAt) {
			return true, err
		}
	}
}

// actionsAtOnce bounds how many actions' records a list holds while it reads them.
const actionsAtOnce = 32

// Actions lists the actions that the key may see. An empty state matches all. visit gets each in order.
func (n *Notary) Actions(ctx context.Context, key *auth.Key, state action.State, page store.Page, visit func(*Action)) error {
	// An inbox must not show what has expired, nor lag behind a vote, so this reads the primary.
	if err := n.ExpireActions(ctx, key.Tenant); err != nil {
		return err
	}
	rows, err := n.store.Actions(ctx, key.Tenant, store.SightOf(key), key.Capabilities.Scopes(auth.Approve), string(state), page)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(rows, actionsAtOnce) {
		actions, err := loadActions(ctx, n.store.Reader, key.Tenant, some)
		if err != nil {
			return err
		}
		for _, a := range actions {
			if a.ReadableBy(key) {
				visit(a)
			}
		}
	}
	return nil
}

// ExpireActions ends the tenant's actions whose time is up.
func (n *Notary) ExpireActions(ctx context.Context, t auth.Tenant) error {
	return n.endActions(ctx, t, n.Now(), n.expiry)
}

// endActions applies end to each open action that expires by a time. A damaged one does not stop it.
func (n *Notary) endActions(ctx context.Context, t auth.Tenant, by time.Time, end func(*Action) *action.Stage) error {
	keys, damage := n.store.OverdueActions(ctx, t, by)
	for _, key := range keys {
		row, err := n.store.Workflow(ctx, t, key)
		if err == nil {
			_, err = n.advance(ctx, t, settingsOf(row).ID, end, noStage)
		}
		if errors.Is(err, store.ErrUnavailable) {
			return err
		}
		damage = cmp.Or(damage, err)
	}
	return damage
}
