//! Which product an item takes, and what happens when it has none.

use oncepaid_devkit::{Receiver, System, assert_mentions};
use oncepaid_sim::{Checkout, Item, Price};

use super::{PACK, expect, pack};

#[tokio::test]
async fn an_item_takes_the_first_product_that_matches_by_any_selector() {
    let system = System::start(
        "product = [
            { price = 'price_exact', credits = 1 },
            { lookup_key = 'keyed', credits = 10 },
            { product = 'prod_family', credits = 100 },
            { metadata = { tier = 'gold' }, credits = 1000 },
        ]",
    )
    .await;
    let price = |id| Price::one_time(id, 500);
    system.stripe.price(price("price_exact").product("prod_family"));
    system.stripe.price(price("price_keyed").lookup_key("keyed").metadata("tier", "gold"));
    system.stripe.price(price("price_member").product("prod_family"));
    system.stripe.price(price("price_gold").metadata("tier", "gold"));

    for (checkout, credits) in [
        (Checkout::of("price_exact").quantity(3), 3),
        (Checkout::new().line(Item::new("price_exact", None)), 1),
        (Checkout::of("price_keyed"), 10),
        (Checkout::of("price_member").item("price_keyed", 2), 120),
        (Checkout::of("price_gold"), 1000),
        (Checkout::new().line(Item::new("price_other", 1).metadata("tier", "gold")), 1000),
        (Checkout::of("price_other").metadata("tier", "gold"), 1000),
    ] {
        let sale = system.buy(checkout.clone().user("ann")).await;
        expect(&system, &sale.id, "fulfilled").await;
        assert_eq!(system.credit_entries(&sale.id).await, [credits], "{checkout:?}");
    }
}

#[tokio::test]
async fn an_unknown_item_on_a_later_page_holds_the_whole_order_until_the_catalog_has_it() {
    let mut system = System::start(PACK).await;
    let long = (0..98).fold(pack("ann"), |checkout, _| checkout.item("price_pack", 1));
    let (held, served) = (system.buy(long.item("price_new", 1)).await, system.buy(pack("bob")).await);
    expect(&system, &held.id, "held unknown_price").await;
    expect(&system, &served.id, "fulfilled").await;
    assert_mentions(system.order(&held.id).await["reason"].as_str().unwrap(), &["price_new", "[[product]]"]);
    assert_eq!(system.balance("ann").await, 0);

    system.workers.pop().unwrap().terminate().await;
    system.write_config("product = [{ price = 'price_pack', credits = 2 }, { price = 'price_new', credits = 5 }]");
    system.start_worker(&[]).await;
    expect(&system, &held.id, "fulfilled").await;
    assert_eq!(system.credit_entries(&held.id).await, [99 * 2 + 5]);

    system.cli(&["replay", &served.id, "--yes"]).await.success();
    system.until_idle().await;
    assert_eq!(system.credit_entries(&served.id).await, [100], "its terms were frozen");
}

#[tokio::test]
async fn another_apps_sessions_are_skipped_but_a_mixed_order_is_held() {
    let system = System::start(&format!("only_metadata = {{ app = 'shop' }}\nunmatched = 'skip'\n{PACK}")).await;
    for (checkout, expected) in [
        (pack("ann"), "skipped not_ours"),
        (pack("ann").metadata("app", "blog"), "skipped not_ours"),
        (Checkout::of("price_other").metadata("app", "shop"), "skipped unmatched"),
        (pack("ann").item("price_other", 1).metadata("app", "shop"), "held unknown_price"),
        (pack("ann").metadata("app", "shop"), "fulfilled"),
    ] {
        expect(&system, &system.buy(checkout).await.id, expected).await;
    }
    assert_eq!(system.balance("ann").await, 100);
}

#[tokio::test]
async fn with_no_products_every_order_is_recorded_and_passed_to_the_hooks() {
    let receiver = Receiver::start();
    let system = System::start(&receiver.hook("app", &["order.fulfilled"])).await;
    let sale = system.buy(Checkout::of("price_anything")).await;

    let order = receiver.wait_for_accepted(1).await[0].json()["data"].take();
    assert_eq!([&order["id"], &order["items"][0]["price_id"]], [&sale.id, "price_anything"]);
    assert_eq!(system.db.count("oncepaid.credit_entries").await, 0);
}
