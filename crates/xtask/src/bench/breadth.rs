//! Times everything else that users touch, on a database with a history of orders.

use std::time::Duration;

use oncepaid_devkit::{OpenConsole, Receiver, System, send, until_within};
use reqwest::Method;
use serde_json::json;

use super::loads::{self, Template, flood, pack};
use super::measure::{Timings, time};
use super::{CATALOG, print};

const BRIEFLY: Duration = Duration::from_secs(2);
const BACKLOG: usize = 10_000;
const SQL_HOOK: &str = "
    create table sales (order_id text primary key, user_id text);
    create function note_sale(notice jsonb) returns void language sql
        as $$ insert into sales values (notice #>> '{data,id}', notice #>> '{data,user_id}') $$";

pub async fn run(system: &mut System, orders: usize) {
    fill(system, orders).await;
    backlogs(system).await;
    system.write_config(CATALOG);
    system.start_worker(&[]).await;
    look_ups(system, orders).await;
    pages(system).await;
    commands(system).await;
    system.workers.clear();
    floods(system).await;
}

async fn fill(system: &System, orders: usize) {
    let body = Template::new(system, pack("buyer")).body("template");
    assert_eq!(send(system.webhook(body)).await.0, 200);
    system.db.execute("delete from oncepaid.jobs").await;
    system.db.execute(&include_str!("history.sql").replace(":orders", &orders.to_string())).await;
    system.db.execute("vacuum analyze").await;
    system.db.execute("checkpoint").await;
}

async fn stored_bytes(system: &System) -> f64 {
    let tables = "select sum(pg_total_relation_size(oid)) from pg_class
                  where relnamespace = 'oncepaid'::regnamespace and relkind = 'r' and relname not in ('jobs', 'claims')";
    system.db.value(tables).await.as_f64().expect("a size")
}

async fn backlogs(system: &mut System) {
    // Each backlog has a time to itself, or its lists would be full of the earlier ones' sessions.
    let stretch = |number: i64| number * 1200..(number + 1) * 1200;
    let logged = async |system: &System| {
        system.db.value("select pg_current_wal_lsn() - '0/0'").await.as_f64().expect("a position")
    };
    let (stored_before, logged_before) = (stored_bytes(system).await, logged(system).await);
    print("drain", &loads::drain(system, BACKLOG, stretch(0), pack).await);
    let (stored, logged) = (stored_bytes(system).await - stored_before, logged(system).await - logged_before);
    print("storage", &[("bytes an order", stored / BACKLOG as f64), ("of log", logged / BACKLOG as f64)]);
    // The first change to a page after a checkpoint logs all of it, and the first drain paid for most of that.
    print("drain, again", &loads::drain(system, BACKLOG, stretch(1), pack).await);
    let hundred_items = |user: &str| (1..100).fold(pack(user), |checkout, _| checkout.item("price_pack", 1));
    print("drain, 100 items an order", &loads::drain(system, 500, stretch(2), hundred_items).await);

    system.db.execute(SQL_HOOK).await;
    system.write_config(&format!("{CATALOG}[[hook]]\nname = 'sales'\non = ['order.fulfilled']\nsql = 'note_sale'"));
    print("drain, SQL hook", &loads::drain(system, BACKLOG, stretch(3), pack).await);

    let receiver = Receiver::start();
    system.write_config(&format!("{CATALOG}{}", receiver.hook("app", &["order.fulfilled"])));
    let granted = loads::drain(system, BACKLOG, stretch(4), pack).await;
    print("drain, HTTP hook", &granted);
    let pending = "oncepaid.effects where state = 'pending'";
    let left = system.db.count(pending).await;
    let mut workers = [system.spawn_worker(&[]), system.spawn_worker(&[])];
    let delivered = async || system.db.count(&format!("(select from {pending} limit 1) one")).await == 0;
    let rest = time(until_within(Duration::from_mins(5), "the hooks are delivered", delivered)).await;
    for worker in &mut workers {
        worker.terminate().await;
    }
    let whole = BACKLOG as f64 / granted[0].1 + rest.as_secs_f64();
    print(
        "drain, HTTP hook delivered",
        &[("orders/s", BACKLOG as f64 / whole), ("pending at the last grant", left as f64)],
    );
}

pub async fn report(name: &str, callers: usize, request: impl AsyncFn(usize)) {
    let timings = Timings::of(callers, usize::MAX, BRIEFLY / 2, async |number| time(request(number)).await).await;
    print(
        name,
        &[("a second", timings.per_second()), ("median ms", timings.millis(50)), ("p99 ms", timings.millis(99))],
    );
}

async fn look_ups(system: &System, orders: usize) {
    let user = || format!("past_{}", rand::random_range(1..orders / 2));
    let ok = async |request: reqwest::RequestBuilder| assert_eq!(send(request).await.0, 200);
    let fulfil = |id: &str| system.api(Method::POST, &format!("/v1/checkout-sessions/{id}/fulfill"));
    let spend = |user: &str| {
        let request = system.api(Method::POST, &format!("/v1/users/{user}/credits/spend"));
        request.header("Idempotency-Key", rand::random::<u64>()).json(&json!({"amount": 1}))
    };

    report("success page, before the webhook", 1, async |_| {
        ok(fulfil(&system.stripe.checkout(pack(&user())).id)).await
    })
    .await;
    let served = system.buy(pack("served")).await;
    system.wait_for_status(&served.id, "fulfilled").await;
    report("success page, fulfilled", 1, async |_| ok(fulfil(&served.id)).await).await;
    report("user", 1, async |_| ok(system.api(Method::GET, &format!("/v1/users/{}", user()))).await).await;
    report("licence", 1, async |_| {
        let key = json!({"key": format!("PRO-{}", 5 * rand::random_range(1..orders / 5))});
        ok(system.api(Method::POST, "/v1/licenses/validate").json(&key)).await;
    })
    .await;
    report("spend", 1, async |_| ok(spend(&user())).await).await;
    report("spend, 16 callers", 16, async |_| ok(spend(&user())).await).await;
    system.db.execute("select oncepaid.adjust_credits('hot', 1000000000, 'stock', 'benchmark')").await;
    report("spend, 16 callers on one user", 16, async |_| ok(spend("hot")).await).await;
    for view in ["orders", "credit_balances", "credit_entries", "entitlements", "licenses"] {
        let read = async |_| {
            drop(system.db.rows(&format!("select * from oncepaid.{view} where user_id = '{}'", user())).await)
        };
        report(&format!("view {view}"), 1, read).await;
    }
}

async fn pages(system: &System) {
    let console = OpenConsole::start(system, &[]).await;
    let order = system.db.value("select id from oncepaid.orders where user_id = 'past_7' limit 1").await;
    let order = format!("/order?id={}", order.as_str().expect("an order"));
    for path in ["/", "/attention", "/orders", "/jobs", "/search?q=past_7@example.com", &order, "/user?id=past_7"] {
        let load = async |_| assert_eq!(console.request(Method::GET, path).send().await.expect("a page").status(), 200);
        report(&format!("console {}", path.split('?').next().expect("a path")), 1, load).await;
    }
}

async fn commands(system: &System) {
    let rows: String = (0..BACKLOG).map(|n| format!("cs_imported_{n},cus_imported_{n},imported_{n},10\n")).collect();
    system.write_file("import.csv", &format!("order_id,customer_id,user_id,credits\n{rows}"));
    let served = system.db.value("select id from oncepaid.orders where user_id = 'served'").await;
    let commands: [&[&str]; 7] = [
        &["status"],
        &["show", "past_7@example.com"],
        &["audit"],
        &["replay", served.as_str().expect("an order"), "--yes"],
        &["replay", "--since", "20m", "--yes"],
        &["reconcile", "--since", "2h", "--yes"],
        &["import", "import.csv", "--yes"],
    ];
    for arguments in commands {
        let took = time(async { system.cli(arguments).await.success() }).await;
        let name = arguments.iter().filter(|word| !word.starts_with("cs_") && **word != "--yes").copied();
        print(&name.collect::<Vec<_>>().join(" "), &[("ms", took.as_secs_f64() * 1000.0)]);
        until_within(Duration::from_mins(5), "its jobs end", async || system.db.count("oncepaid.jobs").await == 0)
            .await;
    }
}

async fn floods(system: &mut System) {
    print("ack", &loads::ack(system).await);
    let padding = |checkout: oncepaid_sim::Checkout, n: usize| {
        checkout.metadata(
            &format!("key_{n}"),
            &(0..15).map(|_| format!("{:032x}", rand::random::<u128>())).collect::<String>(),
        )
    };
    let large = Template::new(system, (0..200).fold(pack("buyer"), padding));
    let repeat = Template::new(system, pack("buyer")).fresh_body();
    let answers = [
        ("ack, 100 KB events", flood(system, BRIEFLY, || large.fresh_body()).await),
        ("ack, one event repeated", flood(system, BRIEFLY, || repeat.clone()).await),
    ];
    for (name, timings) in answers {
        print(name, &[("answers/s", timings.per_second()), ("p99 ms", timings.millis(99))]);
    }
}
