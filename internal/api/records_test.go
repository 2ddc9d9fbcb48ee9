package api_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"certd/internal/canon"
	"certd/internal/node"
	"certd/internal/nodetest"
)

// The SHA-256 of "hello" and of "world".
const (
	helloHash = "sha256:2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824"
	worldHash = "sha256:486ea46224d1bb4fb680f34f7c9ad96a8f24ec88be73ea8e5a6c65260e9cb8a7"
)

func TestSealEveryKind(t *testing.T) {
	s := serve(t)
	const in, out = "cer/snapshot/input", "cer/snapshot/output"
	for _, c := range []struct {
		body string
		want []string
	}{
		{`{"model":"m","input":"hello","output":"world"}`, []string{"cer/snapshot/inputHash", helloHash, "cer/snapshot/outputHash", worldHash,
			"cer/snapshot/parameters", `{"maxTokens":0,"seed":null,"temperature":0,"topP":null}`, "cer/snapshot/provider", "unknown",
			"cer/snapshot/capture/defaulted", `["/snapshot/parameters/maxTokens","/snapshot/parameters/temperature","/snapshot/prompt","/snapshot/provider"]`,
			"receipt/kind", "execution", "receipt/tenant", "default", "receipt/principal", "admin", "receipt/event", "", "logIndex", "0", "contextInfo", ""}},
		{execution(`"provider":"p","prompt":"Why?","modelVersion":"1","parameters":{"temperature":0.5,"maxTokens":9,"stop":["x"]},"appId":"a",
			"workflowId":"w","conversationId":"c","subject":"s","meta":{"k":1},"protocolVersion":"1.3.0","toolCalls":[{"toolId":"t"}]`),
			[]string{"cer/snapshot/capture", "", "cer/snapshot/parameters", `{"maxTokens":9,"seed":null,"stop":["x"],"temperature":0.5,"topP":null}`,
				"cer/snapshot/appId", "a", "cer/snapshot/workflowId", "w", "cer/snapshot/conversationId", "c", "cer/snapshot/subject", "s",
				"cer/meta", `{"k":1}`, "receipt/protocolVersion", "1.3.0", "cer/snapshot/toolCalls", `[{"toolId":"t"}]`, "logIndex", "1"}},
		{`{"kind":"tool","name":"greet","input":"hello","output":"world","source":"sdk","tags":["a"]}`, []string{"cer/snapshot/model", "greet",
			"cer/snapshot/prompt", "greet", "cer/snapshot/provider", "tool", "cer/snapshot/toolCalls/0/toolId", "greet", "cer/snapshot/capture", "",
			"cer/snapshot/toolCalls/0/outputHash", worldHash, "cer/meta", `{"source":"sdk","tags":["a"]}`, "receipt/kind", "tool"}},
		{`{"kind":"tool","name":"greet","input":{},"output":null,"error":"timed out"}`, []string{out, `{"error":"timed out"}`}},
		{`{"kind":"decision","decision":"Refund?","output":true,"provider":"p","model":"m"}`,
			[]string{"cer/snapshot/prompt", "Refund?", in, "Refund?", out, "true", "receipt/kind", "decision"}},
		{`{"model":"m","inputHash":"` + helloHash + `","input":null,"outputHash":"` + worldHash + `"}`,
			[]string{in, "", out, "", "cer/snapshot/inputHash", helloHash}},
		{`{"model":"m","input":"","output":null}`, []string{in, "", out, "null", "cer/snapshot/capture/stringified", `["/snapshot/output"]`,
			"cer/snapshot/inputHash", "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}},
		{`{"model":"m","input":"secret","output":"x","protocolVersion":"1.3.1"}`, []string{in + "/_redacted", "true", in + "/mode", "confidential"}},
		{execution(`"timestamp":"2027-01-01T00:00:00Z","signals":[{"type":"b","source":"s","step":7},{"type":"a","source":"s"}]`), []string{
			"cer/context/signals/0", `{"actor":"unknown","payload":{},"source":"s","status":"ok","step":1,"timestamp":"2027-01-01T00:00:00Z","type":"a"}`,
			"contextInfo/contextSummary", `{"count":2,"stepRange":{"max":7,"min":1},"types":{"a":1,"b":1}}`}},
		{execution(`"timestamp":"2027-01-01T10:00:00.123456789+02:00"`), []string{"cer/snapshot/timestamp", "2027-01-01T10:00:00.123456789+02:00"}},
		{execution(`"parameters":{"seed":18446744073709551615}`), []string{"cer/snapshot/parameters/seed", "null", "cer/snapshot/parameters/seedDigits", "18446744073709551615"}},
		{`{"model":"m","input":[1.0,1e-07,1e-05,-0.0],"output":{"Ａ":0,"😀":0,"9":0,"10":0}}`, []string{in, `[1,1e-7,0.00001,0]`, out, `{"10":0,"9":0,"😀":0,"Ａ":0}`}},
		{`{"model":"m","input":{"id":9007199254740993},"output":0}`, []string{in, `{"id":"9007199254740993"}`, "cer/snapshot/capture/stringified", `["/snapshot/input/id"]`}},
		{`{"model":"=2+3 <script>","input":"a\u0000b","output":0,"meta":{"a\u0000":"\u0000"}}`,
			[]string{in, "a\x00b", "cer/meta", `{"a\u0000":"\u0000"}`, "cer/snapshot/model", "=2+3 <script>"}},
	} {
		sealed := s.Post("/v1/cers", c.body).Want(201).Is(c.want...)
		wantSigned(s.Client, sealed)
		read := s.Get("/v1/cers/" + sealed.Text("certificateHash")).Want(200)
		for _, member := range []string{"cer", "receipt", "signature", "logIndex", "contextInfo"} {
			read.Is(member, sealed.Text(member))
		}
	}
	if found := s.SQL(`SELECT log_index FROM entries WHERE position('secret' IN body) > 0`); len(found) > 0 {
		t.Errorf("entry %s holds confidential content", found)
	}
}

func TestTextIsServedAsSealed(t *testing.T) {
	s := serve(t)
	hash := s.Post("/v1/cers", `{"model":"m","input":"a<b&c\u2028","output":"ok \uD83D"}`).Want(201).Text("certificateHash")
	read := s.Get("/v1/cers/" + strings.TrimPrefix(hash, "sha256:") + "?proof=true").Want(200)
	for _, want := range []string{"\"a<b&c\u2028\"", `"ok \ud83d"`} {
		if !strings.Contains(read.String(), want) {
			t.Errorf("%s is not in %s", want, read)
		}
	}
	wantSigned(s.Client, read).Is("assurance", "logged", "log/index", "0")
	s.Post("/verify", strings.Replace(read.String(), `\ud83d`, `\ud83e`, 1)).Is("code", "CERTIFICATE_HASH_MISMATCH")

	// So is the erasure inside a problem, or it would not verify.
	s.Post("/v1/erasures", `{"reason":"cut \ud83d","hashes":["`+hash+`"]}`).Want(201)
	s.Post("/verify?require=signed", s.Get("/v1/cers/"+hash).Want(410, "ERASED").Text("erasure")).Is("code", "OK")
}

func TestLenientRequests(t *testing.T) {
	c := unchecked(serve(t).Client)
	body := withID("same", `"prompt":"café 😀"`)
	first := c.Post("/v1/cers", body, "Content-Type: application/x-www-form-urlencoded").Want(201)
	for _, again := range []*nodetest.Reply{
		c.Post("/v1/cers", "\uFEFF"+body+"\r\n"),
		c.Post("/v1/cers", inUTF16(body)),
		c.Post("/v1/cers", gzipText(body), "Content-Encoding: gzip"),
		c.Post("/v1/cers", withID("same", `"prompt":"caf\u00e9 \ud83d\ude00","kind":null,"cer":null,"appId":"","signals":null,"meta":null,"parameters":{"topP":null,"seed":""}`)),
	} {
		again.Want(200).Is("signature", first.Text("signature"))
	}
	c.Post("/v1/cers", body, "Prefer: respond-async, return=minimal").Want(200).Is("cer", "", "receipt", first.Text("receipt"))
}

func TestRetries(t *testing.T) {
	s := serve(t)
	other, confidential := replicaOf(s), withID("c", `"protocolVersion":"1.3.1"`)
	for _, c := range []struct{ first, same, different, header string }{
		{withID("a", `"meta":{"try":1}`), withID("a", `"meta":{"try":9007199254740993}`), withID("a", `"prompt":"other"`), "Idempotency-Key: unused"},
		{execution(), execution(), execution(`"appId":"other"`), "Idempotency-Key: b"},
		{confidential, confidential, strings.Replace(confidential, `"out"`, `"OUT"`, 1), "Idempotency-Key: unused"},
	} {
		first := s.Post("/v1/cers", c.first, c.header).Want(201)
		s.Advance(1e9)
		if again := other.Post("/v1/cers", c.same, c.header).Want(200); again.String() != first.String() {
			t.Errorf("the retry got %s, want %s", again, first)
		}
		other.Post("/v1/cers", c.different, c.header).Want(409, "EXECUTION_MUTATION_DETECTED")
	}
	s.Get("/v1/cers?executionId=b").Is("items/0/logIndex", "1")
	s.Get("/v1/log").Is("size", "3")
	s.Tenant("other").Post("/v1/cers", withID("a", `"prompt":"other"`)).Want(201).Is("logIndex", "0")

	hash := s.Get("/v1/cers?executionId=a").Text("items/0/certificateHash")
	s.Post("/v1/erasures", `{"reason":"asked","hashes":["`+hash+`"]}`).Want(201)
	s.Post("/v1/cers", withID("a")).Want(410, "ERASED")
}

// Knowing what a hash covers gives no right to what it leaves out.
func TestRetryByAnotherKeyRevealsNothing(t *testing.T) {
	s := serve(t)
	owner, stranger := s.Key("owner", "agent"), s.Key("stranger", "agent")
	const private = `"meta":{"note":"private"}`
	record := owner.Post("/v1/cers", withID("a", private)).Want(201)
	bare := strings.Replace(record.Text("cer"), private+",", "", 1)
	owner.Post("/v1/workflows", `{"id":"w","finalOutputSummary":"private"}`).Want(201)
	owner.Post("/v1/workflows/w/steps", namedStep("s", private)).Want(201)
	bundle := owner.Post("/v1/workflows/w/finalize", "").Want(201).Text("projectBundle")
	bundle = strings.NewReplacer(private+",", "", `"finalOutputSummary":"private",`, "").Replace(bundle)
	stranger.Post("/v1/workflows", `{"id":"mine"}`).Want(201)

	for _, reply := range []*nodetest.Reply{
		stranger.Post("/v1/cers", withID("a")),
		stranger.Post("/v1/cers", bare),
		stranger.Post("/v1/workflows/w/steps", namedStep("s")),
		stranger.Post("/v1/projects", bundle),
	} {
		if wantSigned(s.Client, reply.Want(200)); strings.Contains(reply.String(), "private") {
			t.Errorf("the reply reveals what the key may not read: %s", reply)
		}
	}
	stranger.Post("/v1/workflows/mine/steps", `{"cer":`+bare+`}`).Want(403)
	stranger.Post("/v1/workflows/mine/steps", `{"cer":`+record.Text("cer")+`}`).Want(201)
	s.Post("/v1/cers", withID("a")).Want(200).Is("cer/meta/note", "private")
}

func TestBatch(t *testing.T) {
	s := serve(t)
	body := strings.Join([]string{withID("a"), withID("a"), withID("a", `"prompt":"other"`), "", `{"model":`, `{"model":"m"}`, execution(), withID("b")}, "\r\n")
	lines := s.Post("/v1/cers/batch", body, "Idempotency-Key: k").Want(200).Lines()
	again := s.Post("/v1/cers/batch", body, "Idempotency-Key: k").Want(200).Lines()
	if len(lines) != 7 || len(again) != 7 {
		t.Fatalf("got %d and %d lines, want 7", len(lines), len(again))
	}
	for i, want := range []struct {
		first, second int
		index         string
	}{{201, 200, "0"}, {200, 200, "0"}, {409, 409, ""}, {400, 400, ""}, {422, 422, ""}, {201, 200, "1"}, {201, 200, "2"}} {
		lines[i].Want(want.first).Is("logIndex", want.index, "cer", "")
		again[i].Want(want.second).Is("signature", lines[i].Text("signature"))
	}
	wantList(t, "ids", pluck(s.Get("/v1/cers").Value("items"), "executionId"), "b", "k/5", "a")

	var long strings.Builder // in several commits, with a repeat from one to the next
	for i := range 600 {
		fmt.Fprintln(&long, withID(fmt.Sprint(i%599)))
	}
	for i, line := range s.Post("/v1/cers/batch", long.String()).Want(200).Lines() {
		line.Want(201-i/599).Is("logIndex", fmt.Sprint(3+i%599))
	}
	s.Post("/v1/cers/batch", "["+execution()+"]").Want(400, "INVALID_JSON")
	s.Post("/v1/cers/batch", "\n").Want(422)
}

func TestReadyMadeVectors(t *testing.T) {
	keys, errKeys := os.ReadFile("../verify/testdata/keys.json")
	vectors, err := os.ReadFile("../verify/testdata/verify.jsonl")
	if err != nil || errKeys != nil {
		t.Fatal(err, errKeys)
	}
	s := serve(t, func(c *node.Config) {
		c.Trust.Keys = c.Store.Keyring.Trusted()
		if err := c.Trust.Keys.Add(keys); err != nil {
			t.Fatal(err)
		}
	})
	tried := map[string]int{}
	for line := range bytes.Lines(vectors) {
		var v struct{ Name, Code, Document string }
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		s.Post("/verify", v.Document).Want(200).Is("code", v.Code)

		doc, _ := canon.Read([]byte(v.Document), 256) // /verify has just read it
		path, member := "/v1/cers", "cer"
		if doc.Get("bundleType").Is("cer.project.bundle.v1") {
			path, member = "/v1/projects", "projectBundle"
		} else if !doc.Get("bundleType").Exists() {
			continue
		}
		tried[member]++
		c := s.Tenant(fmt.Sprint(strings.ToLower(member), tried[member])) // the vectors share their ids
		reply := c.Post(path, v.Document)
		if v.Code != "OK" {
			reply.Want(422, v.Code)
			c.Get("/v1/log").Is("size", "0")
			continue
		}
		wantSigned(c, reply.Want(201).Is(member, string(doc.Bytes())))
		c.Post(path, `{"`+member+`":`+v.Document+`}`).Want(200).Is("signature", reply.Text("signature"))
		c.Get(path+"/"+reply.Text("certificateHash")+reply.Text("projectHash")).Want(200).Is(member, string(doc.Bytes()))
	}
	if tried["cer"] < 30 || tried["projectBundle"] < 15 {
		t.Errorf("too few vectors were bare: %v", tried)
	}
}
