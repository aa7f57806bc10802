// What a careful team writes in Node from the usual guides: insert the event ID, publish, claim with an insert, fulfil.
// It is only a yardstick for speed. It loses orders when it is killed.
import { setTimeout as sleep } from "node:timers/promises";
import amqp from "amqplib";
import Fastify from "fastify";
import pg from "pg";
import Stripe from "stripe";

const { env } = process;
const QUEUE = `${env.ONCEPAID_QUEUE_PREFIX}.baseline`;
const CREDITS = { price_pack: 100 };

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
    create table oncepaid.credit_entries (id bigserial primary key, user_id text not null, order_id text not null,
                                          amount bigint not null);
    create table oncepaid.credit_balances (user_id text primary key, balance bigint not null)`);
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
    if (rowCount && event.type === "checkout.session.completed") await publish(event.data.object.id);
    return reply.send();
  });
  const [host, port] = env.ONCEPAID_LISTEN.split(":");
  await app.listen({ host, port });
}

async function fulfil(id) {
  const claim = await query("claim", "insert into oncepaid.orders (id) values ($1) on conflict do nothing", id);
  if (!claim.rowCount) return;
  const release = () => query("release", "delete from oncepaid.orders where id = $1 and status = 'processing'", id);
  try {
    const session = await stripe.checkout.sessions.retrieve(id, { expand: ["line_items"] });
    if (session.payment_status === "unpaid") return await release();
    const credits = session.line_items.data.reduce(
      (sum, item) => sum + (CREDITS[item.price.id] ?? 0) * item.quantity,
      0,
    );
    await query(
      "grant",
      `with entry as (insert into oncepaid.credit_entries (order_id, user_id, amount) values ($1, $2, $3)),
            balance as (insert into oncepaid.credit_balances as b values ($2, $3)
                        on conflict (user_id) do update set balance = b.balance + $3)
       update oncepaid.orders set status = 'fulfilled', user_id = $2, fulfilled_at = now() where id = $1`,
      id,
      session.metadata.user_id,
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
