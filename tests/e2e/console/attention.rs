//! What needs attention is said, grouped by cause, and stays so until it is mended.

use std::time::SystemTime;

use oncepaid_devkit::{Answer, Receiver, System, WEBHOOK_SECRET, assert_mentions, until};
use oncepaid_sim::{Checkout, Fault, Format, sign};
use serde_json::json;

use super::{Console, PACK, between, held_order};

fn pack(user: &str) -> Checkout {
    Checkout::of("price_pack").user(user)
}

/// Waits until the overview's headline has these words and is not green, and sees that `status` opens with them.
async fn expect_headline(system: &System, console: &Console, words: &str) {
    let verdict =
        async || between(&console.page("/").await, r#"class="verdict "#, "</section>").next().unwrap().to_owned();
    until(words, async || between(&verdict().await, "<h1>", "</h1>").any(|title| title.contains(words))).await;
    assert!(!verdict().await.starts_with("good"));
    assert_mentions(system.cli(&["status", "--check"]).await.expect_code(3).stdout.lines().next().unwrap(), &[words]);
    assert!(!console.page("/attention").await.contains("Nothing needs attention"));
}

#[tokio::test]
async fn the_headline_tells_of_failing_deliveries_and_a_missing_worker() {
    let receiver = Receiver::start();
    let mut system = System::start(&format!("{PACK}{}", receiver.hook("app", &["order.fulfilled"]))).await;
    let console = Console::open(&system, &[]).await;
    system.buy(pack("ann")).await;
    receiver.wait_for_accepted(1).await;
    system.until_idle().await;
    assert_mentions(&console.page("/").await, &["verdict good", "on record", "reconcile"]);

    receiver.answer(Answer::status(500));
    system.buy(pack("bob")).await;
    expect_headline(&system, &console, "1 delivery is retrying (hook_failed: app)").await;
    system.workers[0].terminate().await;
    expect_headline(&system, &console, "No worker is running").await;
}

#[tokio::test]
async fn the_headline_tells_of_webhooks_that_a_wrong_clock_refuses() {
    let system = System::start(PACK).await;
    let console = Console::open(&system, &[]).await;
    let body = system.stripe.payload(system.stripe.checkout(pack("ann")).event(), Format::Snapshot);
    let long_ago = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 - 1000;
    let stale = system.http.post(format!("{}/webhooks/stripe", system.ingests[0].url));
    let answer = stale.header("stripe-signature", sign(WEBHOOK_SECRET, long_ago, &body)).body(body).send().await;
    assert_eq!(answer.unwrap().status(), 400);
    expect_headline(&system, &console, "are being refused").await;
}

#[tokio::test]
async fn a_held_subscription_is_in_the_headline_and_is_listed_with_its_user_and_remedy() {
    let system = System::start("[[product]]\nprice = 'price_basic'\nentitlements = ['basic']").await;
    let sale = system.buy(Checkout::subscription("price_basic").user("ann")).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
    let id = sale.subscription_id();
    system.deliver(&system.stripe.change_plan(id, "price_new", 1, oncepaid_sim::Proration::None).events).await;
    let console = Console::open(&system, &[]).await;
    expect_headline(&system, &console, "1 subscription is held").await;

    let (replay, dismiss) = (format!("./replay?id={id}"), format!("./dismiss?id={id}"));
    for path in ["/attention", "/subscriptions?reason=unknown_price&cause=price_new"] {
        assert_mentions(&console.page(path).await, &["./user?id=ann", "Add one to the config", &replay, &dismiss]);
    }
    assert_mentions(&system.cli(&["subscriptions", "--held"]).await.success().stdout, &[id, "ann", "price_new"]);
    assert_mentions(&console.page(&dismiss).await, &["Left with the access"]);
}

#[tokio::test]
async fn a_retry_leaves_the_alarm_on_until_the_delivery_succeeds() {
    let receiver = Receiver::start();
    receiver.answer(Answer::status(500));
    let system = System::start(&format!("{PACK}{}", receiver.hook("app", &["order.fulfilled"]))).await;
    let sale = system.buy(pack("ann")).await;
    system
        .fail_for_days(&format!("app/{}", system.wait_for_status(&sale.id, "fulfilled").await["id"].as_str().unwrap()))
        .await;
    system.wait_for_job("run_at is null").await;
    let console = Console::open(&system, &[]).await;

    // The retry gets no answer for as long as the test looks.
    receiver.answer(Answer::hang());
    let page = console.submit("/replay?state=held&reason=hook_failed&cause=app&preview=1", &[]).await;
    assert_mentions(&page, &["1 still waiting", "1 delivery"]);
    expect_headline(&system, &console, "1 delivery is retrying").await;
}

#[tokio::test]
async fn each_price_and_each_hook_has_its_own_group_and_its_own_replay() {
    let (crm, mailer) = (Receiver::start(), Receiver::start());
    [&crm, &mailer].iter().for_each(|receiver| receiver.answer(Answer::status(500)));
    let hooks = crm.hook("crm", &["order.fulfilled"]) + &mailer.hook("mailer", &["order.fulfilled"]);
    let sql_hook = "[[hook]]\nname = 'stock'\non = ['order.fulfilled']\nsql = 'reserve'";
    let reserve = "create function reserve(notice jsonb) returns void language plpgsql as
                   $$ begin if notice #>> '{data,user_id}' = 'cy' then raise 'a \"quoted\" fault'; end if; end $$";
    let system = System::builder().config(PACK).config(&hooks).config(sql_hook).sql(reserve).start().await;
    for (price, user) in
        [("price_a", "ann"), ("price_a", "al"), ("price_b", "bob"), ("price_pack", "di"), ("price_pack", "cy")]
    {
        system.buy(Checkout::of(price).user(user)).await;
    }
    let expected = json!([["crm", 1], ["mailer", 1], ["price_a", 2], ["price_b", 1], ["stock", 1]]);
    until("five groups", async || {
        let status = system.cli(&["status", "--json"]).await.json();
        let mut groups =
            Vec::from_iter(status["attention"].as_array().unwrap().iter().map(|it| json!([it["cause"], it["count"]])));
        groups.sort_by_key(ToString::to_string);
        json!(groups) == expected
    })
    .await;

    let console = Console::open(&system, &[]).await;
    let mut named =
        Vec::from_iter(between(&console.page("/attention").await, r#"class="cause">"#, "<").map(String::from));
    named.sort();
    assert_eq!(named, ["crm", "mailer", "price_a", "price_b", "stock"]);
    for (group, scope) in [("held&cause=price_a", "Replay 2 orders"), ("queued&cause=crm", "Replay 1 job")] {
        assert_mentions(&console.page(&format!("/replay?state={group}&preview=1")).await, &[scope]);
    }
    assert_eq!(system.cli(&["orders", "--cause", "price_b", "--ids"]).await.success().stdout.lines().count(), 1);
}

#[tokio::test]
async fn a_price_for_each_order_makes_no_more_than_eleven_groups() {
    let system = System::start(PACK).await;
    for number in 0..14 {
        system.buy(Checkout::of(&format!("price_{number}")).user("ann")).await;
    }
    system.until_idle().await;
    let status = system.cli(&["status", "--json"]).await.json();
    assert_eq!(status["attention"].as_array().unwrap().len(), 11);
    assert_eq!((&status["attention"][0]["cause"], &status["attention"][0]["count"]), (&json!(null), &json!(4)));
}

#[tokio::test]
async fn a_dismissal_says_what_will_never_be_sent_or_granted() {
    let receiver = Receiver::start();
    receiver.answer(Answer::status(500));
    let system = System::start(&format!("{PACK}{}", receiver.hook("app", &["order.fulfilled"]))).await;
    let served = system.buy(pack("ann")).await;
    let delivery = system.wait_for_job("failures > 0").await["id"].to_string();
    system.stripe.inject(Fault::Status(401));
    let unread = system.buy(pack("bob")).await;
    let refused = system.wait_for_job("reason_code = 'stripe_key_refused'").await["id"].to_string();

    let console = Console::open(&system, &[]).await;
    for (job, words) in [
        (&delivery, format!("Never sent to app: 1 × order.fulfilled, about {}", served.id)),
        (&refused, format!("Never granted, and not refunded: {}", unread.id)),
    ] {
        assert_mentions(&system.cli(&["dismiss", job, "--note", "why", "--dry-run"]).await.success().stdout, &[&words]);
        assert_mentions(&console.page(&format!("/dismiss?id={job}")).await, &[&words]);
    }
    assert_mentions(&console.submit(&format!("/dismiss?id={refused}"), &[("note", "why")]).await, &["Dismissed 1 job"]);
}

#[tokio::test]
async fn a_remedy_is_a_link_and_not_a_command() {
    let system = System::start(PACK).await;
    let order = held_order(&system, "ann@example.com").await;
    let console = Console::open(&system, &[]).await;
    for path in ["/attention", "/search?q=ann@example.com", &format!("/order?id={order}")] {
        let page = console.page(path).await;
        assert_mentions(&page, &[&format!(r#"<a href="./replay?id={order}">Replay it with its user</a>"#)]);
        assert!(!page.contains("<code>oncepaid") && !page.contains("--user"), "{path}:\n{page}");
    }
}
