// An agent that decides on a refund, and leaves a project that proves what it reported.

import { Certd, Signals } from "./certd.ts";

const key = process.env.CERTD_API_KEY;
if (!key) throw new Error("set CERTD_API_KEY to a key that may seal");
const certd = new Certd({ url: process.env.CERTD_URL ?? "http://127.0.0.1:8080", key, appId: "example-typescript" });
const workflow = await certd.workflow("Refund order 7");

const lookupOrder = workflow.tool("lookup_order", ({ order }: { order: number }) => {
  if (order !== 7) throw new Error(`there is no order ${order}`);
  return { total: 40 };
});
// A record of its own, outside the workflow.
const notify = certd.tool("notify", async (_: { message: string }) => "sent");

await lookupOrder({ order: 8 }).catch((error) => console.log(`${error}; the failed call is a step too.`));

const signals = new Signals("refund-agent");
signals.input("Please refund order 7");
const order = await signals.span("lookup", () => lookupOrder({ order: 7 }));
signals.tool("lookup_order", { order: 7 }, order);
const choice = order.total <= 50 ? "approve" : "escalate";
signals.decision(choice, "the limit is 50");
signals.output("Your refund is on its way");

await workflow.decision({ decision: "Refund order 7?", output: choice, provider: "openai", model: "gpt-4o", signals });
await workflow.step("refund", { amount: order.total });
const project = await workflow.finalize();
await notify({ message: "Your refund is on its way" });

const verdict = await certd.post<{ ok: boolean; status: string }>("/verify?require=signed", project);
console.log(verdict.status, project.projectHash);
process.exitCode = verdict.ok ? 0 : 1;
