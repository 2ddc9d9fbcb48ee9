package action

import (
	"cmp"
	"strings"
	"time"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
)

// An action lives for DefaultLife unless its proposal says otherwise. MaxLife
// is bounded because the records of an open action cannot be erased.
const (
	DefaultLife = 7 * 24 * time.Hour
	MaxLife     = 90 * 24 * time.Hour
)

// proposalMembers are the members of a proposal that are sealed under action, and that a policy can see.
var proposalMembers = []string{"idempotencyKey", "actionType", "targetSystem", "title", "description", "appId", "subject",
	"businessObjectType", "businessObjectId", "amount", "currency", "beforeState", "proposedAfterState", "expiresAt", "compensates"}

// A Proposal is a request to do something risky.
type Proposal struct {
	IdempotencyKey, Scope, Title string
	AppID, Subject, Compensates  string
	ExpiresAt                    time.Time
	Signals                      []cer.Signal
	// Data is the proposal without its signals and absent members.
	Data cer.Data
}

// ReadProposal reads the body that proposes an action. retryID stands in for a missing idempotencyKey.
func ReadProposal(l intake.Limits, data []byte, retryID string) (Proposal, error) {
	o, err := l.Object(data)
	if err != nil {
		return Proposal{}, err
	}
	if retryID == "" {
		o.Require("idempotencyKey")
	}
	o.Require("actionType", "targetSystem", "title")
	system := o.Name("targetSystem")
	if strings.Contains(system, "/") {
		o.Fault("targetSystem", "must not hold a slash, which parts it from the actionType in a capability")
	}
	p := Proposal{IdempotencyKey: cmp.Or(o.Name("idempotencyKey"), retryID), Scope: system + "/" + o.Name("actionType"), Title: o.Name("title"),
		AppID: o.Name("appId"), Subject: o.Name("subject"), Compensates: o.Name("compensates"), ExpiresAt: o.Time("expiresAt"), Signals: o.Signals()}
	o.Text("description")
	o.Name("businessObjectType")
	o.Name("businessObjectId")
	o.Name("currency")
	o.Typed("amount", canon.Number)
	o.Typed("beforeState", canon.Object)
	o.Typed("proposedAfterState", canon.Object)
	if err := o.Close(); err != nil {
		return p, err
	}

	var w canon.Writer
	w.BeginObject("")
	w.String("idempotencyKey", p.IdempotencyKey)
	for _, name := range proposalMembers[1:] {
		member := o.Any(name)
		w.Raw(name, member.Bytes())
		for _, pointer := range member.Quoted {
			p.Data.Quoted = append(p.Data.Quoted, "/"+name+pointer)
		}
	}
	w.EndObject()
	p.Data.Value = w.Value()
	return p, nil
}

// A Vote approves or rejects an action.
type Vote struct {
	Approved bool
	Comment  string
	// ProposalHash, if set, is the proposal that the approver read.
	ProposalHash *canon.Digest
}

// MaxComment is the length of the longest comment on a vote, in bytes.
const MaxComment = 8 << 10

// ReadVote reads the body that approves or rejects.
func ReadVote(l intake.Limits, data []byte) (Vote, error) {
	o, err := l.Object(data)
	if err != nil {
		return Vote{}, err
	}
	o.Require("approved")
	v := Vote{Approved: o.Bool("approved"), Comment: o.Text("comment")}
	if len(v.Comment) > MaxComment {
		o.Fault("comment", "must be at most %d bytes long", MaxComment)
	}
	if hash, given := o.Hash("proposalHash"); given {
		v.ProposalHash = &hash
	}
	return v, o.Close()
}

// ReadAttempt reads the body that starts an action. retryID stands in for a missing attemptId.
func ReadAttempt(l intake.Limits, data []byte, retryID string) (string, error) {
	o, err := l.Object(data)
	if err != nil {
		return "", err
	}
	if retryID == "" {
		o.Require("attemptId")
	}
	id := cmp.Or(o.Name("attemptId"), retryID)
	return id, o.Close()
}

// An Outcome is what the proposer says came of an action. At most one of the two exists.
type Outcome struct{ Observed, Error cer.Data }

// ReadOutcome reads the body that reports an outcome.
func ReadOutcome(l intake.Limits, data []byte) (Outcome, error) {
	o, err := l.Object(data)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{o.Typed("observedState", canon.Object), o.Any("error")}
	if outcome.Observed.Exists() && outcome.Error.Exists() {
		o.Fault("error", "an outcome has an observedState or an error, not both")
	}
	return outcome, o.Close()
}
