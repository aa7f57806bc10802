//! Whose order it is.

use oncepaid_devkit::System;
use oncepaid_sim::Checkout;
use serde_json::Value;

use super::{PACK, expect, pack};

async fn user_of(system: &System, checkout: Checkout) -> Value {
    system.wait_for_status(&system.buy(checkout).await.id, "fulfilled").await["user_id"].take()
}

fn nameless() -> Checkout {
    Checkout::of("price_pack").email("Ann@Example.com")
}

#[tokio::test]
async fn the_user_is_the_metadatas_then_the_references_then_the_customers_first() {
    let system = System::start(&format!("{PACK}[[product]]\nprice = 'price_key'\nlicense = {{}}")).await;
    assert_eq!(user_of(&system, nameless().user("ann").client_reference_id("bob").customer("cus_1")).await, "ann");
    assert_eq!(user_of(&system, nameless().user(" ").client_reference_id("bob").customer("cus_1")).await, "bob");
    assert_eq!(user_of(&system, nameless().customer("cus_1")).await, "ann", "a link is never overwritten");
    assert_eq!(user_of(&system, nameless().user("o'neil\0; --")).await, "o'neil\u{fffd}; --");
    assert_eq!(user_of(&system, Checkout::of("price_key")).await, Value::Null, "a licence alone needs no user");
    assert_eq!(system.db.count("oncepaid.licenses").await, 1);

    let sale = system.buy(nameless().customer("cus_2")).await;
    expect(&system, &sale.id, "held no_user").await;
    system.cli(&["replay", &sale.id, "--user", "cy", "--yes"]).await.success();
    assert_eq!(system.wait_for_status(&sale.id, "fulfilled").await["user_id"], "cy");
    assert_eq!(system.balance("cy").await, 100);
}

#[tokio::test]
async fn user_from_chooses_the_sources_and_their_order() {
    let system = System::start(&format!("user_from = ['metadata.team', 'email']\n{PACK}")).await;
    assert_eq!(user_of(&system, nameless().metadata("team", "t_1")).await, "t_1");
    assert_eq!(user_of(&system, nameless().user("bob").client_reference_id("bob")).await, "ann@example.com");
}

#[tokio::test]
async fn an_operators_user_never_replaces_the_one_that_an_order_names() {
    let system = System::start(PACK).await;
    let (named, nameless) = (system.stripe.checkout(pack("ann")), system.stripe.checkout(Checkout::of("price_pack")));
    system.cli(&["replay", &named.id, &nameless.id, "--user", "bob", "--yes"]).await.success();
    system.until_idle().await;
    assert_eq!((system.balance("ann").await, system.balance("bob").await), (100, 100));
}
