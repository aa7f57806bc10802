//! SQL hooks, which commit with their order or event or not at all.

use oncepaid_devkit::{Builder, System, assert_mentions, until};
use oncepaid_sim::{Checkout, Price};
use serde_json::{Value, json};

use super::{PACK, expect, pack};

/// Writes down each notice, and then runs whatever `orders_to` has for its user.
const HOOK: &str = "
    create table told (notice jsonb, balance bigint);
    create table orders_to (user_id text, statement text);
    create function tell(notice jsonb) returns void language plpgsql as $$
    declare who text := notice #>> '{data,user_id}';
    begin
        insert into told values (notice, (select balance from oncepaid.credit_balances where user_id = who));
        execute coalesce((select statement from orders_to where user_id = who), 'select');
    end $$";

fn shop(product: &str, hook: &str) -> Builder {
    System::builder().sql(HOOK).config(&format!("{product}\n[[hook]]\nname = 'tell'\nsql = 'public.tell'\n{hook}"))
}

#[tokio::test]
async fn the_hook_gets_the_documented_json_and_sees_the_grant() {
    let product = format!("{PACK}entitlements = ['pro']\nlicense = {{ prefix = 'PRO' }}");
    let system = shop(&product, "on = ['order.fulfilled']").start().await;
    system.stripe.price(Price::one_time("price_pack", 1000).name("Pack"));
    let sale = system.buy(pack("u_1").email("a@example.com")).await;
    expect(&system, &sale.id, "fulfilled").await;

    let Value::Array(told) = system.db.value("select jsonb_build_array(notice, balance) from told").await else {
        panic!("the hook did not commit with the order")
    };
    assert_eq!([&told[0]["type"], &told[1]], [&json!("order.fulfilled"), &json!(100)]);
    assert_eq!(system.db.count("told where (notice ->> 'timestamp')::timestamptz <= now()").await, 1);
    let key = system.db.value("select key from oncepaid.licenses").await;
    let expected = json!({
        "id": sale.id, "revision": 1, "status": "fulfilled", "reason_code": null, "user_id": "u_1",
        "email": "a@example.com", "customer_id": null, "subscription_id": null, "livemode": false,
        "currency": "usd", "amount_total": 1000, "amount_refunded": 0, "metadata": {"user_id": "u_1"},
        "items": [{"price_id": "price_pack", "product_id": "prod_pack", "lookup_key": null, "description": "Pack",
                   "quantity": 1, "amount_total": 1000, "metadata": {}}],
        "credits_granted": 100, "entitlements": ["pro"], "licenses": [{"key": key, "status": "active"}],
        "user": {"id": "u_1", "version": 1, "entitlements": ["pro"], "limits": {}},
    });
    assert_eq!(told[0]["data"], expected);
}

#[tokio::test]
async fn an_order_whose_hook_fails_hangs_or_rejects_harms_no_other_in_its_batch() {
    let mut system = shop(PACK, "on = ['order.fulfilled']\ntimeout = '500ms'").workers(0).start().await;
    let mischief = "insert into orders_to values ('fails', 'select 1 / 0'), ('hangs', 'select pg_sleep(600)'),
        ('rejects', $$do $x$ begin raise 'sold out' using errcode = 'OPREJ'; end $x$ $$)";
    system.db.execute(mischief).await;
    let mut troubled = Vec::new();
    for user in ["fails", "hangs", "rejects"] {
        troubled.push(system.buy(pack(user)).await.id);
        for _ in 0..10 {
            system.buy(pack("ann")).await;
        }
    }
    system.start_worker(&[]).await;

    until("the others are served", async || system.balance("ann").await == 3000).await;
    for (order, cause) in troubled.iter().zip(["division by zero", "time"]) {
        let job = system.wait_for_job(&format!("subject = '{order}' and failures > 0 and run_at is not null")).await;
        assert_mentions(job["reason"].as_str().unwrap(), &["tell", cause]);
    }
    let rejected = system.wait_for_status(&troubled[2], "rejected").await;
    assert_mentions(rejected["reason"].as_str().unwrap(), &["sold out"]);
    assert_eq!((system.db.count("told").await, system.db.count("oncepaid.credit_entries").await), (30, 30));
    assert_eq!(system.db.count("oncepaid.attempts where outcome = 'retry' and detail is null").await, 0);
    assert_eq!(system.stripe.calls("POST"), 0, "refund_rejected is off");

    system.db.execute("delete from orders_to").await;
    system.cli(&["replay", "--held", "--queued", "--yes"]).await.success();
    for order in &troubled {
        expect(&system, order, "fulfilled").await;
        assert_eq!(system.credit_entries(order).await, [100]);
    }
    assert_eq!(system.db.count("told").await, 33);
}

#[tokio::test]
async fn a_stripe_hook_runs_once_for_each_event_or_for_each_object() {
    let hooks = "on = ['stripe:customer.updated', 'stripe:balance.available', 'stripe:checkout.session.completed']
        [[hook]]\nname = 'once'\nsql = 'public.tell'\non = ['stripe:customer.created']\nonce_per = 'object'";
    let system = shop("", hooks).workers(2).start().await;
    let stripe = &system.stripe;
    for id in ["cus_1", "cus_1", "cus_2"] {
        for kind in ["customer.created", "customer.updated", "customer.deleted"] {
            stripe.emit(kind, json!({"id": id, "object": "customer", "name": "Ann\0"}));
        }
    }
    let balance = stripe.emit("balance.available", json!({"object": "balance"}));
    let sale = stripe.checkout(Checkout::of("price_pack"));
    let events = stripe.take_events();
    system.deliver(&[&events[..], &events[..]].concat()).await;
    system.until_idle().await;
    system.cli(&["replay", &balance.id, &sale.event().id, "--yes"]).await.success();
    system.until_idle().await;

    let counts = system.db.column("select notice ->> 'type' || ' ' || count(*) from told group by notice ->> 'type'");
    let mut counts: Vec<String> = serde_json::from_value(counts.await.into()).unwrap();
    counts.sort();
    let expected = ["balance.available 1", "checkout.session.completed 1", "customer.created 2", "customer.updated 3"];
    assert_eq!(counts, expected.map(|count| format!("stripe:{count}")));
    let event = system.db.value("select notice -> 'data' from told where notice ->> 'type' like '%balance%'").await;
    assert_eq!([&event["id"], &event["data"]["object"]["object"]], [&balance.id, "balance"]);
    expect(&system, &sale.id, "fulfilled").await;
}

#[tokio::test]
async fn a_stripe_hook_that_fails_is_retried_and_does_not_hold_up_the_order() {
    let strict = "alter table told add constraint not_yet check (false)";
    let system = shop(PACK, "on = ['stripe:checkout.session.completed']").sql(strict).start().await;
    let sale = system.buy(pack("ann")).await;
    expect(&system, &sale.id, "fulfilled").await;
    system.wait_for_job("reason like '%not_yet%' and failures > 0").await;

    system.db.execute("alter table told drop constraint not_yet").await;
    until("no job is left", async || system.db.count("oncepaid.jobs").await == 0).await;
    assert_eq!((system.db.count("told").await, system.balance("ann").await), (1, 100));
}
