package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"certd/internal/node"
	"certd/internal/nodetest"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestBadInputNamesThePlaceAndStoresNothing(t *testing.T) {
	s := serve(t)
	s.Post("/v1/workflows", `{"id":"w"}`).Want(201)
	const cers, flows, steps, keys, invalid = "/v1/cers", "/v1/workflows", "/v1/workflows/w/steps", "/v1/keys", "VALIDATION_ERROR"
	for _, c := range []struct {
		path, body    string
		status        int
		code, pointer string
	}{
		{cers, ``, 422, invalid, "/model"},
		{cers, `[]`, 422, invalid, ""},
		{cers, `{"model":"m","input":1}`, 422, invalid, "/output"},
		{cers, `{"model":7,"input":1,"output":1}`, 422, invalid, "/model"},
		{cers, `{"model":"m","input":"` + "\xff" + `","output":1}`, 400, "INVALID_JSON", ""},
		{cers, "\xff\xfe{\x00}", 400, "INVALID_JSON", ""},
		{cers, execution() + execution(), 400, "INVALID_JSON", ""},
		{cers, execution(`"output":"deny"`), 400, "CANONICALIZATION_ERROR", "/output"},
		{cers, execution(`"meta":{"a":1,"\u0061":2}`), 400, "CANONICALIZATION_ERROR", "/meta/a"},
		{cers, execution(`"meta":{"a":1e400}`), 400, "CANONICALIZATION_ERROR", "/meta/a"},
		{cers, execution(`"OUTPUT":"deny"`), 400, "UNKNOWN_MEMBER", "/OUTPUT"},
		{cers, execution(`"event":"erasure"`), 400, "UNKNOWN_MEMBER", "/event"},
		{cers, execution(`"kind":"event"`), 422, invalid, "/kind"},
		{cers, execution(`"executionId":"a\u0000b"`), 422, invalid, "/executionId"},
		{cers, execution(`"subject":"\ud83d"`), 422, invalid, "/subject"},
		{cers, withID(strings.Repeat("x", 4000)), 422, invalid, "/executionId"},
		{cers, execution(`"timestamp":"2027-02-30T10:00:00Z"`), 422, invalid, "/timestamp"},
		{cers, execution(`"createdAt":"2027-01-02T10:00:00"`), 422, invalid, "/createdAt"},
		{cers, execution(`"inputHash":"` + helloHash + `"`), 422, invalid, "/inputHash"},
		{cers, execution(`"parameters":{"temperature":"hot"}`), 422, invalid, "/parameters/temperature"},
		{cers, execution(`"signals":[{"type":"t"}]`), 422, invalid, "/signals/0/source"},
		{cers, execution(`"signals":[{"type":"t","source":"s","step":1.5}]`), 422, invalid, "/signals/0/step"},
		{cers, execution(`"toolCalls":[{"toolId":"t","args":1}]`), 400, "UNKNOWN_MEMBER", "/toolCalls/0/args"},
		{cers, execution(`"protocolVersion":"1.3.0","prompt":"\ud83d"`), 422, "CANONICALIZATION_ERROR", "/protocolVersion"},
		{cers, execution(`"meta":{"attestation":{"receipt":{"nodeId":"test.example"},"signature":"x"}}`), 422, "ATTESTATION_KEY_NOT_FOUND", "/meta/attestation/receipt"},
		{cers, `{"kind":"tool","name":"t","input":1,"output":1,"error":"e"}`, 422, invalid, "/error"},
		{cers, `{"kind":"decision","decision":"d","output":1,"provider":"p","model":"m","protocolVersion":"1.3.1"}`, 422, invalid, "/protocolVersion"},
		{cers, `{"cer":7}`, 422, invalid, "/cer"},
		{cers, `{"snapshot":{"model":"a\u0000"}}`, 422, invalid, "/snapshot/model"},
		{cers + "?dry=1", execution(), 400, "UNKNOWN_PARAMETER", "/dry"},
		{flows, `{"title":"t"}`, 400, "UNKNOWN_MEMBER", "/title"},
		{flows, `{"id":".."}`, 422, invalid, "/id"},
		{flows, `{"tags":["a","b\u0000"]}`, 422, invalid, "/tags/1"},
		{steps, `[]`, 422, invalid, ""},
		{steps, `[7]`, 422, invalid, "/0"},
		{steps, execution(), 422, invalid, "/kind"},
		{steps, `[` + namedStep("a") + `,{"name":"n"}]`, 422, invalid, "/1/output"},
		{steps, `[` + namedStep("a") + `,` + namedStep("a") + `]`, 422, invalid, "/1"},
		{steps, `[` + namedStep("a") + `,` + namedStep("b", `"parentStepIds":["a","c"]`) + `]`, 422, invalid, "/1/parentStepIds/1"},
		{steps, `[` + namedStep("a") + `,` + namedStep("b", `"protocolVersion":"1.3.0","meta":{},"subject":"s","signals":[{"type":"\ud83d","source":"s"}]`) + `]`,
			422, "CANONICALIZATION_ERROR", "/1/protocolVersion"},
		{steps, namedStep("a", `"parentStepIds":["a"]`), 422, invalid, "/parentStepIds/0"},
		{steps, namedStep("a", `"workflowId":"other"`), 422, invalid, "/workflowId"},
		{steps, `{"certificateHash":"` + helloHash + `"}`, 404, "NOT_FOUND", "/certificateHash"},
		{"/v1/workflows/w/finalize", `{"completedAt":"today"}`, 422, invalid, "/completedAt"},
		{"/v1/projects", `{}`, 422, invalid, ""},
		{"/v1/projects", `{"projectBundle":[]}`, 422, invalid, "/projectBundle"},
		{"/v1/projects", `{"stepRegistry":[],"tags":["\u0000"]}`, 422, invalid, "/tags/0"},
		{keys, `{"name":"k"}`, 422, invalid, "/role"},
		{keys, `{"name":"k","capabilities":["read:*","seal:a*b"]}`, 422, invalid, "/capabilities/1"},
		{keys, `{"name":"k","role":"agent","expiresAt":"2001-01-01T00:00:00Z"}`, 422, invalid, "/expiresAt"},
		{keys, `{"name":"certd","role":"agent"}`, 409, "NAME_TAKEN", "/name"},
		{keys, `{"name":"admin","role":"agent"}`, 409, "NAME_TAKEN", "/name"},
	} {
		reply := s.Post(c.path, c.body)
		if reply.Status != c.status || reply.Text("code") != c.code || !reply.Value("errors/0/pointer").Is(c.pointer) {
			t.Errorf("%s %.100s: got %s, want %d %s at %q", c.path, c.body, reply, c.status, c.code, c.pointer)
		}
		reply.Is("requestId", reply.Header.Get("X-Request-Id"))
	}
	if detail := s.Post(cers, "{\n"+`"score":NaN}`).Want(400, "INVALID_JSON").Text("detail"); !strings.Contains(detail, "line 2, column 9") || !strings.Contains(detail, "allow_nan=False") {
		t.Errorf("NaN: %s", detail)
	}
	s.Post(cers, execution(), "Idempotency-Key: "+strings.Repeat("k", 513)).Want(422)
	s.Post(cers, execution(), "Content-Encoding: br").Want(415)
	s.Post(cers, gzipText(execution())[:30], "Content-Encoding: gzip").Want(400)
	s.Post("/v1/nothing", "").Want(404, "NOT_FOUND")
	if allowed := s.Do("PUT", cers, "").Want(405).Header.Get("Allow"); allowed != "GET, HEAD, POST" {
		t.Errorf("Allow = %q", allowed)
	}
	wantList(t, "rows stored", s.SQL(`SELECT concat_ws(' ', (SELECT count(*) FROM entries), (SELECT count(*) FROM steps),
		(SELECT count(*) FROM workflows), (SELECT count(*) FROM api_keys))`), "0 0 1 1")
}

func TestBadQueries(t *testing.T) {
	s := serve(t)
	for path, status := range map[string]int{
		"cers?models=m": 400, "cers?model=%ff": 400, "cers?model=a%00b": 422, "cers?model=a&model=b": 400, "cers?model=%zz": 400,
		"cers?subject=" + strings.Repeat("x", 513): 422, "cers?limit=0": 400, "cers?limit=1001": 400, "cers?cursor=x": 400, "cers?cursor=-1": 400,
		"cers?order=up": 400, "cers?kind=other": 400, "cers?from=2027-01-02": 400, "cers?from=2027-01-02T00:00:00Z&to=2027-01-01T00:00:00Z": 400,
		"cers?from=0000-01-01T00:00:00Z&to=9999-12-31T23:59:59Z&limit=1000": 200, "cers?order=asc&cursor=9223372036854775807": 200,
		"stats?from=0000-01-01T00:00:00Z&to=9999-12-31T23:59:59Z": 200, "stats?interval=week": 400, "keys?cursor=99&order=asc": 200,
		"cers/abc": 400, "cers/" + helloHash: 404, "cers/" + helloHash + "?proof=yes": 400, "projects/" + helloHash: 404,
		"projects?certificateHash=abc": 400, "projects?q=%25": 200, "projects/" + helloHash + "?proof=true&format=bundle": 400,
		"workflows/a%00b": 404, "workflows/%ff": 404, "log/default/tile/0/000": 404, "log/default/tile/63/x999/999": 404, "log/default/tile/x": 404,
	} {
		s.Get("/v1/" + path).Want(status)
	}
	s.Do("DELETE", "/v1/keys/a%00b", "").Want(422)
}

func TestSizeLimits(t *testing.T) {
	const record, bundle = 4 << 10, 32 << 10
	s := serve(t, func(c *node.Config) { c.Limits.RecordBytes, c.Limits.BundleBytes, c.Limits.Steps = record, bundle, 12 })
	padded := func(body string, size int) string { return body + strings.Repeat(" ", size-len(body)) }
	large := func(size int) string { return `"meta":{"a":"` + strings.Repeat("x", size) + `"}` }
	for _, c := range []struct {
		path, body   string
		limit, first int
	}{{"/v1/cers", execution(), record, 201}, {"/v1/cers/batch", execution(), bundle, 200}, {"/verify", "{}", bundle, 200}, {"/v1/projects", "{}", bundle, 422}} {
		s.Post(c.path, padded(c.body, c.limit)).Want(c.first)
		s.Post(c.path, padded(c.body, c.limit+1)).Want(413, "TOO_LARGE")
		s.Post(c.path, gzipText(padded(c.body, c.limit+1)), "Content-Encoding: gzip").Want(413, "TOO_LARGE")
	}
	lines := s.Post("/v1/cers/batch", execution(large(record))+"\n"+execution()).Want(200).Lines()
	lines[0].Want(413)
	lines[1].Want(201)
	s.Post("/v1/cers/batch", strings.Repeat(execution()+"\n", 12)).Want(200)
	s.Post("/v1/cers/batch", strings.Repeat(execution()+"\n", 13)).Want(422, "TOO_MANY")

	byHash := `{"certificateHash":"` + s.Post("/v1/cers", execution(large(3500))).Want(201).Text("certificateHash") + `"}`
	s.Post("/v1/workflows", `{"id":"w"}`).Want(201)
	s.Post("/v1/workflows/w/steps", "["+strings.Repeat(byHash+",", 11)+byHash+"]").Want(413, "TOO_LARGE")

	// A workflow refuses the step that would cross a limit, and what it took can be finalized and verified.
	for _, c := range []struct{ size, status int }{{0, 422}, {3000, 413}} {
		path := "/v1/workflows/" + s.Post("/v1/workflows", "").Want(201).Text("id")
		s.Post(path+"/steps", "["+namedStep("big", large(record))+"]").Want(413)
		taken := 0
		for taken < 20 && s.Post(path+"/steps", namedStep(fmt.Sprint(taken), large(c.size))).Status == 201 {
			taken++
		}
		s.Post(path+"/steps", namedStep("more", large(c.size))).Want(c.status)
		if (taken == 12) != (c.status == 422) {
			t.Errorf("the workflow took %d steps of %d bytes", taken, c.size)
		}
		hash := s.Post(path+"/finalize", "").Want(201).Text("projectHash")
		wantSigned(s.Client, s.Get("/v1/projects/"+hash+"?proof=true")).Is("envelope/passedSteps", fmt.Sprint(taken))
	}
}

func TestDefaultLimits(t *testing.T) {
	s := serve(t)
	deep := func(depth int) string { return `{"model":"m","output":1,"input":` + nested(depth-1) + `}` }
	wantSigned(s.Client, s.Post("/v1/cers", deep(200)).Want(201))
	s.Post("/v1/cers", deep(201)).Want(400, "NESTING_TOO_DEEP")
	record := s.Post("/v1/cers", execution()).Text("cer")
	ready := func(depth int) string { return `{"extra":` + nested(depth-1) + `,` + record[1:] }
	s.Post("/verify", ready(256)).Want(200).Is("code", "OK")
	other := s.Tenant("other")
	other.Post("/v1/workflows", `{"id":"w"}`).Want(201)
	other.Post("/v1/workflows/w/steps", `[{"cer":`+ready(256)+`}]`).Want(201)
	wantSigned(other, other.Post("/v1/workflows/w/finalize", "").Want(201))
	for _, path := range []string{"/verify", "/v1/cers"} {
		s.Post(path, ready(257)).Want(400, "NESTING_TOO_DEEP")
		s.Post(path, nested(10_000)).Want(400, "NESTING_TOO_DEEP")
	}

	name := strings.Repeat("é", 256)
	s.Post("/v1/cers", withID(name, `"subject":"`+name+`"`)).Want(201)
	s.Post("/v1/cers", withID(name+"x")).Want(422)
	s.Post("/v1/cers/batch", strings.Repeat("{}\n", 10_001)).Want(422, "TOO_MANY")
	s.Post("/v1/cers", strings.Repeat(gzipText(strings.Repeat(" ", 1<<20)), 1<<10), "Content-Encoding: gzip").Want(413) // 1 GiB

	var wide strings.Builder
	for i := 50_000; i > 0; i-- {
		fmt.Fprintf(&wide, `"k%05d":0,`, i)
	}
	disordered := strings.Repeat(`{"b":`, 198) + `"` + strings.Repeat("x", 1<<20) + `"` + strings.Repeat(`,"a":0}`, 198)
	c := unchecked(s.Client)
	sealed := c.Post("/v1/cers", `{"model":"m","input":`+disordered+`,"output":{`+wide.String()+`"k":0}}`).Want(201)
	if wantSigned(c, sealed); !strings.Contains(sealed.String(), `"input":{"a":0,"b":{"a":0,`) || !strings.Contains(sealed.String(), `"output":{"k":0,"k00001":0,`) {
		t.Error("the members are not in order")
	}
}

// stall begins an upload of 100,000 bytes, and returns what reads the reply's status.
func stall(c nodetest.Client, path string) (conn net.Conn, status func() int) {
	c.T.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
	if err != nil {
		c.T.Fatal(err)
	}
	c.T.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: certd\r\nAuthorization: Bearer %s\r\nContent-Length: 100000\r\n\r\n{", path, c.Secret)
	return conn, func() int {
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			c.T.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
}

func TestBytesInFlight(t *testing.T) {
	s := serve(t, func(c *node.Config) { c.Load.InFlightBytes, c.Load.StallTime = 300_000, time.Hour })
	body := execution() + strings.Repeat(" ", 60_000)
	held := func(least float64) {
		waitUntil(t, "the upload is under way", func() bool { return gaugeOf(s, "certd_request_bytes_in_flight") >= least })
	}
	conn, status := stall(s.Client, "/verify")
	held(100_000)
	s.Post("/verify", body).Want(503, "OVERLOADED") // past the keyless half
	s.Post("/v1/cers", body).Want(201)
	stall(s.Client, "/v1/cers")
	held(200_000)
	s.Post("/v1/cers", body+body).Want(503, "OVERLOADED")

	_, _ = io.WriteString(conn, strings.Repeat(" ", 99_998)+"}")
	if got := status(); got != 200 {
		t.Errorf("the slow upload got %d", got)
	}
	waitUntil(t, "its bytes are given back", func() bool { return gaugeOf(s, "certd_request_bytes_in_flight") < 101_000 })
	s.Post("/verify", body).Want(200)
}

func TestRepliesThatAreNotReadCountAsInFlight(t *testing.T) {
	s := serve(t)
	const size = 12 << 20 // more than the sockets take
	hash := unchecked(s.Client).Post("/v1/cers", execution(`"prompt":"`+strings.Repeat("x", size)+`"`), "Prefer: return=minimal").Want(201).Text("certificateHash")
	small := replicaOf(s, func(c *node.Config) { c.Load.InFlightBytes = size })
	conn, err := net.Dial("tcp", strings.TrimPrefix(small.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "GET /v1/cers/%s HTTP/1.1\r\nHost: certd\r\nAuthorization: Bearer %s\r\n\r\n", hash, s.Secret)
	waitUntil(t, "the reply is under way", func() bool { return gaugeOf(small, "certd_request_bytes_in_flight") > 0 })
	small.Get("/v1/cers/"+hash).Want(503, "OVERLOADED")
	small.Get("/v1/cers").Want(200)
	conn.Close()
	waitUntil(t, "its bytes are given back", func() bool { return gaugeOf(small, "certd_request_bytes_in_flight") == 0 })
	unchecked(small.Client).Get("/v1/cers/" + hash).Want(200)
}

// lockLogs holds every write back until the returned function is called.
func lockLogs(s *nodetest.Server) (unlock func()) {
	s.T.Helper()
	conn, err := pgx.Connect(s.T.Context(), s.Config.Store.URL)
	if err == nil {
		_, err = conn.Exec(s.T.Context(), `BEGIN; SELECT FROM logs FOR UPDATE`)
	}
	if err != nil {
		s.T.Fatal(err)
	}
	unlock = func() { conn.Close(s.T.Context()) }
	s.T.Cleanup(unlock)
	return unlock
}

func waitForLock(s *nodetest.Server) {
	waitUntil(s.T, "a write waits for the lock", func() bool {
		return len(s.SQL(`SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)) > 0
	})
}

func TestOnlyAStalledBodyTimesOut(t *testing.T) {
	s := serve(t)
	s.Post("/v1/workflows", `{"id":"w"}`).Want(201)
	s.Post("/v1/workflows/w/steps", namedStep("a")).Want(201)
	s.Post("/v1/workflows/w/finalize", "").Want(201)
	impatient := replicaOf(s, func(c *node.Config) { c.Load.StallTime = 200 * time.Millisecond })

	// This request has no body, and waits for the database for longer than a body may stall.
	unlock, slow := lockLogs(s), make(chan *nodetest.Reply, 1)
	go func() { slow <- impatient.Post("/v1/workflows/w/finalize", "") }()
	waitForLock(s)
	for _, path := range []string{"/v1/cers", "/verify"} {
		if _, status := stall(impatient.Client, path); status() != 408 {
			t.Errorf("%s: a stalled body did not get 408", path)
		}
	}
	unlock()
	(<-slow).Want(200)
}

func TestRates(t *testing.T) {
	s := serve(t)
	viewer, other := s.Key("viewer", "viewer"), s.Key("other", "viewer")
	slow := replicaOf(s, func(c *node.Config) { c.Load.KeyRate, c.Load.KeylessRate = 0.0001, 0.0001 })
	var got []string
	for _, r := range []struct{ secret, path string }{
		{viewer.Secret, "/v1/cers"}, {viewer.Secret, "/v1/cers"}, {other.Secret, "/v1/cers"},
		{"", "/.well-known/nexart-node.json"}, {"", "/openapi.yaml"}, {"", "/healthz"}, {"guess", "/v1/cers"}, {"another guess", "/v1/cers"},
	} {
		got = append(got, fmt.Sprint(slow.With(r.secret).Get(r.path).Status))
	}
	if want := []string{"200", "429", "200", "200", "429", "200", "401", "429"}; !slices.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
