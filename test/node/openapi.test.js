import assert from "node:assert/strict";
import { test } from "node:test";

import { succeed, tool, useCertd } from "./certd.js";

const certd = useCertd();

test("a client generated from openapi.yaml type-checks and seals a record", async () => {
  await tool("openapi-typescript", "openapi.yaml", "--output", "test/node/build/openapi.d.ts");
  await tool("tsc", "--project", "test/node/client");
  const printed = JSON.parse(await succeed(process.execPath, ["test/node/build/seal.js"], certd.env));

  const { certificateHash } = await certd.call(200, "/v1/cer/public?execution_id=typed");
  assert.deepEqual(printed, { hash: certificateHash, model: "gpt-4o", refusal: "VALIDATION_ERROR" });
});
