//! Search, lists, and wrong addresses.

use std::collections::BTreeSet;

use oncepaid_devkit::{System, assert_mentions};
use oncepaid_sim::Checkout;

use super::{Console, PACK, between, held_order};

#[tokio::test]
async fn search_takes_any_name_of_an_order_and_asks_stripe_about_the_rest() {
    let system = System::start(&format!("{PACK}entitlements = ['pro']\nlicense = {{ prefix = 'PRO' }}")).await;
    let sale = system.buy(Checkout::of("price_pack").user("ann")).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
    let license = system.db.value("select key from oncepaid.licenses").await;
    let (license, payment) = (license.as_str().unwrap(), sale.payment_intent.as_deref().unwrap());
    let console = Console::open(&system, &[]).await;

    let in_dashboard = format!("https://dashboard.stripe.com/test/payments/{payment}");
    for name in [&sale.id, payment, &sale.event().id, license] {
        let page = console.page(&format!("/search?q=+{name}+")).await;
        assert_mentions(&page, &[&format!("<title>Order {}", sale.id), license, &in_dashboard]);
    }
    assert_mentions(&console.page("/search?q=ann").await, &["<title>User ann", license, ">pro<", "+100"]);

    let missed = system.stripe.checkout(Checkout::of("price_pack").user("bob"));
    assert_mentions(&console.page(&format!("/search?q={}", missed.id)).await, &["Nothing is recorded", "&stripe=1"]);
    let asked = console.page(&format!("/search?q={}&stripe=1", missed.id)).await;
    assert_mentions(&asked, &["has not recorded", &format!("/replay?id={}", missed.id)]);
}

#[tokio::test]
async fn a_list_keeps_its_filter_from_page_to_page() {
    let system = System::start(PACK).await;
    let held = held_order(&system, "ann@example.com").await;
    let sales: Vec<_> = (0..55).map(|_| system.stripe.checkout(Checkout::of("price_pack").user("bob"))).collect();
    system.deliver(&sales.iter().map(|sale| sale.event().clone()).collect::<Vec<_>>()).await;
    system.until_idle().await;
    let console = Console::open(&system, &[]).await;

    let first = console.page("/orders?status=fulfilled&since=1h&reason=").await;
    let next = between(&first, r#"href="./orders?"#, r#"" rel="next""#).next().unwrap();
    let second = console.page(&format!("/orders?{next}")).await;
    assert!(!second.contains(r#"rel="next""#));
    let listed: Vec<_> = [&first, &second].into_iter().flat_map(|page| between(page, "/order?id=", "\"")).collect();
    assert_eq!(listed.len(), 55);
    assert_eq!(BTreeSet::from_iter(listed), sales.iter().map(|sale| sale.id.as_str()).collect());
    let attention = console.page("/orders?status=attention").await;
    assert_eq!(between(&attention, "/order?id=", "\"").collect::<Vec<_>>(), [held]);
}

#[tokio::test]
async fn empty_pages_and_wrong_addresses_explain_themselves() {
    let system = System::builder().idle().start().await;
    let console = Console::open(&system, &[]).await;
    for (path, status, words) in [
        ("/", 200, "No worker is running"),
        ("/?span=30d", 200, "Last 30 days"),
        ("/attention", 200, "No worker is running"),
        ("/orders", 200, "No orders yet"),
        ("/jobs", 200, "No job is unfinished"),
        ("/history", 200, "Nobody has had to step in"),
        ("/search?q=", 200, "Find a buyer"),
        ("/search?q=%00%ff", 200, "Nothing is recorded"),
        ("/replay?state=held&preview=1", 200, "Nothing to replay"),
        ("/?span=1y", 400, "1h, 24h"),
        ("/orders?since=yesterday", 400, "expected a date"),
        ("/orders?after=7", 400, "first page"),
        ("/adjust?id=ann&amount=1.5&note=x&key=k", 400, "whole number"),
        ("/order", 400, "id is missing"),
        ("/order?id=cs_none", 404, "No order cs_none"),
        ("/user?id=nobody", 404, "No user nobody"),
        ("/event?id=evt_none", 404, "never arrived"),
        ("/nowhere", 404, "no such page"),
    ] {
        let response = console.get(path).await;
        let (answered, page) = (response.status(), response.text().await.unwrap());
        assert_eq!(answered, status, "{path}:\n{page}");
        assert_mentions(&page, &[words]);
    }
}

#[tokio::test]
async fn a_filter_from_a_date_to_the_same_date_has_that_day() {
    let system = System::start(PACK).await;
    let order = held_order(&system, "ann@example.com").await;
    system.db.execute("update oncepaid.order_records set created_at = '2026-05-04T23:59:00Z'").await;
    let console = Console::open(&system, &[]).await;
    for (day, is_listed) in [("2026-05-03", false), ("2026-05-04", true), ("2026-05-05", false)] {
        assert_eq!(
            console.page(&format!("/orders?since={day}&until={day}")).await.contains(&order),
            is_listed,
            "{day}"
        );
        let listed = system.cli(&["orders", "--since", day, "--until", day, "--ids"]).await.success().stdout;
        assert_eq!(listed.contains(&order), is_listed, "{day}");
    }
}

#[tokio::test]
async fn a_slip_brings_the_form_back_with_what_was_typed_and_the_cause() {
    let system = System::builder().config(PACK).ingests(0).start().await;
    let console = Console::open(&system, &[]).await;
    for (path, typed, cause) in [
        ("/orders?since=yesterday", r#"name="since" value="yesterday""#, "expected a date"),
        ("/orders?since=2026-05-09&until=2026-05-01", r#"value="2026-05-01""#, "must be earlier"),
        ("/orders?reason=unknwon_price", r#"value="unknwon_price""#, "not a reason code"),
        ("/jobs?lane=paymnets", r#"value="paymnets""#, "lane"),
        ("/adjust?id=ann&amount=1,000&note=a+prize", r#"name="note" value="a prize""#, "whole number"),
        ("/adjust?id=ann&amount=0&note=x", r#"name="amount" value="0""#, "not be zero"),
        ("/give?id=ann&product=pak", r#"name="product" value="pak""#, "price_pack"),
        ("/merge?id=ann&to=ann", r#"name="to" value="ann""#, "into itself"),
    ] {
        let page = console.follow_to(400, console.get(path).await).await;
        assert_mentions(&page, &[typed, cause, "<button"]);
    }
    assert_mentions(&system.cli(&["orders", "--reason", "unknwon"]).await.expect_code(2).stderr, &["not a reason"]);
}
