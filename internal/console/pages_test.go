package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"certd/internal/canon"
	"certd/internal/nodetest"
)

func TestStoredTextStaysText(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	const text = `=2+3"'><script>alert(1)</script>`
	fill := strings.NewReplacer("$", string(canon.Text(text).Bytes())).Replace
	agent := s.Key(text, "admin")
	record := seal(agent, fill(`{"model":$,"provider":$,"appId":$,"subject":$,"executionId":$,"prompt":$,"parameters":{$:$},"meta":{$:$},
		"input":[{"role":$,"content":[{"type":$},{"type":"tool_use","name":$,"input":$}]}],"output":"ok \ud83d a\u0000b \u202e1",
		"toolCalls":[{"toolId":$}],"signals":[{"type":$,"source":$,"actor":$,"status":$,"payload":{$:$}}]}`))
	workflow := "/workflows/" + url.PathEscape(text)
	agent.Post("/v1/workflows", fill(`{"id":$,"projectTitle":$,"projectGoal":$,"appName":$,"tags":[$]}`)).Want(http.StatusCreated)
	agent.Post("/v1"+workflow+"/steps", fill(`{"stepId":$,"name":$,"stepSummary":$,"output":$}`)).Want(http.StatusCreated)
	v := signIn(agent)
	if list := v.get("/console/workflows").String(); !strings.Contains(html.UnescapeString(list), `href="/console`+workflow+`"`) {
		t.Errorf("the list does not link to the workflow: %s", list)
	}
	bundle := agent.Post("/v1"+workflow+"/finalize", "").Want(http.StatusCreated)
	action, hash := propose(agent, "a", fill(`"title":$,"description":$,"beforeState":{$:1},"proposedAfterState":{$:$}`))
	signIn(s.Client).submit(action+"/vote", "vote", "reject", "proposalHash", hash, "comment", text).Want(http.StatusSeeOther)
	agent.Post("/v1/holds", fill(`{"reason":$,"subject":$}`)).Want(http.StatusCreated)

	replies := []*nodetest.Reply{v.upload("file", bundle.String()), v.upload("text", fill(`{"bundleType":$,"snapshot":{},$:1}`)),
		v.get("/console/sign-in?next=" + url.QueryEscape(text)), v.get("/console/records?" + url.QueryEscape(text) + "=1").Want(http.StatusBadRequest)}
	for _, path := range []string{"/console/", "/console/records?model=" + url.QueryEscape(text), record, "/console/projects", "/console/workflows",
		"/console" + workflow, "/console/projects/" + bundle.Text("projectHash"), "/console/actions?all=true", action, "/console/keys", "/console/retention"} {
		replies = append(replies, v.get(path).Want(http.StatusOK))
	}
	for _, r := range replies {
		if body := r.String(); strings.Contains(body, "<script>") || strings.Contains(body, `"'>`) || !strings.Contains(body, "&lt;script&gt;alert(1)") {
			t.Errorf("the text is missing, or is markup: %s", body)
		}
	}
	v.open(record).has(text, "ok \uFFFD a\uFFFDb \\u202e1").lacks("\u202e")
	v.get(record+"/download").Is("cer/snapshot/model", text)
	if csv := v.get("/console/export?format=csv&model=" + url.QueryEscape(text)).String(); !strings.Contains(csv, `'=2+3`) || strings.Contains(csv, `,"=2+3`) {
		t.Errorf("a spreadsheet would run a formula in %s", csv)
	}
	for _, path := range []string{"/console/records?model=a%00b", "/console/workflows/a%00b", "/console/actions/a%00b"} {
		v.get(path).Want(http.StatusUnprocessableEntity)
	}
}

func TestConversations(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	v := signIn(s.Client)
	const want = `Input system Be brief. user Where is 7? assistant Tool call find { "id": 7 } `
	for _, c := range [][2]string{
		{`[{"role":"system","content":"Be brief."},{"role":"user","content":[{"type":"text","text":"Where is 7?"}]},
			{"role":"assistant","content":null,"tool_calls":[{"function":{"name":"find","arguments":"{\"id\":7}"}}]},{"role":"tool","content":"Sent"}]`, "tool Sent"},
		{`{"system":"Be brief.","messages":[{"role":"user","content":"Where is 7?"},{"role":"assistant","content":[{"type":"tool_use","name":"find","input":{"id":7}}]},
			{"role":"user","content":[{"type":"tool_result","content":"Sent"}]}]}`, "user Tool result Sent"},
		{`[{"role":"system","parts":[{"type":"text","content":"Be brief."}]},{"role":"user","parts":[{"type":"text","content":"Where is 7?"}]},
			{"role":"assistant","parts":[{"type":"tool_call","name":"find","arguments":{"id":7}}]},{"role":"tool","parts":[{"type":"tool_call_response","response":"Sent"}]}]`,
			"tool Tool result Sent"},
	} {
		for _, input := range []string{c[0], string(canon.Text(c[0]).Bytes())} {
			v.open(seal(s.Client, `{"model":"m","input":`+input+`,"output":{"choices":[{"message":{"role":"assistant","content":"On its way."}}]}}`)).
				has(want+c[1], "Output assistant On its way.")
		}
	}
	// Neither is a conversation, and reading it as one would hide a part of it.
	v.open(seal(s.Client, `{"model":"m","input":[{"role":"user","content":"a"},"loose"],"output":"{\"role\":\"user\",\"content\":\"allow\",\"content\":\"deny\"}"}`)).
		has(`"loose"`, "allow", "deny").lacks("As sealed")
}

func TestStandInsNeverLookObserved(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	v := signIn(s.Client)
	v.open(seal(s.Client, `{"model":"m","input":"a","output":"b"}`)).
		has("Prompt Not captured", "Provider Not captured", "maxTokens Not captured", "temperature Not captured").lacks("(not captured)", "unknown")
	v.open(seal(s.Client, `{"model":"m","provider":"unknown","prompt":"(not captured)","parameters":{"temperature":0,"maxTokens":0},"input":"a","output":"b"}`)).
		has("Prompt (not captured)", "Provider unknown", "temperature 0").lacks("Not captured")
	v.open(seal(s.Client, `{"kind":"tool","name":"find","input":"a","output":9007199254740993}`)).has("Sealed as text", "/snapshot/output").lacks("temperature")

	hash := canon.Sum([]byte("a")).String()
	v.open(seal(s.Client, `{"model":"m","inputHash":"`+hash+`","output":"b","meta":{"approvedBy":"x"}}`)).has("Hash only", hash, "Not covered by the hash", "/cer/meta")
	v.open(seal(s.Client, `{"model":"m","protocolVersion":"1.3.1","input":"a","output":"b"}`)).has("Input Confidential", "hmac-sha256:")
	v.open(seal(s.Client, `{"model":"m","input":{"_redacted":true},"output":"b"}`)).lacks("Confidential")

	const trace = "0af7651916cd43dd8448eb211c80319c"
	s.Post("/otlp/v1/traces", `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"`+trace+`","spanId":"00000000000000a1","name":"plan",
		"startTimeUnixNano":"1798894178000000000","endTimeUnixNano":"1798894179500000000","status":{"code":2,"message":"timed out"},
		"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"invoke_agent"}}]}]}]}]}`, "Content-Type: application/json").Want(http.StatusOK)
	v.open("/console/records/"+s.Get("/v1/cers?workflowId="+trace).Text("items/0/certificateHash")).
		has("Model Not captured", "Input Not captured", "Output Not captured", "Took 1.5 s", "Status Error: timed out").lacks("(not captured)", "unknown")
	v.open("/console/projects/"+s.Post("/v1/projects", `{"traceId":"`+trace+`","projectTitle":"T"}`).Text("projectHash")).
		has("Reported an error", "took 1.5 s").lacks("unknown")
}

func TestHugeThingsGiveSmallPages(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	v := signIn(s.Client)
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	long := `"` + strings.Repeat("é", 1<<20) + `"`
	huge := seal(s.Client, `{"model":"m","prompt":`+long+`,"output":`+strings.Repeat("[", 150)+list("1", 100_000)+strings.Repeat("]", 150)+
		`,"input":`+list(`{"role":"user","content":"`+strings.Repeat("x", 9000)+`"}`, 150)+`,"signals":`+list(`{"type":"t","source":"s"}`, 3000)+`}`)
	project := finish(s.Client, "long", list(`{"name":"step","output":"x"}`, 1001))
	for path, texts := range map[string][]string{
		huge:                             {"The download has all 2,097,152 bytes", "50 earlier messages not shown", "2,800 more not shown"},
		project:                          {"1,001 steps", "200. step"},
		project + "?page=99":             {"1001. step"},
		"/console/workflows/long?page=2": {"201. step", "400. step"},
	} {
		r := v.get(path).Want(http.StatusOK)
		if v.read(r).has(texts...); len(r.Body) > 600<<10 {
			t.Errorf("%s is %d bytes long", path, len(r.Body))
		}
	}
	if got := v.get(huge + "/download").Value("cer/snapshot/prompt").Bytes(); string(got) != long {
		t.Errorf("the download has %d of the prompt's %d bytes", len(got), len(long))
	}
}

func TestFiltersAndPaging(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	v := signIn(s.Client)
	v.open("/console/").has("Seal your first record", "curl "+s.URL+"/v1/cers")
	var want, got []string
	for i := range 7 {
		want = append(want, seal(s.Client, fmt.Sprintf(`{"model":"a&b","input":%d,"output":"x","timestamp":"2027-01-01T00:00:00Z"}`, i)))
	}
	for next := "/console/records?limit=2&model=a%26b"; next != ""; {
		body := v.get(next).Want(http.StatusOK).String()
		seal(s.Client, `{"model":"other","input":"a","output":"b"}`)
		got, next = append(got, regexp.MustCompile(`/console/records/sha256:\w+`).FindAllString(body, -1)...), ""
		if link := regexp.MustCompile(`href="([^"]+)" rel="next"`).FindStringSubmatch(body); link != nil {
			next = html.UnescapeString(link[1])
		}
	}
	if slices.Reverse(want); !slices.Equal(got, want) {
		t.Errorf("the pages held %v, want %v", got, want)
	}

	tidy := v.get("/console/records?appId=&model=other&from=2001-02-03T04%3A05&to=").Want(http.StatusSeeOther).Header.Get("Location")
	if tidy != "/console/records?from=2001-02-03T04%3A05%3A00Z&model=other" {
		t.Errorf("the filter's address is %s", tidy)
	}
	body := html.UnescapeString(v.get(tidy).String())
	export := regexp.MustCompile(`/console/export[^"]*jsonl[^"]*`).FindString(body)
	if lines := v.get(export).Want(http.StatusOK).Lines(); len(lines) != 4 || !strings.Contains(body, `value="2001-02-03T04:05"`) {
		t.Errorf("%s has %d lines, want 4, from the page %s", export, len(lines), body)
	}
	v.open("/console/").has("Records 11 in the last 24 hours", "Entries in the log 11", "a&b 7 other 4").lacks("first record")
	s.Advance(72 * time.Hour)
	v = signIn(s.Client)
	v.open("/console/").has("Records 11 in the last 30 days")
	v.open("/console/?period=day").has("Records 0 in the last 24 hours")
}

func TestErasureIsSaidPlainly(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	v := signIn(s.Client)
	project := finish(s.Client, "w", `[{"name":"first","output":"x"},{"name":"second","output":"personal"}]`)
	hash := s.Get("/v1/workflows/w").Text("steps/1/certificateHash")
	s.Post("/v1/erasures", `{"reason":"On request","hashes":["`+hash+`"]}`)
	at, err := time.Parse(time.RFC3339, s.Get("/v1/cers/"+hash).Want(http.StatusGone).Text("erasure/receipt/attestedAt"))
	if err != nil {
		t.Fatal(err)
	}
	when := at.Format("2 Jan 2006, 15:04:05 UTC")
	v.read(v.get("/console/records/"+hash).Want(http.StatusGone)).has("Erased at "+when, "Reason On request", "Requested by key admin").lacks("personal")
	v.open(project).has("Verified: signed", "1 of them erased", "second Content erased "+when)
	v.open("/console/workflows/w").has("second Content erased " + when)
	v.read(v.upload("file", v.get(project+"/download").String())).has("Verified: signed", "Content erased "+when)
	v.read(v.upload("file", v.get("/console/export").String())).has("What was erased", when, "On request")

	s.Post("/v1/erasures", `{"reason":"The rest too","workflowId":"w"}`)
	v.read(v.get(project).Want(http.StatusGone)).has("This was erased", "The rest too")
	v.read(v.get("/console/workflows/w").Want(http.StatusGone)).has("This was erased")

	v.open("/console/retention").has("By default For ever", "No hold is in force")
	s.Post("/v1/holds", `{"reason":"Dispute","subject":"customer-1"}`).Want(http.StatusCreated)
	s.Do(http.MethodPut, "/v1/retention", `{"days":365,"byApp":{"shop":null}}`).Want(http.StatusOK)
	v.open("/console/retention").has("By default 365 days App shop For ever", "Dispute Subject customer-1 admin")
}

func TestActions(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	agent := s.Key("buyer", "agent")
	approver := signIn(s.Key("lead", "approver"))
	path, hash := propose(agent, "a", `"title":"Order boxes","amount":-1234.5,"currency":"EUR",
		"beforeState":{"a":"same","line":{"n":1}},"proposedAfterState":{"a":"same","line":{"n":2},"z":true}`)
	approver.open("/console/actions").has("Order boxes", "-1,234.5 EUR")
	approver.open(path).has("line › n 1 2 changed z Not stated true new a same same", "Your decision").lacks("only part")
	signIn(agent).open(path).has("You cannot decide").lacks("Your decision")
	approver.submit(path+"/vote", "vote", "approve").Want(http.StatusBadRequest)
	approver.submit(path+"/vote", "proposalHash", hash).Want(http.StatusBadRequest)
	approver.submit(path+"/vote", "vote", "approve", "proposalHash", canon.Sum(nil).String()).Want(http.StatusConflict)
	approver.submit(path+"/vote", "vote", "approve", "proposalHash", hash, "comment", "Fine").Want(http.StatusSeeOther)

	api := strings.Replace(path, "/console", "/v1", 1)
	agent.Post(api+"/start", `{"attemptId":"1"}`).Is("state", "started")
	packet := agent.Post(api+"/outcome", `{"observedState":{"a":"same","line":{"n":3},"z":true}}`).Text("projectHash")
	approver.open(path).has("Outcome differs", "line › n 1 2 changed 3 differs", "Approved by lead", "Comment Fine").lacks("Your decision")
	admin := signIn(s.Client)
	admin.open("/console/projects/" + packet).has("Audit packet")
	admin.open(finish(s.Client, "act_1", `{"name":"approval by lead","output":"x"}`)).lacks("Audit packet")

	path, hash = propose(agent, "b", `"title":"Long","proposedAfterState":{"note":"`+strings.Repeat("x", 50_000)+`"}`)
	approver.open(path).has("only part of the proposal")
	approver.submit(path+"/vote", "vote", "reject", "proposalHash", hash).Want(http.StatusSeeOther)
	s.Post("/v1/erasures", `{"reason":"r","hashes":["`+hash+`"]}`)
	approver.open(path).has("Rejected by lead", "Content Erased")
	approver.get(path + "/download").Want(http.StatusGone)
}
