// Run under `oncepaid dev`, by tests/e2e/typescript.rs.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { inspect } from "node:util";
import { HookVerificationError, hookHandler, Oncepaid, verifyHook } from "oncepaid";
import { checkLicense, Licenses } from "oncepaid/license";
import { Webhook } from "standardwebhooks";
import { simulate } from "./simulate.js";

const { ONCEPAID_URL: url, ONCEPAID_API_TOKEN: token } = process.env;
const oncepaid = new Oncepaid({ url, token });
const credits = async (user) => (await oncepaid.getUser(user)).credits;

test("a call whose answer is lost or refused is repeated under its key", async (t) => {
  await simulate("buy", "ann", "pack");
  const [faults, keys] = [["cut", "hang", 502, "pass", "cut", "pass"], []];
  const proxy = createServer(async (request, response) => {
    const key = request.headers["idempotency-key"];
    keys.push(key);
    const headers = { authorization: request.headers.authorization, ...(key && { "idempotency-key": key }) };
    const answer = await fetch(url + request.url, { method: "POST", headers, body: await text(request) });
    const fault = faults.shift() ?? "pass";
    if (fault === "cut") response.destroy();
    if (fault === 502) response.writeHead(502).end("<h1>Bad gateway</h1>");
    if (fault === "pass") response.writeHead(answer.status, [...answer.headers].flat()).end(await answer.text());
  }).listen(0, "127.0.0.1");
  t.after(() => proxy.close().closeAllConnections());
  await once(proxy, "listening");

  const flaky = new Oncepaid({ url: `http://127.0.0.1:${proxy.address().port}`, token, timeoutMs: 3000, retries: 8 });
  let runs = 0;
  await flaky.withCredits("ann", 30, "job 1/a", ({ setCost }) => setCost(7 + runs++));
  assert.deepEqual([runs, await credits("ann"), keys.slice(0, 4)], [1, 93, Array(4).fill("job 1/a")]);
});

test("a job pays its cost, once, and nothing if it fails", async () => {
  const user = "bob/é ?#%";
  await oncepaid.adjust(user, "start", { amount: 20, reason: "a test" });
  assert.equal(await oncepaid.withCredits(user, 5, "whole", () => "done"), "done");
  assert.equal(await oncepaid.withCredits(user, 5, "whole", ({ setCost }) => setCost(1) ?? "again"), "again");
  await assert.rejects(
    oncepaid.withCredits(user, 5, "fails", () => Promise.reject(new Error("boom"))),
    /boom/,
  );
  await assert.rejects(
    oncepaid.withCredits(user, 5, "dear", ({ setCost }) => setCost(6)),
    RangeError,
  );
  await assert.rejects(oncepaid.withCredits(user, 5, "fails", assert.fail), { code: "spend_closed" });
  await assert.rejects(oncepaid.withCredits(user, 16, "big", assert.fail), {
    code: "insufficient_credits",
    balance: 15,
  });
  for (const key of ["", "..", " padded", "né"]) {
    await assert.rejects(oncepaid.withCredits(user, 5, key, assert.fail), TypeError);
  }
  assert.equal(await credits(user), 15);

  const first = await oncepaid.entries(user, { limit: 1 });
  const rest = await oncepaid.entries(user, { after: first.next });
  assert.equal(
    [...first.entries, ...rest.entries].reduce((sum, entry) => sum + entry.amount, 0),
    15,
  );
});

test("a job that outlasts its hold is not paid for, and gives no result", async () => {
  await oncepaid.give("cy", "welcome", { product: "pack" });
  const slow = async () => {
    while ((await credits("cy")) < 100) await new Promise((resolve) => setTimeout(resolve, 50));
  };
  await assert.rejects(oncepaid.withCredits("cy", 5, "slow", slow, { hold: "1s" }), { code: "spend_closed" });
  assert.equal((await oncepaid.addUser("cy", { customer_id: "cus_cy" })).credits, 100);
});

test("a wrong setting is named, and the token is not", async () => {
  assert.equal((await new Oncepaid({ url: `${url}/v1/`, token: `${token}\n` }).getUser("nobody")).credits, 0);
  await assert.rejects(new Oncepaid({ url, token: "wrong" }).getUser("ann"), { code: "unauthorized" });
  await assert.rejects(new Oncepaid({ url: undefined, token }).getUser("ann"), /url must be/);
  await assert.rejects(oncepaid.getUser(undefined), TypeError);
  await assert.rejects(oncepaid.fulfill("cs_test_unknown"), { code: "no_such_session" });
  const error = await new Oncepaid({ url, token: "hunter2\nhunter2" }).getUser("ann").catch((error) => error);
  assert.match(inspect(error), /token must be set/);
  assert.doesNotMatch(inspect(error), /hunter2/);
});

test("a hook is taken only as it was signed", async () => {
  const [secret, body] = [`whsec_${btoa("a secret of enough bytes")}`, '{"type": "user.changed", "data": {"id": "é"}}'];
  const signed = (at) => ({
    "webhook-id": "msg_1",
    "webhook-timestamp": String(Math.floor(at / 1000)),
    "webhook-signature": new Webhook(secret).sign("msg_1", new Date(at), body),
  });
  const [headers, seen] = [signed(Date.now()), []];
  const post = (handle, body) => hookHandler(secret, handle)(new Request(url, { method: "POST", headers, body }));
  assert.equal((await post((hook) => seen.push(hook.data.id), body)).status, 204);
  assert.equal((await post(assert.fail, `${body} `)).status, 400);
  await assert.rejects(
    post(() => Promise.reject(new Error("no database")), body),
    /no database/,
  );
  assert.deepEqual(seen, ["é"]);
  assert.throws(() => verifyHook(secret, body, signed(Date.now() - 600_000)), HookVerificationError);
  assert.throws(() => verifyHook(undefined, body, headers), /secret is not set/);
  assert.throws(() => verifyHook(secret, JSON.parse(body), headers), /before any JSON parser/);
});

test("a licence is checked offline for its device, its life and its updates", async (t) => {
  const [{ key }] = (await simulate("buy", "di", "pack")).user.licenses;
  const [licenses, jwks] = [new Licenses({ url }), await (await fetch(`${url}/v1/licenses/jwks.json`)).json()];
  const { token } = await licenses.activate({ key, device: "laptop" });
  await assert.rejects(licenses.activate({ key, device: "desk" }), { code: "activation_limit" });
  assert.equal((await licenses.deactivate({ key, device: "laptop" })).deactivated, true);
  assert.equal((await licenses.validate({ key, device: "laptop" })).reason, "not_activated");

  const check = (more, text = token) => checkLicense(text, { jwks, device: "laptop", ...more });
  const inTwoYears = Date.now() + 730 * 86_400_000;
  assert.equal((await check({ releasedAt: new Date() })).key, key);
  assert.equal((await check({ device: "desk" })).reason, "other_device");
  assert.equal((await check({ releasedAt: new Date(inTwoYears) })).reason, "updates_ended");
  assert.equal((await check({}, "not a token")).reason, "invalid");
  t.mock.timers.enable({ apis: ["Date"], now: inTwoYears });
  assert.equal((await check({})).reason, "expired");
});
