package console

import (
	"cmp"

	"certd/internal/canon"
)

// A message is one turn of a conversation.
type message struct {
	Role  string
	Parts few[part]
}

// A part is some text of a message or, with a label, anything else.
type part struct {
	Label, Name string
	Body        *excerpt
}

const (
	mostMessages = 100
	mostParts    = 20
)

// messagesIn finds the messages in a request or a reply of OpenAI's, Anthropic's
// or OpenTelemetry's shape. It finds none unless all of them are messages.
func messagesIn(v canon.Value) (system canon.Value, messages []canon.Value) {
	list := unwrap(v)
	switch {
	case list.Get("role").HasText():
		return system, []canon.Value{list}
	case list.Get("messages").Exists():
		system, list = list.Get("system"), unwrap(list.Get("messages"))
	case list.Get("choices").Exists():
		list = list.Get("choices")
	}
	for _, item := range list.Items() {
		if choice := item.Get("message"); choice.Exists() {
			item = choice
		}
		if !item.Get("role").HasText() {
			return canon.Value{}, nil
		}
		messages = append(messages, item)
	}
	return system, messages
}

// conversation returns the latest messages, or none for content that is not chat messages.
func (a *allowance) conversation(v canon.Value) few[message] {
	system, messages := messagesIn(v)
	turns := few[message]{More: max(0, len(messages)-mostMessages)}
	if system.Exists() {
		turns.Items = append(turns.Items, message{"system", a.parts(system)})
	}
	for _, m := range messages[turns.More:] {
		turns.Items = append(turns.Items, a.message(m))
	}
	return turns
}

func (a *allowance) message(m canon.Value) message {
	parts := a.parts(firstMember(m, "parts", "content", "refusal"))
	calls := firstItems(m.Get("tool_calls"), mostParts, a.toolCall)
	if call := firstMember(m, "function_call"); call.Exists() {
		calls.Items = append(calls.Items, a.toolCall(call))
	}
	parts.Items, parts.More = append(parts.Items, calls.Items...), parts.More+calls.More
	return message{m.Get("role").Text(), parts}
}

func (a *allowance) parts(content canon.Value) few[part] {
	switch content.Kind() {
	case canon.Absent:
		return few[part]{}
	case canon.Array:
		return firstItems(content, mostParts, a.part)
	}
	return few[part]{Items: []part{a.part(content)}}
}

func (a *allowance) part(p canon.Value) part {
	kind := p.Get("type").Text()
	var label string
	var body canon.Value
	switch kind {
	case "text", "input_text", "output_text", "":
		body = firstMember(p, "text", "content")
	case "thinking", "reasoning":
		label, body = "Reasoning", firstMember(p, "thinking", "text", "content")
	case "tool_use", "tool_call", "tool-call":
		return a.toolCall(p)
	case "tool_result", "tool_call_response", "tool-result":
		if label, body = "Tool result", unwrap(firstMember(p, "content", "response", "result", "output")); p.Get("is_error").True() {
			label = "Tool error"
		}
	default:
		label = "Part of type " + kind
	}
	if !body.Exists() {
		body = p
	}
	return part{label, p.Get("toolName").Text(), a.excerpt(body)}
}

func (a *allowance) toolCall(call canon.Value) part {
	if function := call.Get("function"); function.Exists() {
		call = function
	}
	name := cmp.Or(call.Get("name").Text(), call.Get("toolName").Text())
	return part{"Tool call", name, a.excerpt(unwrap(firstMember(call, "arguments", "input", "args")))}
}

// firstMember returns the first of the named members that is there and not null.
func firstMember(object canon.Value, names ...string) canon.Value {
	for _, name := range names {
		if v := object.Get(name); v.Exists() && v.Kind() != canon.Null {
			return v
		}
	}
	return canon.Value{}
}
