// Runs the real binary for the tests of one file.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdtemp, readFile, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import { fileURLToPath } from "node:url";

export const repository = fileURLToPath(new URL("../..", import.meta.url));

// The developer's own CERTD_DATABASE_URL must not reach the server under test.
const environment = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("CERTD_")));

/** Runs a program to its end. */
export function run(program, args, env = {}) {
  return new Promise((resolve) => {
    execFile(program, args, { cwd: repository, env: { ...environment, ...env }, timeout: 300_000 }, (error, stdout, stderr) =>
      resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

/** Runs a program that must succeed, and returns what it printed. */
export async function succeed(program, args, env) {
  const { status, stdout, stderr } = await run(program, args, env);
  assert.equal(status, 0, `${program} ${args.join(" ")}\n${stdout}\n${stderr}`);
  return stdout;
}

/** Runs a program of node_modules. */
export const tool = (name, ...args) => succeed(join(repository, "test/node/node_modules/.bin", name), args);

/** Serves handler(request, body, response) on a free port until the test ends. */
export async function listen(t, handler) {
  const server = createServer(async (request, response) => handler(request, Buffer.concat(await request.toArray()), response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Returns a server that runs from before the file's first test until after its last. */
export function useCertd() {
  const certd = {
    bin: process.env.CERTD_BIN,

    /** Sends a GET, or a POST if there is a body. The reply must have the status. */
    async call(status, path, body) {
      const method = body === undefined ? "GET" : "POST";
      const reply = await fetch(certd.url + path, { method, headers: certd.headers, body: JSON.stringify(body) });
      const text = await reply.text();
      assert.equal(reply.status, status, `${method} ${path}: ${text}`);
      return JSON.parse(text);
    },
  };
  let server, exited;

  before(async () => {
    assert.ok(certd.bin, "set CERTD_BIN to the absolute path of bin/certd, or run `make interop`");
    certd.dir = await mkdtemp(join(tmpdir(), "certd-"));
    await chmod(certd.dir, 0o711); // under root, PostgreSQL runs as another user
    server = spawn(certd.bin, ["serve", "--listen=127.0.0.1:0", `--data-dir=${certd.dir}/data`, "--log-level=warn"], {
      env: environment,
      stdio: ["ignore", "pipe", "inherit"],
    });
    exited = once(server, "exit");
    for await (const line of createInterface(server.stdout)) {
      if ((certd.url = line.match(/listening on (\S+)/)?.[1])) break;
    }
    assert.ok(certd.url, "certd stopped before it listened");
    certd.key = (await readFile(`${certd.dir}/data/admin.key`, "utf8")).trim();
    certd.headers = { Authorization: `Bearer ${certd.key}` };
    certd.env = { CERTD_URL: certd.url, CERTD_API_KEY: certd.key };
  });

  after(async () => {
    server?.kill("SIGTERM");
    await exited;
    if (certd.dir) await rm(certd.dir, { recursive: true });
  });
  return certd;
}
