//! Runs the config and SQL of two recipes as their pages print them. The third is in `supabase`.

use oncepaid_devkit::{Database, HOOK_SECRET, Receiver, System, assert_mentions, quote, send};
use oncepaid_sim::{Checkout, Price};
use reqwest::Method;
use serde_json::json;

use super::blocks;
use super::http::verifies;
use super::mail_server::{MailServer, Security};

#[tokio::test]
async fn an_app_with_its_own_database_mirrors_plans_whatever_is_repeated() {
    let page = include_str!("../../../docs/recipes/own-database.md");
    let receiver = Receiver::start();
    let config = blocks(page, "toml")[0].replace("https://app.example.com/oncepaid", receiver.url());
    let system = System::builder().config(&config).env("APP_WEBHOOK_SECRET", HOOK_SECRET).start().await;
    let app = Database::create(&system.db.url).await.unwrap();
    app.execute(blocks(page, "sql")[0]).await;
    let receive = async |count| {
        let calls = receiver.wait_for_accepted(count).await;
        for call in calls.iter().chain(calls.iter().rev()) {
            assert!(verifies(call, HOOK_SECRET));
            app.execute(&format!("select apply_notice({})", quote(&call.json().to_string()))).await;
        }
        app.rows("select user_id, plan, status from plans join purchases using (user_id)").await
    };

    system.stripe.price(Price::one_time("price_pro", 4900).lookup_key("pro_lifetime"));
    let sale = system.buy(Checkout::of("price_pro").user("u_1")).await;
    assert_eq!(receive(2).await, [json!({"user_id": "u_1", "plan": "pro", "status": "fulfilled"})]);
    let spend = system.api(Method::POST, "/v1/users/u_1/credits/spend").header("idempotency-key", "job_42");
    assert_eq!(send(spend.json(&json!({"amount": 10}))).await.0, 200);
    assert_eq!(system.get("/v1/users/u_1").await.1["credits"], 90);

    system.deliver(&system.stripe.refund(&sale.id).events).await;
    assert_eq!(receive(4).await, [json!({"user_id": "u_1", "plan": "free", "status": "revoked"})]);
}

#[tokio::test]
async fn a_payment_link_sends_a_key_that_is_valid_until_the_refund() {
    let page = include_str!("../../../docs/recipes/payment-links.md");
    let mail = MailServer::start(Security::Tls).await;
    let system = System::builder().config(blocks(page, "toml")[0]).env("SMTP_URL", &mail.url("")).start().await;
    let sale = system.buy(Checkout::of("price_123").email("Ann@example.com").client_reference_id("bob")).await;

    let message = mail.message_to("Ann@example.com").await;
    let text = message["text"].as_str().unwrap();
    assert_mentions(text, &["https://example.com/download", "Help, Register"]);
    let key = text.split_whitespace().find(|word| word.starts_with("DESK-")).unwrap();
    let on_laptop = json!({"key": key, "device": "laptop"});
    system.post("/v1/licenses/activate", &on_laptop).await;
    let validate = async || system.post("/v1/licenses/validate", &on_laptop).await.1;
    assert_eq!(validate().await["entitlements"], json!(["desktop"]));
    assert_eq!(validate().await["valid"], true);
    assert_eq!(system.order(&sale.id).await["user_id"], "ann@example.com");
    assert_mentions(&system.cli(&["show", "ann@example.com"]).await.success().stdout, &[&sale.id]);

    system.deliver(&system.stripe.refund(&sale.id).events).await;
    system.wait_for_status(&sale.id, "revoked").await;
    assert_eq!(validate().await["valid"], false);
    let report = system.db.rows(blocks(page, "sql")[0]).await;
    assert_eq!(report, [json!({"email": "Ann@example.com", "key": key, "status": "revoked"})]);
}
