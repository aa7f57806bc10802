//! Bulk replay, redeliver, dismiss and adjust, through their forms.

use oncepaid_devkit::{Receiver, System, assert_mentions};
use oncepaid_sim::Checkout;

use super::{Console, PACK, held_order};

#[tokio::test]
async fn a_bulk_replay_covers_what_it_previewed_and_nothing_later() {
    let hook = "[[hook]]\nname = 'stock'\non = ['order.fulfilled']\nsql = 'public.reserve'";
    let reserve =
        |body| format!("create or replace function reserve(jsonb) returns void language plpgsql as $${body}$$");
    let sold_out = reserve("begin raise 'sold out' using errcode = 'OPREJ'; end");
    let system = System::builder().config(PACK).config(hook).sql(&sold_out).start().await;
    let rejected = async |user| {
        let sale = system.buy(Checkout::of("price_pack").user(user)).await;
        system.wait_for_status(&sale.id, "rejected").await;
        sale.id
    };
    let previewed = [rejected("ann").await, rejected("bob").await];
    let console = Console::open(&system, &[]).await;
    let replay = "/replay?state=held&reason=rejected";
    assert_mentions(&console.page("/attention").await, &["2 orders", "sold out", "/replay?"]);
    assert!(!console.page(replay).await.contains("csrf"), "the button comes only with the preview");
    let preview = format!("{replay}&preview=1");
    assert_mentions(
        &console.page(&preview).await,
        &["+100 credits for ann", "+100 credits for bob", "Replay 2 orders"],
    );

    let form = console.form(&preview, &[("note", "restocked")]).await;
    let later = rejected("cat").await;
    system.db.execute(&reserve("begin end")).await;
    assert_mentions(&console.follow(form.send().await.unwrap()).await, &["Queued a replay of 2 orders"]);
    system.until_idle().await;
    for order in &previewed {
        assert_eq!(system.credit_entries(order).await, [100]);
    }
    assert_eq!(system.order(&later).await["status"], "rejected");
    assert_mentions(&console.page("/history").await, &["Replay", "restocked"]);
}

#[tokio::test]
async fn a_delivery_is_sent_again_and_an_adjustment_is_made_once() {
    let receiver = Receiver::start();
    let system = System::start(&format!("{PACK}{}", receiver.hook("app", &["order.fulfilled"]))).await;
    let sale = system.buy(Checkout::of("price_pack").user("ann")).await;
    receiver.wait_for_accepted(1).await;
    system.until_idle().await;
    let console = Console::open(&system, &[]).await;

    let page = console.submit(&format!("/redeliver?id={}", sale.id), &[("hook", "app")]).await;
    assert_mentions(&page, &["Queued 1 delivery", &sale.id]);
    let calls = receiver.wait_for_accepted(2).await;
    assert_eq!(calls[0].key(), calls[1].key());

    let form = console.form("/adjust?id=ann&amount=-30&note=mistake", &[]).await;
    for (request, notice) in [(form.try_clone().unwrap(), "by -30, to 70"), (form, "already been made")] {
        assert_mentions(&console.follow(request.send().await.unwrap()).await, &[notice, "mistake"]);
    }
    assert_eq!(system.balance("ann").await, 70);
}

#[tokio::test]
async fn dismissing_selected_orders_takes_a_note() {
    let system = System::start(PACK).await;
    let orders = [held_order(&system, "ann@example.com").await, held_order(&system, "bob@example.com").await];
    let console = Console::open(&system, &[]).await;
    let path = format!("/dismiss?id={}&id={}", orders[0], orders[1]);

    let refused = console.form(&path, &[("note", " ")]).await.send().await.unwrap();
    assert_eq!(refused.status(), 400);
    assert_mentions(&refused.text().await.unwrap(), &["note is missing", "Dismiss 2 orders"]);
    assert_mentions(&console.submit(&path, &[("note", "refunded")]).await, &["Dismissed 2", "Nothing needs attention"]);
    assert_eq!(system.db.count("oncepaid.orders where reason_code = 'dismissed'").await, 2);
}

#[tokio::test]
async fn a_replay_form_left_open_does_not_undo_a_dismissal() {
    let system = System::start(PACK).await;
    let order = held_order(&system, "ann@example.com").await;
    let console = Console::open(&system, &[]).await;
    let replay = format!("/replay?id={order}&user=ann&preview=1");
    let left_open = console.form(&replay, &[]).await;
    system.cli(&["dismiss", &order, "--note", "served by hand", "--yes"]).await.success();

    let refused = left_open.send().await.unwrap();
    assert_eq!(refused.status(), 409);
    assert_mentions(&refused.text().await.unwrap(), &["has changed since the preview", "Skipped"]);
    system.until_idle().await;
    assert_eq!((system.order(&order).await["status"].as_str(), system.balance("ann").await), (Some("skipped"), 0));

    assert_mentions(&console.submit(&replay, &[]).await, &["1 fulfilled"]);
}

#[tokio::test]
async fn a_product_is_given_once_and_the_users_page_shows_lots_holds_and_limits() {
    let system =
        System::start(&format!("{PACK}name = 'pack'\nexpires_after = '30d'\nlimits = {{ projects = 7 }}")).await;
    let console = Console::open(&system, &[]).await;
    let form = console.form("/give?id=ann&product=pack&until=2d", &[("note", "a prize")]).await;
    for request in [form.try_clone().unwrap(), form] {
        console.follow(request.send().await.unwrap()).await;
    }
    system.until_idle().await;
    system.db.execute("select oncepaid.spend_credits('ann', 30, '<job>', hold => '1 hour')").await;

    let page = console.page("/user?id=ann").await;
    assert_mentions(&page, &[r#"70 <span class="muted">of 100"#, "&lt;job&gt;", "unless settled", "Limit: projects"]);
    assert_eq!(system.db.count("oncepaid.orders").await, 1);
}

#[tokio::test]
async fn an_order_is_linked_transferred_merged_revoked_and_erased_through_the_forms() {
    let system = System::start(PACK).await;
    let sale = system.buy(Checkout::of("price_pack").customer("cus_1").email("ann@example.com")).await;
    system.wait_for_status(&sale.id, "held").await;
    let console = Console::open(&system, &[]).await;
    assert_mentions(
        &console.page(&format!("/order?id={}", sale.id)).await,
        &[r#"action="./link""#, r#"action="./transfer""#],
    );
    for (path, owner) in [
        ("/link?id=cus_1&to=ann", "ann"),
        (&format!("/transfer?id={}&to=bob", sale.id), "bob"),
        ("/merge?id=bob&to=cy", "cy"),
    ] {
        console.submit(path, &[]).await;
        system.until_idle().await;
        assert_eq!(system.balance(owner).await, 100, "{path}");
    }
    console.submit(&format!("/revoke?id={}", sale.id), &[]).await;
    system.wait_for_status(&sale.id, "revoked").await;
    assert_mentions(&console.submit("/erase?id=ann@example.com", &[]).await, &["Erased the buyer from 1 order"]);
    assert!(system.order(&sale.id).await["email"].is_null());
}
