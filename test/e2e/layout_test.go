package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// inspect requires that the page fits a desk and a phone and that its controls have names, and takes its pictures.
func (b *browser) inspect(name string) {
	b.t.Helper()
	const unnamed = `[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].filter(e => !e.labels.length).length +
		[...document.querySelectorAll("a, button")].filter(e => !e.textContent.trim()).length`
	if n := run(b, chromedp.Evaluate[int](unnamed)); n > 0 || b.count("h1") != 1 {
		b.t.Errorf("%s has %d controls without a name, and %d main headings", name, n, b.count("h1"))
	}
	for _, view := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 360}, {"dark", "dark", 820}, {"light", "light", 1280}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}})
		b.must(err)
		b.do(chromedp.EmulateViewport(view.width, 720))
		if width := run(b, chromedp.Evaluate[int64](`document.documentElement.scrollWidth`)); width > view.width {
			b.t.Errorf("%s is %d pixels wide on a screen of %d", name, width, view.width)
		}
		if *screenshots != "" {
			b.must(os.WriteFile(filepath.Join(*screenshots, name+"-"+view.name+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
	if *screenshots != "" {
		b.must(os.WriteFile(filepath.Join(*screenshots, name+".pdf"), run(b, chromedp.PrintToPDF()), 0o600))
	}
}

const traceID = "0af7651916cd43dd8448eb211c80319c"

const trace = `{"resourceSpans":[{"scopeSpans":[{"scope":{"name":"agent-sdk"},"spans":[
	{"traceId":"` + traceID + `","spanId":"00000000000000a1","name":"invoke_agent support","startTimeUnixNano":"1798894178000000000","endTimeUnixNano":"1798894181000000000",
		"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"invoke_agent"}}]},
	{"traceId":"` + traceID + `","spanId":"00000000000000a2","parentSpanId":"00000000000000a1","name":"chat gpt-4o","startTimeUnixNano":"1798894178100000000","endTimeUnixNano":"1798894179400000000",
		"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},{"key":"gen_ai.request.model","value":{"stringValue":"gpt-4o"}},
		{"key":"gen_ai.input.messages","value":{"stringValue":"[{\"role\":\"user\",\"parts\":[{\"type\":\"text\",\"content\":\"Where is order 7?\"}]}]"}}]},
	{"traceId":"` + traceID + `","spanId":"00000000000000a3","parentSpanId":"00000000000000a1","name":"execute_tool get_order","startTimeUnixNano":"1798894179500000000","endTimeUnixNano":"1798894180900000000",
		"status":{"code":2,"message":"timed out"},"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"execute_tool"}},{"key":"gen_ai.tool.name","value":{"stringValue":"get_order"}}]}]}]}]}`

func TestEveryPageFitsEveryScreen(t *testing.T) {
	t.Parallel()
	b := open(t)
	s := b.server
	record := func(id string) string {
		return "/console/records/" + s.Get("/v1/cers?executionId="+id).Text("items/0/certificateHash")
	}
	long := strings.Repeat("W", 500)
	s.Post("/v1/cers", fmt.Sprintf(`{"executionId":"long","model":%q,"appId":%[1]q,"input":%[1]q,"output":{%[1]q:1}}`, long)).Want(http.StatusCreated)
	s.Post("/v1/holds", `{"reason":"Dispute over claim CL-20417","subject":"policy-55208"}`).Want(http.StatusCreated)
	s.Do(http.MethodPut, "/v1/retention", `{"days":365,"byApp":{"demo-support":180}}`).Want(http.StatusOK)
	erased := s.Get("/v1/cers?workflowId=demo-refund").Text("items/1/certificateHash")
	s.Post("/v1/erasures", `{"reason":"The customer asked.","hashes":["`+erased+`"]}`).Want(http.StatusCreated)

	s.Post("/otlp/v1/traces", trace, "Content-Type: application/json").Want(http.StatusOK)
	traced := s.Post("/v1/projects", `{"traceId":"`+traceID+`","projectTitle":"Order lookup"}`).Want(http.StatusCreated).Text("projectHash")

	b.visit("/")
	b.inspect("sign-in")
	b.signIn(s.Secret)
	for _, page := range [][2]string{
		{"overview", "/console/"}, {"records", "/console/records?limit=12"}, {"projects", "/console/projects"},
		{"workflows", "/console/workflows"}, {"workflow", "/console/workflows/demo-supplier-review"},
		{"chat", record("demo-chat-1")}, {"confidential", record("demo-medical-note")}, {"hash-only", record("demo-contract-scan")},
		{"trace", "/console/projects/" + traced}, {"span", record("otel-" + traceID + "-00000000000000a2")},
		{"long-names", record("long")}, {"erased", "/console/records/" + erased},
		{"erased-step", "/console/projects/" + s.Get("/v1/workflows/demo-refund").Text("projectHash")},
		{"actions", "/console/actions?all=true"}, {"ended-action", "/console/actions/" + s.Get("/v1/actions?state=verified").Text("items/0/id")},
		{"retention", "/console/retention"}, {"keys", "/console/keys"}, {"not-found", "/console/nothing"}, {"verify", "/verify"},
	} {
		b.visit(page[1])
		b.inspect(page[0])
	}

	b.visit("/console/sign-in")
	b.signIn(s.Tenant("empty").Secret)
	b.shows("main", "Seal your first record")
	b.inspect("empty")
}
