// Package action is the rules of a governed action: who may move it from which
// state to which, and what each stage records. It does no I/O. An action's
// state is never stored as such; it is folded from its stages.
package action

import (
	"net/http"
	"slices"
	"time"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/refusal"
)

// PacketEvent is the event on the receipt of an action's audit packet.
const PacketEvent = "action"

// A State is where an action stands.
type State string

// The first three states are open, and the others are ends.
const (
	Pending  State = "pending"
	Approved State = "approved"
	Started  State = "started"

	Denied     State = "denied"
	Rejected   State = "rejected"
	Expired    State = "expired"
	Verified   State = "verified"
	Mismatched State = "mismatched"
	Completed  State = "completed"
	Failed     State = "failed"
	Unreported State = "unreported"
)

// States lists them all.
var States = []State{Pending, Approved, Started, Denied, Rejected, Expired, Verified, Mismatched, Completed, Failed, Unreported}

// Ended reports whether nothing more can happen.
func (s State) Ended() bool { return s != Pending && s != Approved && s != Started }

// The names of the stages, which are the events on their receipts.
const (
	StageProposal = "action.proposal"
	StageDecision = "action.decision"
	StageApproval = "action.approval"
	StageStart    = "action.start"
	StageOutcome  = "action.outcome"
	StageExpiry   = "action.expiry"
)

// A Stage is one thing that happened to an action.
type Stage struct {
	Name string
	// State is where it left the action.
	State     State
	Principal string
	// Details is the output of the stage's record. It is absent once that is erased.
	Details cer.Data
	Signals []cer.Signal

	// These are set once it is sealed.
	At   string
	Hash canon.Digest
}

// An Action is a proposal and all that has happened to it.
type Action struct {
	ID        string
	Title     string
	Scope     string
	AppID     string
	Proposer  string
	ExpiresAt time.Time
	Stages    []Stage
}

// State returns where the action stands.
func (a *Action) State() State { return a.Stages[len(a.Stages)-1].State }

// Details returns what the first stage of a name recorded, if there is one.
func (a *Action) Details(stage string) canon.Value {
	if i := slices.IndexFunc(a.Stages, func(s Stage) bool { return s.Name == stage }); i >= 0 {
		return a.Stages[i].Details.Value
	}
	return canon.Value{}
}

// Proposal returns the proposal as it was sealed.
func (a *Action) Proposal() canon.Value { return a.Details(StageProposal).Get("action") }

// Approvals returns the stages in which someone approved or rejected.
func (a *Action) Approvals() []Stage {
	return slices.DeleteFunc(slices.Clone(a.Stages), func(s Stage) bool { return s.Name != StageApproval })
}

// Required returns how many approvals the policy asked for.
func (a *Action) Required() int {
	n, _ := a.Details(StageDecision).Get("approvals").Int()
	return int(n)
}

// ReadableBy reports whether a key may see the action.
func (a *Action) ReadableBy(k *auth.Key) bool {
	return k.CanRead(a.AppID, a.Proposer) || k.Capabilities.Allow(auth.Approve, a.Scope)
}

var wrongState = refusal.Kind{Status: http.StatusConflict, Code: "WRONG_STATE"}

// stage begins the stage in which a key acts. write adds to its details.
func (a *Action) stage(name string, state State, key *auth.Key, write func(*canon.Writer)) *Stage {
	s := &Stage{Name: name, State: state, Principal: auth.Node}
	var w canon.Writer
	w.BeginObject("")
	w.String("state", string(state))
	if len(a.Stages) > 0 {
		w.Digest("proposalHash", a.Stages[0].Hash)
	}
	if key != nil {
		s.Principal = key.Name
		w.BeginObject("by")
		WriteIdentity(&w, key)
		w.EndObject()
	}
	write(&w)
	w.EndObject()
	s.Details.Value = w.Value()
	return s
}

// WriteIdentity adds who a key is and where it came from to an open object.
func WriteIdentity(w *canon.Writer, key *auth.Key) {
	w.String("name", key.Name)
	w.String("root", key.Root())
	w.String("madeBy", key.MadeBy)
	w.Strings("lineage", key.Lineage)
}

// Propose returns the first stage.
func (a *Action) Propose(key *auth.Key, p Proposal) *Stage {
	s := a.stage(StageProposal, Pending, key, func(w *canon.Writer) { w.String("expiresAt", cer.FormatTime(a.ExpiresAt)) })
	s.Details, s.Signals = s.Details.With("action", p.Data), p.Signals
	return s
}

// Decide returns the stage that records what the policy said.
func (a *Action) Decide(d Decision) *Stage {
	state := map[Effect]State{Allow: Approved, Approve: Pending, Deny: Denied}[d.Effect]
	return a.stage(StageDecision, state, nil, func(w *canon.Writer) {
		w.String("effect", string(d.Effect))
		w.Int("approvals", int64(d.Approvals))
		w.Nullable("rule", d.Rule)
		w.Nullable("risk", d.Risk)
		w.String("reason", d.Reason)
		w.Digest("policyHash", d.PolicyHash)
	})
}

// The methods below return the next stage, or nil for a request that was already carried out.

// Vote approves or rejects. A key counts as its root, so delegation makes no new voter.
func (a *Action) Vote(key *auth.Key, v Vote) (*Stage, error) {
	if err := key.Need(auth.Approve, a.Scope); err != nil {
		return nil, err
	}
	if key.Name == a.Proposer || a.Details(StageProposal).Get("by").Get("root").Text() == key.Root() {
		return nil, refusal.Forbidden.New("this key and the proposer's both count as %s, and nobody approves their own action", key.Root())
	}
	if v.ProposalHash != nil && *v.ProposalHash != a.Stages[0].Hash {
		return nil, wrongState.New("this is not the hash of the action's proposal").At("/proposalHash")
	}
	votes := a.Approvals()
	for _, earlier := range votes {
		if earlier.Details.Get("by").Get("root").Text() != key.Root() {
			continue
		}
		if earlier.Principal == key.Name && earlier.Details.Get("approved").True() == v.Approved {
			return nil, nil
		}
		return nil, wrongState.New("%s has already had its say on this action", key.Root())
	}
	if a.State() != Pending {
		return nil, wrongState.New("the action is %s, and only a pending one can be approved or rejected", a.State())
	}

	state := Rejected
	if v.Approved {
		if state = Pending; len(votes)+1 >= a.Required() {
			state = Approved
		}
	}
	return a.stage(StageApproval, state, key, func(w *canon.Writer) {
		w.Bool("approved", v.Approved)
		w.Optional("comment", v.Comment)
	}), nil
}

func (a *Action) needProposer(key *auth.Key) error {
	if key.Name != a.Proposer {
		return refusal.Forbidden.New("only the key that proposed the action, %s, can start it and report on it", a.Proposer)
	}
	return nil
}

// Start claims the one attempt at carrying out the action.
func (a *Action) Start(key *auth.Key, attemptID string) (*Stage, error) {
	if err := a.needProposer(key); err != nil {
		return nil, err
	}
	switch first := a.Details(StageStart).Get("attemptId"); {
	case first.Exists() && first.Text() == attemptID:
		return nil, nil
	case first.Exists():
		return nil, wrongState.New("another attempt has already started this action; do not carry it out again")
	case a.State() != Approved:
		return nil, wrongState.New("the action is %s, and only an approved one can be started", a.State())
	}
	return a.stage(StageStart, Started, key, func(w *canon.Writer) { w.String("attemptId", attemptID) }), nil
}

// Report ends a started action with what its proposer says happened.
func (a *Action) Report(key *auth.Key, o Outcome) (*Stage, error) {
	if err := a.needProposer(key); err != nil {
		return nil, err
	}
	if first := a.Details(StageOutcome); first.Exists() && first.Get("observedState").Equal(o.Observed.Value) && first.Get("error").Equal(o.Error.Value) {
		return nil, nil
	}
	if a.State() != Started {
		return nil, wrongState.New("the action is %s, and only a started one takes an outcome", a.State())
	}

	proposed, state := a.Proposal().Get("proposedAfterState"), Verified
	var differences []difference
	switch {
	case o.Error.Exists():
		state = Failed
	case proposed.Len() == 0:
		state = Completed
	case !o.Observed.Exists():
		return nil, refusal.Invalid.New("is required, or error in its place, because the proposal has a proposedAfterState").At("/observedState")
	default:
		if differences = compare(nil, "", proposed, o.Observed.Value); len(differences) > 0 {
			state = Mismatched
		}
	}
	s := a.stage(StageOutcome, state, key, func(w *canon.Writer) {
		w.String("basis", "This is the proposer's word. certd did not observe the outcome.")
		writeDifferences(w, differences)
	})
	s.Details = s.Details.With("observedState", o.Observed).With("error", o.Error)
	return s, nil
}

// Expire ends an open action whose time is up, and returns nil for any other.
func (a *Action) Expire(now time.Time) *Stage {
	if a.State().Ended() || now.Before(a.ExpiresAt) {
		return nil
	}
	state := Expired
	if a.State() == Started {
		state = Unreported
	}
	return a.stage(StageExpiry, state, nil, func(w *canon.Writer) { w.String("expiresAt", cer.FormatTime(a.ExpiresAt)) })
}

// Abandon ends an open action after a restore from backup, which may have lost any of its later stages.
func (a *Action) Abandon() *Stage {
	if a.State().Ended() {
		return nil
	}
	return a.stage(StageExpiry, Unreported, nil, func(w *canon.Writer) {
		w.String("reason", "The log was restarted, so what became of this action is not known.")
	})
}
