//! `doctor`.

use oncepaid_devkit::{CLI, System, free_port};
use oncepaid_sim::{Checkout, Fault, Price};

use super::{CATALOG, assert_mentions, json, problems};

const ENDPOINT: &str = "https://shop.example.com/webhooks/stripe";

#[tokio::test]
async fn it_passes_a_sound_installation_and_gives_a_fix_for_each_fault() {
    let system = System::builder()
        .config(CATALOG)
        .config("[[hook]]\nname = 'profiles'\non = ['user.changed']\nsql = 'public.sync_profile'")
        .sql(
            "create function sync_profile(jsonb) returns void language sql as '';
              revoke all on function sync_profile from public;
              do $$ begin create role anon; exception when duplicate_object or unique_violation then null; end $$",
        )
        .ingests(0)
        .start()
        .await;
    for price in ["price_pack", "price_pro", "price_monthly"] {
        system.stripe.price(Price::one_time(price, 1000));
    }
    system.stripe.register_endpoint(ENDPOINT, &["*"], "enabled");
    let sound = json(&system, 0, &["doctor"]).await;
    let warnings = sound["findings"].as_array().unwrap().iter().filter(|finding| finding["level"] == "warning");
    // The suite's own server may run without fsync, which is worth a warning.
    let unsafe_server = system.db.value("select current_setting('fsync')").await == "off";
    let expected = Vec::from_iter(unsafe_server.then_some("durability"));
    assert_eq!(warnings.map(|finding| finding["check"].as_str().unwrap()).collect::<Vec<_>>(), expected, "{sound:#}");

    system.stripe.price(Price::one_time("price_new", 500));
    system.stripe.inject(Fault::Status(403).on("/v1/disputes"));
    system.db.execute("grant execute on function sync_profile to public").await;
    let report = json(&system, 3, &["doctor"]).await;
    assert_eq!(problems(&report), ["sql_hooks", "permissions", "prices"]);
    assert_mentions(
        &report.to_string(),
        &["revoke execute on function public.sync_profile(jsonb)", "Disputes", "price_new"],
    );
}

#[tokio::test]
async fn it_names_a_product_that_an_earlier_one_hides() {
    let catalog = "[[product]]\nproduct = 'prod_all'\ncredits = 1\n[[product]]\nprice = 'price_big'\ncredits = 9";
    let system = System::builder().config(catalog).ingests(0).start().await;
    system.stripe.price(Price::one_time("price_big", 1000).product("prod_all"));
    assert_mentions(&system.cli(&["doctor"]).await.success().stdout, &[r#"buys "price_big" gets "prod_all""#]);
}

#[tokio::test]
async fn it_reads_the_endpoints_event_list() {
    let system = System::builder().ingests(0).start().await;
    system.stripe.register_endpoint("https://other.example.com/hooks", &["*"], "enabled");
    system.stripe.register_endpoint(ENDPOINT, &["*"], "disabled");
    assert_mentions(&system.cli(&["doctor"]).await.expect_code(3).stdout, &["disabled"]);
    system.stripe.register_endpoint(ENDPOINT, &["checkout.session.completed"], "enabled");
    let text = system.cli(&["doctor"]).await.expect_code(3).stdout;
    assert_mentions(&text, &["checkout.session.async_payment_succeeded", "charge.refunded"]);
}

#[tokio::test]
async fn it_reports_every_broken_setting_at_once_and_no_secret() {
    let system = System::builder().unmigrated().config("credits = 5").start().await;
    system.stripe.inject(Fault::Status(401));
    let broker = format!("amqp://shop:hunter2@127.0.0.1:{}/%2f", free_port());
    let settings = [("AMQP_URL", broker.as_str()), ("STRIPE_WEBHOOK_SECRET", "sk_test_hunter2")];
    let output = system.run(CLI, &["doctor", "--json"], &settings, "").await.expect_code(3);
    assert_eq!(problems(&output.json()), ["config", "database", "broker", "webhook_secret", "stripe_key"]);
    assert!(!output.text().contains("hunter2") && !output.text().contains(system.env("STRIPE_SECRET_KEY")));
}

#[tokio::test]
async fn it_makes_the_reads_that_workers_make() {
    let system = System::builder().config(CATALOG).ingests(0).start().await;
    system.stripe.register_endpoint(ENDPOINT, &["*"], "enabled");
    system.stripe.checkout(Checkout::subscription("price_monthly"));
    json(&system, 0, &["doctor"]).await;
    for expansion in ["=payment_intent.latest_charge", "data.line_items", "latest_invoice", "data.payment."] {
        system.stripe.heal();
        system.stripe.inject(Fault::Status(403).on(expansion));
        assert_eq!(problems(&json(&system, 3, &["doctor"]).await), ["reads"], "{expansion}");
    }
}
