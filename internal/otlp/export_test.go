package otlp_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"certd/internal/node"
	"certd/internal/nodetest"
)

const trace = "0102030405060708090a0b0c0d0e0f10"

func attribute(key, value string) string { return `{"key":"` + key + `","value":` + value + `}` }

func text(key, s string) string { return attribute(key, `{"stringValue":"`+s+`"}`) }

// chat is a model span that starts at the second of its id, with further members and attributes.
func chat(id int, members string, attributes ...string) string {
	return fmt.Sprintf(`{"traceId":%q,"spanId":"%016x","startTimeUnixNano":"%d000000000",%s"attributes":[%s]}`,
		trace, id, id, members, strings.Join(append(attributes, text("gen_ai.operation.name", "chat")), ","))
}

func export(service string, spans ...string) string {
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}],"resource":{"attributes":[` +
		text("service.name", service) + "," + text("service.version", "2") + "," + text("process.command_args", "--password=x") + `]}}]}`
}

func post(c nodetest.Client, spans ...string) *nodetest.Reply {
	c.T.Helper()
	return c.Post("/otlp/v1/traces", export("shop", spans...))
}

func nested(levels int) string {
	return strings.Repeat(`{"arrayValue":{"values":[`, levels) + strings.Repeat(`]}}`, levels)
}

// message encodes a protobuf field that holds parts.
func message(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, "")))
}

func protobufSpan(id byte, keysAndValues ...string) string {
	span := message(1, "\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f\x10") + message(2, "\x00\x00\x00\x00\x00\x00\x00"+string(id)) +
		message(9, message(1, "gen_ai.operation.name"), message(2, message(1, "chat")))
	for i := 0; i < len(keysAndValues); i += 2 {
		span += message(9, message(1, keysAndValues[i]), message(2, keysAndValues[i+1]))
	}
	return message(2, span)
}

func postProtobuf(c nodetest.Client, spans ...string) *nodetest.Reply {
	c.T.Helper()
	return c.Post("/otlp/v1/traces", message(1, message(2, spans...)), asProtobuf)
}

func TestWhatJSONCannotHoldIsKeptAndListed(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	post(s.Client, chat(1, `"status":{"code":2,"message":"boom"},"droppedAttributesCount":3,"someNewField":[{}],
		"events":[{"name":"exception","timeUnixNano":5,"attributes":[`+attribute("n", `{"intValue":"-9223372036854775807"}`)+`]}],
		"links":[{"traceId":"`+trace+`","spanId":"00000000000000FF"}],`,
		attribute("twice", `{"intValue":1}`), attribute("a/b", `{"bytesValue":"AP8="}`), attribute("twice", `{"doubleValue":"-Infinity"}`),
		attribute("empty", `{}`), attribute("large", `{"doubleValue":1e30}`), attribute("no", `{"boolValue":false}`),
		attribute("gen_ai.request.seed", `{"intValue":9007199254740993}`), attribute("gen_ai.request.temperature", `{"doubleValue":"NaN"}`),
		attribute("user.id", `{"intValue":42}`), text("session.id", "s-1"),
		text("gen_ai.input.messages", `[{\"id\":9007199254740993}]`), text("gen_ai.output.messages", `{\"a\":1,\"a\":2}`),
	)).Is("", "{}")
	double := func(f float64) string {
		return string(protowire.AppendFixed64(protowire.AppendTag(nil, 4, protowire.Fixed64Type), math.Float64bits(f)))
	}
	reply := postProtobuf(s.Client, protobufSpan(2, "latin", message(1, "caf\xe9"), "cut", message(1, "ok \xed\xa0\xbd"), "k\xff", message(1, "v"),
		"list", message(5, message(1, double(0.1)), message(1, double(math.Inf(1)))), "input.value", message(7, "\x00\x01"))).Want(http.StatusOK)
	if len(reply.Body) > 0 {
		t.Fatalf("got %q", reply)
	}

	got := records(s.Client, trace)
	const at = "/snapshot/otel/attributes/"
	has(got[0], "subject", "42", "conversationId", "s-1", "appId", "shop", "otel/resource", `{"service.version":"2"}`,
		"input", `[{"id":"9007199254740993"}]`, "output", `{"a":1,"a":2}`, "parameters/seedDigits", "9007199254740993",
		"otel/attributes", `{"a/b":"base64:AP8=","empty":null,"gen_ai.operation.name":"chat","gen_ai.request.temperature":"NaN","large":1e+30,"no":false,"twice":[1,"-Infinity"]}`,
		"otel/status", `{"code":2,"message":"boom"}`, "otel/droppedAttributesCount", "3",
		"otel/events", `[{"attributes":{"n":"-9223372036854775807"},"name":"exception","timeUnixNano":"5"}]`,
		"otel/links", `[{"spanId":"00000000000000ff","traceId":"`+trace+`"}]`,
		"capture/stringified", `["/snapshot/input/0/id","`+at+`a~1b","`+at+`gen_ai.request.temperature","`+at+`twice","`+at+`twice/1",`+
			`"/snapshot/otel/events/0/attributes/n","/snapshot/parameters/seedDigits"]`)
	has(got[1], "input", "base64:AAE=", "timestamp", "1970-01-01T00:00:00.000Z", "capture/defaulted/0", "/createdAt",
		"otel/attributes", `{"base64:a/8=":"v","cut":"ok \ud83d","gen_ai.operation.name":"chat","latin":"base64:Y2Fm6Q==","list":[0.1,"Infinity"]}`,
		"capture/stringified", `["/snapshot/input","`+at+`base64:a~18=","`+at+`latin","`+at+`list/1"]`)
	bundle(s.Client, trace, http.StatusCreated)
}

func TestOtherConventions(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	tool := `{"trace_id":"` + trace + `","span_id":"0000000000000002","attributes":[` + text("openinference.span.kind", "TOOL") + "," + text("tool.name", "grep") + "," +
		text("input.value", "[1.0]") + "," + text("input.mime_type", "text/plain") + "," + text("output.value", "[1.0]") + `]}`
	post(s.Client, chat(1, "", text("gen_ai.prompt.0.role", "user"), text("gen_ai.prompt.0.content", "Hi"), text("gen_ai.prompt.name", "greeting"),
		text("gen_ai.completion.0.content", "Hello"), text("gen_ai.response.model", "m-1"), text("gen_ai.system_instructions", "Be kind"),
		text("llm.invocation_parameters", `{\"max_tokens\":9,\"top_p\":0.5,\"seed\":9007199254740993}`)), tool).Is("", "{}")
	got := records(s.Client, trace)
	has(got[0], "input", `{"0.content":"Hi","0.role":"user"}`, "output", `{"0.content":"Hello"}`, "model", "m-1", "prompt", "Be kind",
		"parameters", `{"maxTokens":9,"seed":null,"seedDigits":"9007199254740993","temperature":0,"topP":0.5}`, "otel/attributes/gen_ai.prompt.name", "greeting")
	has(got[1], "model", "grep", "input", "[1.0]", "output/0", "1", "toolCalls/0/toolId", "grep")
}

func TestOneBadSpanCostsNoOther(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t, func(c *node.Config) { c.Limits.RecordBytes = 64 << 10 })
	post(s.Client, chat(1, "")).Is("", "{}")
	bad := [][2]string{
		{chat(1, `"name":"edited",`), "already stored with other content"},
		{`{"attributes":[` + text("gen_ai.system", "x") + `]}`, "needs a traceId and a spanId"},
		{chat(2, `"parentSpanId":"0102",`), "parentSpanId must be 8 bytes long"},
		{chat(2, `"parentSpanId":"AQIDBAUGBwg=",`), "not hex"},
		{chat(2, `"name":"a","name":"b",`), "name is given twice"},
		{chat(2, "", attribute("a", `{"stringValue":"a","intValue":1}`)), "more than one type"},
		{chat(2, "", attribute("a", `{"intValue":"9223372036854775808"}`)), "not a whole number"},
		{chat(2, "", attribute("a", `{"stringValue":{"b":1}}`)), "holds something else"},
		{chat(2, "", attribute("a", nested(197))), "nested too deeply"},
		{chat(2, "", text("user.id", `a\u0000b`)), "user.id must not hold control characters"},
		{chat(2, "", text("user.id", "a"), text("user.id", "b")), "user.id must be one string"},
		{chat(2, "", text("gen_ai.request.model", strings.Repeat("m", 513))), "at most 512 bytes"},
		{chat(2, "", text("a", strings.Repeat("x", 64<<10))), "over 65536 bytes"},
		{chat(2, "", attribute(strings.Repeat("k", 9000), `{"arrayValue":{"values":[`+strings.Repeat(`{"bytesValue":""},`, 999)+`{}]}}`)), "too many values"},
	}
	for i, c := range bad {
		reply := post(s.Client, `{"name":"GET /"}`, c[0], chat(10+i, "", attribute("a", nested(196)))).Want(http.StatusOK).Is("partialSuccess/rejectedSpans", "1")
		if got := reply.Text("partialSuccess/errorMessage"); !strings.HasPrefix(got, "span 2: ") || !strings.Contains(got, c[1]) {
			t.Errorf("got %q, want %q", got, c[1])
		}
	}
	bundle(s.Client, trace, http.StatusCreated).Is("projectBundle/totalSteps", fmt.Sprint(1+len(bad)))

	deep := message(1, "x")
	for range 3000 {
		deep = message(5, message(1, deep))
	}
	want := message(1, "\x08\x01", message(2, "span 1: a value is nested too deeply"))
	if got := postProtobuf(s.Client, protobufSpan(100, "a", deep), protobufSpan(101)).Want(http.StatusOK); got.String() != want {
		t.Errorf("got %q, want %q", got, want)
	}
	s.Get("/v1/cers?executionId=otel-"+trace+"-0000000000000065").Is("items/0/appId", "", "items/0/model", "unknown")
}

func TestBadRequestsGetAStatusInTheirEncoding(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t, func(c *node.Config) { c.Limits.BundleBytes = 1 << 20 })
	size := s.Get("/v1/log").Text("size")
	whole := export("shop", chat(1, ""))
	for _, body := range []string{whole[:len(whole)-9], whole + whole, "[]", `{"resourceSpans":{}}`, export("shop", chat(1, "", attribute("a", nested(10_000))))} {
		s.Post("/otlp/v1/traces", body).Want(http.StatusBadRequest, "3")
	}
	for _, body := range []string{whole, message(1, message(2, protobufSpan(1)))[:20], strings.Repeat("\x13", 100_000)} {
		if got := s.Post("/otlp/v1/traces", body, asProtobuf).Want(http.StatusBadRequest); !strings.HasPrefix(got.String(), "\x08\x03\x12") {
			t.Errorf("got %q, want a google.rpc.Status", got)
		}
	}
	postProtobuf(s.Client, strings.Repeat(message(2), 100_001)).Want(http.StatusRequestEntityTooLarge)
	s.Post("/otlp/v1/traces", strings.Replace(export("shop", strings.Repeat("{},", 99)+"{}"), `"2"`, `"`+strings.Repeat("v", 20_000)+`"`, 1)).
		Want(http.StatusRequestEntityTooLarge, "8")
	post(s.With(""), chat(1, "")).Want(http.StatusUnauthorized, "16")
	s.Post("/otlp/v1/logs", "").Want(http.StatusOK).Is("", "{}")
	s.Post("/otlp/v1/metrics", "{}").Want(http.StatusNotFound, "5")
	if got := s.Post("/otlp/v1/metrics", "", asProtobuf).Want(http.StatusNotFound); !strings.HasPrefix(got.String(), "\x08\x05\x12") {
		t.Errorf("got %q, want a google.rpc.Status", got)
	}
	if got := s.Get("/otlp/v1/traces").Want(http.StatusMethodNotAllowed).Header.Get("Allow"); got != "POST" {
		t.Errorf("Allow is %q", got)
	}
	s.Get("/v1/log").Is("size", size)

	post(s.Key("viewer", "viewer"), chat(1, "")).Want(http.StatusForbidden, "7")
	post(s.Key("other", "seal:other"), chat(1, "")).Is("partialSuccess/rejectedSpans", "1")
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write([]byte(whole)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	s.Post("/otlp/v1/traces", zipped.String(), "Content-Encoding: gzip").Is("", "{}")
	has(records(s.Client, trace)[0], "appId", "shop")
}

func TestALostDatabaseFailsTheWholeExport(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	post(s.Client, chat(1, "")).Is("", "{}")
	// The server's error is that of a database which is shutting down.
	s.SQL(`CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE admin_shutdown; END'`)
	s.SQL(`CREATE TRIGGER stop BEFORE INSERT ON entries EXECUTE FUNCTION stop()`)
	if reply := post(s.Client, chat(2, ""), chat(0, "")).Want(http.StatusServiceUnavailable, "14"); reply.Header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	s.SQL(`DROP TRIGGER stop ON entries`)
	post(s.Client, chat(2, ""), chat(0, "")).Want(http.StatusOK).Is("partialSuccess/rejectedSpans", "1")
	bundle(s.Client, trace, http.StatusCreated).Is("projectBundle/totalSteps", "2")
}

func TestEqualLogEventsAreEachKeptOnce(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	event := func(body string) string {
		return `{"eventName":"gen_ai.user.message","body":{"stringValue":"` + body + `"}}`
	}
	for range 2 {
		s.Post("/otlp/v1/logs", `{"resourceLogs":[{"scopeLogs":[{"logRecords":[`+event("yes")+","+event("no")+","+event("yes")+
			`,{"body":{"stringValue":"started"}},{"traceId":"not hex"}]}]}]}`).Is("partialSuccess/rejectedLogRecords", "1")
	}
	var inputs []string
	for _, item := range s.Get("/v1/cers?kind=step&order=asc").Value("items").Items() {
		inputs = append(inputs, s.Get("/v1/cer/public?execution_id="+url.QueryEscape(item.Get("executionId").Text())).Text("cer/snapshot/input"))
	}
	if got := strings.Join(inputs, " "); got != "yes no yes" {
		t.Errorf("the records hold %q", got)
	}
}

func TestAnEventWithInvalidIDsBelongsToNoTrace(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	s.Post("/otlp/v1/logs", `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"eventName":"gen_ai.choice","traceId":"0102","spanId":"03"}]}]}]}`).Is("", "{}")
	hash := s.Get("/v1/cers?kind=step").Is("items/0/workflowId", "").Text("items/0/certificateHash")
	s.Get("/v1/cers/"+hash).Is("cer/snapshot/otel/traceId", "", "cer/snapshot/otel/traceIdInvalid", "0102", "cer/snapshot/otel/spanIdInvalid", "03")
}

func TestEachSpellingThatProtobufAllows(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	span := chat(1, `"endTimeUnixNano":1.798884000000000001e18,"kind":3.0,`, attribute("a", `{"intValue":"-1e3"}`), attribute("b", `{"intValue":7.0}`),
		attribute("c", `{"bytesValue":"-_8"}`), attribute("d", `{"doubleValue":"0.5"}`), attribute("e", `{"doubleValue":null}`))
	s.Post("/otlp/v1/traces", `{"resourceSpans":[{"scopeSpans":[{"scope":{"name":"s","droppedAttributesCount":2},"spans":[`+span+`]}]}]}`).Is("", "{}")
	const unknownGroup = "\xa3\x06\x08\x01\xa4\x06" // field 100
	if reply := postProtobuf(s.Client, unknownGroup, protobufSpan(2)).Want(http.StatusOK); len(reply.Body) > 0 {
		t.Fatalf("got %q", reply)
	}
	got := records(s.Client, trace)
	has(got[0], "otel/endTimeUnixNano", "1798884000000000001", "otel/kind", "3", "otel/scope", `{"droppedAttributesCount":2,"name":"s"}`,
		"otel/attributes", `{"a":-1000,"b":7,"c":"base64:+/8=","d":0.5,"e":"NaN","gen_ai.operation.name":"chat"}`)
	has(got[1], "otel/spanId", "0000000000000002")
}

func TestAStalledExportCanBeRetried(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t, func(c *node.Config) { c.Load.StallTime = 50 * time.Millisecond })
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST /otlp/v1/traces HTTP/1.1\r\nHost: certd\r\nAuthorization: Bearer %s\r\nContent-Length: 9\r\n\r\n{", s.Secret)
	if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, " 503 ") {
		t.Errorf("got %q, %v; want 503", line, err)
	}
}

func TestBundlingNeedsEveryRecordReadableAndWhole(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t, func(c *node.Config) { c.Limits.Steps = 5 })
	request := `{"traceId":"` + trace + `"}`
	shop, stranger := s.Key("shop", "agent"), s.Key("stranger", "agent")
	shop.Post("/v1/projects", request).Want(http.StatusNotFound)
	shop.Post("/v1/projects", `{"traceId":"0102"}`).Want(http.StatusUnprocessableEntity).Is("errors/0/pointer", "/traceId")

	// Span 1 starts before its parent, and spans 2 and 3 name each other.
	post(shop, chat(1, `"parentSpanId":"0000000000000002",`), chat(2, `"parentSpanId":"0000000000000003",`), chat(3, `"parentSpanId":"0000000000000002",`))
	stranger.Post("/v1/projects", request).Want(http.StatusNotFound)
	s.Tenant("other").Post("/v1/projects", request).Want(http.StatusNotFound)
	stranger.Post("/v1/cers", `{"model":"m","input":"a","output":"b","workflowId":"`+trace+`"}`).Want(http.StatusCreated)
	const id = "otel-" + trace + "-000000000000000"
	bundle(shop, trace, http.StatusCreated).Is("projectBundle/totalSteps", "3", "projectBundle/stepRegistry/0/stepId", id+"3",
		"projectBundle/stepRegistry/0/parentStepIds", "", "projectBundle/stepRegistry/1/parentStepIds/0", id+"3", "projectBundle/stepRegistry/2/parentStepIds/0", id+"2")

	stranger.Post("/otlp/v1/traces", export("billing", chat(4, ""))).Is("", "{}")
	shop.Post("/v1/projects", request).Want(http.StatusForbidden)
	stranger.Post("/v1/projects", request).Want(http.StatusForbidden)
	shop.Get("/v1/projects/" + bundle(s.Client, trace, http.StatusCreated).Text("projectHash")).Want(http.StatusNotFound)

	s.SQL(`UPDATE entries SET body = convert_to(replace(convert_from(body, 'UTF8'), 'billing', 'shop'), 'UTF8') WHERE execution_id = $1`, id+"4")
	s.Post("/v1/projects", request).Want(http.StatusInternalServerError, "STORAGE_DAMAGED")
	post(shop, chat(5, ""))
	s.Post("/v1/projects", request).Want(http.StatusUnprocessableEntity, "TOO_MANY")
}
