// The helpers of examples/, on a bad network. test/peers runs every example as the manual does.

import assert from "node:assert/strict";
import { test } from "node:test";

import { listen, run, succeed, tool, useCertd } from "./certd.js";

const certd = useCertd();
const recordsOf = async (appId) => (await certd.call(200, `/v1/cers?appId=${appId}`)).items;

/** Gives each request a 429, a 503, and then a lost reply after certd has stored it. The fourth try gets through. */
function unreliable(tries) {
  return async (request, body, response) => {
    const id = request.headers["idempotency-key"];
    tries.set(id, (tries.get(id) ?? 0) + 1);
    if (tries.get(id) <= 2) return response.writeHead([429, 503][tries.get(id) - 1], { "Retry-After": "0" }).end();
    const reply = await fetch(certd.url + request.url, { method: "POST", headers: { ...certd.headers, "Idempotency-Key": id }, body });
    const text = await reply.text();
    return tries.get(id) === 3 ? response.destroy() : response.writeHead(reply.status).end(text);
  };
}

for (const [language, program, args] of [
  ["python", "python3", ["-B", "examples/python/refund.py"]],
  ["typescript", process.execPath, ["test/node/build/examples/refund.js"]],
]) {
  test(`${language}, directly and through a network that fails every request three times`, async (t) => {
    if (language === "typescript") await tool("tsc", "--project", "test/node/tsconfig.examples.json");
    const tries = new Map();
    for (const CERTD_URL of [certd.url, await listen(t, unreliable(tries))]) {
      const before = (await recordsOf(`example-${language}`)).length;
      const [, hash] = (await succeed(program, args, { ...certd.env, CERTD_URL })).match(/^VERIFIED (\S+)$/m);
      assert.equal((await recordsOf(`example-${language}`)).length - before, 5);

      const { stepRegistry, embeddedBundles } = (await certd.call(200, `/v1/projects/${hash}`)).projectBundle;
      const [failed, found, decided, refunded] = stepRegistry.map((step) => embeddedBundles[step.stepId]);
      assert.match(failed.snapshot.output.error, /8/);
      assert.deepEqual([found.snapshot.input, found.snapshot.output], [{ order: 7 }, { total: 40 }]);
      assert.deepEqual(decided.context.signals.map((signal) => signal.type), ["input", "span", "tool", "decision", "output"]);
      assert.deepEqual([decided.snapshot.output, refunded.snapshot.output], ["approve", '{"amount":40}']);
    }
    assert.deepEqual([...tries.values()], Array(8).fill(4));

    let refusals = 0;
    const refusing = await listen(t, (_request, _body, response) => response.writeHead(403).end(`refusal ${++refusals}`));
    assert.match((await run(program, args, { ...certd.env, CERTD_URL: refusing })).stderr, /certd answered 403: refusal 1/);
  });
}
