package web_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"certd/internal/intake"
	"certd/internal/notary"
	"certd/internal/refusal"
	"certd/internal/store"
	"certd/internal/web"
)

type list struct {
	records  store.RecordFilter
	projects store.ProjectFilter
	page     store.Page
}

func readList(gate *web.Gate, query string) (l list, err error) {
	err = errors.New("the handler panicked")
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.URL.RawQuery = query
	gate.Observe(gate.Serve(func(c *web.Call) error {
		q := c.Query()
		l = list{q.RecordFilter(), q.ProjectFilter(), q.Page()}
		err = q.Close()
		return err
	}, web.WriteProblem)).ServeHTTP(httptest.NewRecorder(), request)
	return l, err
}

// FuzzQuery requires that no parameter is dropped, and that the cursors lead through each row that is left once.
func FuzzQuery(f *testing.F) {
	for _, seed := range []string{"", "limit=2&order=asc&cursor=3", "cursor=7&limit=1&kind=tool&appId=a%2Fb&subject=", "model=a&model=b", "q=%zz",
		"from=2016-12-31T23:59:60+02:00&to=2027-01-02t10:00:00.5z", "to=0001-01-01T00:00:00Z", "tag=t&certificateHash=" + strings.Repeat("Ab", 32)} {
		f.Add(seed)
	}
	gate := web.NewGate(&notary.Notary{Limits: intake.DefaultLimits}, web.DefaultLimits, zap.NewNop(), prometheus.NewRegistry())
	f.Fuzz(func(t *testing.T, query string) {
		l, err := readList(gate, query)
		values, unreadable := url.ParseQuery(query)
		if err != nil {
			if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Status/100 != 4 || (len(refused.Places) == 0 && unreadable == nil) {
				t.Fatalf("%#v is not a 4xx with a place", err)
			}
			return
		}
		r, p := l.records, l.projects
		read := map[string]string{"executionId": r.ExecutionID, "workflowId": r.WorkflowID, "conversationId": r.ConversationID, "subject": r.Subject,
			"appId": r.AppID, "provider": r.Provider, "model": r.Model, "kind": string(r.Kind), "principal": r.Principal, "appName": p.AppName, "tag": p.Tag, "q": p.Words}
		for name, given := range values {
			got, ok := read[name]
			want := given[0]
			switch name {
			case "from", "limit", "order", "cursor":
				got, ok = want, true
			case "to":
				got, ok = want, r.Holds(time.Date(10_001, 1, 1, 0, 0, 0, 0, time.UTC)) == (want == "")
			case "certificateHash":
				got, ok = want, want == "" || strings.HasSuffix(p.Holding.String(), strings.ToLower(want))
			}
			if unreadable != nil || !ok || got != want || len(given) > 1 {
				t.Fatalf("%s=%q is read as %+v", name, given, l)
			}
		}

		rowsOf := func(page store.Page) []int64 {
			rows := slices.DeleteFunc([]int64{0, 1, 2, 5, 6, 9}, func(n int64) bool { return n < page.Start || n >= page.End })
			if !page.Ascending {
				slices.Reverse(rows)
			}
			return rows
		}
		want := rowsOf(l.page)
		var got []int64
		for range len(want) + 1 {
			rows := rowsOf(l.page)
			items, next := web.Cut(l.page, rows[:min(len(rows), l.page.Limit)], func(n int64) int64 { return n })
			if got = append(got, items...); next == "" {
				break
			}
			values.Set("cursor", next)
			if l, err = readList(gate, values.Encode()); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the pages hold %v, want %v", got, want)
		}
	})
}
