// Exports one model call, set up by the standard variables alone. test/peers runs it under those of the manual.

import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { detectResources, envDetector } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

const provider = new NodeTracerProvider({
  resource: detectResources({ detectors: [envDetector] }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
const attributes = { "gen_ai.operation.name": "chat", "gen_ai.request.model": "demo-1" };
provider.getTracer("app").startSpan("chat demo-1", { attributes }).end();
await provider.shutdown();
