package main

import (
	"bytes"
	"encoding/hex"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// traces returns one export of model-call spans in both encodings. Each span's trace id is a placeholder.
func (g *generator) traces(count int) (asJSON, asProto template) {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "support-agent")
	spans := resource.ScopeSpans().AppendEmpty().Spans()
	room := text1K.size - overhead
	for range count {
		span := spans.AppendEmpty()
		span.SetName("chat gpt-4o")
		span.SetTraceID(pcommon.TraceID([]byte(placeholder)))
		span.SetSpanID(pcommon.SpanID{1})
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(must(time.Parse(time.RFC3339, sealedAt))))
		span.SetEndTimestamp(span.StartTimestamp() + 1e9)
		attributes := span.Attributes()
		attributes.PutStr("gen_ai.operation.name", "chat")
		attributes.PutStr("gen_ai.provider.name", "openai")
		attributes.PutStr("gen_ai.request.model", "gpt-4o")
		attributes.PutDouble("gen_ai.request.temperature", 0.2)
		attributes.PutInt("gen_ai.usage.output_tokens", int64(g.IntN(500)))
		attributes.PutStr("gen_ai.input.messages", `[{"role":"user","parts":[{"type":"text","content":`+g.content(room*2/3, false)+`}]}]`)
		attributes.PutStr("gen_ai.output.messages", `[{"role":"assistant","parts":[{"type":"text","content":`+g.content(room/3, false)+`}]}]`)
	}
	asJSON = bytes.ReplaceAll(must(new(ptrace.JSONMarshaler).MarshalTraces(traces)), hex.AppendEncode(nil, []byte(placeholder)), []byte("1000000000000000"+placeholder))
	return asJSON, must(new(ptrace.ProtoMarshaler).MarshalTraces(traces))
}
