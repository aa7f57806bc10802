import "server-only";
import { Oncepaid } from "oncepaid";
import Stripe from "stripe";

export const oncepaid = new Oncepaid({ url: process.env.ONCEPAID_URL, token: process.env.ONCEPAID_API_TOKEN });

/** `oncepaid dev` sets STRIPE_API_BASE to its simulator. */
export function stripe(): Stripe {
  const base = URL.parse(process.env.STRIPE_API_BASE ?? "");
  const simulator = base ? ({ host: base.hostname, port: base.port, protocol: "http" } as const) : {};
  return new Stripe(process.env.STRIPE_SECRET_KEY ?? "", simulator);
}
