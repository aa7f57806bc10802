// For software on a buyer's machine. Nothing here needs the token.

import { createLocalJWKSet, errors, type JSONWebKeySet, jwtVerify } from "jose";
import type { Deactivation, DeviceRequest, ValidateRequest, Validation } from "./schema.ts";
import { send, type TransportOptions } from "./transport.ts";

export { OncepaidError } from "./transport.ts";
export type { Deactivation, JSONWebKeySet, Validation };

export class Licenses {
  readonly #options: TransportOptions;

  constructor(options: TransportOptions) {
    this.#options = options;
  }

  /** Takes one of the key's places. Throws `activation_limit`, `unknown_key` and the like. */
  activate(body: DeviceRequest): Promise<Validation> {
    return send(this.#options, { method: "POST", path: "/v1/licenses/activate", body });
  }

  /** A key that is not valid is an answer, with its `reason`, and no error. */
  validate(body: ValidateRequest): Promise<Validation> {
    return send(this.#options, { method: "POST", path: "/v1/licenses/validate", body });
  }

  deactivate(body: DeviceRequest): Promise<Deactivation> {
    return send(this.#options, { method: "POST", path: "/v1/licenses/deactivate", body });
  }
}

export interface LicenseCheck {
  /** What `/v1/licenses/jwks.json` gives, built into the app. */
  jwks: JSONWebKeySet;
  device: string;
  /** When this version of the app came out. A licence whose updates ended earlier does not cover it. */
  releasedAt?: Date;
}

export type License =
  | { valid: true; key: string; entitlements: string[]; expiresAt: Date }
  | { valid: false; reason: "invalid" | "expired" | "other_device" | "updates_ended" };

interface Claims {
  sub: string;
  device: string | null;
  entitlements: string[];
  updates_until: number | null;
  exp: number;
}

/** Checks a token from `activate` or `validate`, with no network. */
export async function checkLicense(token: string, { jwks, device, releasedAt }: LicenseCheck): Promise<License> {
  const keys = createLocalJWKSet(jwks);
  let claims: Claims;
  try {
    claims = (await jwtVerify<Claims>(token, keys, { algorithms: ["EdDSA"] })).payload;
  } catch (error) {
    if (!(error instanceof errors.JOSEError)) throw error;
    return { valid: false, reason: error instanceof errors.JWTExpired ? "expired" : "invalid" };
  }
  if (claims.device !== device) return { valid: false, reason: "other_device" };
  if (releasedAt && claims.updates_until !== null && releasedAt.getTime() > claims.updates_until * 1000) {
    return { valid: false, reason: "updates_ended" };
  }
  return { valid: true, key: claims.sub, entitlements: claims.entitlements, expiresAt: new Date(claims.exp * 1000) };
}
