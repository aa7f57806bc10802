import type { SupabaseClient } from "@supabase/supabase-js";

/** `asUser` has the caller's session, and `asServer` the secret key. `render` gives its cost, up to 10. */
export async function paidRender(
  asUser: SupabaseClient,
  asServer: SupabaseClient,
  render: (id: string) => Promise<number>,
): Promise<Response> {
  const { data: id, error } = await asUser.rpc("start_render");
  if (error?.code === "PT402") return new Response("Not enough credits", { status: 402 });
  if (error) throw new Error("the render could not start", { cause: error });

  let cost = 0;
  try {
    cost = await render(id);
  } finally {
    await asServer.rpc("finish_render", { render: id, final_cost: cost }).throwOnError();
  }
  return Response.json({ id, cost });
}
