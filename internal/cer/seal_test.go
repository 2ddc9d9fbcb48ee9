package cer

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"certd/internal/canon"
	"certd/internal/refusal"
)

const when = "2027-01-02T10:00:00.000Z"

func data(text string) Data {
	if text == "" {
		return Data{}
	}
	doc, err := canon.Read([]byte(text), 200)
	if err != nil {
		panic(err)
	}
	return Data{doc.Value, doc.Quoted}
}

func salter(executionID, field string, value []byte) []byte {
	salt := sha256.Sum256(fmt.Append(nil, executionID, field, value))
	return salt[:]
}

func draft() Draft {
	return Draft{Kind: Execution, Prompt: "Decide.", Salt: salter, sdkVersion: "certd/0.1.0",
		Facts: Facts{ExecutionID: "run-1", Timestamp: when, CreatedAt: when, Provider: "openai", Model: "gpt-4o"},
		Input: Content{Data: data(`"a\n<é>"`)}, Output: Content{Data: data(`{"z":1.0,"allow":true}`)},
		Parameters: data(`{"temperature":0.70,"maxTokens":64}`)}
}

// seal requires that the record is canonical, passes Check and reads back as Seal described it.
func seal(t *testing.T, d Draft) (Record, canon.Value) {
	t.Helper()
	record, err := Seal(d)
	if err != nil {
		t.Fatal(err)
	}
	v, err := canon.Parse(record.JSON)
	if err != nil || !bytes.Equal(v.Bytes(), record.JSON) {
		t.Fatalf("not canonical (%v): %s", err, record.JSON)
	}
	if findings := Check(v).Findings; len(findings) > 0 {
		t.Fatalf("%+v in %s", findings, record.JSON)
	}
	if read := Read(v); read.Facts != record.Facts || read.Hash != record.Hash || !read.Signals.Equal(record.Signals) {
		t.Fatalf("read back %+v, want %+v", read.Facts, record.Facts)
	}
	return record, v
}

func TestGoldenRecord(t *testing.T) {
	t.Parallel()
	d := draft()
	d.Meta, d.Signals = data(`{"source":"test"}`), []Signal{{Type: "approval", Source: "github"}}
	const want = `{"bundleType":"cer.ai.execution.v1","certificateHash":"sha256:39ee56c1a1ee8be3f9fe068502e769b58396138e169c7c5742208f69c1f6338f",` +
		`"context":{"signals":[{"actor":"unknown","payload":{},"source":"github","status":"ok","step":0,` +
		`"timestamp":"2027-01-02T10:00:00.000Z","type":"approval"}]},"createdAt":"2027-01-02T10:00:00.000Z","meta":{"source":"test"},` +
		`"snapshot":{"appId":null,"executionId":"run-1","executionSurface":"ai","input":"a\n<é>",` +
		`"inputHash":"sha256:29021680d7af0930c00eecebf6001a28414a0549fc0f079443e0e0cda28c4690","model":"gpt-4o","modelVersion":null,` +
		`"output":{"allow":true,"z":1},"outputHash":"sha256:bc0d1f955576fc8268a5a881f0d078d5faaee966ba2d911e82115ae618183fed",` +
		`"parameters":{"maxTokens":64,"seed":null,"temperature":0.7,"topP":null},"prompt":"Decide.","protocolVersion":"1.2.0",` +
		`"provider":"openai","sdkVersion":"certd/0.1.0","timestamp":"2027-01-02T10:00:00.000Z","type":"ai.execution.v1"},"version":"0.1"}`
	if record, _ := seal(t, d); string(record.JSON) != want {
		t.Errorf("got %s", record.JSON)
	}
}

func TestRandomDraftsSealAndCheck(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	name := func() string { return pick("", "a", `q"\`, "é😀", "\x00\n") }
	object := func() Data {
		return data(pick("", `{}`, `{"z":[9007199254740993],"a\n":{"😀":1,"Ａ":2}}`, `{"seed":18446744073709551615,"topP":0.5,"t":null}`))
	}
	content := func() Content {
		return Content{Hash: canon.Sum(nil), Data: data(pick("", `null`, `""`, `false`, `[{"b":1,"a":2}]`, `9007199254740993`,
			`"`+strings.Repeat(`é\n`, r.IntN(2000))+`"`))}
	}
	for range 2000 {
		d := Draft{Kind: Kind(pick("execution", "tool", "decision", "step", "event")), Prompt: name(), Salt: salter,
			Input: content(), Output: content(), Parameters: object(), Meta: object(), OTel: object(),
			ToolCalls: data(pick("", `[{"toolId":"a"}]`)).Value,
			Facts: Facts{"id" + name(), when, when, name(), "m" + name(), name(), name(), name(), name(), name(), name(),
				pick("", Protocol120, Protocol130, Protocol131)}}
		if index := r.Int64N(3); index > 0 {
			d.StepIndex = &index
		}
		for range r.IntN(3) {
			d.Signals = append(d.Signals, Signal{"t" + name(), "s", r.Int64N(3), name(), name(), name(), object()})
		}
		seal(t, d)
	}
}

func TestWhatIsSealed(t *testing.T) {
	t.Parallel()
	empty := `"` + canon.Sum(nil).String() + `"`
	for _, c := range []struct {
		name   string
		change func(*Draft)
		// want has pairs of a member of the snapshot and its JSON.
		want []string
		mode ContentMode
	}{
		{"nothing invented", func(*Draft) {}, []string{"capture", ""}, Full},
		{"defaults", func(d *Draft) {
			d.Prompt, d.Provider, d.Parameters, d.Defaulted = "", "", data(`{"temperature":null}`), []string{"/snapshot/prompt", "/snapshot/model"}
		}, []string{"prompt", `"(not captured)"`, "provider", `"unknown"`, "parameters", `{"maxTokens":0,"seed":null,"temperature":0,"topP":null}`,
			"capture", `{"defaulted":["/snapshot/model","/snapshot/parameters/maxTokens","/snapshot/parameters/temperature","/snapshot/prompt","/snapshot/provider"]}`}, Full},
		{"a decision has no parameters to miss", func(d *Draft) { d.Kind, d.Parameters = Decision, Data{} }, []string{"capture", ""}, Full},
		{"retyped", func(d *Draft) {
			d.Input.Data, d.Output.Data, d.Meta = data(`null`), data(`{"a/b":9007199254740993}`), data(`{"n":9007199254740993}`)
			d.Signals = []Signal{{Type: "t", Source: "s", Step: 1, Payload: d.Meta}, {Type: "t", Source: "s"}}
		}, []string{"input", `"null"`, "output", `{"a/b":"9007199254740993"}`,
			"capture", `{"stringified":["/context/signals/1/payload/n","/meta/n","/snapshot/input","/snapshot/output/a~1b"]}`}, Full},
		{"oversized seed", func(d *Draft) { d.Parameters = data(`{"seed":18446744073709551615,"maxTokens":1,"temperature":1}`) },
			[]string{"parameters", `{"maxTokens":1,"seed":null,"seedDigits":"18446744073709551615","temperature":1,"topP":null}`,
				"capture", `{"stringified":["/snapshot/parameters/seedDigits"]}`}, Full},
		{"oversized maxTokens", func(d *Draft) { d.Parameters = data(`{"maxTokens":9223372036854775807,"temperature":1}`) },
			[]string{"parameters", `{"maxTokens":0,"maxTokensDigits":"9223372036854775807","seed":null,"temperature":1,"topP":null}`,
				"capture", `{"defaulted":["/snapshot/parameters/maxTokens"],"stringified":["/snapshot/parameters/maxTokensDigits"]}`}, Full},
		{"hash-only", func(d *Draft) { d.Input = Content{Hash: canon.Sum(nil)} }, []string{"input", "", "inputHash", empty}, HashOnly},
		{"confidential beside a bare hash", func(d *Draft) { d.ProtocolVersion, d.Input = Protocol131, Content{Hash: canon.Sum(nil)} },
			[]string{"input", "", "inputHash", empty}, Confidential},
		{"lone surrogate", func(d *Draft) { d.Output.Data = data(`"ok \uD83D"`) },
			[]string{"output", `"ok \ud83d"`, "outputHash", `"` + canon.Sum([]byte("ok \uFFFD")).String() + `"`}, Full},
		{"tool", func(d *Draft) { d.Kind, d.Input.Data, d.Output.Data = Tool, data(`""`), data(`""`) },
			[]string{"toolCalls", `[{"at":"` + when + `","inputHash":` + empty + `,"outputHash":` + empty + `,"toolId":"gpt-4o"}]`}, Full},
	} {
		d := draft()
		c.change(&d)
		_, v := seal(t, d)
		for pair := range slices.Chunk(c.want, 2) {
			if got := v.Get("snapshot").Get(pair[0]).Bytes(); string(got) != pair[1] {
				t.Errorf("%s: %s = %s, want %s", c.name, pair[0], got, pair[1])
			}
		}
		if mode := Check(v).Mode; mode != c.mode {
			t.Errorf("%s: mode = %s, want %s", c.name, mode, c.mode)
		}
	}
}

func TestSealRefuses(t *testing.T) {
	t.Parallel()
	for parameters, pointer := range map[string]string{
		`{"temperature":"hot"}`:                    "/parameters/temperature",
		`{"seed":[9007199254740993]}`:              "/parameters/seed",
		`{"seed":9007199254740993,"seedDigits":1}`: "/parameters/seedDigits",
	} {
		d := draft()
		d.Parameters = data(parameters)
		_, err := Seal(d)
		if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Places[0].Pointer != pointer {
			t.Errorf("%s: got %v, want a refusal at %s", parameters, err, pointer)
		}
	}
	for _, protocol := range []string{Protocol130, Protocol131} {
		d := draft()
		d.ProtocolVersion, d.Input.Data = protocol, data(`{"\ud83d":1}`)
		if _, err := Seal(d); !errors.Is(err, ErrLoneSurrogate) {
			t.Errorf("%s: got %v", protocol, err)
		}
	}
}

func TestSignalsAndContextInfo(t *testing.T) {
	t.Parallel()
	d := draft()
	for i := range 20 {
		d.Signals = append(d.Signals, Signal{Type: []string{"b", `a"`}[i/15], Source: string(rune('a' + i)), Step: int64(5 - i%2*6)})
	}
	record, _ := seal(t, d)
	order := ""
	for _, signal := range record.Signals.Items() {
		order += signal.Get("source").Text()
	}
	if order != "bdfhjlnprtacegikmoqs" || d.Signals[0].Source != "a" {
		t.Errorf("sealed in the order %s, leaving %s first in the draft", order, d.Signals[0].Source)
	}
	for _, c := range []struct {
		signals canon.Value
		hashed  []byte
		summary string
	}{
		{record.Signals, record.Signals.Bytes(), `{"count":20,"stepRange":{"max":5,"min":-1},"types":{"a\"":5,"b":15}}`},
		{canon.Value{}, []byte("[]"), `{"count":0,"stepRange":null,"types":{}}`},
	} {
		want := fmt.Sprintf(`{"contextHash":"sha256:%x","contextSummary":%s}`, sha256.Sum256(c.hashed), c.summary)
		if got := ContextInfo(c.signals).Bytes(); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestConfidential(t *testing.T) {
	t.Parallel()
	d := draft()
	d.ProtocolVersion, d.Input.Data, d.Output.Data = Protocol131, data(`{"secret":9007199254740993}`), data(`null`)
	record, v := seal(t, d)
	salts := *record.Openings
	salt, _ := hex.DecodeString(salts.Input)
	mac := hmac.New(sha256.New, salt)
	mac.Write([]byte(`{"secret":"9007199254740993"}`))
	want := fmt.Sprintf(`{"_redacted":true,"commitment":"hmac-sha256:%x","commitmentScheme":"hmac-sha256-v1","mode":"confidential"}`, mac.Sum(nil))
	if s := v.Get("snapshot"); string(s.Get("input").Bytes()) != want || !canon.Sum([]byte(want)).Matches(s.Get("inputHash")) ||
		bytes.Contains(record.JSON, []byte("secret")) || bytes.Contains(record.JSON, []byte(salts.Input)) {
		t.Errorf("got %s", record.JSON)
	}

	imitation := draft()
	imitation.Input.Data = data(want)
	_, plain := seal(t, imitation)
	for i, c := range []struct {
		record             canon.Value
		field, salt, value string
		want               Code
	}{
		{v, "input", salts.Input, `{ "secret": 9007199254740993 }`, ""},
		{v, "output", salts.Output, `null`, ""},
		{v, "output", salts.Output, `"null"`, ""},
		{v, "input", salts.Input, `{"secret":9007199254740995}`, InputHashMismatch},
		{v, "output", salts.Input, `null`, OutputHashMismatch},
		{v, "output", salts.Output + "00", `null`, OutputHashMismatch}, // HMAC pads its key with zeros
		{v, "output", strings.ToUpper(salts.Output), `null`, OutputHashMismatch},
		{plain, "input", salts.Input, `{"secret":9007199254740993}`, InputHashMismatch},
	} {
		var got Code
		if fault := CheckOpening(c.record, c.field, c.salt, data(c.value).Value); fault != nil {
			got = fault.Code
		}
		if got != c.want {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}

func TestRepeating(t *testing.T) {
	t.Parallel()
	d := draft()
	d.sdkVersion, d.Meta, d.Signals = "certd/0.0.1", data(`{"n":9007199254740993}`), []Signal{{Type: "t", Source: "s"}}
	first, v := seal(t, d)
	for _, c := range []struct {
		name   string
		change func(*Draft)
		same   bool
	}{
		{"generated values left out", func(d *Draft) { d.ExecutionID, d.Timestamp, d.CreatedAt, d.sdkVersion = "", "", "", "" }, true},
		{"other meta", func(d *Draft) { d.Meta = data(`{"m":9007199254740995}`) }, true},
		{"other output", func(d *Draft) { d.Output.Data = data(`1`) }, false},
		{"other timestamp", func(d *Draft) { d.Timestamp = "2027-01-03T10:00:00Z" }, false},
		{"no signals", func(d *Draft) { d.Signals = nil }, false},
	} {
		retry := d
		c.change(&retry)
		if again, _ := seal(t, retry.Repeating(v)); (again.Hash == first.Hash) != c.same {
			t.Errorf("%s: same = %v", c.name, !c.same)
		}
	}
}
