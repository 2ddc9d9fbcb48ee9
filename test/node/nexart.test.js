// certd against NexArt's own SDK, and against Node's crypto. That version of
// the SDK knows neither signals nor hash-only records.

import assert from "node:assert/strict";
import { createHmac, createPublicKey, verify } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { createSnapshot, sealCer, toCanonicalJson, verifyCer } from "@nexart/ai-execution";

import { run, useCertd } from "./certd.js";

const certd = useCertd();
const seed = Number(process.env.SEED ?? 1);

/** Makes JSON that is hard to write canonically. */
function generator(state) {
  const below = (n) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * n);
  const pick = (choices) => choices[below(choices.length)];
  const many = (most, make) => Array.from({ length: below(most + 1) }, make);
  const pieces = ["a", "Z", "9", "10", " ", '"', "\\", "/", "\n", "\0", "\x1f", "\x7f", "<&>", "é", "\u2028", "Ａ", "😀", "\ud83d", "\ude00", "\uffff"];
  const text = () => many(6, () => pick(pieces)).join("");
  const anyDouble = () => new Float64Array(Uint32Array.of(below(2 ** 32), below(0x7ff00000)).buffer)[0];
  const number = () => pick([1, -1]) * pick([below(1000), below(1e6) / 1000, anyDouble(), 10 ** (below(60) - 30), 2 ** below(80)]);
  const object = (depth) => Object.fromEntries(many(5, () => [text(), value(depth - 1)]));
  const value = (depth) =>
    pick([text, number, () => pick([true, false, null]), ...(depth > 0 ? [() => object(depth), () => many(4, () => value(depth - 1))] : [])])();
  const content = () => (below(3) === 0 ? text() : object(4));
  const execution = (executionId) => ({
    executionId,
    provider: "openai",
    model: "gpt-4o",
    prompt: "p" + text(),
    input: content(),
    output: content(),
    parameters: { temperature: number(), maxTokens: below(4096), topP: pick([null, number()]), seed: pick([null, below(1e9)]) },
  });
  return { text, content, execution };
}

test(`the SDK verifies what certd seals (seed ${seed})`, async () => {
  const random = generator(seed);
  for (let i = 0; i < 100; i++) {
    const execution = random.execution(`ours-${i}`);
    const tool = { kind: "tool", name: "lookup", input: random.content(), output: random.content() };
    const decision = { kind: "decision", provider: "p", model: "m", decision: "d" + random.text(), output: random.content() };
    for (const body of [execution, tool, decision]) {
      const { cer } = await certd.call(201, "/v1/cers", body);
      assert.deepEqual(verifyCer(cer), { ok: true, errors: [] }, JSON.stringify(body));
      assert.equal(toCanonicalJson(cer.snapshot.output), toCanonicalJson(body.output));
      assert.equal(verifyCer({ ...cer, snapshot: { ...cer.snapshot, model: "other" } }).ok, false);
    }
  }
});

test(`certd verifies and stores what the SDK seals (seed ${seed})`, async () => {
  const random = generator(seed + 1);
  for (let i = 0; i < 100; i++) {
    const cer = sealCer(createSnapshot(random.execution(`theirs-${i}`)), { meta: { source: random.text() } });
    assert.equal((await certd.call(200, "/verify", cer)).code, "OK", JSON.stringify(cer));
    assert.equal((await certd.call(200, "/api/attest", cer)).certificateHash, cer.certificateHash);
    const stored = await certd.call(200, `/v1/cer/public?execution_id=theirs-${i}`);
    assert.equal(toCanonicalJson(stored.cer), toCanonicalJson(cer));

    cer.snapshot.output = { edited: cer.snapshot.output };
    assert.equal((await certd.call(200, "/v1/cer/verify", { bundle: cer })).reasonCode, "OUTPUT_HASH_MISMATCH");
    assert.equal((await certd.call(400, "/api/attest", cer)).error, "INVALID_BUNDLE");
  }
});

test("Node's crypto verifies receipts and envelopes from the key document alone", async () => {
  const { keys } = await certd.call(200, "/.well-known/nexart-node.json");
  const signs = (kid, payload, signature) => {
    const key = keys.find((key) => key.kid === kid);
    const jwk = createPublicKey({ format: "jwk", key: key.publicKeyJwk });
    assert.ok(jwk.equals(createPublicKey({ format: "der", type: "spki", key: Buffer.from(key.publicKeySpkiB64, "base64") })));
    return verify(null, Buffer.from(toCanonicalJson(payload)), jwk, Buffer.from(signature, "base64url"));
  };
  const only = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));

  const execution = generator(seed).execution;
  const theirs = sealCer(createSnapshot(execution("attested")), { meta: { source: "test" } });
  const attested = await certd.call(200, "/api/attest", theirs);
  const certified = await certd.call(200, "/v1/cer/ai/certify", { ...execution("certified"), context: { signals: [{ type: "approval", source: "desk" }] } });
  for (const [cer, { receipt, signature, verificationEnvelope: envelope, verificationEnvelopeSignature }] of [[theirs, attested], [certified.cer, certified]]) {
    assert.equal(receipt.certificateHash, cer.certificateHash);
    assert.ok(signs(receipt.attestorKeyId, receipt, signature));
    assert.ok(!signs(receipt.attestorKeyId, { ...receipt, principal: "other" }, signature));

    const attestation = only(envelope.attestation, envelope.signedFields.attestation);
    const bundle = only(cer, envelope.signedFields.bundle);
    assert.ok(signs(envelope.kid, { attestation, bundle }, verificationEnvelopeSignature));
    assert.ok(!signs(envelope.kid, { attestation, bundle: { ...bundle, createdAt: "2020-01-01T00:00:00Z" } }, verificationEnvelopeSignature));
  }
});

test("a confidential value is disclosed to Node's crypto and to certd verify", async () => {
  const input = { patient: "Ａ😀", dose: 2.5 };
  const sealed = await certd.call(201, "/v1/cers", { protocolVersion: "1.3.1", model: "m", input, output: "approve" });
  const mac = createHmac("sha256", Buffer.from(sealed.openings.input.salt, "hex")).update(toCanonicalJson(input)).digest("hex");
  assert.equal(sealed.cer.snapshot.input.commitment, `hmac-sha256:${mac}`);

  const save = async (name, value) => (await writeFile(join(certd.dir, name), JSON.stringify(value, null, 2)), join(certd.dir, name));
  const args = ["verify", "--json", "--keys", await save("keys.json", await certd.call(200, "/.well-known/nexart-node.json")), await save("sealed.json", sealed)];
  const right = await run(certd.bin, [...args, "--input", await save("input.json", input), "--output", await save("output.json", "approve")]);
  assert.deepEqual([right.status, JSON.parse(right.stdout).disclosed], [0, ["input", "output"]]);
  const wrong = await run(certd.bin, [...args, "--output", await save("output.json", "deny")]);
  assert.deepEqual([wrong.status, JSON.parse(wrong.stdout).code], [1, "OUTPUT_HASH_MISMATCH"]);
});
