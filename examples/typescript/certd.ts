// A small certd client to copy into your project. It needs only Node.

import { inspect } from "node:util";

export interface Package {
  certificateHash: string;
  logIndex: number;
}

export interface ProjectPackage {
  projectHash: string;
  logIndex: number;
}

export interface Decision {
  decision: string;
  output: unknown;
  provider: string;
  model: string;
  signals?: Signals;
}

export interface Options {
  url: string;
  key: string;
  appId?: string;
}

/** certd refused a request. `body` is its problem document. */
export class CertdError extends Error {
  readonly status: number;
  readonly body: string;

  constructor(status: number, body: string) {
    super(`certd answered ${status}: ${body}`);
    this.status = status;
    this.body = body;
  }
}

const attempts = 8;

/** JSON.stringify alone would turn NaN into null, and refuse a bigint. Both become text. */
function toJSON(value: unknown): string {
  return JSON.stringify(value ?? null, (_, member: unknown) =>
    typeof member === "bigint" || (typeof member === "number" && !Number.isFinite(member)) ? String(member) : member,
  );
}

/** Freezes a value as JSON, so that a later change to it is not what gets sealed. */
function copy(value: unknown): unknown {
  try {
    return JSON.parse(toJSON(value));
  } catch {
    return inspect(value); // a cycle or a function; a tool that has run must still leave a record
  }
}

export class Certd {
  protected readonly options: Options;

  constructor(options: Options) {
    this.options = options;
  }

  /** Sends a write. Every attempt carries the same id, so certd stores it once. */
  async post<Reply>(path: string, body: unknown): Promise<Reply> {
    const url = new URL(this.options.url.replace(/\/$/, "") + path);
    const headers = {
      Authorization: `Bearer ${this.options.key}`,
      "Content-Type": "application/json",
      "Idempotency-Key": crypto.randomUUID(),
    };
    const request = { method: "POST", headers, body: toJSON(body) };
    for (let attempt = 1; ; attempt++) {
      let wait = (1 + Math.random()) * 25 * 2 ** attempt;
      try {
        const reply = await fetch(url, { ...request, signal: AbortSignal.timeout(30_000) });
        if (reply.ok) return (await reply.json()) as Reply;
        wait = Math.max(wait, 1000 * Math.min(Number(reply.headers.get("Retry-After")) || 0, 60));
        throw new CertdError(reply.status, await reply.text());
      } catch (error) {
        const refused = error instanceof CertdError && ![429, 502, 503, 504].includes(error.status);
        if (refused || attempt === attempts) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, wait));
    }
  }

  /** Seals a body of POST /v1/cers. */
  seal(record: object): Promise<Package> {
    return this.post("/v1/cers", { appId: this.options.appId, ...record });
  }

  decision({ signals, ...decision }: Decision): Promise<Package> {
    return this.seal({ kind: "decision", ...decision, signals: signals?.collected });
  }

  /** Wraps a function so that each call is sealed, with its result or its error, before it returns. */
  tool<In, Out>(name: string, run: (input: In) => Out | Promise<Out>): (input: In) => Promise<Out> {
    return async (input) => {
      const call = { kind: "tool", name, input: copy(input) };
      let output: Out;
      try {
        output = await run(input);
      } catch (error) {
        await this.seal({ ...call, error: String(error) || "failed" });
        throw error;
      }
      await this.seal({ ...call, output: copy(output) });
      return output;
    };
  }

  async workflow(projectTitle: string): Promise<Workflow> {
    const { appId } = this.options;
    const { id } = await this.post<{ id: string }>("/v1/workflows", { projectTitle, appId, appName: appId });
    return new Workflow(this.options, id);
  }
}

/** A client whose records, tool calls and decisions become the steps of one project. */
export class Workflow extends Certd {
  private readonly path: string;

  constructor(options: Options, id: string) {
    super(options);
    this.path = `/v1/workflows/${encodeURIComponent(id)}`;
  }

  override seal(record: object): Promise<Package> {
    return this.post(`${this.path}/steps`, { kind: "execution", ...record });
  }

  step(name: string, output: unknown): Promise<Package> {
    return this.seal({ kind: "step", name, output: output ?? null });
  }

  finalize(): Promise<ProjectPackage> {
    return this.post(`${this.path}/finalize`, {});
  }
}

/** Collects what happened on the way to a decision, to be sealed with it. */
export class Signals {
  readonly collected: object[] = [];
  private readonly source: string;

  constructor(source: string) {
    this.source = source;
  }

  add(type: string, payload: object, status = "ok"): void {
    this.collected.push({ type, source: this.source, timestamp: new Date().toISOString(), status, payload: copy(payload) });
  }

  input(value: unknown): void {
    this.add("input", { value });
  }

  tool(name: string, input: unknown, output: unknown): void {
    this.add("tool", { name, input, output });
  }

  decision(choice: string, reason?: string): void {
    this.add("decision", { choice, reason });
  }

  output(value: unknown): void {
    this.add("output", { value });
  }

  /** Times a function, and notes whether it threw. */
  async span<Out>(name: string, run: () => Out | Promise<Out>): Promise<Out> {
    const began = performance.now();
    let status = "error";
    try {
      const output = await run();
      status = "ok";
      return output;
    } finally {
      this.add("span", { name, durationMs: performance.now() - began }, status);
    }
  }
}
