//! Times what an app does between payments, on accounts far larger than most, all through one `oncepaid serve`.

use std::time::{Duration, Instant};

use oncepaid_devkit::{System, send, until_within};
use oncepaid_sim::{Checkout, Price};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::breadth::report;
use super::loads::{pack, until_balance_leaves, until_granted};
use super::measure::{Timings, time};
use super::{CATALOG, print};

const ACCOUNTS: &str = "
    select oncepaid.adjust_credits('small', 1000000, 'stock', 'benchmark');
    select count(oncepaid.adjust_credits('large', 1000, 'lot ' || n, 'benchmark')) from generate_series(1, 1000) n;
    insert into oncepaid.ledger (user_id, amount, kind, key, lots)
    select 'large', 0, 'spend', md5(n::text), '{}' from generate_series(1, 1000000) n;
    analyze";
const DESKTOP: &str = "[[product]]\nprice = 'price_desktop'\nlicense = { activations = 3 }\n";
const INVOICE_LINES: usize = 200;

pub async fn run(system: &mut System, free_users: usize) {
    system.db.execute(ACCOUNTS).await;
    system.ingests.clear();
    system.write_config(&format!("{CATALOG}{DESKTOP}[free]\ncredits = 10"));
    system.start_serve(&[]).await;
    for user in ["small", "large"] {
        account(system, user).await;
    }
    devices(system).await;
    long_invoice(system).await;
    free_month(system, free_users).await;
    print("serve", &[("MiB", system.ingests[0].peak_mib())]);
}

async fn ok(request: RequestBuilder) {
    let (status, body) = send(request).await;
    assert_eq!(status, 200, "{body}");
}

async fn account(system: &System, user: &str) {
    let api = |method, path: &str| system.api(method, &format!("/v1/users/{user}{path}"));
    let spend = |key: &str, body: Value| api(Method::POST, "/credits/spend").header("Idempotency-Key", key).json(&body);
    report(&format!("{user}: read"), 1, async |_| ok(api(Method::GET, "")).await).await;
    report(&format!("{user}: ledger"), 1, async |_| ok(api(Method::GET, "/credits/entries")).await).await;
    report(&format!("{user}: spend"), 1, async |n| ok(spend(&format!("spend{n}"), json!({"amount": 1}))).await).await;
    report(&format!("{user}: reserve and settle"), 1, async |n| {
        ok(spend(&format!("job{n}"), json!({"amount": 5, "hold": "1h"}))).await;
        ok(api(Method::POST, &format!("/spends/job{n}/settle")).json(&json!({"amount": 2}))).await;
    })
    .await;
    let in_sql = async |n| system.db.execute(&format!("select oncepaid.spend_credits('{user}', 1, 'sql{n}')")).await;
    report(&format!("{user}: spend in SQL"), 1, in_sql).await;
    let shown = time(async { system.cli(&["show", user]).await.success() }).await;
    print(&format!("{user}: show"), &[("ms", shown.as_secs_f64() * 1000.0)]);
}

async fn devices(system: &System) {
    let sale = system.buy(Checkout::of("price_desktop").user("owner")).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
    let on_laptop = json!({"key": system.db.value("select key from oncepaid.licenses").await, "device": "laptop"});
    for verb in ["activate", "validate"] {
        report(verb, 1, async |_| ok(system.api(Method::POST, &format!("/v1/licenses/{verb}")).json(&on_laptop)).await)
            .await;
    }
}

async fn long_invoice(system: &System) {
    system.stripe.price(Price::one_time("price_pack", 1000));
    let sale = system.buy(Checkout::subscription("price_plan").user("team")).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
    let renewals = Timings::of(1, 9, Duration::from_mins(1), async |_| {
        (1..INVOICE_LINES).for_each(|_| system.stripe.add_invoice_item(sale.subscription_id(), "price_pack", 1));
        let (before, renewal) = (system.balance("team").await, system.stripe.renew(sale.subscription_id()));
        time(async {
            system.deliver(&renewal.events).await;
            until_balance_leaves(system, "team", before).await;
        })
        .await
    });
    print("a renewal of 200 lines", &[("median ms", renewals.await.millis(50))]);
}

async fn free_month(system: &System, users: usize) {
    let due = "insert into oncepaid.users (id, due_at) select md5(n::text), now() from generate_series";
    system.db.execute(&format!("{due}(1, {users}) n")).await;
    let (began, mut waits) = (Instant::now(), Vec::new());
    let is_over = async || system.db.count("(select from oncepaid.users where due_at <= now() limit 1) due").await == 0;
    while waits.is_empty() || !is_over().await {
        let user = format!("buyer_{}", waits.len());
        let buying = async {
            system.buy(pack(&user)).await;
            until_granted(system, &user).await;
        };
        waits.push(time(buying).await);
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    until_within(Duration::from_mins(5), "its jobs end", async || system.db.count("oncepaid.jobs").await == 0).await;
    let (rate, waits) = (users as f64 / began.elapsed().as_secs_f64(), Timings::from_iter(waits));
    print("a free month", &[("users/s", rate), ("ms a buyer", waits.millis(50)), ("at worst", waits.millis(100))]);
}
