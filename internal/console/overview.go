package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"certd/internal/action"
	"certd/internal/auth"
	"certd/internal/notary"
	"certd/internal/store"
	"certd/internal/web"
)

type overviewPage struct {
	// Origin is set while there is nothing to show, for the request that seals a first record.
	Origin       string
	Period       string
	Periods      []link
	Chart        chart
	Apps, Models []share
	Log          *notary.Log
	Projects     []*store.Project
	Waiting      few[actionRow]
}

// mostWaiting is how far the overview counts pending actions, since each is read whole.
const mostWaiting = 9

// A period is a stretch of time up to now, in bars of one width.
type period struct {
	name, title, layout string
	width               time.Duration
	bars                int
}

const day = 24 * time.Hour

var periods = []period{{"day", "24 hours", "15:04", time.Hour, 24}, {"month", "30 days", "2 Jan", day, 30}}

func (p period) start(now time.Time) time.Time {
	return now.UTC().Truncate(p.width).Add(-time.Duration(p.bars-1) * p.width)
}

func (s *console) overview(c *web.Call) error {
	q := c.Query()
	name := q.OneOf("period", periods[0].name, periods[1].name)
	if err := q.Close(); err != nil {
		return err
	}
	newest, err := s.Records(c.Context(), c.Key, store.RecordFilter{}, store.FirstPage(1))
	if err != nil {
		return err
	}
	now, shown := s.Now(), periods[0]
	if name == periods[1].name || (name == "" && len(newest) > 0 && newest[0].AttestedAt.Before(shown.start(now))) {
		shown = periods[1]
	}
	page := overviewPage{Period: shown.title}
	for _, p := range periods {
		page.Periods = append(page.Periods, link{p.title, home + "?period=" + p.name, p == shown})
	}
	if len(newest) == 0 && c.Key.Capabilities.Have(auth.Seal) {
		page.Origin = c.Origin()
	}

	start := shown.start(now)
	byApp, err := s.Counts(c.Context(), c.Key, store.Facet{}, store.Period{From: start}, shown.width, store.ByApp)
	if err != nil {
		return err
	}
	byModel, err := s.Counts(c.Context(), c.Key, store.Facet{}, store.Period{From: start}, shown.width, store.ByModel)
	if err != nil {
		return err
	}
	page.Chart, page.Apps, page.Models = drawChart(shown, start, byApp), shares(byApp, "appId", start), shares(byModel, "model", start)
	if page.Projects, err = s.Projects(c.Context(), c.Key, store.ProjectFilter{}, store.FirstPage(5)); err != nil {
		return err
	}
	waiting, err := s.actionRows(c, action.Pending, store.FirstPage(mostWaiting+1))
	if err != nil {
		return err
	}
	page.Waiting = firstOf(waiting, mostWaiting)
	if c.Key.Capabilities.Have(auth.Audit) {
		log, err := s.Log(c.Context(), c.Key)
		if err != nil {
			return err
		}
		page.Log = &log
	}
	return render(c, http.StatusOK, "overview", "Overview", page)
}

// A chart's lengths are percentages, so that it fits any width without scaling its text.
type chart struct {
	Bars        []bar
	Total, Peak int64
}

type bar struct {
	Label, URL               string
	Records                  int64
	X, Middle, Width, Height float64
	Y                        float64
	Ticked                   bool
}

func drawChart(p period, start time.Time, counts []store.Count) chart {
	c := chart{Bars: make([]bar, p.bars)}
	for _, n := range counts {
		if i := int(n.Start.Sub(start) / p.width); i >= 0 && i < p.bars {
			c.Bars[i].Records += n.Records
			c.Total, c.Peak = c.Total+n.Records, max(c.Peak, c.Bars[i].Records)
		}
	}
	slot := 100 / float64(p.bars)
	for i := range c.Bars {
		b, from := &c.Bars[i], start.Add(time.Duration(i)*p.width)
		b.Label, b.Ticked = from.Format(p.layout), i%6 == 2
		b.URL = recordsURL(url.Values{"from": {from.Format(time.RFC3339)}, "to": {from.Add(p.width).Format(time.RFC3339)}})
		b.X, b.Middle, b.Width = slot*(float64(i)+0.15), slot*(float64(i)+0.5), slot*0.7
		b.Height = max(1.5, percent(b.Records, c.Peak))
		b.Y = 100 - b.Height
	}
	return c
}

func percent[N int64 | time.Duration](part, whole N) float64 {
	if whole <= 0 {
		return 0
	}
	return 100 * float64(part) / float64(whole)
}

// A share is one app's or model's part of the records.
type share struct {
	Name, URL string
	Records   int64
	Width     float64
}

func shares(counts []store.Count, filter string, start time.Time) []share {
	totals := map[string]int64{}
	for _, n := range counts {
		totals[n.Group] += n.Records
	}
	names := slices.SortedFunc(maps.Keys(totals), func(a, b string) int { return cmp.Or(cmp.Compare(totals[b], totals[a]), cmp.Compare(a, b)) })
	var list []share
	for _, name := range firstOf(names, 5).Items {
		list = append(list, share{name, recordsURL(url.Values{filter: {name}, "from": {start.Format(time.RFC3339)}}),
			totals[name], percent(totals[name], totals[names[0]])})
	}
	return list
}
