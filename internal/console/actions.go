package console

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"certd/internal/action"
	"certd/internal/canon"
	"certd/internal/notary"
	"certd/internal/prose"
	"certd/internal/refusal"
	"certd/internal/store"
	"certd/internal/web"
)

var stateWords = map[action.State]struct {
	badge
	meaning string
}{
	action.Pending:    {badge{caution, "Waiting for approval"}, ""},
	action.Approved:   {badge{good, "Approved"}, "The proposer may now start it, once."},
	action.Started:    {badge{neutral, "Started"}, "The proposer has not yet reported the outcome."},
	action.Denied:     {badge{bad, "Denied"}, "The policy does not allow it."},
	action.Rejected:   {badge{bad, "Rejected"}, "An approver refused it."},
	action.Expired:    {badge{neutral, "Expired"}, "Its time ran out before it was started."},
	action.Verified:   {badge{good, "Done as proposed"}, "The reported outcome matches the proposal. That is the proposer’s word: certd did not observe it."},
	action.Mismatched: {badge{bad, "Outcome differs"}, "What the proposer reported is not what it proposed."},
	action.Completed:  {badge{good, "Completed"}, "That is the proposer’s word, and there was no state to compare."},
	action.Failed:     {badge{bad, "Failed"}, "The proposer reported an error."},
	action.Unreported: {badge{caution, "Outcome unknown"}, "It may have been carried out, and certd has no report of how that went."},
}

type actionRow struct {
	ID, Title, Scope, Proposer, At, Amount, Risk string
	State                                        badge
	position                                     int64
}

type inboxPage struct {
	listing[actionRow]
	Views []link
}

func amountOf(proposal canon.Value) string {
	amount := plain(proposal.Get("amount"))
	if amount == "" {
		return ""
	}
	if digits := strings.TrimPrefix(amount, "-"); !strings.Contains(digits, "e") {
		whole, _, _ := strings.Cut(digits, ".")
		amount = strings.Replace(amount, whole, prose.Number(whole), 1)
	}
	return strings.TrimSpace(amount + " " + proposal.Get("currency").Text())
}

func (s *console) actionRows(c *web.Call, state action.State, page store.Page) (rows []actionRow, err error) {
	err = s.Actions(c.Context(), c.Key, state, page, func(a *notary.Action) {
		rows = append(rows, actionRow{a.ID, a.Title, a.Scope, a.Proposer, a.Stages[0].At, amountOf(a.Proposal()),
			a.Details(action.StageDecision).Get("risk").Text(), stateWords[a.State()].badge, a.Position})
	})
	return rows, err
}

func (s *console) listActions(c *web.Call) error {
	q := c.Query()
	all, page, state := q.Bool("all"), q.Page(), action.Pending
	if err := q.Close(); err != nil {
		return err
	}
	if all {
		state = ""
	}
	rows, err := s.actionRows(c, state, page)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, "actions", "Actions", inboxPage{newListing(c, page, rows, func(r actionRow) int64 { return r.position }),
		[]link{{"Waiting", home + "actions", !all}, {"All", home + "actions?all=true", all}}})
}

type actionPage struct {
	ID, Title, Meaning string
	State              badge
	ProposalHash       canon.Digest
	Packet             *canon.Digest
	Facts              facts
	Description, Error *excerpt
	Changes            few[change]
	Stages             []stageRow
	// Observed is set once a state was reported, and Partial if the page leaves out some of the proposal.
	Observed, Partial bool
	// Open is set if the caller can vote. If it cannot, though others can, Closed says why.
	Open   bool
	Closed string
}

type stageRow struct {
	badge
	Principal, At, URL string
	Facts              facts
}

func (s *console) action(c *web.Call) (*notary.Action, error) {
	id, err := c.IDParam()
	if err != nil {
		return nil, err
	}
	return s.Action(c.Context(), c.Key, id, 0)
}

func (s *console) showAction(c *web.Call) error {
	a, err := s.action(c)
	if err != nil {
		return err
	}
	proposal, outcome, words, room := a.Proposal(), a.Details(action.StageOutcome), stateWords[a.State()], newAllowance()
	page := actionPage{ID: a.ID, Title: a.Title, State: words.badge, Meaning: words.meaning, ProposalHash: a.Stages[0].Hash, Facts: proposalFacts(a),
		Description: room.excerpt(proposal.Get("description")), Error: room.excerpt(outcome.Get("error")), Observed: outcome.Get("observedState").Exists()}
	page.Changes = room.changes(proposal.Get("beforeState"), proposal.Get("proposedAfterState"), outcome.Get("observedState"))
	page.Partial = room.cut || page.Changes.More > 0

	// An approver may read an action without being allowed its records.
	if c.Key.CanRead(a.AppID, a.Proposer) {
		page.Packet = a.Packet
	}
	for _, stage := range a.Stages {
		row := describeStage(stage)
		if c.Key.CanRead(a.AppID, stage.Principal) {
			row.URL = home + "records/" + stage.Hash.String()
		}
		page.Stages = append(page.Stages, row)
	}
	if a.State() == action.Pending {
		page.Meaning = fmt.Sprintf("It has %d of %s, and expires at %s.", len(a.Approvals()), prose.Count(a.Required(), "approval"), when(a.ExpiresAt))
		// The rules only work out the next stage here. Nothing is stored.
		next, err := a.Vote(c.Key, action.Vote{Approved: true})
		if page.Open, page.Closed = next != nil, "you have already approved it"; err != nil {
			page.Closed = err.Error()
		}
	}
	return render(c, http.StatusOK, "action", a.Title, page)
}

func proposalFacts(a *notary.Action) (fs facts) {
	proposal := a.Proposal()
	text := func(name string) string { return proposal.Get(name).Text() }
	if !proposal.Exists() {
		fs.text("Content", "Erased")
	}
	fs.text("Amount", amountOf(proposal))
	fs.text("System and type", a.Scope)
	fs.text("Object", strings.TrimSpace(text("businessObjectType")+" "+text("businessObjectId")))
	fs.text("Subject", text("subject"))
	fs.text("App", a.AppID)
	fs.text("Proposed by key", a.Proposer)
	if undone := text("compensates"); undone != "" {
		fs.add(fact{Name: "Undoes", Value: undone, URL: home + "actions/" + undone})
	}
	fs.code("ID", a.ID)
	return fs
}

func describeStage(s action.Stage) stageRow {
	row := stageRow{badge: stateWords[s.State].badge, Principal: s.Principal, At: s.At}
	switch {
	case s.Name == action.StageProposal:
		row.badge = badge{Text: "Proposed"}
	case s.Name == action.StageDecision && s.State == action.Pending:
		row.badge = badge{Text: "Held for approval"}
	case s.Name == action.StageDecision && s.State == action.Approved:
		row.badge = badge{good, "Allowed under the policy"}
	case s.Name == action.StageApproval && s.State != action.Rejected:
		row.badge = badge{good, "Approved"}
	}
	if !s.Details.Exists() {
		row.Facts.text("Content", "Erased")
	}
	if by := s.Details.Get("by"); !by.Get("root").Equal(by.Get("name")) {
		row.Facts.text("Delegated from", by.Get("root").Text())
	}
	for _, member := range [...][2]string{{"rule", "Rule"}, {"risk", "Risk"}, {"reason", "Because"}, {"comment", "Comment"}, {"attemptId", "Attempt"}} {
		row.Facts.text(member[1], s.Details.Get(member[0]).Text())
	}
	return row
}

func (s *console) downloadProposal(c *web.Call) error {
	a, err := s.action(c)
	if err != nil {
		return err
	}
	if !a.Proposal().Exists() {
		return &notary.ErasedError{}
	}
	return sendFile(c, "proposal", a.Stages[0].Hash, a.Proposal().Bytes())
}

// vote turns the form into the API's request, so that the same rules hold for both.
func (s *console) vote(c *web.Call) error {
	form, err := readForm(c)
	id, badID := c.IDParam()
	if err := cmp.Or(err, badID); err != nil {
		return err
	}
	choice := form.Get("vote")
	if (choice != "approve" && choice != "reject") || form.Get("proposalHash") == "" {
		return refusal.BadRequest.New("the form must approve or reject, and name the proposal that was read")
	}
	var w canon.Writer
	w.BeginObject("")
	w.Bool("approved", choice == "approve")
	w.String("comment", strings.TrimSpace(form.Get("comment")))
	w.String("proposalHash", form.Get("proposalHash"))
	w.EndObject()
	vote, err := action.ReadVote(s.Limits, w.Bytes())
	if err != nil {
		return err
	}
	a, err := s.Vote(c.Context(), c.Key, id, vote)
	if err != nil {
		return err
	}
	return redirect(c, home+"actions/"+a.ID)
}
