//! Who is told, and how often.

use oncepaid_devkit::{Builder, Proxy, Receiver, System, assert_mentions, until};
use oncepaid_sim::{Checkout, Endpoint, Format};
use serde_json::json;

use super::{serve_one, shop};
use crate::effects::mail_server::{MailServer, Security};

fn alerting(chat: &Receiver) -> Builder {
    shop().config("[alerts]\nurl_env = 'ALERT_URL'").env("ALERT_URL", chat.url())
}

async fn texts(chat: &Receiver, count: usize) -> Vec<String> {
    chat.wait_for_calls(count).await.iter().map(|call| call.json()["text"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn each_channel_hears_once_of_a_cause_and_once_that_it_has_cleared() {
    let (chat, app, mail) = (Receiver::start(), Receiver::start(), MailServer::start(Security::Plaintext).await);
    let builder = alerting(&chat).config("email = 'me@example.com'").config(&app.hook("app", &["attention.changed"]));
    let system = builder.env("SMTP_URL", &mail.url("")).workers(3).start().await;
    let mut dismissal = vec!["dismiss".to_owned(), "--yes".into(), "--note=refunded".into()];
    for user in ["ann", "ann", "bob"] {
        dismissal.push(system.buy(Checkout::of("price_<!channel>").user(user)).await.id);
    }
    let raised =
        ["3 orders are held (unknown_price: ", "Buyers affected: 2", "price_&lt;!channel&gt;", "restart a worker"];
    assert_mentions(&texts(&chat, 1).await[0], &raised);
    assert_mentions(mail.message_to("me@example.com").await["text"].as_str().unwrap(), &["price_<!channel>"]);
    until("the metrics agree", async || system.workers[0].metrics().await.contains("order:held:unknown_price")).await;

    system.cli(&dismissal.iter().map(String::as_str).collect::<Vec<_>>()).await.success();
    let told: Vec<_> = app.wait_for_accepted(2).await.iter().map(|call| call.json()["data"].clone()).collect();
    assert_eq!(
        told.iter().map(|it| json!([it["cause"], it["needs_attention"]])).collect::<Vec<_>>(),
        [true, false].map(|is| json!(["order:held:unknown_price:price_<!channel>", is]))
    );
    assert_eq!(
        texts(&chat, 2).await[1..],
        ["oncepaid: cleared: 3 orders are held (unknown_price: price_&lt;!channel&gt;)."]
    );
    assert_eq!(mail.messages().len(), 2);
}

#[tokio::test]
async fn a_real_event_with_a_bad_signature_is_told_and_a_strangers_is_not() {
    let chat = Receiver::start();
    let system = alerting(&chat).start().await;
    let forger = Endpoint::new(format!("{}/webhooks/stripe", system.ingests[0].url), "whsec_another");
    assert_eq!(forger.post(br#"{"id":"evt_made_up","type":"checkout.session.completed"}"#).await, Some(400));
    let is_dropped =
        async || system.stripe.calls("evt_made_up") == 1 && system.db.count("oncepaid.refused_webhook").await == 0;
    until("Stripe has denied it", is_dropped).await;
    system.cli(&["status", "--check"]).await.success();

    let rests = "oncepaid.claims where subject = 'chore:refusal' and expires_at > now() + interval '1 minute'";
    until("the check rests", async || system.db.count(rests).await == 1).await;
    system.db.execute(&format!("delete from {rests}")).await;
    let sale = system.stripe.checkout(Checkout::of("price_pack").user("ann"));
    assert_eq!(forger.post(&system.stripe.payload(sale.event(), Format::Snapshot)).await, Some(400));
    assert_mentions(&texts(&chat, 1).await[0], &["refused for their signature", "STRIPE_WEBHOOK_SECRET"]);
    serve_one(&system, "ann").await;
    assert_mentions(&texts(&chat, 2).await[1], &["cleared"]);
}

#[tokio::test]
async fn one_worker_tells_that_postgres_is_away_and_back() {
    let chat = Receiver::start();
    let mut system = alerting(&chat).idle().start().await;
    let link = Proxy::start(&system.db.url).await;
    for _ in 0..2 {
        system.start_worker(&[("DATABASE_URL", link.url())]).await;
    }
    until("one speaks", async || system.db.count("oncepaid.claims where subject = 'chore:alerts'").await == 1).await;
    link.cut();
    assert_mentions(&texts(&chat, 1).await[0], &["Postgres is unreachable"]);
    link.restore();
    let told = texts(&chat, 2).await;
    assert_mentions(&told[1], &["cleared: Postgres"]);
    assert_eq!(told.len(), 2);
}

#[tokio::test]
async fn doctor_sends_a_test_and_tries_the_mail_login() {
    let (chat, mail) = (Receiver::start(), MailServer::start(Security::StartTls).await);
    let system: System = alerting(&chat).env("SMTP_URL", &mail.url("shop:hunter2@")).idle().start().await;
    mail.demand_password("another");
    let report = system.cli(&["doctor", "--test-alert", "--mail-login"]).await.expect_code(3).stdout;
    assert_mentions(&report, &["Sent a test to the url", "refused the login"]);
    assert_mentions(&texts(&chat, 1).await[0], &["This is a test"]);
    mail.demand_password("hunter2");
    assert_mentions(&system.cli(&["doctor", "--mail-login"]).await.stdout, &["takes our login"]);
}
