package otlp_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"certd/internal/canon"
	"certd/internal/nodetest"
	"certd/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const (
	asProtobuf  = "Content-Type: application/x-protobuf"
	notCaptured = "(not captured)"
	answer      = "Order 7 <shipped> & paid"
)

// send exports a file of testdata, all of which must be taken.
func send(c nodetest.Client, file string) {
	c.T.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", file))
	if err != nil {
		c.T.Fatal(err)
	}
	path, header, want := "/otlp/v1/traces", "Content-Type: application/json", "{}"
	if strings.Contains(file, "-logs-") {
		path = "/otlp/v1/logs"
	}
	if strings.HasSuffix(file, ".pb") {
		header, want = asProtobuf, ""
	}
	reply := c.Post(path, string(data), header).Want(http.StatusOK)
	if reply.String() != want || "Content-Type: "+reply.Header.Get("Content-Type") != header {
		c.T.Fatalf("%s: got %q as %s", file, reply, reply.Header.Get("Content-Type"))
	}
}

// records returns the packages of a trace, in the order that they were stored.
func records(c nodetest.Client, traceID string) []*nodetest.Reply {
	c.T.Helper()
	var all []*nodetest.Reply
	for _, item := range c.Get("/v1/cers?order=asc&workflowId=" + traceID).Want(http.StatusOK).Value("items").Items() {
		all = append(all, c.Get("/v1/cers/"+item.Get("certificateHash").Text()).Want(http.StatusOK))
	}
	return all
}

// has asserts paths within a record's snapshot.
func has(record *nodetest.Reply, pathsAndTexts ...string) {
	for i := 0; i < len(pathsAndTexts); i += 2 {
		record.Is("cer/snapshot/"+pathsAndTexts[i], pathsAndTexts[i+1])
	}
}

func canonical(json string) string {
	if v, err := canon.Parse([]byte(json)); err == nil {
		return string(v.Bytes())
	}
	return json
}

type span struct{ id, parent, kind, provider, model, version, prompt, temperature, input, output string }

// What the captured clients sent, in the pieces that recur.
const (
	system     = `{"role":"system","parts":[{"type":"text","content":"Be brief"}]}`
	question   = `{"role":"user","parts":[{"type":"text","content":"Where is order 7?"}]}`
	callPart   = `{"type":"tool_call","id":"call_1","name":"lookup","arguments":{"order":7}}`
	resultPart = `{"type":"tool_call_response","id":"call_1","response":{"status":"shipped"}}`
	answerPart = `{"type":"text","content":"` + answer + `"}`
	asked      = `{"role":"assistant","parts":[` + callPart + `]}`
	calls      = `[{"role":"assistant","finish_reason":"tool_call","parts":[` + callPart + `]}]`
	answers    = `[{"role":"assistant","finish_reason":"stop","parts":[` + answerPart + `]}]`

	openAIStart = `{"role":"system","content":"Be brief"},{"role":"user","content":"Where is order 7?"}`
	openAICalls = `[{"id":"call_1","type":"function","function":{"name":"lookup","arguments":"{\"order\":7}"}}]`
	openAIAsked = `{"role":"assistant","content":null,"tool_calls":` + openAICalls + `}`
	openAIReply = `"object":"chat.completion","created":1,"model":"demo-1-2026","usage":{"prompt_tokens":11,"completion_tokens":7,"total_tokens":18}`

	legacyStart = `{"role":"system","content":"Be brief"},{"role":"user","content":[{"type":"text","text":"Where is order 7?"}]}`
	legacyCall  = `"toolCallId":"call_1","toolName":"lookup"`
	legacyCalls = `[{` + legacyCall + `,"input":{"order":7}}]`
)

var captures = []struct {
	name, traceID string
	spans         []span
	// order is that of the trace's project, by the start of each span's id.
	order string
}{
	{"otel-capture", "2244c89d63071b411ce608bb7eb4ae02", []span{
		{"4dd4985f7eb08e9b", "8d2d0d28e19bc9a8", "execution", "openai", "demo-1", "demo-1-2026", notCaptured, "1", notCaptured, notCaptured},
		{"1a89dce0b93b9f6f", "8d2d0d28e19bc9a8", "execution", "openai", "demo-1", "demo-1-2026", notCaptured, "0", notCaptured, notCaptured},
	}, "4dd4 1a89"},
	{"openllmetry", "37f6c86667617648ae4925fd1c0e71aa", []span{
		{"ef792abaabd542b1", "704917df74ed8c80", "execution", "openai", "demo-1", "demo-1-2026", "Be brief", "1", `[` + system + `,` + question + `]`, calls},
		{"d152824fdd814ca3", "704917df74ed8c80", "execution", "openai", "demo-1", "demo-1-2026", "Be brief", "0",
			`[` + system + `,` + question + `,` + asked + `,{"role":"tool","parts":[{"type":"tool_call_response","id":"call_1","response":"shipped"}]}]`, answers},
	}, "ef79 d152"},
	{"openinference", "d7ec23530ed795c8e36b6874c76e7455", []span{
		{"9c3509704101e234", "4300de313d1a753a", "execution", "openai", "demo-1", "demo-1-2026", "Be brief", "1",
			`{"model":"demo-1","temperature":1,"messages":[` + openAIStart + `],"tools":[{"type":"function","function":{"name":"lookup","parameters":{"type":"object"}}}]}`,
			`{"id":"resp-1",` + openAIReply + `,"choices":[{"index":0,"finish_reason":"tool_calls","message":` + openAIAsked + `}]}`},
		{"8c56d9e4a408cc2e", "4300de313d1a753a", "execution", "openai", "demo-1", "demo-1-2026", "Be brief", "0",
			`{"model":"demo-1","messages":[` + openAIStart + `,` + openAIAsked + `,{"role":"tool","tool_call_id":"call_1","content":"shipped"}]}`,
			`{"id":"resp-2",` + openAIReply + `,"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"` + answer + `"}}]}`},
	}, "9c35 8c56"},
	{"vercel", "35bbbad5cdec346c9b27b2c66b97d67a", []span{
		{"1f3181fb8f3c7f6d", "c40fa26926be2912", "execution", "openai", "demo-1", "demo-1-2026", "Be brief", "1", `[` + question + `]`, calls},
		{"1ba8a5177f5591d7", "c40fa26926be2912", "tool", "tool", "lookup", "null", "lookup", "0", `{"order":7}`, `{"status":"shipped"}`},
		{"c40fa26926be2912", "916088b3ce7b8491", "step", "unknown", "unknown", "null", notCaptured, "0", notCaptured, notCaptured},
		{"5ee93047ae3c0f6b", "38124eb945638c04", "execution", "openai", "demo-1", "demo-1-2026", "Be brief", "1",
			`[` + question + `,` + asked + `,{"role":"tool","parts":[` + resultPart + `]}]`, answers},
		{"38124eb945638c04", "916088b3ce7b8491", "step", "unknown", "unknown", "null", notCaptured, "0", notCaptured, notCaptured},
		{"916088b3ce7b8491", "", "step", "openai", "demo-1", "null", "Be brief", "1", `[` + question + `]`,
			`[{"role":"assistant","finish_reason":"stop","parts":[` + callPart + `,` + resultPart + `,` + answerPart + `]}]`},
	}, "9160 c40f 1f31 1ba8 3812 5ee9"},
	{"vercel-legacy", "70cb9c2c5b464f5a9f903d68ba2c24fd", []span{
		{"3fa0b35d278a98be", "d60099e7476df056", "tool", "tool", "lookup", "null", "lookup", "0", `{"order":7}`, `{"status":"shipped"}`},
		{"d60099e7476df056", "e0351c88868c3f1c", "execution", "openai", "demo-1", "demo-1-2026", "Be brief", "1",
			`[` + legacyStart + `]`, `{"text":"","toolCalls":` + legacyCalls + `}`},
		{"5b733e86aaec55ac", "e0351c88868c3f1c", "execution", "openai", "demo-1", "demo-1-2026", "Be brief", "1",
			`[` + legacyStart + `,{"role":"assistant","content":[{"type":"tool-call",` + legacyCall + `,"input":{"order":7}}]},` +
				`{"role":"tool","content":[{"type":"tool-result",` + legacyCall + `,"output":{"type":"json","value":{"status":"shipped"}}}]}]`, answer},
		{"e0351c88868c3f1c", "", "step", "openai", "demo-1", "null", "Be brief", "1",
			`{"system":"Be brief","messages":[{"role":"user","content":"Where is order 7?"}]}`, `{"text":"` + answer + `","toolCalls":` + legacyCalls + `}`},
	}, "e035 d600 3fa0 5b73"},
}

func TestCapturesGiveTheirRecordsAndProjects(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	for i, files := range [][2]string{{"-traces-0.json", "-traces-1.pb"}, {"-traces-1.pb", "-traces-0.json"}} {
		c := s.Tenant([]string{"json", "protobuf"}[i])
		for _, capture := range captures {
			send(c, capture.name+files[0])
			size := c.Get("/v1/log").Text("size")
			send(c, capture.name+files[0])
			send(c, capture.name+files[1])
			c.Get("/v1/log").Is("size", size)

			got := records(c, capture.traceID)
			if len(got) != len(capture.spans) {
				t.Fatalf("%s gave %d records, want %d", capture.name, len(got), len(capture.spans))
			}
			parents := map[string]string{}
			for i, want := range capture.spans {
				prefix := "otel-" + capture.traceID + "-"
				got[i].Is("receipt/kind", want.kind)
				has(got[i], "executionId", prefix+want.id, "appId", "unknown_service:node", "otel/spanId", want.id, "otel/parentSpanId", want.parent,
					"provider", want.provider, "model", want.model, "modelVersion", want.version, "prompt", want.prompt,
					"parameters/temperature", want.temperature, "input", canonical(want.input), "output", canonical(want.output))
				defaulted := got[i].Value("cer/snapshot/capture/defaulted").Texts()
				for name, absent := range map[string]bool{"input": want.input == notCaptured, "output": want.output == notCaptured,
					"model": want.model == "unknown", "parameters/temperature": want.temperature == "0" && want.kind != "tool"} {
					if slices.Contains(defaulted, "/snapshot/"+name) != absent {
						t.Errorf("%s %s: defaulted is %v, which is wrong about %s", capture.name, want.id, defaulted, name)
					}
				}
				if slices.ContainsFunc(capture.spans, func(other span) bool { return other.id == want.parent }) {
					parents[want.id] = `["` + prefix + want.parent + `"]`
				}
			}

			var order []string
			for _, step := range bundle(c, capture.traceID, http.StatusCreated).Value("projectBundle/stepRegistry").Items() {
				id := strings.TrimPrefix(step.Get("stepId").Text(), "otel-"+capture.traceID+"-")
				if order = append(order, id[:4]); string(step.Get("parentStepIds").Bytes()) != parents[id] {
					t.Errorf("%s: step %s has the parents %s, want %s", capture.name, id, step.Get("parentStepIds").Bytes(), parents[id])
				}
			}
			if got := strings.Join(order, " "); got != capture.order {
				t.Errorf("%s: the steps are %s, want %s", capture.name, got, capture.order)
			}
		}
	}
}

// bundle makes a project of a trace, which must verify.
func bundle(c nodetest.Client, traceID string, status int) *nodetest.Reply {
	c.T.Helper()
	reply := c.Post("/v1/projects", `{"traceId":"`+traceID+`","projectTitle":"Order 7"}`).Want(status)
	c.Post("/verify?require=signed", reply.String()).Is("code", "OK")
	return reply
}

func TestASpanKeepsWhatWasNotMapped(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	send(s.Client, "otel-capture-traces-1.pb")
	record := records(s.Client, captures[0].traceID)[0].Is("cer/createdAt", "2027-01-02T12:49:38.874Z")
	has(record, "timestamp", "2027-01-02T12:49:38.844Z", "otel", canonical(`{
		"traceId":"2244c89d63071b411ce608bb7eb4ae02","spanId":"4dd4985f7eb08e9b","parentSpanId":"8d2d0d28e19bc9a8","name":"chat demo-1","kind":3,
		"startTimeUnixNano":"1798894178844000000","endTimeUnixNano":"1798894178874049609","status":{},"droppedAttributesCount":0,
		"scope":{"name":"@opentelemetry/instrumentation-openai","version":"0.21.0"},
		"attributes":{"gen_ai.operation.name":"chat","server.address":"127.0.0.1","server.port":35003,"gen_ai.response.id":"resp-1",
			"gen_ai.response.finish_reasons":["tool_calls"],"gen_ai.usage.input_tokens":11,"gen_ai.usage.output_tokens":7}}`))
}

func TestLogEventsJoinTheirSpans(t *testing.T) {
	t.Parallel()
	s, traceID := nodetest.Start(t), captures[0].traceID
	send(s.Client, "otel-capture-traces-0.json")
	early := bundle(s.Client, traceID, http.StatusCreated).Is("projectBundle/totalSteps", "2")
	send(s.Client, "otel-capture-logs-2.json")
	send(s.Client, "otel-capture-logs-2.json")

	const first, second = "4dd4985f7eb08e9b", "1a89dce0b93b9f6f"
	events := [][4]string{
		{first, "gen_ai.system.message", `{"content":"Be brief"}`, notCaptured},
		{first, "gen_ai.user.message", `{"content":"Where is order 7?"}`, notCaptured},
		{first, "gen_ai.choice", notCaptured, `{"finish_reason":"tool_calls","index":0,"message":{"tool_calls":` + openAICalls + `}}`},
		{second, "gen_ai.system.message", `{"content":"Be brief"}`, notCaptured},
		{second, "gen_ai.user.message", `{"content":"Where is order 7?"}`, notCaptured},
		{second, "gen_ai.assistant.message", `{"tool_calls":` + openAICalls + `}`, notCaptured},
		{second, "gen_ai.tool.message", `{"id":"call_1","content":"shipped"}`, notCaptured},
		{second, "gen_ai.choice", notCaptured, `{"finish_reason":"stop","index":0,"message":{"content":"` + answer + `"}}`},
	}
	got := records(s.Client, traceID)[2:]
	if len(got) != len(events) {
		t.Fatalf("got %d records of events, want %d", len(got), len(events))
	}
	var want []string
	for i, e := range events {
		has(got[i], "otel/spanId", e[0], "otel/name", e[1], "provider", "openai", "model", "unknown", "input", canonical(e[2]), "output", canonical(e[3]))
		if e[1] == "gen_ai.system.message" {
			want = append(want, "chat demo-1 []")
		}
		want = append(want, e[1]+" [otel-"+traceID+"-"+e[0]+"]")
	}

	late := bundle(s.Client, traceID, http.StatusCreated)
	var steps []string
	for _, step := range late.Value("projectBundle/stepRegistry").Items() {
		steps = append(steps, step.Get("stepLabel").Text()+" ["+strings.Join(step.Get("parentStepIds").Texts(), " ")+"]")
	}
	if !slices.Equal(steps, want) {
		t.Errorf("the steps are\n%s\nwant\n%s", strings.Join(steps, "\n"), strings.Join(want, "\n"))
	}
	if again := bundle(s.Replica().Client, strings.ToUpper(traceID), http.StatusOK); again.String() != late.String() {
		t.Errorf("a repeat gave\n%s\nwant\n%s", again, late)
	}
	s.Get("/v1/projects/"+early.Text("projectHash")).Want(http.StatusOK).Is("projectBundle/totalSteps", "2")
}

func TestEdgeCapturesKeepEveryValue(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	// JavaScript had already rounded the integer in JSON, and mended the emoji in protobuf.
	for _, c := range []struct{ tenant, file, big, half, stringified string }{
		{"json", "edge-traces-0.json", `1152921504606847000`, `cut\ud83d`, `["/snapshot/otel/attributes/nan"]`},
		{"protobuf", "edge-traces-1.pb", `"1152921504606846976"`, "cut\uFFFD", `["/snapshot/otel/attributes/big","/snapshot/otel/attributes/nan"]`},
	} {
		client := s.Tenant(c.tenant)
		send(client, c.file)
		send(client, c.file)
		record := records(client, "db2daf1008e758f6dedf781a04bd29a5")[0]
		has(record, "provider", "unknown", "model", "unknown", "capture/stringified", c.stringified, "otel/attributes",
			`{"big":`+c.big+`,"gen_ai.operation.name":"chat","half":"`+c.half+`","nan":"NaN","nul":"a\u0000b","one":1}`)
		client.Post("/verify?require=signed", record.String()).Is("code", "OK")
	}
}
