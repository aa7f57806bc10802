//! `transfer`, `merge`, `revoke` and `announce`.

use oncepaid_devkit::{Receiver, System, assert_mentions};
use oncepaid_sim::{Checkout, Price};
use serde_json::{Value, json};

use super::Shop;

/// The `data` of each call of that type.
fn told(app: &Receiver, notice_type: &str) -> Vec<Value> {
    let notices = app.accepted().into_iter().map(|call| call.json());
    notices.filter(|notice| notice["type"] == notice_type).map(|notice| notice["data"].clone()).collect()
}

#[tokio::test]
async fn an_order_moves_with_its_unspent_credits_and_its_refund_follows_it() {
    let app = Receiver::start();
    let shop = Shop::open_with(System::builder().config(&app.hook("app", &["user.changed", "order.amended"]))).await;
    let sale = shop.sell(Checkout::of("price_pack").item("price_app", 1).user("ann")).await;
    shop.sell(Checkout::of("price_pack").user("ann")).await;
    shop.db.execute("select oncepaid.spend_credits('ann', 30, 'job')").await;
    let preview = shop.cli(&["transfer", &sale.id, "--to", "bob", "--dry-run"]).await.success().stdout;
    assert_mentions(&preview, &["from ann to bob: 1 order, 1 licence key, 70 credits, app", "check the ID's spelling"]);

    shop.operate(&["transfer", &sale.id, "--to", "bob"]).await;
    shop.operate(&["replay", &sale.id]).await;
    assert_eq!([shop.has("ann").await, shop.has("bob").await], ["100 []", "70 [app]"]);
    assert_eq!(shop.db.column("select user_id from oncepaid.licenses").await, ["bob"]);
    assert_eq!((told(&app, "user.changed").len(), &told(&app, "order.amended")[0]["user_id"]), (3, &json!("bob")));

    shop.stripe.refund(&sale.id);
    shop.sync().await;
    shop.audit().await;
    assert_eq!([shop.has("ann").await, shop.has("bob").await], ["100 []", "-30 []"]);
}

#[tokio::test]
async fn a_subscription_moves_while_it_is_being_read_and_its_months_follow() {
    let shop = Shop::open("[free]\nlimits = { projects = 3 }").await;
    shop.stripe.price(Price::yearly("price_yearly", 60_000));
    let monthly = shop.sell(Checkout::subscription("price_pro").user("ann")).await;
    let yearly = shop.sell(Checkout::subscription("price_yearly").user("ann")).await;
    let renewal = shop.stripe.renew(monthly.subscription_id()).id;
    let gate = shop.stripe.gate(&format!("/v1/invoices/{renewal}"));
    shop.deliver(&shop.stripe.take_events()).await;
    gate.reached().await;
    for id in [monthly.subscription_id(), &yearly.id] {
        shop.cli(&["transfer", id, "--to", "bob", "--yes"]).await.success();
    }
    gate.open();
    shop.audit().await;
    assert_eq!([shop.has("ann").await, shop.has("bob").await], ["0 []", "800 [pro]"]);
    assert_eq!(shop.db.column("select user_id || value from oncepaid.limits order by 1").await, ["ann3", "bob50"]);
    assert_mentions(&shop.cli(&["transfer", &renewal, "--to", "cy", "--yes"]).await.stderr, &["moves as a whole"]);

    shop.move_clock_to(shop.stripe.now() + 32 * 86_400).await;
    shop.audit().await;
    assert_eq!([shop.has("ann").await, shop.has("bob").await], ["0 []", "1300 [pro]"]);
}

#[tokio::test]
async fn a_merge_moves_debts_holds_and_later_payments_too() {
    let shop = Shop::open("").await;
    let plan = shop.sell(Checkout::subscription("price_pro").customer("cus_1").user("guest")).await;
    let pack = shop.sell(Checkout::of("price_pack").user("guest")).await;
    shop.db.execute("select oncepaid.spend_credits('guest', 50, 'job', hold => '1 hour')").await;
    shop.db
        .execute(
            "select oncepaid.adjust_credits('ann', -20, 'k', 'a debt'), oncepaid.adjust_credits('cy', -5, 'k', '')",
        )
        .await;
    shop.operate(&["merge", "guest", "ann"]).await;
    shop.operate(&["merge", "cy", "ann"]).await;
    assert_eq!([shop.has("guest").await, shop.has("cy").await, shop.has("ann").await], ["0 []", "0 []", "325 [pro]"]);

    shop.db.execute("select oncepaid.settle_spend('guest', 'job', 10)").await;
    shop.stripe.refund(&pack.id);
    shop.sell(Checkout::of("price_pack").quantity(2).user("guest")).await;
    shop.operate(&["replay", &plan.id, &pack.id]).await;
    assert_eq!([shop.has("guest").await, shop.has("ann").await], ["0 []", "465 [pro]"]);
    assert_eq!(shop.get("/v1/users/ann").await.1["customer_id"], "cus_1");
}

#[tokio::test]
async fn nothing_brings_back_a_revoked_order_or_key() {
    let app = Receiver::start();
    let shop = Shop::open(&app.hook("app", &["order.revoked", "order.restored", "order.amended"])).await;
    let sale = shop.sell(Checkout::of("price_pack").item("price_app", 1).user("ann")).await;
    let plan = shop.sell(Checkout::subscription("price_pro").quantity(2).user("bob")).await;
    let key = shop.db.value("select min(key) from oncepaid.licenses where user_id = 'bob'").await;
    shop.operate(&["revoke", &sale.id]).await;
    shop.operate(&["revoke", &key.as_str().unwrap().to_lowercase()]).await;
    assert_mentions(&shop.operate(&["revoke", &sale.id]).await.stdout, &["nothing changes"]);

    shop.stripe.fail_refund(&shop.stripe.refund(&sale.id).id);
    shop.stripe.change_plan(plan.subscription_id(), "price_pro", 3, oncepaid_sim::Proration::None);
    shop.sync().await;
    shop.operate(&["replay", &sale.id, &plan.id]).await;
    assert_eq!([shop.has("ann").await, shop.has("bob").await], ["0 []", "600 [pro]"]);
    assert_eq!(shop.db.count("oncepaid.licenses where status = 'active'").await, 2);
    assert_eq!(shop.post("/v1/licenses/validate", &json!({"key": key})).await.1["reason"], "revoked");
    assert_eq!([told(&app, "order.revoked").len(), told(&app, "order.restored").len()], [1, 0]);
    assert!(
        told(&app, "order.amended")[0]["licenses"]
            .as_array()
            .unwrap()
            .contains(&json!({"key": key, "status": "revoked"}))
    );
}

#[tokio::test]
async fn a_failing_sql_hook_leaves_a_transfer_wholly_undone() {
    let hook = "[[hook]]\nname = 'h'\non = ['user.changed']\nsql = 'public.h'";
    let refuse_bob = "create function h(n jsonb) returns void language plpgsql as $$ begin assert n #>> '{data,id}' <> 'bob'; end $$";
    let shop = Shop::open_with(System::builder().config(hook).sql(refuse_bob)).await;
    let sale = shop.sell(Checkout::subscription("price_pro").user("ann")).await;
    assert_eq!(shop.cli(&["transfer", &sale.id, "--to", "bob", "--yes"]).await.code, Some(3));
    assert_eq!(
        shop.db
            .column("select user_id from oncepaid.subscriptions union select user_id from oncepaid.entitlements")
            .await,
        ["ann"]
    );
}

#[tokio::test]
async fn a_new_hook_is_told_of_everyone_with_no_call_to_stripe() {
    let (mut shop, app) = (Shop::open("").await, Receiver::start());
    shop.sell(Checkout::subscription("price_pro").user("ann")).await;
    shop.sell(Checkout::of("price_pack").user("bob")).await;
    shop.write_config(&format!("{}{}", super::CATALOG, app.hook("new", &["user.changed", "subscription.changed"])));
    shop.0.workers.remove(0).terminate().await;
    shop.start_worker(&[]).await;
    shop.stripe.take_requests();
    for times in 1..=2 {
        assert_mentions(&shop.operate(&["announce", "--hook", "new"]).await.stdout, &["2 users and 1 subscription"]);
        assert_eq!([told(&app, "user.changed").len(), told(&app, "subscription.changed").len()], [2 * times, times]);
    }
    assert_eq!(shop.stripe.calls(""), 0);
}

#[tokio::test]
async fn a_wrong_request_is_refused_with_its_cause_and_changes_nothing() {
    let shop = Shop::open("").await;
    let sale = shop.sell(Checkout::subscription("price_pro").user("ann")).await;
    for (arguments, cause) in [
        (&["transfer", "cs_nothing", "--to", "bob"][..], "not an order or a subscription on record"),
        (&["transfer", &sale.id, "--to", " "], "user ID must be text"),
        (&["merge", "ann", "ann"], "into itself"),
        (&["merge", "nobody", "ann"], "not a user on record"),
        (&["revoke", "ann"], "not an order or a licence key"),
        (&["revoke", sale.subscription_id()], "cancelling it in Stripe"),
        (&["announce", "--hook", "app"], "no hook named"),
        (&["erase", "nobody@example.com"], "is on record as that"),
        (&["erase", "ann"], "Cancel it in Stripe"),
    ] {
        let output = shop.cli(&[arguments, &["--yes"]].concat()).await;
        assert!(output.code != Some(0) && output.stderr.contains(cause), "{arguments:?}: {}", output.stderr);
    }
    assert_eq!((shop.db.count("oncepaid.operator_actions").await, shop.has("ann").await.as_str()), (0, "300 [pro]"));
}
