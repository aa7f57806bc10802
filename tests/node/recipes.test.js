// Run under `oncepaid dev` with the recipes' config and SQL, by tests/e2e/typescript.rs.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { createClient } from "@supabase/supabase-js";
import { Licenses } from "oncepaid/license";
import { Client } from "pg";
import { register, unlocked } from "../../examples/recipes/desktop.ts";
import { paidRender } from "../../examples/recipes/render.ts";
import { simulate } from "./simulate.js";

async function until(condition) {
  while (!(await condition().catch(() => false))) await setTimeout(50);
}

test("the receiver outlives a failed query, and gets the notice again", async (t) => {
  const receiver = spawn(process.execPath, [`${import.meta.dirname}/../../examples/recipes/receiver.ts`], {
    stdio: "ignore",
  });
  const db = new Client(process.env.APP_DATABASE_URL);
  t.after(() => receiver.kill() && db.end());
  await db.connect();
  await db.query("alter table plans rename to away");
  const unsigned = { method: "POST", headers: { "content-type": "application/json" }, body: "{}" };
  await until(async () => (await fetch(`http://127.0.0.1:${process.env.PORT}/oncepaid`, unsigned)).status === 400);

  const { attention } = await simulate("buy", "ann", "pro_lifetime");
  assert.match(attention.join(), /retrying/);
  await db.query("alter table away rename to plans");
  const mirrored = "select from plans join purchases using (user_id) where plan = 'pro' and status = 'fulfilled'";
  await until(async () => (await db.query(mirrored)).rowCount === 1);
});

test("the desktop app unlocks on the device that was registered", async () => {
  const url = process.env.ONCEPAID_URL;
  const [{ key }] = (await simulate("buy", "bob", "price_123")).user.licenses;
  const token = await register(new Licenses({ url }), key, "laptop");
  const jwks = await (await fetch(`${url}/v1/licenses/jwks.json`)).json();
  assert.deepEqual([await unlocked(token, jwks, "laptop"), await unlocked(token, jwks, "other")], [["desktop"], []]);
});

test("a render says that credits are short only when they are", async () => {
  const costs = [];
  // Answers as PostgREST does; the functions themselves are tested on Postgres.
  const supabase = (status, answer) => {
    const fetch = async (_, { body }) => {
      costs.push(JSON.parse(body).final_cost);
      return Response.json(answer, { status });
    };
    return createClient(process.env.ONCEPAID_URL, "key", { global: { fetch } });
  };
  const [starts, server] = [supabase(200, "r1"), supabase(200, 3)];
  assert.equal((await paidRender(supabase(402, { code: "PT402" }), server, assert.fail)).status, 402);
  await assert.rejects(paidRender(supabase(500, { code: "57014" }), server, assert.fail), /could not start/);
  await assert.rejects(
    paidRender(starts, server, () => Promise.reject(new Error("boom"))),
    /boom/,
  );
  assert.deepEqual(await (await paidRender(starts, server, async () => 7)).json(), { id: "r1", cost: 7 });
  assert.deepEqual(costs.filter(Number.isInteger), [0, 7]);
});
