package action_test

import (
	"bytes"
	"errors"
	"testing"

	"certd/internal/action"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/refusal"
)

const fullProposal = `{"actionType":"refund","targetSystem":"shop","title":"t","amount":40.5,"currency":"EUR","description":"\ud83d",
	"expiresAt":"2027-01-02T12:00:00Z","beforeState":{"n":12345678901234567891},"proposedAfterState":{"a":{"b/":[1]},"c":null},
	"signals":[{"type":"t","source":"s"}]}`

// accepted reports whether err is nil. Any other must be a 4xx that names a place.
func accepted(t *testing.T, err error) bool {
	t.Helper()
	if refused, ok := errors.AsType[*refusal.Error](err); err != nil && (!ok || refused.Status/100 != 4 || len(refused.Places) == 0) {
		t.Fatalf("%#v is not a 4xx with a place", err)
	}
	return err == nil
}

func requireSealable(t *testing.T, s *action.Stage) {
	t.Helper()
	const at = "2027-01-02T12:00:00.000Z"
	record, err := cer.Seal(cer.Draft{Kind: cer.Action, Facts: cer.Facts{ExecutionID: "e", Model: "m", Timestamp: at, CreatedAt: at},
		Input: cer.Content{Data: cer.Data{Value: canon.Text(s.Name)}}, Output: cer.Content{Data: s.Details}, Signals: s.Signals})
	v, parseErr := canon.Parse(record.JSON)
	if findings := cer.Check(v).Findings; err != nil || parseErr != nil || len(findings) > 0 || !bytes.Equal(v.Bytes(), record.JSON) {
		t.Fatalf("%v %v %v in %s", err, parseErr, findings, record.JSON)
	}
}

// within reports whether all that was proposed was observed.
func within(proposed, observed canon.Value) bool {
	if proposed.Kind() != canon.Object || observed.Kind() != canon.Object {
		return proposed.Equal(observed)
	}
	found := 0
	for name, v := range proposed.Members() {
		for other, w := range observed.Members() {
			if name.String() == other.String() && within(v, w) {
				found++
			}
		}
	}
	return found == proposed.Len()
}

// FuzzProposal requires that every stage made from a body can be sealed, and that only a match ends as verified.
func FuzzProposal(f *testing.F) {
	for _, next := range []string{`{"observedState":{"a":{"b/":[1],"d":2},"c":null}}`, `{"observedState":{"a":1}}`, `{"error":[12345678901234567891]}`,
		`{"approved":true,"comment":"fine","proposalHash":"` + canon.Digest{}.String() + `"}`, `{"attemptId":"a"}`} {
		f.Add([]byte(fullProposal), []byte(next))
	}
	agent, approver := &auth.Key{Name: "agent"}, &auth.Key{Name: "ann", Capabilities: auth.Roles["approver"]}
	f.Fuzz(func(t *testing.T, first, next []byte) {
		p, err := action.ReadProposal(intake.DefaultLimits, first, "retry")
		if !accepted(t, err) {
			return
		}
		again, err := action.ReadProposal(intake.DefaultLimits, p.Data.Bytes(), "other")
		if err != nil || !again.Data.Equal(p.Data.Value) || again.Scope != p.Scope || p.ExpiresAt.IsZero() == p.Data.Get("expiresAt").Exists() {
			t.Fatalf("%s, expiring at %v, reads back as %s: %v", p.Data.Bytes(), p.ExpiresAt, again.Data.Bytes(), err)
		}
		a := &action.Action{Proposer: agent.Name, Scope: p.Scope}
		a.Stages = []action.Stage{*a.Propose(agent, p)}
		requireSealable(t, &a.Stages[0])
		if vote, err := action.ReadVote(intake.DefaultLimits, next); accepted(t, err) {
			if stage, err := a.Vote(approver, vote); accepted(t, err) {
				requireSealable(t, stage)
			}
		}
		if id, err := action.ReadAttempt(intake.DefaultLimits, next, ""); accepted(t, err) {
			a.Stages[0].State = action.Approved
			if stage, err := a.Start(agent, id); err != nil || id == "" || stage.Details.Get("attemptId").Text() != id {
				t.Fatalf("the attempt %q starts as %+v: %v", id, stage, err)
			}
		}
		if outcome, err := action.ReadOutcome(intake.DefaultLimits, next); accepted(t, err) {
			a.Stages[0].State = action.Started
			if stage, err := a.Report(agent, outcome); accepted(t, err) {
				requireSealable(t, stage)
				proposed := p.Data.Get("proposedAfterState")
				if (stage.State == action.Verified) != (proposed.Len() > 0 && within(proposed, outcome.Observed.Value)) {
					t.Fatalf("it ends as %s", stage.Details.Bytes())
				}
			}
		}
	})
}

// FuzzPolicy requires that a policy reads back as itself and decides alike, and that only a rule lets a proposal through.
func FuzzPolicy(f *testing.F) {
	for _, when := range []string{`action.amount > 1000 && action.currency == 'EUR'`, `principal.root.startsWith('a') || has(action.appId)`,
		`action.proposedAfterState.all(k, k.matches('^[a-c]$'))`, `action.description`, `action.amuont > 1`} {
		f.Add([]byte(`{"rules":[{"name":"a","when":"` + when + `","effect":"approve","approvals":2,"risk":"high"},{"name":"b","when":"true","effect":"allow"}]}`))
	}
	p, err := action.ReadProposal(intake.DefaultLimits, []byte(fullProposal), "retry")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		policy, err := action.ReadPolicy(intake.DefaultLimits, data)
		if !accepted(t, err) {
			return
		}
		again, err := action.ReadPolicy(intake.DefaultLimits, policy.JSON)
		if err != nil || again.Hash != policy.Hash {
			t.Fatalf("%s does not read back as itself: %v", policy.JSON, err)
		}
		d := policy.Decide(p, "agent", "agent")
		if other := again.Decide(p, "agent", "agent"); other != d || (d.Effect == action.Approve) != (d.Approvals > 0) || (d.Rule == "" && d.Effect != action.Approve) {
			t.Fatalf("it decides %+v, and then %+v", d, other)
		}
		requireSealable(t, new(action.Action).Decide(d))
	})
}
