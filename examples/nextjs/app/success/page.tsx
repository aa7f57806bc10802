import { notFound } from "next/navigation";
import { OncepaidError } from "oncepaid";
import type { ReactNode } from "react";
import { oncepaid } from "../../lib/services";
import { requireUser } from "../../lib/user";

export default async function Success({ searchParams }: PageProps<"/success">): Promise<ReactNode> {
  const [{ session_id }, user] = await Promise.all([searchParams, requireUser()]);
  if (typeof session_id !== "string" || !session_id.startsWith("cs_")) notFound();
  const order = await oncepaid.fulfill(session_id).catch((error: unknown) => {
    if (error instanceof OncepaidError && error.code === "no_such_session") notFound();
    console.error(error); // The webhook still fulfils it.
    return { status: "pending" } as const;
  });

  if (order.status === "pending") return <p>Your payment is being confirmed. Reload this page in a moment.</p>;
  if (order.user_id !== user) notFound();
  if (order.status === "fulfilled") return <p>Thank you. {order.credits_granted} credits were added.</p>;
  if (order.status === "awaiting_payment") return <p>Your credits will come when your bank has paid.</p>;
  return <p>This order is not active. If you have paid, write to us with its ID: {order.id}</p>;
}
