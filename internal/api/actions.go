package api

import (
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/action"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/notary"
	"certd/internal/web"
)

// actionJSON describes an action. It carries callers' JSON as it was sealed. A list leaves out the states, which can be large.
func actionJSON(a *notary.Action, whole bool) []byte {
	var w canon.Writer
	w.BeginObject("")
	w.String("id", a.ID)
	w.String("state", string(a.State()))
	w.String("title", a.Title)
	w.String("proposer", a.Proposer)
	w.String("proposedAt", a.Stages[0].At)
	w.String("expiresAt", cer.FormatTime(a.ExpiresAt))
	w.Digest("proposalHash", a.Stages[0].Hash)
	copyMembers := func(from canon.Value, names ...string) {
		for _, f := range from.Pick(names...) {
			w.Raw(f.Name, f.JSON)
		}
	}
	copyMembers(a.Proposal(), "idempotencyKey", "actionType", "targetSystem", "appId", "subject",
		"businessObjectType", "businessObjectId", "amount", "currency", "compensates")
	copyMembers(a.Details(action.StageDecision), "effect", "rule", "risk", "reason", "policyHash")
	w.Int("approvalsRequired", int64(a.Required()))
	w.BeginArray("approvals")
	for _, s := range a.Approvals() {
		w.BeginObject("")
		w.String("principal", s.Principal)
		w.String("at", s.At)
		copyMembers(s.Details.Value, "approved", "comment")
		w.EndObject()
	}
	w.EndArray()
	copyMembers(a.Details(action.StageStart), "attemptId")
	if a.Packet != nil {
		w.Digest("projectHash", *a.Packet)
	}
	if whole {
		copyMembers(a.Proposal(), "description", "beforeState", "proposedAfterState")
		copyMembers(a.Details(action.StageOutcome), "observedState", "error", "differences")
		writeStages(&w, a.Stages)
	}
	w.EndObject()
	return w.Bytes()
}

func writeStages(w *canon.Writer, stages []action.Stage) {
	w.BeginArray("stages")
	for _, s := range stages {
		w.BeginObject("")
		w.String("event", s.Name)
		w.String("state", string(s.State))
		w.String("principal", s.Principal)
		w.String("at", s.At)
		w.Digest("certificateHash", s.Hash)
		if !s.Details.Exists() {
			w.Bool("erased", true)
		}
		w.EndObject()
	}
	w.EndArray()
}

func sendAction(c *web.Call, a *notary.Action, err error) error {
	if err != nil {
		return err
	}
	return c.Send(statusOf(a.Created), jsonType, actionJSON(a, true))
}

func (a *api) propose(c *web.Call) error {
	proposal, err := retriable(c, a.Limits.RecordBytes, func(data []byte, retryID string) (action.Proposal, error) {
		return action.ReadProposal(a.Limits, data, retryID)
	})
	if err != nil {
		return err
	}
	proposed, err := a.Propose(c.Context(), c.Key, proposal)
	return sendAction(c, proposed, err)
}

// maxWait is under the time after which common proxies give up on a reply.
const maxWait = time.Minute

func (a *api) getAction(c *web.Call) error {
	q := c.Query()
	var wait time.Duration
	if text := q.Name("wait"); text != "" {
		var err error
		if wait, err = time.ParseDuration(text); err != nil || wait < 0 || wait > maxWait {
			q.Fault("wait", "must be a duration of up to 60s, such as 30s")
		}
	}
	if err := q.Close(); err != nil {
		return err
	}
	found, err := a.Action(c.Context(), c.Key, c.Param("id"), wait)
	return sendAction(c, found, err)
}

func (a *api) listActions(c *web.Call) error {
	q := c.Query()
	state, page := web.Choice(q, "state", action.States...), q.Page()
	if err := q.Close(); err != nil {
		return err
	}
	type row struct {
		position int64
		json     []byte
	}
	var rows []row
	if err := a.Actions(c.Context(), c.Key, state, page, func(found *notary.Action) {
		rows = append(rows, row{found.Position, actionJSON(found, false)})
	}); err != nil {
		return err
	}
	rows, next := web.Cut(page, rows, func(r row) int64 { return r.position })
	return sendList(c, rows, next, func(r row) jsontext.Value { return r.json })
}

func (a *api) vote(c *web.Call) error {
	vote, err := decode(c, a.Limits.RecordBytes, func(data []byte) (action.Vote, error) { return action.ReadVote(a.Limits, data) })
	if err != nil {
		return err
	}
	voted, err := a.Vote(c.Context(), c.Key, c.Param("id"), vote)
	return sendAction(c, voted, err)
}

func (a *api) startAction(c *web.Call) error {
	attemptID, err := retriable(c, a.Limits.RecordBytes, func(data []byte, retryID string) (string, error) {
		return action.ReadAttempt(a.Limits, data, retryID)
	})
	if err != nil {
		return err
	}
	started, err := a.StartAction(c.Context(), c.Key, c.Param("id"), attemptID)
	return sendAction(c, started, err)
}

func (a *api) reportOutcome(c *web.Call) error {
	outcome, err := decode(c, a.Limits.RecordBytes, func(data []byte) (action.Outcome, error) { return action.ReadOutcome(a.Limits, data) })
	if err != nil {
		return err
	}
	ended, err := a.ReportOutcome(c.Context(), c.Key, c.Param("id"), outcome)
	return sendAction(c, ended, err)
}

func sendPolicy(c *web.Call, policy *action.Policy, err error) error {
	if err != nil {
		return err
	}
	return c.Send(http.StatusOK, jsonType, []byte(`{"policyHash":"`+policy.Hash.String()+`",`), policy.JSON[1:])
}

func (a *api) getPolicy(c *web.Call) error {
	policy, err := a.Policy(c.Context(), c.Key)
	return sendPolicy(c, policy, err)
}

func (a *api) putPolicy(c *web.Call) error {
	policy, err := decode(c, a.Limits.RecordBytes, func(data []byte) (*action.Policy, error) { return action.ReadPolicy(a.Limits, data) })
	if err == nil {
		err = a.SetPolicy(c.Context(), c.Key, policy)
	}
	return sendPolicy(c, policy, err)
}
