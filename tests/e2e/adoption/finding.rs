//! The user in a Customer's metadata, links, and what a hold says when there is none.

use oncepaid_devkit::assert_mentions;
use oncepaid_sim::{Checkout, Fault};

use super::Shop;

#[tokio::test]
async fn the_defaults_find_the_user_with_no_call_for_the_customer() {
    let shop = Shop::open("").await;
    for key in ["user_id", "userId", "supabaseUUID"] {
        shop.stripe.tag_customer(&format!("cus_{key}"), key, key);
        shop.stripe.checkout(Checkout::of("price_pack").customer(&format!("cus_{key}")));
    }
    shop.stripe.tag_customer("cus_ann", "userId", "ann");
    shop.stripe.subscribe(Checkout::subscription("price_pro").customer("cus_ann"));
    shop.sell(Checkout::of("price_pack").metadata("userId", "bob")).await;
    for user in ["user_id", "userId", "supabaseUUID", "bob"] {
        assert_eq!(shop.balance(user).await, 100, "{user}");
    }
    assert_eq!((shop.has("ann").await.as_str(), shop.stripe.calls("/v1/customers")), ("300 [pro]", 0));
}

#[tokio::test]
async fn a_key_that_cannot_read_customers_serves_the_rest_and_guesses_nothing() {
    let shop = Shop::open("user_from = ['metadata.user_id', 'customer.metadata.uid', 'email']").await;
    for call in ["expand[]=customer", "/v1/customers"] {
        shop.stripe.inject(Fault::Status(403).on(call));
    }
    shop.stripe.tag_customer("cus_1", "uid", "bob");
    for _ in 0..3 {
        shop.sell(Checkout::of("price_pack").customer("cus_2").user("ann")).await;
    }
    assert_eq!((shop.balance("ann").await, shop.stripe.calls("expand[]=customer")), (300, 1));

    let sale = shop.sell(Checkout::of("price_pack").customer("cus_1").email("bob@example.com")).await;
    assert_mentions(shop.order(&sale.id).await["reason"].as_str().unwrap(), &["may not read Customers"]);
    shop.stripe.heal();
    oncepaid_devkit::until("the permission is noticed", async || {
        shop.cli(&["replay", &sale.id, "--yes", "--wait"]).await;
        shop.balance("bob").await == 100
    })
    .await;
}

#[tokio::test]
async fn a_hold_names_the_keys_that_the_payment_has_and_a_link_serves_it() {
    let shop = Shop::open("user_from = ['customer']").await;
    shop.stripe.tag_customer("cus_1", "clerkUserId", "secret_value");
    let sale = shop.sell(Checkout::subscription("price_pro").customer("cus_1").metadata("plan", "pro")).await;
    let reason = shop.order(&sale.id).await["reason"].as_str().unwrap().to_owned();
    assert_mentions(&reason, &["metadata.plan", r#"user_from = ["customer", "customer.metadata.clerkUserId"]"#]);
    assert!(!reason.contains("secret_value"));

    assert_mentions(&shop.cli(&["link", "cus_typo", "ann", "--yes"]).await.stderr, &["unknown here and at Stripe"]);
    assert_mentions(&shop.operate(&["link", "cus_1", "ann"]).await.stdout, &[&sale.id]);
    assert_eq!(shop.has("ann").await, "300 [pro]");
    assert_mentions(&shop.operate(&["link", "cus_1", "bob"]).await.stdout, &["was linked to ann"]);
    shop.sell(Checkout::of("price_pack").customer("cus_1")).await;
    assert_eq!([shop.has("ann").await, shop.has("bob").await], ["300 [pro]", "100 []"]);
}
