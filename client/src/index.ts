export { type ClientOptions, type Job, Oncepaid } from "./client.ts";
export { type Hook, HookVerificationError, hookHandler, type StripeNotice, verifyHook } from "./hooks.ts";
export type * from "./schema.ts";
export { OncepaidError, type TransportOptions } from "./transport.ts";
