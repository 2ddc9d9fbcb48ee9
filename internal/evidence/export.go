package evidence

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"mime"
	"time"

	"certd/internal/canon"
	"certd/internal/notary"
	"certd/internal/store"
	"certd/internal/web"
)

var contentTypes = map[string]string{"zip": "application/zip", "jsonl": "application/x-ndjson", "csv": "text/csv; charset=utf-8"}

// Export streams what the query selects from the log of c.Key's tenant. If it
// fails part of the way, the reply lacks its end and the connection is broken.
func Export(c *web.Call, n *notary.Notary) error {
	q := c.Query()
	format, detail := cmp.Or(q.OneOf("format", "zip", "jsonl", "csv"), "zip"), notary.Proved
	if q.OneOf("proof", "true", "false") == "false" {
		if detail = notary.Whole; format != "jsonl" {
			q.Fault("proof", "can be false only with format=jsonl")
		}
	}
	s := readSelection(q)
	if err := q.Close(); err != nil {
		return err
	}
	x, err := n.Export(c.Context(), c.Key, s)
	if err != nil {
		return err
	}

	now := n.Now()
	name := fmt.Sprintf("certd-%s-%s.%s", c.Key.Tenant.Name, now.UTC().Format("20060102-150405"), format)
	c.Header().Set("Content-Type", contentTypes[format])
	c.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	w := bufio.NewWriterSize(c, 128<<10)
	switch format {
	case "zip":
		err = writePack(w, x, n.KeyDocument(), c.Key.Name, now)
	case "jsonl":
		err = fill(newLineWriter(w), within(x, detail))
	case "csv":
		err = fill(newTableWriter(w), within(x, notary.Listed))
	}
	if err != nil {
		return err
	}
	if w.Buffered() == 0 {
		_, err = c.Write(nil) // an empty export still gets its status
	}
	return cmp.Or(err, w.Flush())
}

func readSelection(q *web.Query) notary.Selection {
	const absent = -1
	s := notary.Selection{Filter: q.RecordFilter(), From: q.Int("fromIndex", 0, math.MaxInt64, absent), To: q.Int("toIndex", 0, math.MaxInt64, absent)}
	if s.Filter != (store.RecordFilter{}) {
		if s.From != absent {
			q.Fault("fromIndex", "cannot go with filters or dates")
		} else if s.To != absent {
			q.Fault("toIndex", "cannot go with filters or dates")
		}
	}
	if s.From = max(s.From, 0); s.To == absent {
		s.To = math.MaxInt64
	}
	if s.To < s.From {
		q.Fault("toIndex", "must not be below fromIndex")
	}
	return s
}

func scopeOf(s notary.Selection) Scope {
	f := s.Filter
	filters := map[string]string{"executionId": f.ExecutionID, "workflowId": f.WorkflowID, "conversationId": f.ConversationID, "subject": f.Subject,
		"appId": f.AppID, "provider": f.Provider, "model": f.Model, "kind": string(f.Kind), "principal": f.Principal}
	maps.DeleteFunc(filters, func(_, value string) bool { return value == "" })
	return Scope{FromIndex: s.From, ToIndex: s.To, From: f.From, To: f.To, Filters: filters}
}

// A source yields entries in the log's order.
type source func(yield func(*notary.Exported) error) error

// within leaves out the few entries of a covering range that lie outside the dates, which only a pack needs.
func within(x *notary.Export, d notary.Detail) source {
	return func(yield func(*notary.Exported) error) error {
		return x.Each(d, func(e *notary.Exported) error {
			if at, ok := attestedAt(e.Claim); ok && !x.Filter.Holds(at) {
				return nil
			}
			return yield(e)
		})
	}
}

func attestedAt(receipt canon.Value) (time.Time, bool) {
	at, err := time.Parse(time.RFC3339, receipt.Get("attestedAt").Text())
	return at, err == nil
}

// A sink writes entries in some format. Only end makes what it wrote whole.
type sink interface {
	add(*notary.Exported) error
	end() error
}

func fill(s sink, from source) error {
	if err := from(s.add); err != nil {
		return err
	}
	return s.end()
}

// endMember marks the last line or row of an export, and holds their number.
const endMember = "exportEnd"

// A lineWriter writes JSON Lines. It leaves each line open until it knows whether that is the last.
type lineWriter struct {
	w       io.Writer
	lines   int64
	longest int
	carried map[int64]bool
}

func newLineWriter(w io.Writer) *lineWriter { return &lineWriter{w: w, carried: map[int64]bool{}} }

func (l *lineWriter) add(e *notary.Exported) error {
	w := canon.NewWriter(320 + len(e.Receipt) + 2*len(e.Proof))
	w.BeginObject("")
	switch {
	case e.Fault != "":
		w.Int("logIndex", e.LogIndex)
		w.String("fault", e.Fault)
	case e.Erasure != nil:
		e.WriteMembers(&w)
		w.Int("erasedBy", e.Erasure.LogIndex)
		if !l.carried[e.Erasure.LogIndex] {
			if len(l.carried) == carriedErasures {
				clear(l.carried)
			}
			l.carried[e.Erasure.LogIndex] = true
			w.Raw("erasure", e.Erasure.JSON())
		}
	default:
		e.WriteMembers(&w)
		if e.Artifact != nil {
			w.Name(e.ArtifactName())
		}
	}
	var closing []byte
	if l.lines > 0 {
		closing = []byte("}\n")
	}
	l.lines, l.longest = l.lines+1, max(l.longest, w.Len()+len(e.Artifact))
	for _, part := range [...][]byte{closing, w.Bytes(), e.Artifact} {
		if _, err := l.w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func (l *lineWriter) end() error {
	if l.lines == 0 {
		return nil
	}
	_, err := fmt.Fprintf(l.w, ",%q:%d}\n", endMember, l.lines)
	return err
}
