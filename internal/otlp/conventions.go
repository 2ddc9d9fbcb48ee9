package otlp

import (
	"cmp"
	"slices"
	"strings"

	"certd/internal/canon"
	"certd/internal/cer"
)

// This file knows the attribute names of OpenTelemetry's GenAI conventions
// (gen_ai), OpenInference (llm, input, output), OpenLLMetry (traceloop) and
// the Vercel AI SDK's legacy mode (ai). In each list the first one present wins.

const notCaptured = "(not captured)"

// kindOf says what a span is: a model call, a tool call, a step of an agent, or none of these.
func kindOf(a members) cer.Kind {
	if operation := a.get("ai.operationId").text; operation != "" {
		switch {
		case operation == "ai.toolCall":
			return cer.Tool
		case strings.Contains(operation, ".do"): // such as ai.generateText.doGenerate
			return cer.Execution
		}
		return cer.Step
	}
	for _, key := range [...]string{"gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind"} {
		if !a.has(key) {
			continue
		}
		switch a.get(key).text {
		case "execute_tool", "TOOL", "tool":
			return cer.Tool
		case "invoke_agent", "create_agent", "agent_step", "invoke_workflow", "retrieval",
			"AGENT", "CHAIN", "RETRIEVER", "GUARDRAIL", "EVALUATOR", "PROMPT", "agent", "workflow", "task":
			return cer.Step
		}
		return cer.Execution
	}
	if slices.ContainsFunc([]string{"gen_ai.system", "gen_ai.provider.name", "gen_ai.request.model"}, a.has) {
		return cer.Execution
	}
	return ""
}

// mapAttributes moves the attributes that a record has a member for into the draft.
func (t *translation) mapAttributes() {
	d := t.draft
	d.ConversationID = t.name("gen_ai.conversation.id", "session.id", "ai.telemetry.metadata.sessionId")
	d.Subject = t.name("user.id", "enduser.id")
	t.mapContent()
	if d.Kind == cer.Tool {
		d.Provider, d.Model = "tool", t.name("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
		d.Prompt = d.Model
	} else {
		t.mapModel()
	}

	if d.Model == "" {
		d.Model, d.Defaulted = "unknown", append(d.Defaulted, "/snapshot/model")
	}
	if !d.Input.Exists() {
		d.Input.Value, d.Defaulted = canon.Text(notCaptured), append(d.Defaulted, "/snapshot/input")
	}
	if !d.Output.Exists() {
		d.Output.Value, d.Defaulted = canon.Text(notCaptured), append(d.Defaulted, "/snapshot/output")
	}
}

func (t *translation) name(keys ...string) string {
	for _, key := range keys {
		if name := t.checkedName(key, t.attributes.get(key)); name != "" {
			t.attributes.take(key)
			return name
		}
	}
	return ""
}

// parameters has, for each of a record's parameters, its attributes and its names in llm.invocation_parameters.
var parameters = [...]struct {
	name                string
	attributes, invoked []string
	defaultsToZero      bool
}{
	{"maxTokens", []string{"gen_ai.request.max_tokens", "ai.settings.maxOutputTokens", "ai.settings.maxTokens"},
		[]string{"max_completion_tokens", "max_output_tokens", "max_tokens"}, true},
	{"seed", []string{"gen_ai.request.seed", "ai.settings.seed"}, []string{"seed"}, false},
	{"temperature", []string{"gen_ai.request.temperature", "ai.settings.temperature"}, []string{"temperature"}, true},
	{"topP", []string{"gen_ai.request.top_p", "ai.settings.topP"}, []string{"top_p"}, false},
}

func (t *translation) mapModel() {
	d := t.draft
	invocation := t.parsed(t.attributes.get("llm.invocation_parameters"))

	// The Vercel AI SDK writes "openai.chat", a provider and its API. That attribute stays as it is.
	d.Provider, _, _ = strings.Cut(t.checkedName("ai.model.provider", t.attributes.get("ai.model.provider")), ".")
	if d.Provider == "" {
		d.Provider = t.name("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")
	}
	d.Model = cmp.Or(t.name("gen_ai.request.model", "ai.model.id"), t.checkedName("the model", value{text: invocation.Get("model").Text()}))
	d.ModelVersion = t.name("gen_ai.response.model", "ai.response.model", "llm.model_name", "embedding.model_name", "reranker.model_name")
	if d.Model == "" {
		d.Model, d.ModelVersion = d.ModelVersion, ""
	}

	var given members
	for _, p := range parameters {
		if i := slices.IndexFunc(p.attributes, func(key string) bool { return t.attributes.get(key).isNumber() }); i >= 0 {
			v, _ := t.attributes.take(p.attributes[i])
			given.orElse(p.name, v)
		}
		for _, name := range p.invoked {
			if v := invocation.Get(name); v.Kind() == canon.Number {
				given.orElse(p.name, value{json: v.Bytes()})
			} else if v.Kind() == canon.String && slices.Contains(invocation.Quoted, "/"+name) {
				given.orElse(p.name, value{json: []byte(v.Text())})
			}
		}
		// Sealing lists this only for an execution, but a step's span may have had a model with parameters too.
		if p.defaultsToZero && d.Kind == cer.Step && !given.has(p.name) {
			d.Defaulted = append(d.Defaulted, "/snapshot/parameters/"+p.name)
		}
	}
	if given != nil {
		d.Parameters = t.data(t.object(given))
	}

	if instructions := t.attributes.get("gen_ai.system_instructions"); d.Prompt == "" && t.attributes.has("gen_ai.system_instructions") {
		// The prompt is only its text, so the attribute stays unless that is all of it.
		parsed := t.parsed(instructions)
		if d.Prompt = textOf(parsed.Value); parsed.Kind() == canon.String && instructions.retyped == nil {
			t.attributes.take("gen_ai.system_instructions")
		}
	}
	if d.Prompt == "" {
		d.Prompt = systemPrompt(d.Input.Value)
	}
}

func (t *translation) mapContent() {
	d := t.draft
	if !d.Input.Exists() {
		d.Input.Data = t.content("input", "gen_ai.input.messages", "gen_ai.tool.call.arguments", "input.value", "ai.prompt.messages", "ai.prompt",
			"ai.toolCall.args", "ai.toolCall.input", "ai.values", "ai.value", "traceloop.entity.input", "gen_ai.prompt")
	}
	if !d.Input.Exists() {
		d.Input.Data = t.numbered("gen_ai.prompt.", "llm.input_messages.")
	}
	if !d.Output.Exists() {
		d.Output.Data = t.content("output", "gen_ai.output.messages", "gen_ai.tool.call.result", "output.value",
			"ai.toolCall.result", "ai.toolCall.output", "ai.embeddings", "ai.embedding", "traceloop.entity.output", "gen_ai.completion")
	}
	if !d.Output.Exists() {
		d.Output.Data = t.response()
	}
	if !d.Output.Exists() {
		d.Output.Data = t.numbered("gen_ai.completion.", "llm.output_messages.")
	}
}

func (t *translation) content(side string, keys ...string) cer.Data {
	for _, key := range keys {
		if v, ok := t.attributes.take(key); ok {
			if t.attributes.get(side+".mime_type").text == "text/plain" {
				return t.data(v)
			}
			return t.parsed(v)
		}
	}
	return cer.Data{}
}

// response gathers the parts of the Vercel AI SDK's legacy output. Text alone is the output itself.
func (t *translation) response() cer.Data {
	var parts members
	if text, ok := t.attributes.take("ai.response.text"); ok {
		parts.orElse("text", text)
	}
	for _, name := range [...]string{"object", "toolCalls"} {
		if v, ok := t.attributes.take("ai.response." + name); ok {
			data := t.parsed(v)
			parts.orElse(name, value{json: data.Bytes(), retyped: data.Quoted})
		}
	}
	switch {
	case parts == nil:
		return cer.Data{}
	case len(parts) == 1 && parts.has("text"):
		return t.data(parts[0].value)
	}
	return t.data(t.object(parts))
}

// numbered gathers messages that were flattened into attributes, as {"0.role": …, "0.content": …}.
func (t *translation) numbered(prefixes ...string) cer.Data {
	for _, prefix := range prefixes {
		var parts members
		t.attributes = slices.DeleteFunc(t.attributes, func(m member) bool {
			rest, ok := strings.CutPrefix(m.key, prefix)
			if ok = ok && rest != "" && rest[0]-'0' <= 9; ok {
				parts = append(parts, member{rest, m.value})
			}
			return ok
		})
		if parts != nil {
			return t.data(t.object(parts))
		}
	}
	return cer.Data{}
}

// systemPrompt finds the system prompt in a request, or at the head of its messages.
func systemPrompt(input canon.Value) string {
	if input.Kind() == canon.Object {
		return cmp.Or(textOf(input.Get("system")), textOf(input.Get("instructions")), systemPrompt(input.Get("messages")))
	}
	for _, message := range input.Items() {
		if role := message.Get("role"); role.Is("system") || role.Is("developer") {
			return textOf(message)
		}
		break
	}
	return ""
}

// textOf returns the text of a string, of a message, or of a list of parts.
func textOf(v canon.Value) string {
	for _, name := range [...]string{"content", "parts"} {
		if inner := v.Get(name); inner.Exists() {
			v = inner
			break
		}
	}
	if v.Kind() != canon.Array {
		return v.Text()
	}
	var texts []string
	for _, part := range v.Items() {
		if text := cmp.Or(part.Get("content").Text(), part.Get("text").Text()); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}
