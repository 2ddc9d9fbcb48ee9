package console

import (
	"maps"
	"net/http"
	"slices"
	"strconv"

	"certd/internal/intake"
	"certd/internal/notary"
	"certd/internal/web"
)

type retentionPage struct {
	Rule  few[fact]
	Holds few[notary.Hold]
}

const mostHolds = 1000

func (s *console) showRetention(c *web.Call) error {
	retention, err := s.Retention(c.Context(), c.Key)
	if err != nil {
		return err
	}
	holds, err := s.Holds(c.Context(), c.Key)
	if err != nil {
		return err
	}
	var rule facts
	rule.text("By default", keptFor(retention.Days))
	for _, app := range slices.Sorted(maps.Keys(retention.ByApp)) {
		rule.text("App "+app, keptFor(retention.ByApp[app]))
	}
	return render(c, http.StatusOK, "retention", "Retention and holds", retentionPage{firstOf(rule, mostHolds), firstOf(holds, mostHolds)})
}

func keptFor(days intake.Days) string {
	switch {
	case days == nil:
		return "For ever"
	case *days == 1:
		return "1 day"
	}
	return strconv.FormatFloat(*days, 'f', -1, 64) + " days"
}
