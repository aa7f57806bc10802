// What a careful team writes in Node from the usual guides: insert the event ID, publish, claim with an insert, fulfil.
// It is only a yardstick for speed. It loses orders when it is killed.
import { setTimeout as sleep } from "node:timers/promises";
import amqp from "amqplib";
import Fastify from "fastify";
import pg from "pg";
import Stripe from "stripe";

const { env } = process;
const QUEUE = `${env.ONCEPAID_QUEUE_PREFIX}.baseline`;
const CREDITS = { price_pack: 100, price_plan: 100 };
const WANTED = new Set(["checkout.session.completed", "invoice.paid", "customer.subscription.updated"]);

const api = new URL(env.STRIPE_API_BASE);
const stripe = new Stripe(env.STRIPE_SECRET_KEY, {
  host: api.hostname,
  port: api.port,
  protocol: "http",
  telemetry: false,
});
const db = new pg.Pool({ connectionString: env.DATABASE_URL, max: 10 }).on("error", console.error);
const query = (name, text, ...values) => db.query({ name, text, values });

async function openChannel() {
  const channel = await (await amqp.connect(env.AMQP_URL, { noDelay: true })).createConfirmChannel();
  await channel.assertQueue(QUEUE, { durable: true });
  return channel;
}

export async function migrate() {
  await db.query(`
    create schema oncepaid;
    create table oncepaid.events (id text primary key, type text not null, payload text not null,
                                  received_at timestamptz not null default now());
    create table oncepaid.orders (id text primary key, user_id text, status text not null default 'processing',
                                  fulfilled_at timestamptz);
    create table oncepaid.subscriptions (id text primary key, user_id text not null, status text);
    create table oncepaid.credit_entries (id bigserial primary key, user_id text not null, order_id text,
                                          amount bigint not null, key text);
    create unique index on oncepaid.credit_entries (user_id, key) where key is not null;
    create table oncepaid.credit_balances (user_id text primary key, balance bigint not null);
    create function oncepaid.adjust_credits(text, bigint, text, text) returns bigint language sql
      as 'insert into oncepaid.credit_balances values ($1, $2) returning balance'`);
  await db.end();
}

export async function ingest() {
  const channel = await openChannel();
  const publish = (id) =>
    new Promise((resolve, reject) =>
      channel.sendToQueue(QUEUE, Buffer.from(id), { persistent: true }, (error) => (error ? reject(error) : resolve())),
    );
  const app = Fastify();
  app.addContentTypeParser("application/json", { parseAs: "string" }, (_, body, done) => done(null, body));
  app.get("/readyz", async () => "ready");
  app.post("/webhooks/stripe", async (request, reply) => {
    let event;
    try {
      event = stripe.webhooks.constructEvent(
        request.body,
        request.headers["stripe-signature"],
        env.STRIPE_WEBHOOK_SECRET,
      );
    } catch {
      return reply.code(400).send();
    }
    const sql = "insert into oncepaid.events (id, type, payload) values ($1, $2, $3) on conflict do nothing";
    const { rowCount } = await query("record", sql, event.id, event.type, request.body);
    if (rowCount && WANTED.has(event.type)) await publish(event.data.object.id);
    return reply.send();
  });
  app.post("/v1/users/:user/credits/spend", async ({ headers, params, body }, reply) => {
    if (headers.authorization !== `Bearer ${env.ONCEPAID_API_TOKEN}`) return reply.code(401).send();
    const { rows } = await query(
      "spend",
      `with debited as (update oncepaid.credit_balances set balance = balance - $2
                        where user_id = $1 and balance >= $2 returning balance),
            logged as (insert into oncepaid.credit_entries (user_id, amount, key) select $1, -$2, $3 from debited)
       table debited`,
      params.user,
      JSON.parse(body).amount,
      headers["idempotency-key"],
    );
    return reply.code(rows[0] ? 200 : 402).send(rows[0]);
  });
  const [host, port] = env.ONCEPAID_LISTEN.split(":");
  await app.listen({ host, port });
}

async function checkout(id) {
  const session = await stripe.checkout.sessions.retrieve(id, { expand: ["line_items"] });
  if (session.payment_status === "unpaid") return null;
  const user = session.metadata.user_id;
  const remember = "insert into oncepaid.subscriptions values ($1, $2) on conflict do nothing";
  if (session.subscription) await query("remember", remember, session.subscription, user);
  return { user, items: session.line_items.data.map((item) => [item.price.id, item.quantity]) };
}

async function renewal(id) {
  const { billing_reason, status, parent, lines } = await stripe.invoices.retrieve(id);
  if (billing_reason !== "subscription_cycle" || status !== "paid") return null;
  const owner = "select user_id from oncepaid.subscriptions where id = $1";
  const { rows } = await query("owner", owner, parent.subscription_details.subscription);
  return { user: rows[0].user_id, items: lines.data.map((line) => [line.pricing.price_details.price, line.quantity]) };
}

async function mirror(id) {
  const { status } = await stripe.subscriptions.retrieve(id);
  await query("mirror", "update oncepaid.subscriptions set status = $2 where id = $1", id, status);
}

async function fulfil(id) {
  if (id.startsWith("sub_")) return mirror(id);
  const claim = await query("claim", "insert into oncepaid.orders (id) values ($1) on conflict do nothing", id);
  if (!claim.rowCount) return;
  const release = () => query("release", "delete from oncepaid.orders where id = $1 and status = 'processing'", id);
  try {
    const sale = await (id.startsWith("cs_") ? checkout(id) : renewal(id));
    if (!sale) return await release();
    const credits = sale.items.reduce((sum, [price, quantity]) => sum + (CREDITS[price] ?? 0) * quantity, 0);
    await query(
      "grant",
      `with entry as (insert into oncepaid.credit_entries (order_id, user_id, amount) values ($1, $2, $3)),
            balance as (insert into oncepaid.credit_balances as b values ($2, $3)
                        on conflict (user_id) do update set balance = b.balance + $3)
       update oncepaid.orders set status = 'fulfilled', user_id = $2, fulfilled_at = now() where id = $1`,
      id,
      sale.user,
      credits,
    );
  } catch (error) {
    await release();
    throw error;
  }
}

export async function worker() {
  const channel = await openChannel();
  await channel.prefetch(64);
  await channel.consume(QUEUE, async (message) => {
    try {
      await fulfil(message.content.toString());
      channel.ack(message);
    } catch {
      await sleep(500 + Math.random() * 1000);
      channel.nack(message);
    }
  });
}
