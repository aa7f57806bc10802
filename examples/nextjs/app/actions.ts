"use server";

import { headers } from "next/headers";
import { notFound, redirect } from "next/navigation";
import { stripe } from "../lib/services";
import { signIn } from "../lib/user";

const FOR_SALE = ["pro_monthly", "credits_100"];

export async function startFree(): Promise<never> {
  await signIn();
  redirect("/account");
}

export async function checkOut(lookupKey: string): Promise<never> {
  if (!FOR_SALE.includes(lookupKey)) notFound();
  const [user, origin] = [await signIn(), (await headers()).get("origin")];
  const [price] = (await stripe().prices.list({ lookup_keys: [lookupKey] })).data;
  if (!price) throw new Error(`Stripe has no price with the lookup key ${lookupKey}`);

  const session = await stripe().checkout.sessions.create({
    mode: price.recurring ? "subscription" : "payment",
    line_items: [{ price: price.id, quantity: 1 }],
    metadata: { user_id: user },
    success_url: `${origin}/success?session_id={CHECKOUT_SESSION_ID}`,
    cancel_url: `${origin}/`,
  });
  redirect(session.url ?? "/");
}
