// Uses the types that openapi-typescript generates from openapi.yaml.

import createClient from "openapi-fetch";

import type { paths } from "../build/openapi.js";

const client = createClient<paths>({
  baseUrl: process.env.CERTD_URL,
  headers: { Authorization: `Bearer ${process.env.CERTD_API_KEY}` },
});

const sealed = await client.POST("/v1/cers", { body: { executionId: "typed", model: "gpt-4o", input: { order: 7 }, output: "approve" } });
if (!sealed.data) throw new Error(sealed.error.detail);
const hash: string = sealed.data.certificateHash;

const stored = await client.GET("/v1/cers/{hash}", { params: { path: { hash }, query: { proof: true } } });
// @ts-expect-error A tool call needs its name.
const refused = await client.POST("/v1/cers", { body: { kind: "tool", input: 1, output: 2 } });

console.log(JSON.stringify({ hash, model: stored.data?.cer?.snapshot.model, refusal: refused.error?.code }));
