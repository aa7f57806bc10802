//! Follows the manual's cutover page, for each place in which an app may keep its user.

use std::time::Duration;

use oncepaid_devkit::{System, assert_mentions};
use oncepaid_sim::{Checkout, Price, Sim};

use super::Shop;

const PAGE: &str = include_str!("../../../docs/cutover.md");
const DAY: i64 = 86_400;

/// The app's checkout code, which stays as it is.
fn checkout(stripe: &Sim, place: &str, checkout: Checkout, user: &str) -> Checkout {
    let checkout = checkout.customer(&format!("cus_{user}")).metadata("plan", "pro");
    match place {
        "client_reference_id" => checkout.client_reference_id(user),
        "metadata.uid" => checkout.metadata("uid", user),
        "metadata.accountId" => checkout.subscription_metadata("accountId", user),
        "customer.metadata.firebaseUID" => {
            stripe.tag_customer(&format!("cus_{user}"), "firebaseUID", user);
            checkout
        }
        _ => checkout,
    }
}

/// The commands of the page's steps, in order.
fn commands() -> Vec<&'static str> {
    let steps = PAGE.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    steps.lines().filter_map(|line| Some(line.strip_prefix("oncepaid ")?.split('#').next()?.trim())).collect()
}

async fn follow_the_page(place: &str) {
    let mut shop = Shop(System::builder().unmigrated().start().await);
    let stripe = shop.stripe.clone();
    let subscribe = |price, user| stripe.checkout(checkout(&stripe, place, Checkout::subscription(price), user));
    stripe.price(Price::yearly("price_yearly", 60_000).name("Pro,\nyearly"));
    stripe.rewind(Duration::from_hours(10 * 24));
    let anns = subscribe("price_pro", "ann");
    subscribe("price_yearly", "bob");
    stripe.cancel(subscribe("price_pro", "cy").subscription_id());
    stripe.advance(Duration::from_hours(10 * 24));
    stripe.take_events();
    std::fs::remove_file(shop.dir().join("oncepaid.toml")).unwrap();
    let links = if place == "own table" { "cus_ann,ann,\ncus_bob,bob,\ncus_di,di,\n" } else { "" };
    std::fs::write(shop.dir().join("users.csv"), format!("customer_id,user_id,credits\n,ann,40\n{links}")).unwrap();

    for command in commands() {
        let mut arguments: Vec<_> = command.split(' ').map(|word| if word == "TIME" { "1m" } else { word }).collect();
        arguments.extend(["import", "reconcile"].contains(&arguments[0]).then_some("--yes"));
        let output = shop.cli(&arguments).await.success();
        if command == "init --from-stripe" {
            let written = std::fs::read_to_string(shop.dir().join("oncepaid.toml")).unwrap();
            assert_mentions(&written, &["# Pro, yearly: 600.00 USD a year", "#price = \"price_pro\""]);
            assert!(oncepaid_core::Config::parse(&written).unwrap().products.is_empty(), "it guesses no grant");
            assert_eq!(output.stdout.contains(&format!("{place}: 3 of the last 3")), place != "own table");
            shop.write_config(&(written + super::CATALOG));
        } else if command == "import --from-stripe" {
            assert_mentions(&output.stdout, &["Took over 2 subscriptions, of which 2 new"]);
            assert_mentions(&shop.cli(&arguments).await.stdout, &["of which 0 new, and 0 new customer links"]);
            shop.start_ingest(&[]).await;
            shop.start_worker(&[]).await;
        }
    }
    shop.audit().await;
    assert_eq!([shop.has("ann").await, shop.has("bob").await, shop.has("cy").await], ["40 [pro]", "0 [pro]", "0 []"]);

    stripe.renew(anns.subscription_id());
    subscribe("price_pro", "di");
    shop.sync().await;
    shop.cli(&["status", "--check"]).await.success();
    shop.move_clock_to(stripe.now() + 25 * DAY).await;
    shop.audit().await;
    let had = [shop.has("ann").await, shop.has("bob").await, shop.has("di").await];
    assert_eq!(had, ["340 [pro]", "500 [pro]", "300 [pro]"]);
}

macro_rules! places {
    ($($test:ident: $place:literal,)+) => {$(
        #[tokio::test]
        async fn $test() {
            follow_the_page($place).await;
        }
    )+};
}

places! {
    with_the_user_in_client_reference_id: "client_reference_id",
    with_the_user_in_the_sessions_metadata: "metadata.uid",
    with_the_user_in_the_subscriptions_metadata: "metadata.accountId",
    with_the_user_in_the_customers_metadata: "customer.metadata.firebaseUID",
    with_the_user_in_the_apps_own_table: "own table",
}

#[tokio::test]
async fn many_subscribers_are_taken_over_by_the_page_and_those_with_no_user_are_listed() {
    let shop = Shop::open_with(System::builder().env("ONCEPAID_STRIPE_RPS", "50")).await;
    for n in 0..600 {
        shop.stripe
            .checkout(Checkout::subscription("price_pro").user(&format!("u{n}")).paid_at(shop.stripe.now() - DAY - n));
    }
    let stray = shop.stripe.subscribe(Checkout::subscription("price_pro").paid_at(shop.stripe.now() - DAY));
    assert_mentions(
        &shop.operate(&["import", "--from-stripe"]).await.stdout,
        &["601 subscriptions", stray.subscription_id()],
    );
    assert_eq!(
        (shop.db.count("oncepaid.entitlements").await, shop.db.count("oncepaid.credit_entries").await),
        (600, 0)
    );
    assert!(shop.stripe.calls("") < 200, "{} calls", shop.stripe.calls(""));
}
