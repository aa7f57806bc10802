// Stands in for your own sign-in: each browser is one user.

import "server-only";
import { cookies } from "next/headers";
import { redirect } from "next/navigation";
import { oncepaid } from "./services";

export async function signIn(): Promise<string> {
  const jar = await cookies();
  const user = jar.get("user")?.value ?? crypto.randomUUID();
  await oncepaid.addUser(user); // Starts the free plan, once.
  jar.set("user", user, { httpOnly: true, sameSite: "lax" });
  return user;
}

export async function requireUser(): Promise<string> {
  return (await cookies()).get("user")?.value ?? redirect("/");
}
