// The calls that need the token, for your server only.

import type {
  AdjustRequest,
  Balance,
  Entries,
  GiftRequest,
  OrderData,
  Pending,
  SpendRequest,
  Spent,
  UserGrants,
  UserRequest,
} from "./schema.ts";
import { type Call, headerValue, OncepaidError, route, send, type TransportOptions } from "./transport.ts";

export interface ClientOptions extends TransportOptions {
  /** `ONCEPAID_API_TOKEN`. It can spend for every user, so keep it out of browsers. */
  token: string | undefined;
}

/** Work that costs credits. Unless it calls `setCost`, it costs all that was reserved. */
export type Job<Result> = (spend: { setCost: (credits: number) => void }) => Result | Promise<Result>;

export class Oncepaid {
  readonly #options: ClientOptions;

  /** The options are checked at each call, so that a build needs no secrets. */
  constructor(options: ClientOptions) {
    this.#options = options;
  }

  #send<Answer>(call: Call): Promise<Answer> {
    return send(this.#options, call, headerValue("oncepaid's token", this.#options.token?.trim()));
  }

  /** For a success page. Only the status `fulfilled` means granted; after `pending`, call again. */
  async fulfill(sessionId: string): Promise<OrderData | Pending> {
    return this.#send({ method: "POST", path: route`/v1/checkout-sessions/${sessionId}/fulfill` });
  }

  /** An unknown user has nothing. */
  async getUser(user: string): Promise<UserGrants> {
    return this.#send({ method: "GET", path: route`/v1/users/${user}` });
  }

  /** For sign-up: starts the free plan, and can link a Stripe customer. */
  async addUser(user: string, body: UserRequest = {}): Promise<UserGrants> {
    return this.#send({ method: "PUT", path: route`/v1/users/${user}`, body });
  }

  /** Spends once for each `key`. Too few credits throw the code `insufficient_credits`. */
  async spend(user: string, amount: number, key: string, more: Omit<SpendRequest, "amount"> = {}): Promise<Spent> {
    return this.#send({ method: "POST", path: route`/v1/users/${user}/credits/spend`, key, body: { ...more, amount } });
  }

  /** Gives a spend its final cost, and returns the rest. */
  async settle(user: string, key: string, amount: number): Promise<Balance> {
    return this.#send({ method: "POST", path: route`/v1/users/${user}/spends/${key}/settle`, body: { amount } });
  }

  /**
   * Reserves `amount`, runs the job, and settles at its cost. A job that throws costs nothing, and so does one that
   * outlasts `hold` (15 minutes), whose result is withheld with the code `spend_closed`.
   *
   * A `key` is paid for once, however often its job runs, so never let a browser choose it.
   */
  async withCredits<Result>(
    user: string,
    amount: number,
    key: string,
    job: Job<Result>,
    { hold = "15m", reason }: Omit<SpendRequest, "amount"> = {},
  ): Promise<Result> {
    // Before anything is spent, since it refuses a key that could not be settled.
    const path = route`/v1/users/${user}/spends/${key}/settle`;
    const settle = (cost: number) => this.#send<Balance>({ method: "POST", path, body: { amount: cost } });
    await this.spend(user, amount, key, { hold, reason });

    let cost = amount;
    const setCost = (credits: number): void => {
      if (!Number.isInteger(credits) || credits < 0 || credits > amount) {
        throw new RangeError(`the cost must be a whole number from 0 to the ${amount} reserved, not ${credits}`);
      }
      cost = credits;
    };
    let result: Result;
    try {
      result = await job({ setCost });
    } catch (error) {
      // If this fails too, the hold returns the credits.
      await settle(0).catch(() => {});
      throw error;
    }
    await settle(cost).catch((error: unknown) => {
      const wasPaidEarlier = error instanceof OncepaidError && error.code === "already_settled";
      if (!wasPaidEarlier) throw error;
    });
    return result;
  }

  /** Adds or removes credits, once for each `key`. */
  async adjust(user: string, key: string, body: AdjustRequest): Promise<Balance> {
    return this.#send({ method: "POST", path: route`/v1/users/${user}/credits/adjust`, key, body });
  }

  /** Gives a product with no payment, once for each `key`. */
  async give(user: string, key: string, body: GiftRequest): Promise<OrderData | Pending> {
    return this.#send({ method: "POST", path: route`/v1/users/${user}/gifts`, key, body });
  }

  /** A page of the ledger, newest first. `after` is the `next` of the page before. */
  async entries(user: string, { limit, after }: { limit?: number; after?: number | null } = {}): Promise<Entries> {
    const query = new URLSearchParams();
    if (limit != null) query.set("limit", String(limit));
    if (after != null) query.set("after", String(after));
    return this.#send({ method: "GET", path: `${route`/v1/users/${user}/credits/entries`}?${query}` });
  }
}
