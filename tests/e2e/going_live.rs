//! A database serves one mode, and `oncepaid go-live` changes it.

use oncepaid_devkit::{Receiver, System, WORKER, assert_mentions};
use oncepaid_sim::Checkout;
use serde_json::json;

const CATALOG: &str = "
    [[product]]
    price = 'price_pack'
    credits = 100
    [[product]]
    price = 'price_plan'
    credits = 50
    trial_credits = 5
    entitlements = ['pro']
    license = { prefix = 'PRO' }
";

#[tokio::test]
async fn it_ends_every_test_grant_tells_the_hooks_and_leaves_nobody_in_debt() {
    let app = Receiver::start();
    let mut system = System::start(&format!("{CATALOG}{}", app.hook("app", &["order.revoked", "user.changed"]))).await;
    let live = system.stripe.live();
    let pack = system.buy(Checkout::of("price_pack").user("ann")).await;
    system.buy(Checkout::subscription("price_plan").user("ann").trial()).await;
    let refunded = system.buy(Checkout::of("price_pack").user("bob")).await;
    system.buy(Checkout::of("price_pack").user("cy").unpaid()).await;
    let unlisted = system.buy(Checkout::subscription("price_unlisted").user("cy")).await;
    system.deliver(&system.stripe.renew(unlisted.subscription_id()).events).await;
    system.until_idle().await;
    let spends = "select oncepaid.spend_credits('ann', 30, 'job'), oncepaid.spend_credits('bob', 80, 'job'),
                         oncepaid.adjust_credits('ann', 9, 'gift', null)";
    system.db.execute(spends).await;
    system.deliver(&system.stripe.refund(&refunded.id).events).await;
    system.until_idle().await;
    assert_eq!(system.balance("bob").await, -80);

    let refused = system.run(WORKER, &[], &[("STRIPE_SECRET_KEY", &live.key())], "").await.expect_code(1);
    assert_mentions(&refused.text(), &["live key", "oncepaid go-live"]);
    let preview = system.cli(&["go-live", "--dry-run", "--json"]).await.success().json();
    assert_eq!([&preview["orders"], &preview["credits"], &preview["licenses"]], [3, 75, 1]);
    system.cli(&["go-live"]).await.expect_code(2);
    assert!(system.workers[0].is_running());

    system.cli(&["go-live", "--yes"]).await.success();
    assert!(!system.workers.pop().unwrap().exited().await.success(), "a worker with the test key stops");
    assert_mentions(&system.run(WORKER, &[], &[], "").await.expect_code(1).text(), &["test key"]);
    system.set_env("STRIPE_SECRET_KEY", &live.key());
    system.start_worker(&[]).await;
    system.deliver(&pack.events).await;
    system.until_idle().await;

    assert_eq!((system.balance("ann").await, system.balance("bob").await), (9, 0));
    assert_eq!(system.db.count("oncepaid.entitlements").await, 0);
    assert_eq!(system.db.column("select status from oncepaid.licenses").await, ["revoked"]);
    assert_eq!(system.db.count("oncepaid.jobs").await, 0);
    let told: Vec<_> = app.accepted().iter().map(|call| call.json()).collect();
    assert_eq!(told.iter().filter(|it| it["type"] == "order.revoked").count(), 3);
    assert_eq!(told.iter().rfind(|it| it["type"] == "user.changed").unwrap()["data"]["entitlements"], json!([]));
    system.cli(&["status", "--check"]).await.success();
    system.cli(&["audit"]).await.success();
    assert_mentions(&system.cli(&["history"]).await.success().stdout, &["go-live"]);

    system.deliver(&live.checkout(Checkout::subscription("price_plan").user("ann").trial()).events).await;
    system.until_idle().await;
    assert_eq!(system.balance("ann").await, 9 + 5, "a trial in the sandbox does not use up the real one");
    assert_eq!(system.cli(&["go-live", "--yes", "--json"]).await.success().json()["already_live"], true);
    assert_eq!(system.entitlements("ann").await, ["pro"]);
}

#[tokio::test]
async fn live_orders_that_came_under_the_test_key_are_served_from_the_cutover_on() {
    let mut system = System::start(CATALOG).await;
    let live = system.stripe.live();
    system.buy(Checkout::of("price_pack").user("tester")).await;
    let paid_ago = |secs: i64| live.checkout(Checkout::of("price_pack").user("ann").paid_at(live.now() - secs));
    let (old, recent) = (paid_ago(7200), paid_ago(60));
    system.deliver(&live.take_events()).await;
    system.until_idle().await;

    system.cli(&["go-live", "--cutover", "1h", "--yes"]).await.success();
    system.start_worker(&[("STRIPE_SECRET_KEY", &live.key())]).await;
    system.wait_for_status(&recent.id, "fulfilled").await;
    system.until_idle().await;
    assert_eq!(system.order(&old.id).await["reason_code"], "before_cutover");
    assert_eq!((system.balance("ann").await, system.balance("tester").await), (100, 0));
}
