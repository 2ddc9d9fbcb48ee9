package evidence

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"

	"certd/internal/attest"
	"certd/internal/cer"
	"certd/internal/notary"
	"certd/internal/prose"
)

// A row is an entry as a person reads it.
type row struct {
	Index int64
	// State is stored, erased or damaged. Note says why it was erased, or how it is damaged.
	State, Note string
	Kind, Hash  string
	attest.Signer
	cer.Facts
	Title   string
	Erasure *notary.ErasureEvent
}

func rowOf(e *notary.Exported) row {
	if e.Fault != "" {
		return row{Index: e.LogIndex, State: "damaged", Note: e.Fault}
	}
	r := row{Index: e.LogIndex, State: "stored", Kind: e.Claim.Get("kind").Text(), Hash: e.Hash.String(), Signer: attest.ReadSigner(e.Claim), Erasure: e.Erasure}
	if e.Erasure != nil {
		r.State, r.Note = "erased", e.Erasure.Reason
	}
	if e.Project {
		r.Kind, r.Title = "project", e.Content.Get("projectTitle").Text()
		r.WorkflowID = e.Content.Get("projectBundleId").Text()
	} else {
		r.Facts = cer.Read(e.Content).Facts
	}
	return r
}

var tableHeader = []string{"logIndex", "state", "kind", "attestedAt", "hash", "principal", "event", "appId", "provider", "model", "executionId",
	"workflowId", "conversationId", "subject", "timestamp", "projectTitle", "erasedAt", "erasedBy", "note", endMember}

func (r row) cells() []string {
	var erasedAt, erasedBy string
	if r.Erasure != nil {
		erasedAt, erasedBy = r.Erasure.At, strconv.FormatInt(r.Erasure.LogIndex, 10)
	}
	cells := []string{strconv.FormatInt(r.Index, 10), r.State, r.Kind, r.AttestedAt, r.Hash, r.Principal, r.Event, r.AppID, r.Provider, r.Model,
		r.ExecutionID, r.WorkflowID, r.ConversationID, r.Subject, r.Timestamp, r.Title, erasedAt, erasedBy, r.Note, ""}
	for i, cell := range cells {
		cells[i] = inert(cell)
	}
	return cells
}

// formula finds where a spreadsheet would begin one. In many locales it also splits cells at a semicolon.
var formula = regexp.MustCompile(`(^|[;\t\r\n])([\s\pZ"]*[=+\-@＝＋－＠])`)

// inert makes a spreadsheet take a cell as text.
func inert(cell string) string {
	return formula.ReplaceAllString(prose.Whole(cell), "$1'$2")
}

// A tableWriter writes CSV. It holds each row back until it knows whether that is the last.
type tableWriter struct {
	w    *csv.Writer
	held []string
	rows int64
}

func newTableWriter(w io.Writer) *tableWriter {
	return &tableWriter{w: csv.NewWriter(w), held: tableHeader}
}

func (t *tableWriter) add(e *notary.Exported) error {
	err := t.w.Write(t.held)
	t.held, t.rows = rowOf(e).cells(), t.rows+1
	return err
}

func (t *tableWriter) end() error {
	if t.rows > 0 {
		t.held[len(t.held)-1] = strconv.FormatInt(t.rows, 10)
	}
	return t.w.WriteAll([][]string{t.held})
}
