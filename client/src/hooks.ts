// Receiving an HTTP hook.

import { Webhook, WebhookVerificationError } from "standardwebhooks";
import type { Notice } from "./schema.ts";

export { WebhookVerificationError as HookVerificationError };

/** An event as Stripe sent it. Events come in any order, and may be stale. */
export interface StripeNotice {
  id: string;
  type: `stripe:${string}`;
  timestamp: string;
  data: Record<string, unknown>;
}

export type Hook = Notice | StripeNotice;

type NodeHeaders = Record<string, string | string[] | undefined>;

/** Throws `HookVerificationError` unless `body`, exactly as it came, was signed with `secret` in the last 5 minutes. */
export function verifyHook(
  secret: string | undefined,
  body: string | Uint8Array,
  headers: Headers | NodeHeaders,
): Hook {
  if (!secret?.trim()) throw new TypeError("the hook's secret is not set; it is the value of its secret_env");
  if (typeof body !== "string" && !(body instanceof Uint8Array)) {
    throw new TypeError("the hook's body must be the raw text or bytes; put this route before any JSON parser");
  }
  const named = headers instanceof Headers ? Object.fromEntries(headers) : (headers as Record<string, string>);
  // During a rotation the variable is "NEW,OLD", and oncepaid signs with both.
  return new Webhook(secret.split(",")[0]).verify(body, named) as Hook;
}

/** A route for Next.js, Deno, Bun or Hono. If `handle` throws, so does the route, and oncepaid tries again. */
export function hookHandler(
  secret: string | undefined,
  handle: (hook: Hook) => unknown,
): (request: Request) => Promise<Response> {
  return async (request) => {
    let hook: Hook;
    try {
      hook = verifyHook(secret, await request.bytes(), request.headers);
    } catch (error) {
      if (error instanceof WebhookVerificationError) return new Response(error.message, { status: 400 });
      throw error;
    }
    await handle(hook);
    return new Response(null, { status: 204 });
  };
}
