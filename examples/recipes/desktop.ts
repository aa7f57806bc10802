import { checkLicense, type JSONWebKeySet, type Licenses } from "oncepaid/license";

const RELEASED_AT = new Date("2027-01-07");

/** When the buyer enters a key. Keep the token that this gives. */
export async function register(licenses: Licenses, key: string, device: string): Promise<string | undefined> {
  return (await licenses.activate({ key, device, label: "Work laptop" })).token ?? undefined;
}

/** At each start, with no network. */
export async function unlocked(token: string, jwks: JSONWebKeySet, device: string): Promise<string[]> {
  const license = await checkLicense(token, { jwks, device, releasedAt: RELEASED_AT });
  return license.valid ? license.entitlements : [];
}
