package console

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"certd/internal/canon"
	"certd/internal/intake"
	"certd/internal/prose"
	"certd/internal/web"
)

const stepsPerPage = 200

// A stepTable is one page of a project's steps, as a graph beside a timeline.
type stepTable struct {
	Rows  []stepRow
	Total int
	Pages []link
	// GraphWidth is in pixels. Crowded is set if more branches are open at once than are drawn apart.
	GraphWidth int
	Crowded    bool
	// Start and Length are those of the timeline.
	Start  time.Time
	Length string
}

type stepRow struct {
	Number                    int
	ID, Label, Summary, Model string
	Hash                      canon.Digest
	// After names the parents, unless that is just the step above.
	After    few[link]
	Verdict  badge
	ErasedAt string
	Graph    graphRow
	// Erred is set if the step reported an error, which its verdict must not seem to deny.
	Erred bool

	start, end time.Time
	// Offset and Took place the step in words, and X and End as percentages.
	Offset, Took string
	X, End       float64
}

func pageNumber(q *web.Query) int { return int(q.Int("page", 1, 1<<20, 1)) }

func pageURL(page int) string { return "?page=" + strconv.Itoa(page) }

// stepURL leads to a step by its position in the registry.
func stepURL(i int) string {
	return pageURL(i/stepsPerPage+1) + "#step-" + strconv.Itoa(i+1)
}

// layOutSteps returns a page of registry entries, or the last page if there are fewer.
func layOutSteps(registry []canon.Value, page int) stepTable {
	positions := make(map[string]int, len(registry))
	for i, entry := range registry {
		positions[entry.Get("stepId").Text()] = i
	}
	parents := make([][]int, len(registry))
	for i, entry := range registry {
		for _, id := range entry.Get("parentStepIds").Texts() {
			if parent, known := positions[id]; known {
				parents[i] = append(parents[i], parent)
			}
		}
	}

	first := min(page-1, max(len(registry)-1, 0)/stepsPerPage) * stepsPerPage
	end := min(first+stepsPerPage, len(registry))
	g := drawGraph(parents, first, end)
	table := stepTable{Total: len(registry), GraphWidth: g.width, Crowded: g.crowded}
	for i := first; i < end; i++ {
		entry := registry[i]
		row := stepRow{Number: i + 1, ID: entry.Get("stepId").Text(), Label: entry.Get("stepLabel").Text(),
			Summary: entry.Get("stepSummary").Text(), Graph: g.rows[i-first]}
		row.Hash, _ = canon.ParseDigest(entry.Get("certificateHash").Text())
		if !slices.Equal(parents[i], []int{i - 1}) {
			shown := firstOf(parents[i], 8)
			row.After.More = shown.More
			for _, parent := range shown.Items {
				row.After.Items = append(row.After.Items, link{Text: strconv.Itoa(parent + 1), URL: stepURL(parent)})
			}
		}
		table.Rows = append(table.Rows, row)
	}
	for i := 0; i < len(registry) && len(registry) > stepsPerPage; i += stepsPerPage {
		table.Pages = append(table.Pages, link{prose.Number(i+1) + "–" + prose.Number(min(i+stepsPerPage, len(registry))), stepURL(i), i == first})
	}
	return table
}

// read takes from a step's record what it observed. An erased step has none.
func (row *stepRow) read(record canon.Value) {
	s := snapshotOf(record)
	if model := s.observed("model"); model != row.Label {
		row.Model = model
	}
	row.start, _ = intake.ParseTime(s.observed("timestamp"))
	took := s.span().took()
	if row.end = row.start.Add(took); took > 0 {
		row.Took = span(took)
	}
	row.Erred = s.span().failed() || (s.Get("output").Len() == 1 && firstMember(s.Get("output"), "error").Exists())
}

// drawTimeline places the page's steps between the earliest and the latest of their times.
func (t *stepTable) drawTimeline() {
	var end time.Time
	for _, row := range t.Rows {
		if !row.start.IsZero() {
			if t.Start = cmp.Or(t.Start, row.start); row.start.Before(t.Start) {
				t.Start = row.start
			}
			if row.end.After(end) {
				end = row.end
			}
		}
	}
	length := end.Sub(t.Start)
	if length <= 0 {
		return // one instant makes no timeline
	}
	t.Length = span(length)
	for i := range t.Rows {
		if row := &t.Rows[i]; !row.start.IsZero() {
			offset := row.start.Sub(t.Start)
			row.Offset, row.X, row.End = "+"+span(offset), percent(offset, length), percent(row.end.Sub(t.Start), length)
		}
	}
}
