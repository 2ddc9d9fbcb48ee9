package api_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"certd/internal/cer"
	"certd/internal/node"
	"certd/internal/nodetest"
)

// walk pages through a list, and returns one member of each item.
func walk(c nodetest.Client, path, member string) []string {
	c.T.Helper()
	var all []string
	for cursor := ""; ; {
		page := c.Get(path + cursor).Want(200)
		items := pluck(page.Value("items"), member)
		if all = append(all, items...); len(items) == 0 || page.Text("nextCursor") == "null" {
			return all
		}
		cursor = "&cursor=" + page.Text("nextCursor")
	}
}

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// setClock makes a replica's time noon plus an offset that the test sets.
func setClock(offset *atomic.Int64) func(*node.Config) {
	return func(c *node.Config) { c.Clock = func() time.Time { return noon.Add(time.Duration(offset.Load())) } }
}

// A sample is what a test knows of a record that it sealed, by the names of the filters.
type sample struct {
	at     time.Time
	fields map[string]string
}

func (s sample) matches(query url.Values) bool {
	for name := range query {
		bound, _ := time.Parse(time.RFC3339, query.Get(name))
		if value, isField := s.fields[name]; (isField && value != query.Get(name)) || (name == "from" && s.at.Before(bound)) || (name == "to" && !s.at.Before(bound)) {
			return false
		}
	}
	return true
}

// sealSamples fills three blocks of the log and part of a fourth, with a clock that drifts forward and jumps both ways.
func sealSamples(s *nodetest.Server, clock *atomic.Int64, random *rand.Rand) []sample {
	clients := map[string]nodetest.Client{"admin": s.Client, "agent": s.Key("agent", "agent")}
	samples := []sample{{noon, map[string]string{"kind": "event", "provider": "certd", "model": "key.created", "principal": "admin",
		"appId": "", "subject": "", "workflowId": "", "conversationId": "", "executionId": s.Get("/v1/cers").Text("items/0/executionId")}}}
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	for batch := range 45 {
		offset := time.Duration(batch*60+random.IntN(300))*time.Minute + map[int]time.Duration{5: 30 * time.Hour, 30: -28 * time.Hour, 43: -20 * time.Hour}[batch]
		clock.Store(int64(offset))
		principal := pick("admin", "agent")
		var lines strings.Builder
		for range 20 {
			f := map[string]string{"executionId": fmt.Sprint("e", len(samples)), "appId": pick("", "shop", "bank"), "provider": pick("p", "q"),
				"model": pick("m", "m", "=2+3", "<script>"), "subject": pick("", "ann", "bob"), "workflowId": pick("", "w"), "conversationId": pick("", "c", "d")}
			body := maps.Clone(f)
			body["kind"], body["output"] = pick("execution", "decision"), "o"
			body[map[string]string{"execution": "input", "decision": "decision"}[body["kind"]]] = "i"
			fmt.Fprintln(&lines, strings.ReplaceAll(encoded(body), "\n", ""))
			f["kind"], f["principal"] = body["kind"], principal
			samples = append(samples, sample{noon.Add(offset), f})
		}
		unchecked(clients[principal]).Post("/v1/cers/batch", lines.String()).Want(200)
	}
	return samples
}

func TestFiltersAndStatsAgreeWithANaiveCount(t *testing.T) {
	var clock atomic.Int64
	s, random := serve(t, setClock(&clock)), rand.New(rand.NewPCG(5, 2))
	samples := sealSamples(s, &clock, random)
	s.Tenant("other").Post("/v1/cers", withID("e1", `"appId":"shop"`)).Want(201)
	names := slices.Sorted(maps.Keys(samples[0].fields))
	for round := range 108 {
		query, like := url.Values{}, samples[random.IntN(len(samples))]
		for _, name := range []string{names[round%len(names)], names[random.IntN(len(names))]}[:round/len(names)%3] {
			if like.fields[name] != "" {
				query.Set(name, like.fields[name])
			}
		}
		from := like.at.Add([]time.Duration{0, 0, 1, -5 * time.Hour}[random.IntN(4)])
		to := from.Add([]time.Duration{1, time.Hour, 9 * time.Hour}[random.IntN(3)])
		for i, bound := range []time.Time{from, to} {
			if random.IntN(3) > 0 {
				query.Set([]string{"from", "to"}[i], bound.In(time.FixedZone("", 7200)).Format(time.RFC3339Nano))
			}
		}
		var want []string
		for _, sample := range samples {
			if sample.matches(query) {
				want = append(want, sample.fields["executionId"])
			}
		}
		order := []string{"asc", "desc"}[round%2]
		if order == "desc" {
			slices.Reverse(want)
		}
		wantList(t, query.Encode(), walk(s.Client, "/v1/cers?limit=150&order="+order+"&"+query.Encode(), "executionId"), want...)
	}

	// Which index leads depends on how many records have the facet.
	for _, text := range []string{"subject=ann&provider=p", "subject=ann&provider=p&appId=shop&kind=decision", "workflowId=w&kind=event"} {
		query, _ := url.ParseQuery(text)
		var want []string
		for _, sample := range samples {
			if sample.matches(query) {
				want = append(want, sample.fields["executionId"])
			}
		}
		wantList(t, text, walk(s.Client, "/v1/cers?limit=20&order=asc&"+text, "executionId"), want...)
	}

	for _, c := range []struct {
		query, group string
		length       time.Duration
		widened      string
	}{
		{"", "", 24 * time.Hour, ""},
		{"interval=hour&groupBy=app", "appId", time.Hour, ""},
		{"groupBy=model&kind=decision&principal=agent", "model", 24 * time.Hour, "kind=decision&principal=agent"},
		{"interval=hour&appId=shop&from=2027-03-02T03:30:00Z&to=2027-03-02T20:10:00Z", "", time.Hour, "appId=shop&from=2027-03-02T03:00:00Z&to=2027-03-02T21:00:00Z"},
		{"provider=q&model=m&to=2027-03-03T00:00:00Z", "", 24 * time.Hour, "provider=q&model=m&to=2027-03-03T00:00:00Z"},
	} {
		filter, _ := url.ParseQuery(c.widened)
		want, got, total := map[string]int64{}, map[string]int64{}, 0
		for _, sample := range samples {
			if sample.matches(filter) {
				want[cer.FormatTime(sample.at.Truncate(c.length))+sample.fields[c.group]]++
				total++
			}
		}
		for _, item := range s.Get("/v1/stats?"+c.query).Want(200).Is("total", fmt.Sprint(total)).Value("items").Items() {
			got[item.Get("start").Text()+item.Get(c.group).Text()], _ = item.Get("count").Int()
		}
		if total == 0 || !maps.Equal(got, want) {
			t.Errorf("stats?%s: got %v, want %v", c.query, got, want)
		}
	}
	if first := pluck(s.Get("/v1/cers").Value("items"), "logIndex"); len(first) != 50 || first[0] != "900" {
		t.Errorf("the first page is %s", first)
	}
}

func TestPagingWhileCommitsLand(t *testing.T) {
	s := serve(t, setClock(new(atomic.Int64)))
	tail := s.Get("/v1/cers?order=asc").Is("items", "[]").Text("nextCursor")
	for i := range 7 {
		s.Post("/v1/cers", withID(fmt.Sprint(i))).Want(201)
	}
	var seen []string
	for cursor := ""; cursor != "&cursor=null"; {
		page := s.Get("/v1/cers?limit=2" + cursor).Want(200)
		seen, cursor = append(seen, pluck(page.Value("items"), "executionId")...), "&cursor="+page.Text("nextCursor")
		s.Post("/v1/cers", execution()).Want(201)
	}
	wantList(t, "pages of two", seen, "6", "5", "4", "3", "2", "1", "0")

	// Two replicas write at once while a reader follows.
	replicas, written := []nodetest.Client{s.Client, replicaOf(s).Client}, make(chan []*nodetest.Reply, 1)
	go func() {
		written <- atOnce(60, func(i int) *nodetest.Reply { return replicas[i%2].Post("/v1/cers", execution()) })
	}()
	seen = nil
	waitUntil(t, "the reader has seen every record", func() bool {
		page := s.Get("/v1/cers?order=asc&limit=9&cursor=" + tail).Want(200)
		seen, tail = append(seen, pluck(page.Value("items"), "certificateHash")...), page.Text("nextCursor")
		return len(seen) >= 71
	})
	for _, reply := range <-written {
		reply.Want(201).Is("logIndex", fmt.Sprint(slices.Index(seen, reply.Text("certificateHash"))))
	}
	s.Get("/v1/cers?order=asc&cursor="+tail).Is("items", "[]", "nextCursor", tail)
}

func TestListProjectsAndWorkflows(t *testing.T) {
	var clock atomic.Int64
	s := serve(t, setClock(&clock))
	var step string
	for _, start := range []string{
		`{"id":"a","projectTitle":"Refund of Order 7","appName":"shop","tags":["eu","vip"]}`,
		`{"id":"b","projectTitle":"ORDER: Zürich","appName":"shop","tags":["eu","eu"]}`,
		`{"id":"c","projectTitle":"Refunds","appName":"eu"}`,
	} {
		step = finished(s.Client, start).Text("projectBundle/stepRegistry/0/certificateHash")
		clock.Add(int64(time.Hour))
	}
	s.Post("/v1/workflows", `{"id":"d"}`).Want(201)
	s.Post("/v1/workflows/d/steps", `{"certificateHash":"`+step+`"}`).Want(201)
	wantList(t, "states", walk(s.Client, "/v1/workflows?limit=3", "state"), "open", "finalized", "finalized", "finalized")
	wantList(t, "workflows", walk(s.Client, "/v1/workflows?limit=1&order=asc", "id"), "a", "b", "c", "d")
	s.Post("/v1/workflows/d/finalize", "").Want(201)
	for query, want := range map[string]string{
		"order=desc": "dcba", "order=asc": "abcd", "appName=shop": "ba", "tag=eu": "ba", "tag=vip&appName=shop": "a", "tag=none": "",
		"q=order": "ba", "q=order+REFUND": "a", "q=Z%C3%9CRICH": "b", "q=ref": "", "certificateHash=" + step: "dc", "certificateHash=" + step + "&q=refunds": "c",
		"from=2027-03-01T13:00:00Z&to=2027-03-01T15:00:00Z": "cb",
	} {
		wantList(t, query, walk(s.Client, "/v1/projects?limit=1&"+query, "projectBundleId"), strings.Split(want, "")...)
	}
	s.Get("/v1/projects?tag=vip").Is("items/0/tags", `["eu","vip"]`, "items/0/totalSteps", "1", "items/0/logIndex", "1", "items/0/attestedAt", "2027-03-01T12:00:00.000Z")
}

func TestCORS(t *testing.T) {
	const dashboard = "https://dashboard.example"
	closed := serve(t)
	open := replicaOf(closed, func(c *node.Config) { c.CORSOrigins = []string{dashboard} })
	for _, c := range []struct {
		nodetest.Client
		origin, allowed string
	}{{open.Client, dashboard, dashboard}, {open.With("wrong"), dashboard, dashboard}, {open.Client, "https://other.example", ""}, {closed.Client, dashboard, ""}} {
		for _, reply := range []*nodetest.Reply{
			c.With("").Do("OPTIONS", "/v1/cers", "", "Origin: "+c.origin, "Access-Control-Request-Method: POST", "Access-Control-Request-Headers: authorization,idempotency-key"),
			c.Get("/v1/cers", "Origin: "+c.origin),
		} {
			if reply.Header.Get("Access-Control-Allow-Origin") != c.allowed || reply.Header.Get("Access-Control-Allow-Credentials") != "" {
				t.Errorf("%s, which should be allowed as %q, got %v", c.origin, c.allowed, reply.Header)
			}
		}
	}
}
