package evidence

import (
	_ "embed" // the report's template
	"html/template"
	"strings"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/notary"
	"certd/internal/prose"
	"certd/internal/translog"
)

//go:embed report.html
var reportSource string

var reportPage = template.Must(template.New(reportFile).Funcs(template.FuncMap{
	"clock": strings.NewReplacer("T", " ", "Z", "").Replace,
	"count": prose.Count[int64],
}).Parse(reportSource))

// mostReported bounds each table of the report, so that a browser can open and print it. The CSV has every row.
const mostReported = 1000

// A report is what the HTML page of a pack shows.
type report struct {
	Manifest   *manifest
	Checkpoint translog.Checkpoint
	tally
	Damaged          int64
	Earliest, Latest string
	Rows, Faults     []reportRow
}

type reportRow struct {
	row
	Input, Output string
	// ErasedAt stands in for the row's Erasure, which is too large to keep.
	ErasedAt string
}

func (r *report) add(e *notary.Exported) {
	shown := reportRow{row: rowOf(e)}
	if e.Fault != "" {
		if r.Damaged++; len(r.Faults) < mostReported {
			r.Faults = append(r.Faults, shown)
		}
	} else {
		r.count(e.Project, shown.Event)
		if r.Latest = max(r.Latest, shown.AttestedAt); r.Earliest == "" || shown.AttestedAt < r.Earliest {
			r.Earliest = shown.AttestedAt
		}
	}
	if erasure := e.Erasure; erasure != nil {
		r.countErased(ErasureNote{LogIndex: erasure.LogIndex, At: erasure.At, Reason: clip(erasure.Reason)}, e.LogIndex)
		shown.Erasure, shown.Note, shown.ErasedAt = nil, "", erasure.At
	}
	if len(r.Rows) < mostReported {
		snapshot := e.Content.Get("snapshot")
		shown.Input, shown.Output, shown.Title = excerpt(snapshot, "input"), excerpt(snapshot, "output"), clip(shown.Title)
		shown.Facts = cer.Facts{AppID: shown.AppID, Model: shown.Model}
		r.Rows = append(r.Rows, shown)
	}
}

// excerpt gives the start of a value, as prose rather than JSON.
func excerpt(snapshot canon.Value, field string) string {
	if cer.Concealed(snapshot, field) {
		return "(confidential)"
	}
	var b strings.Builder
	describe(&b, snapshot.Get(field), false)
	return clip(b.String())
}

func describe(b *strings.Builder, v canon.Value, nested bool) {
	separator := ""
	part := func(label string, v canon.Value) {
		b.WriteString(separator + label)
		separator = ", "
		describe(b, v, true)
	}
	switch v.Kind() {
	case canon.Object, canon.Array:
		if nested {
			b.WriteString("(")
			defer b.WriteString(")")
		}
		for name, member := range v.Members() {
			if b.Len() > mostText {
				return
			}
			part(name.String()+": ", member)
		}
		for _, item := range v.Items() {
			if b.Len() > mostText {
				return
			}
			part("", item)
		}
	case canon.String:
		text := v.Text()
		if _, isHash := canon.ParseDigest(text); isHash {
			text = text[:len(canon.DigestPrefix)+8] + "…"
		}
		b.WriteString(text)
	default:
		b.Write(v.Bytes())
	}
}

// mostText is how many bytes of a user's text are shown.
const mostText = 200

// clip returns the start of a user's text.
func clip(s string) string { return prose.Whole(prose.Clip(mostText, s)) }
