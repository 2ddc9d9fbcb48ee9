// The helpers of examples/, on a bad network. test/peers runs every example as the manual does.

import assert from "node:assert/strict";
import { before, test } from "node:test";

import { listen, run, succeed, tool, useCertd } from "./certd.js";

const certd = useCertd();
const recordsOf = async (appId) => (await certd.call(200, `/v1/cers?appId=${appId}`)).items;

before(() => tool("tsc", "--project", "test/node/tsconfig.examples.json"));

async function sealedBy(appId) {
  const records = await Promise.all((await recordsOf(appId)).map((record) => certd.call(200, `/v1/cers/${record.certificateHash}`)));
  return records.reverse().map(({ cer }) => [cer.snapshot.input, cer.snapshot.output]);
}

test("a Python tool leaves a record whatever it returns, also as a method", async () => {
  const program = `
from decimal import Decimal
from certd import Certd
class Till:
    @Certd(app_id="odd-python").tool
    def pay(self, n):
        return {"amount": Decimal("1.5"), "rate": float("nan")} if n else {(1, 2): 3}
assert Till().pay(1)["amount"] == Decimal("1.5")
Till().pay(0)`;
  await succeed("python3", ["-B", "-c", program], { ...certd.env, PYTHONPATH: "examples/python" });
  assert.deepEqual(await sealedBy("odd-python"), [[{ n: 1 }, { amount: "1.5", rate: "NaN" }], [{ n: 0 }, "{(1, 2): 3}"]]);
});

test("a TypeScript tool leaves a record whatever it returns", async () => {
  const { Certd } = await import("./build/examples/certd.js");
  const cycle = {};
  cycle.self = cycle;
  const pay = new Certd({ url: certd.url, key: certd.key, appId: "odd-typescript" }).tool("pay", (n) => (n ? { amount: 15n, rate: NaN } : cycle));
  assert.equal((await pay(1)).amount, 15n);
  await pay(0);
  assert.deepEqual(await sealedBy("odd-typescript"), [[1, { amount: "15", rate: "NaN" }], [0, "<ref *1> { self: [Circular *1] }"]]);
});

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
    const tries = new Map();
    for (const CERTD_URL of [certd.url, await listen(t, unreliable(tries))]) {
      const earlier = (await recordsOf(`example-${language}`)).length;
      const [, hash] = (await succeed(program, args, { ...certd.env, CERTD_URL })).match(/^VERIFIED (\S+)$/m);
      assert.equal((await recordsOf(`example-${language}`)).length - earlier, 5);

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
