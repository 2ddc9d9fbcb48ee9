// Real instrumentations and exporters, against a local stand-in for the model.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";

import { createOpenAI } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { context, propagation, trace } from "@opentelemetry/api";
import { OTLPLogExporter } from "@opentelemetry/exporter-logs-otlp-proto";
import { OTLPTraceExporter as JSONExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { OpenAIInstrumentation } from "@opentelemetry/instrumentation-openai";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchLogRecordProcessor, LoggerProvider } from "@opentelemetry/sdk-logs";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, registerTelemetry, stepCountIs, tool } from "ai";
import { z } from "zod";

import { listen, useCertd } from "./certd.js";

const certd = useCertd();
const resource = resourceFromAttributes({ "service.name": "support" });
const [question, answer] = ["Where is order 7?", "Order 7 <shipped> & paid 😀"];

/** A model that calls a tool if it is offered one, and otherwise answers. */
function model(_, body, response) {
  const { messages, tools } = JSON.parse(body);
  const call = { id: "call_1", type: "function", function: { name: "lookup", arguments: '{"order":7}' } };
  const choice = tools && messages.at(-1).role !== "tool"
    ? { finish_reason: "tool_calls", message: { role: "assistant", content: null, tool_calls: [call] } }
    : { finish_reason: "stop", message: { role: "assistant", content: answer } };
  const usage = { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 };
  response.setHeader("Content-Type", "application/json");
  response.end(JSON.stringify({ id: "r", object: "chat.completion", created: 1, model: "demo-1-2026", usage, choices: [{ index: 0, ...choice }] }));
}

/** Sets up tracing as an app does, by the standard variables. */
function tracing(t, Exporter) {
  process.env.OTEL_EXPORTER_OTLP_ENDPOINT = `${certd.url}/otlp`;
  process.env.OTEL_EXPORTER_OTLP_HEADERS = `Authorization=Bearer%20${certd.key}`;
  process.env.OTEL_EXPORTER_OTLP_COMPRESSION = "gzip";
  const provider = new NodeTracerProvider({ resource, spanProcessors: [new BatchSpanProcessor(new Exporter())] });
  provider.register();
  t.after(() => [trace, context, propagation].forEach((api) => api.disable()));
  return provider;
}

/** Runs work under an ordinary span, and returns the trace's id. */
const traced = (provider, work) =>
  provider.getTracer("app").startActiveSpan("request", async (span) => {
    await work();
    span.end();
    return span.spanContext().traceId;
  });

/** Returns the steps of a trace's project, which must verify. */
async function stepsOf(traceId) {
  const project = await certd.call(201, "/v1/projects", { traceId, projectTitle: question });
  assert.equal((await certd.call(200, "/verify?require=signed", project)).code, "OK");
  const { stepRegistry, embeddedBundles } = project.projectBundle;
  return stepRegistry.map(({ stepId, stepLabel, parentStepIds }) => ({
    label: stepLabel,
    parent: stepRegistry.find((step) => step.stepId === parentStepIds?.[0])?.stepLabel,
    ...embeddedBundles[stepId].snapshot,
  }));
}

test("the Vercel AI SDK's trace, in JSON, becomes a project", async (t) => {
  const provider = tracing(t, JSONExporter);
  registerTelemetry(new OpenTelemetry());
  const openai = createOpenAI({ baseURL: await listen(t, model), apiKey: "unused" });
  const traceId = await traced(provider, () =>
    generateText({
      model: openai.chat("demo-1"),
      system: "Be brief",
      prompt: question,
      temperature: 0.5,
      tools: { lookup: tool({ inputSchema: z.object({ order: z.number() }), execute: async () => ({ status: "shipped" }) }) },
      stopWhen: stepCountIs(3),
    }),
  );
  await provider.shutdown();

  const steps = await stepsOf(traceId);
  // The SDK's start times are whole milliseconds, so neighbours can tie.
  assert.deepEqual(steps.map((step) => `${step.label} < ${step.parent}`).sort(), [
    "chat demo-1 < step 1",
    "chat demo-1 < step 2",
    "execute_tool lookup < step 1",
    "invoke_agent demo-1 < undefined",
    "step 1 < invoke_agent demo-1",
    "step 2 < invoke_agent demo-1",
  ]);
  const lookup = steps.find((step) => step.model === "lookup");
  assert.deepEqual([lookup.input, lookup.output], [{ order: 7 }, { status: "shipped" }]);
  const last = steps.find((step) => step.parent === "step 2");
  assert.deepEqual(
    [last.appId, last.provider, last.model, last.modelVersion, last.prompt, last.parameters.temperature],
    ["support", "openai", "demo-1", "demo-1-2026", "Be brief", 0.5],
  );
  assert.deepEqual([last.input[0].parts[0].content, last.output[0].parts[0].content], [question, answer]);
});

test("OpenTelemetry's OpenAI spans and logs, in protobuf, become a project", async (t) => {
  const provider = tracing(t, ProtobufExporter);
  const logs = new LoggerProvider({ resource, processors: [new BatchLogRecordProcessor({ exporter: new OTLPLogExporter() })] });
  const instrumentation = new OpenAIInstrumentation({ captureMessageContent: true });
  instrumentation.setTracerProvider(provider);
  instrumentation.setLoggerProvider(logs);
  const { OpenAI } = createRequire(import.meta.url)("openai"); // the instrumentation hooks require
  const openai = new OpenAI({ baseURL: await listen(t, model), apiKey: "unused" });
  const traceId = await traced(provider, () =>
    openai.chat.completions.create({ model: "demo-1", max_tokens: 64, messages: [{ role: "user", content: question }] }),
  );
  await provider.shutdown();
  await logs.shutdown();

  const [chat, asked, answered, ...rest] = await stepsOf(traceId);
  assert.deepEqual([chat.provider, chat.model, chat.modelVersion, chat.parameters.maxTokens], ["openai", "demo-1", "demo-1-2026", 64]);
  assert.deepEqual([asked.label, asked.parent, asked.input], ["gen_ai.user.message", chat.label, { content: question }]);
  assert.deepEqual([answered.label, answered.parent, answered.output.message], ["gen_ai.choice", chat.label, { content: answer }]);
  assert.deepEqual(rest, []);
});
