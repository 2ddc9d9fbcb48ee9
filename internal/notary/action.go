package notary

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"certd/internal/action"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/project"
	"certd/internal/refusal"
	"certd/internal/store"
)

// An Action is a governed action as it is stored: a workflow with one step for each stage.
type Action struct {
	action.Action
	// Created is set if this request proposed it.
	Created  bool
	Position int64
	// Packet is the projectHash of its audit packet, once it has ended.
	Packet *canon.Digest

	row     *store.Workflow
	chain   chain
	entries [][]byte
}

// actionID cannot be guessed, so that no caller can take it for a workflow first.
func (n *Notary) actionID(t auth.Tenant, idempotencyKey string) string {
	return "act_" + hex.EncodeToString(n.keyring.MAC("action id", []byte(t.Name), []byte(idempotencyKey))[:16])
}

// Propose records a proposal and what the policy says of it.
func (n *Notary) Propose(ctx context.Context, key *auth.Key, p action.Proposal) (*Action, error) {
	if err := key.Need(auth.Propose, p.Scope); err != nil {
		return nil, err
	}
	id, now := n.actionID(key.Tenant, p.IdempotencyKey), n.Now()
	a := &Action{Created: true, Action: action.Action{ID: id, Title: p.Title, Scope: p.Scope, AppID: p.AppID, Proposer: key.Name, ExpiresAt: p.ExpiresAt}}
	if p.ExpiresAt.IsZero() {
		a.ExpiresAt = now.Add(action.DefaultLife)
	}
	// A retry may come after what it refers to has expired or gone, so a refusal waits until it is known not to be one.
	unfit := n.checkProposal(ctx, key, p, a.ExpiresAt.Sub(now))
	if unfit == nil {
		if err := n.storeProposal(ctx, key, a, p); !errors.Is(err, store.ErrConflict) {
			return a, err
		}
	}
	first, err := n.loadAction(ctx, key.Tenant, id)
	if errors.Is(err, store.ErrNotFound) {
		// If it conflicted all the same, the log has the record of its proposal, as from before a restore.
		return nil, cmp.Or[error](unfit, mutation("idempotencyKey", "/idempotencyKey"))
	} else if err != nil {
		return nil, err
	}
	if err := n.checkSameProposal(ctx, key, first, p); err != nil {
		return nil, err
	}
	return n.advance(ctx, key.Tenant, id, n.expiry, noStage)
}

func (n *Notary) expiry(a *Action) *action.Stage { return a.Expire(n.Now()) }

func noStage(*Action) (*action.Stage, error) { return nil, nil }

func (n *Notary) checkProposal(ctx context.Context, key *auth.Key, p action.Proposal, life time.Duration) error {
	if life <= 0 || life > action.MaxLife {
		return refusal.Invalid.New("must be within the next %d days", action.MaxLife/(24*time.Hour)).At("/expiresAt")
	}
	if p.Compensates == "" {
		return nil
	}
	undone, err := n.loadAction(ctx, key.Tenant, p.Compensates)
	if _, erased := errors.AsType[*ErasedError](err); erased || errors.Is(err, store.ErrNotFound) || (err == nil && !undone.ReadableBy(key)) {
		return refusal.Invalid.New("must be the id of an action that this key can read").At("/compensates")
	}
	return err
}

func (n *Notary) storeProposal(ctx context.Context, key *auth.Key, a *Action, p action.Proposal) error {
	policy, err := n.policy(ctx, key.Tenant)
	if err != nil {
		return err
	}
	var header canon.Writer
	header.BeginObject("")
	project.Header{ID: a.ID, Title: a.Title, StartedAt: cer.FormatTime(n.Now())}.Write(&header)
	header.String("scope", a.Scope)
	header.String("expiresAt", cer.FormatTime(a.ExpiresAt))
	header.EndObject()
	a.row = &store.Workflow{Key: n.store.WorkflowKey(key.Tenant, a.ID), Kind: store.ByAction, AppID: a.AppID, Principal: key.Name,
		Subject: p.Subject, CreatedAt: n.Now(), Header: header.Bytes()}
	a.chain = chainOf(a.row, a.ID, store.Step{})

	write := &store.Write{Workflow: a.row}
	if err := n.addStage(write, key.Tenant, a, a.Propose(key, p)); err != nil {
		return err
	}
	if err := n.addStage(write, key.Tenant, a, a.Decide(policy.Decide(p, key.Name, key.Root()))); err != nil {
		return err
	}
	return n.store.Commit(ctx, key.Tenant, write)
}

// checkSameProposal seals a proposal again as the first one was, and requires the same hash.
func (n *Notary) checkSameProposal(ctx context.Context, key *auth.Key, first *Action, p action.Proposal) error {
	entry, err := n.store.Entry(ctx, key.Tenant, first.Stages[0].Hash)
	if err != nil {
		return err
	}
	stored, err := parseBody(entry)
	if err != nil {
		return err
	}
	then := &Action{Action: action.Action{ExpiresAt: first.ExpiresAt}, row: first.row, chain: chain{id: first.ID}}
	again, err := n.seal(n.actor(key), n.stageDraft(then, then.Propose(key, p)).Repeating(stored))
	if err == nil && again.Hash != entry.Hash {
		return mutation("idempotencyKey", "/idempotencyKey")
	}
	return err
}

// stageDraft returns the record of the action's next stage. Its id follows from those before and cannot be
// guessed, so the log takes no second stage there, even if SQL has removed the first from the action.
func (n *Notary) stageDraft(a *Action, s *action.Stage) cer.Draft {
	d := eventDraft(cer.Action, s.Name, s.Details)
	d.ExecutionID = "stage_" + hex.EncodeToString(n.keyring.MAC("stage id", fmt.Append(nil, a.chain.id, "/", a.chain.count), a.chain.lastHash[:])[:16])
	d.AppID, d.Subject, d.Signals = a.row.AppID, a.row.Subject, s.Signals
	a.chain.link(&d, false)
	return d
}

// addStage adds a stage to the action and to the write, with the audit packet if it is the last.
func (n *Notary) addStage(write *store.Write, t auth.Tenant, a *Action, s *action.Stage) error {
	by := actor{t, s.Principal, n.Now()}
	record, err := n.seal(by, n.stageDraft(a, s))
	if err != nil {
		return err
	}
	s.At, s.Hash = cer.FormatTime(by.at), record.Hash
	// The registry has the state, so that it outlasts the erasure of a stage's record.
	kind := strings.TrimPrefix(s.Name, "action.")
	step := a.chain.add(project.Entry{StepID: fmt.Sprintf("%d-%s", a.chain.count+1, kind), Label: kind + " by " + s.Principal,
		Type: s.Name, Summary: string(s.State), Parents: a.chain.previous(), RecordedAt: s.At}, record)
	a.Stages, a.entries = append(a.Stages, *s), append(a.entries, step.Entry)
	write.Entries, write.Steps = append(write.Entries, n.issue(by, record, cer.Action, s.Name)), append(write.Steps, step)
	write.Action = &store.Action{Workflow: a.row.Key, Scope: a.Scope, State: string(s.State), ExpiresAt: a.ExpiresAt}
	if !s.State.Ended() {
		return nil
	}

	header := settingsOf(a.row).Header
	header.CompletedAt, header.Tags = s.At, []string{action.PacketEvent, string(s.State)}
	header.Summary = fmt.Sprintf("The governed action %s, proposed by %s, ended as %s.", a.Scope, a.Proposer, s.State)
	if s.Name == action.StageOutcome {
		header.Summary += " The outcome is the proposer's word."
	}
	write.Action.ExpiresAt = time.Time{}
	a.Packet = &n.conclude(write, by, a.row, project.Build(header, a.entries), len(a.entries), nil, action.PacketEvent).Hash
	return nil
}

// advance stores the stage that next returns, if any, after the one that end returns, if any.
// Stages take turns as steps do: whoever stores the next sequence wins, and the others think again.
func (n *Notary) advance(ctx context.Context, t auth.Tenant, id string, end func(*Action) *action.Stage, next func(*Action) (*action.Stage, error)) (*Action, error) {
	taken := -1
	for range maxAttempts {
		a, err := n.loadAction(ctx, t, id)
		if err != nil {
			return nil, orNotFound(err, "action")
		}
		place := len(a.Stages)
		if place == taken {
			return nil, fmt.Errorf("the log has a stage %d of this action, but the action has lost it: %w", place+1, store.ErrTampered)
		}
		stage := end(a)
		ending := stage != nil
		if !ending {
			if stage, err = next(a); err != nil {
				return nil, err
			}
		}
		write := new(store.Write)
		if stage != nil {
			if err := n.addStage(write, t, a, stage); err != nil {
				return nil, err
			}
		}
		if err := n.store.Commit(ctx, t, write); errors.Is(err, store.ErrConflict) {
			taken = place
		} else if err != nil || !ending {
			return a, err
		}
	}
	return nil, errContended
}

// act is advance for a caller. One that has no part in actions of this scope does not learn that it exists.
func (n *Notary) act(ctx context.Context, key *auth.Key, id string, verb auth.Verb, next func(*Action) (*action.Stage, error)) (*Action, error) {
	if err := key.NeedAny(verb); err != nil {
		return nil, err
	}
	return n.advance(ctx, key.Tenant, id, n.expiry, func(a *Action) (*action.Stage, error) {
		if !a.ReadableBy(key) && !key.Capabilities.Allow(auth.Propose, a.Scope) {
			return nil, notFound("action")
		}
		return next(a)
	})
}

// Vote approves or rejects an action.
func (n *Notary) Vote(ctx context.Context, key *auth.Key, id string, vote action.Vote) (*Action, error) {
	return n.act(ctx, key, id, auth.Approve, func(a *Action) (*action.Stage, error) { return a.Vote(key, vote) })
}

// StartAction claims the one attempt at an approved action.
func (n *Notary) StartAction(ctx context.Context, key *auth.Key, id, attemptID string) (*Action, error) {
	return n.act(ctx, key, id, auth.Propose, func(a *Action) (*action.Stage, error) { return a.Start(key, attemptID) })
}

// ReportOutcome ends a started action.
func (n *Notary) ReportOutcome(ctx context.Context, key *auth.Key, id string, outcome action.Outcome) (*Action, error) {
	return n.act(ctx, key, id, auth.Propose, func(a *Action) (*action.Stage, error) { return a.Report(key, outcome) })
}
