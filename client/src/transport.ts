// One call to the API, repeated unchanged until it has an answer. Every route is safe to repeat.

import type { Problem, ProblemCode } from "./schema.ts";

export interface TransportOptions {
  /** Where oncepaid listens, such as `https://pay.example.com`. */
  url: string | undefined;
  /** How many times a call is repeated after a timeout, a lost connection, a 408, a 429 or a 5xx. Default 4. */
  retries?: number;
  /** For each attempt. Default 10,000. */
  timeoutMs?: number;
}

export interface Call {
  method: "GET" | "PUT" | "POST";
  path: string;
  body?: object;
  key?: string;
}

type Code = ProblemCode | "api_is_off" | "unavailable" | "unexpected_answer";

export class OncepaidError extends Error {
  override readonly name = "OncepaidError";
  /** The API's own, or `unavailable` if no attempt was answered: the call may then have taken effect. */
  readonly code: Code;
  readonly status: number | undefined;
  /** The user's credits, with `insufficient_credits`. */
  readonly balance: number | undefined;

  constructor(code: Code, message: string, more: { status?: number; balance?: number; cause?: unknown } = {}) {
    super(message, { cause: more.cause });
    this.code = code;
    this.status = more.status;
    this.balance = more.balance;
  }
}

const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 10_000;

/** Encodes each value as one segment of the path. */
export function route(parts: TemplateStringsArray, ...values: string[]): string {
  const segments = values.map((value) => {
    // A URL drops "." and "..", however they are encoded, and the call would reach another route.
    if (typeof value !== "string" || /^\.{0,2}$/.test(value))
      throw new TypeError(`an ID or key must be a string other than "", "." and "..", not ${JSON.stringify(value)}`);
    return encodeURIComponent(value);
  });
  return String.raw(parts, ...segments);
}

/** `fetch` would trim other text, or refuse it with an error that quotes it. */
export function headerValue(what: string, value: string | undefined): string {
  if (typeof value === "string" && /^[!-~]([ -~]*[!-~])?$/.test(value)) return value;
  throw new TypeError(`${what} must be set, in printable ASCII with no space around it`);
}

function refusal(status: number, text: string, type: string | null): OncepaidError {
  if (!type?.includes("application/problem+json")) {
    const code = status >= 500 ? "unavailable" : "unexpected_answer";
    return new OncepaidError(code, `the answer was a ${status} that is not oncepaid's; check the URL`, { status });
  }
  const { code, detail, balance }: Problem & { balance?: number } = JSON.parse(text);
  return new OncepaidError(code as Code, detail, { status, balance });
}

export async function send<Answer>(options: TransportOptions, call: Call, token?: string): Promise<Answer> {
  const { url = "", retries = 4, timeoutMs = 10_000 } = options;
  if (!/^https?:\/\/[^@]+$/.test(url.trim()))
    throw new TypeError("oncepaid's url must be like https://pay.example.com");
  const address = new URL(url.trim().replace(/(\/v1)?\/?$/, "") + call.path);
  const headers = new Headers({ "content-type": "application/json" });
  if (token !== undefined) headers.set("authorization", `Bearer ${token}`);
  if (call.key !== undefined) headers.set("idempotency-key", headerValue("a key", call.key));
  const request = { method: call.method, headers, body: JSON.stringify(call.body), redirect: "manual" } as const;

  for (let attempt = 0; ; attempt++) {
    let pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** attempt * (0.5 + Math.random()), LONGEST_PAUSE_MS);
    let error: OncepaidError;
    try {
      const response = await fetch(address, { ...request, cache: "no-store", signal: AbortSignal.timeout(timeoutMs) });
      const [text, type] = [await response.text(), response.headers.get("content-type")];
      if (response.ok && type?.includes("application/json")) return JSON.parse(text);
      error = refusal(response.status, text, type);
      pauseMs = Math.max(pauseMs, Number(response.headers.get("retry-after")) * 1000 || 0);
    } catch (cause) {
      error = new OncepaidError("unavailable", `oncepaid did not answer at ${address.origin}`, { cause });
    }
    const mayPass = error.status === undefined || error.status >= 500 || [408, 429].includes(error.status);
    if (!mayPass || !(attempt < retries) || pauseMs > LONGEST_PAUSE_MS) throw error;
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}
