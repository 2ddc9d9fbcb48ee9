package main

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"certd/internal/canon"
	"certd/internal/parallel"
)

const (
	smallTable = 10_000
	// rareRecords have rare values, and are the oldest: the worst case for a list that is newest first.
	rareRecords = 60
	// leaverShare is the part of the large table that is about one subject, and is erased.
	leaverShare = 10
)

// A filled server has a table of some size, and knows things to ask of it.
type filled struct {
	*server
	size                          int
	early, middle                 string // times
	hash, project, id, rareReader string
	session                       []*http.Cookie
}

// fill stores size records with a spread of names, and a project for each hundred.
func (l *lab) fill(size int) *filled {
	f, g := &filled{server: l.start("certd"), size: size}, l.generator()
	c := f.connect()
	defer c.Close()
	c.headers = minimal
	rare := strings.NewReplacer("gpt-4o", "rare", "openai", "rare").Replace(string(g.request(text1K, `"appId":"rare","subject":"rare","conversationId":"rare","workflowId":"rare",`)))
	f.rareReader = member(c.post("/v1/keys", template(`{"name":"rare","capabilities":["seal:rare","read:rare"]}`)), "key")
	c.key = f.rareReader
	c.post("/v1/cers/batch", batch([]template{template(rare)}, rareRecords))
	c.key = adminKey

	var requests []template
	for i := range batchSize {
		subject := placeholder
		if i%leaverShare == 0 {
			subject = "leaver"
		}
		request := g.request(text1K, fmt.Sprintf(`"appId":"app%d","subject":%q,"conversationId":"talk%d","workflowId":"flow%d",`, i%4, subject, i%7, i%9))
		requests = append(requests, template(strings.Replace(string(request), "gpt-4o", fmt.Sprint("model", i%5), 1)))
	}
	body := batch(requests, batchSize)
	for i := range size / batchSize {
		c.post("/v1/cers/batch", body)
		for j := range batchSize / 100 {
			path := "/v1/workflows/" + member(c.post("/v1/workflows", fmt.Appendf(nil, `{"projectTitle":"Run of batch%d","appName":"app%d","tags":["common","tag%d"]}`, i, j%2, i)), "id")
			step := member(c.post(path+"/steps", template(`{"name":"step","output":"done"}`)), "certificateHash")
			if project := member(c.post(path+"/finalize", nil), "projectHash"); i == 0 {
				f.hash, f.project = step, project
			}
		}
		newest := must(canon.Parse(c.do(http.MethodGet, "/v1/cers?limit=1", nil))).Get("items")
		for _, item := range newest.Items() {
			switch i {
			case 0:
				f.early, f.id = item.Get("attestedAt").Text(), item.Get("executionId").Text()
			case size / batchSize / 2:
				f.middle = item.Get("attestedAt").Text()
			}
		}
	}
	query[string](f.database, `VACUUM ANALYZE`) // as autovacuum would have, in a table that took more than a minute to fill
	f.signIn()
	return f
}

func (f *filled) signIn() {
	request := must(http.NewRequest(http.MethodPost, f.url("/console/sign-in"), strings.NewReader(url.Values{"key": {adminKey}}.Encode())))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	reply, err := http.DefaultTransport.RoundTrip(request)
	check(err)
	check(reply.Body.Close())
	f.session = reply.Cookies()
}

var reads = []string{
	"/v1/cers", "/v1/cers?order=asc&cursor=5000", "/v1/cers?executionId={id}",
	"/v1/cers?appId=app1", "/v1/cers?appId=rare", "/v1/cers?model=model1", "/v1/cers?model=rare", "/v1/cers?provider=openai", "/v1/cers?provider=rare",
	"/v1/cers?kind=execution", "/v1/cers?kind=event", "/v1/cers?principal=admin", "/v1/cers?principal=rare",
	"/v1/cers?workflowId=flow1", "/v1/cers?workflowId=rare", "/v1/cers?conversationId=talk1", "/v1/cers?conversationId=rare",
	"/v1/cers?subject=leaver", "/v1/cers?subject=rare", "/v1/cers?subject=leaver&appId=rare", "/v1/cers?subject=leaver&appId=app0", "/v1/cers?subject=rare&workflowId=flow1",
	"/v1/cers?from={middle}", "/v1/cers?to={early}", "/v1/cers?from={early}&to={middle}&appId=app1",
	"/v1/cers/{hash}", "/v1/cers/{hash}?proof=true", "/v1/stats", "/v1/stats?interval=hour&groupBy=model",
	"/v1/workflows", "/v1/projects", "/v1/projects?appName=app1", "/v1/projects?tag=common", "/v1/projects?tag=tag0", "/v1/projects?q=batch0",
	"/v1/projects?certificateHash={hash}", "/v1/projects/{project}?proof=true", "/v1/log/default/tile/0/001",
	"/console/", "/console/records", "/console/records?appId=rare", "/console/records/{hash}", "/console/projects", "/console/projects/{project}",
}

func (f *filled) read(path string) {
	path = strings.NewReplacer("{id}", f.id, "{early}", f.early, "{middle}", f.middle, "{hash}", f.hash, "{project}", f.project).Replace(path)
	f.download(io.Discard, path, f.session...)
}

// scale compares a small table with a large one.
func scale(l *lab) {
	small, large := l.fill(smallTable), l.fill(l.records)
	query[string](l.postgres, `CHECKPOINT`)
	table("Reads", "Milliseconds", number(smallTable)+" records", number(float64(l.records))+" records", "Ratio")
	for _, path := range reads {
		var atSmall, atLarge []time.Duration
		for range 5 {
			atSmall, atLarge = append(atSmall, timed(15, func() { small.read(path) })), append(atLarge, timed(15, func() { large.read(path) }))
		}
		row("`"+path+"`", millis(median(atSmall)), millis(median(atLarge)), atMost(float64(median(atLarge))/float64(median(atSmall)), 2))
	}
	exports(l, small, large)
	small.stop()
	writesAtScale(l, large)
	large.stop()
}

// signatureRate is how many Ed25519 signatures all the cores can check in a second.
func signatureRate() float64 {
	key, message := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), make([]byte, 500)
	signature, count := ed25519.Sign(key, message), 20_000*runtime.GOMAXPROCS(0)
	return float64(count) / timed(3, func() {
		parallel.Each(count, func(int) {
			if !ed25519.Verify(key.Public().(ed25519.PublicKey), message, signature) {
				panic("a good signature failed")
			}
		})
	}).Seconds()
}

func exports(l *lab, small, large *filled) {
	table("Exports and audits", "Entries a second (peak MB)", number(smallTable)+" records", number(float64(l.records))+" records", "Against bare Ed25519 checks")
	bare, pack := signatureRate(), l.path("pack.zip")
	line := func(name string, target float64, work func(*filled) (time.Duration, float64)) {
		cells, rate := []string{name}, 0.0
		for _, f := range []*filled{small, large} {
			took, peak := work(f)
			rate = float64(f.stored()) / took.Seconds()
			cells = append(cells, fmt.Sprintf("%s (%s)", number(rate), megabytes(peak)))
		}
		if cells = append(cells, times(rate/bare)); target > 0 {
			cells[len(cells)-1] = atLeast(rate/bare, target)
		}
		row(cells...)
	}
	for _, format := range []string{"csv", "jsonl", "zip"} {
		line("Export as "+format, 0, func(f *filled) (time.Duration, float64) {
			f.restart()
			file := must(os.Create(fmt.Sprint(pack, f.size)))
			defer file.Close()
			return timed(1, func() { f.download(file, "/v1/export?format="+format) }), memory(f.cmd.Process.Pid, "VmHWM")
		})
	}
	line("`certd verify pack.zip`", 0, func(f *filled) (time.Duration, float64) {
		return l.command("verify", "--keys", l.path("keys.json"), fmt.Sprint(pack, f.size))
	})
	line("`certd audit`", 0.6, func(f *filled) (time.Duration, float64) {
		return l.command("audit", "--keys", l.path("keys.json"), "--url", f.url(""), "--api-key", adminKey)
	})
}

func writesAtScale(l *lab, large *filled) {
	requests := l.generator().requests(text1K, "")
	empty, full := sealing("Seal into an empty table", crowd, minimal, requests), sealing("Seal into the large table", crowd, minimal, requests)
	// After a checkpoint PostgreSQL logs each index page whole once, so the large table gets a run to settle in.
	for range l.rounds {
		s := l.start("certd")
		large.measure(full.load)
		full.runs, empty.runs = append(full.runs, large.measure(full.load)), append(empty.runs, s.measure(empty.load))
		s.stop()
	}
	table("Writes at scale", writeColumns...)
	empty.print()
	full.print(atLeast(full.over(empty, rate), 0.8))

	done, erased := make(chan struct{}), 0
	var took time.Duration
	var erasing sync.WaitGroup
	erasing.Go(func() {
		defer close(done)
		c := large.connect()
		defer c.Close()
		took = timed(1, func() { c.post("/v1/erasures", template(`{"subject":"leaver","reason":"asked for"}`)) })
		erased = len(must(canon.Parse(c.body)).Get("erased").Texts())
	})
	during := &trial{load: full.load, runs: []run{large.drive(full.load, 10*time.Minute, done)}}
	erasing.Wait()
	during.name = fmt.Sprintf("Seal while %s records are erased in %s s", number(float64(erased)), number(took.Seconds()))
	during.print(atLeast(during.runs[0].rate/medianOf(full.runs, rate), 0.5))
}
