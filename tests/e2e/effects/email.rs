//! The buyer's email, through a real SMTP server.

use oncepaid_devkit::{Builder, System, assert_mentions, until};
use oncepaid_sim::{Checkout, Price};
use serde_json::{Value, json};

use super::mail_server::{MailServer, Security};

const CONFIG: &str = r#"
[[product]]
price = "price_app"
license = { prefix = "APP" }
download_url = "https://example.com/get?file=app&v=2"
message = "Enter the key under Help."

[email]
from = "Café Shop <shop@example.com>"
reply_to = "help@example.com"
"#;

fn shop(smtp_url: &str) -> Builder {
    System::builder().config(CONFIG).env("SMTP_URL", smtp_url)
}

async fn sell(system: &System, address: &str) -> String {
    system.buy(Checkout::of("price_app").email(address)).await.id
}

fn part<'a>(message: &'a Value, name: &str) -> &'a str {
    message[name].as_str().unwrap()
}

#[tokio::test]
async fn an_order_gets_one_message_with_its_keys_links_and_amounts() {
    let mail = MailServer::start(Security::StartTls).await;
    mail.demand_password("p@ss/word");
    let system = shop(&mail.url("shop%40example.com:p%40ss%2Fword@")).start().await;
    system.stripe.price(Price::one_time("price_app", 1500).currency("jpy").name("<script>alert(1)</script> Ünï"));
    let sale = system.buy(Checkout::of("price_app").quantity(2).email("ann@example.com")).await;
    system.deliver(&[system.stripe.emit_about("checkout.session.async_payment_succeeded", &sale.id)]).await;

    let message = mail.message_to("ann@example.com").await;
    assert_eq!(message["encrypted"], true);
    assert_eq!(mail.logins(), [json!({"login": "shop@example.com", "accepted": true})]);
    assert_eq!(message["headers"]["subject"], "Your order from Café Shop");
    assert_eq!(message["headers"]["reply-to"], "help@example.com");
    let keys = system.db.column("select key from oncepaid.licenses").await;
    let [first, second] = [0, 1].map(|unit| keys[unit].as_str().unwrap());
    for body in [part(&message, "text"), part(&message, "html")] {
        assert_mentions(body, &[first, second, "3,000 JPY", "Enter the key under Help.", "Ünï", &sale.id]);
    }
    assert_mentions(part(&message, "text"), &["https://example.com/get?file=app&v=2", "<script>"]);
    assert_mentions(part(&message, "html"), &["get?file=app&amp;v=2\"", "&lt;script&gt;"]);
    assert!(!part(&message, "html").contains("<script>"));

    system.deliver(&system.stripe.refund(&sale.id).events).await;
    system.wait_for_status(&sale.id, "revoked").await;
    system.until_idle().await;
    assert_eq!(mail.messages().len(), 1);

    system.cli(&["redeliver", &sale.id, "--yes"]).await.success();
    until("the email comes again", async || mail.messages().len() == 2).await;
    let key = system.db.value("select key from oncepaid.effects").await;
    for message in mail.messages() {
        assert_eq!(message["headers"]["message-id"], format!("<{}@example.com>", key.as_str().unwrap()));
    }
}

#[tokio::test]
async fn a_permanent_refusal_or_a_missing_address_holds_that_email_only() {
    let mail = MailServer::start(Security::Tls).await;
    let system = shop(&mail.url("")).start().await;
    let mistyped = sell(&system, "unknown@example.com").await;
    let anonymous = system.buy(Checkout::of("price_app")).await.id;
    let injected = sell(&system, "eve@example.com\r\nBcc: spy@example.com").await;
    sell(&system, "greylisted@example.com").await;
    sell(&system, "ann@example.com").await;

    assert_eq!(mail.message_to("ann@example.com").await["encrypted"], true);
    mail.message_to("greylisted@example.com").await;
    for (order, code) in [(&mistyped, "email_refused"), (&anonymous, "no_address"), (&injected, "no_address")] {
        let job = system.wait_for_job(&format!("subject = 'email/{order}' and run_at is null")).await;
        assert_eq!(job["reason_code"], code);
        assert_mentions(job["reason"].as_str().unwrap(), &[&format!("oncepaid redeliver {order} --to")]);
        assert_eq!(system.order(order).await["status"], "fulfilled");
    }
    assert!(!system.logs().contains("unknown@example.com"), "buyers' addresses stay out of the log");

    system.cli(&["redeliver", &mistyped, "--to", "bob@example.com", "--yes"]).await.success();
    assert_mentions(part(&mail.message_to("bob@example.com").await, "text"), &[&mistyped]);
    system.until_idle().await;
    assert_eq!((mail.messages().len(), system.db.count("oncepaid.jobs").await), (3, 2));
}

#[tokio::test]
async fn a_refused_login_is_waited_out_without_hammering_the_server() {
    let mail = MailServer::start(Security::StartTls).await;
    mail.demand_password("another");
    let system = shop(&mail.url("shop:hunter2@")).start().await;
    let waiting = "reason_code = 'smtp_login_refused' and run_at is not null and failures = 0";
    sell(&system, "first@example.com").await;
    system.wait_for_job(waiting).await;
    for _ in 0..10 {
        sell(&system, "later@example.com").await;
    }
    until("all are waiting", async || system.db.count(&format!("oncepaid.jobs where {waiting}")).await == 11).await;
    assert!(mail.logins().len() < 5, "{:?}", mail.logins());
    let status = system.cli(&["status", "--check"]).await.expect_code(3).stdout;
    assert!(status.contains("11 deliveries are retrying (smtp_login_refused: email)"), "{status}");

    mail.demand_password("hunter2");
    until("the emails resume", async || mail.messages().len() == 11).await;
    assert!(!system.logs().contains("hunter2"));
}

#[tokio::test]
async fn a_550_for_a_quota_is_retried_under_headers_that_providers_keep() {
    let mail = MailServer::start(Security::Plaintext).await;
    let system = shop(&mail.url("")).start().await;
    sell(&system, "limited@example.com").await;
    let headers = &mail.message_to("limited@example.com").await["headers"];
    assert_eq!(headers["x-pm-keepid"], "true");
    assert!(part(headers, "message-id").contains(part(headers, "resend-idempotency-key")));
    assert_eq!(system.db.count("oncepaid.effect_answers where status = 550").await, 1);
}

#[tokio::test]
async fn nothing_is_sent_to_a_server_that_lacks_tls_or_a_trusted_certificate() {
    let (plain, untrusted) =
        tokio::join!(MailServer::start(Security::Plaintext), MailServer::start(Security::StartTls));
    let mut system = shop("").workers(0).start().await;
    for (mail, cause) in [(&plain, "STARTTLS"), (&untrusted, "certificate")] {
        let url = format!("smtp://shop:hunter2@127.0.0.1:{}?tls=required", mail.port);
        system.start_worker(&[("SMTP_URL", &url)]).await;
        let order = sell(&system, "ann@example.com").await;
        system.wait_for_job(&format!("subject = 'email/{order}' and reason like '%{cause}%' and failures > 0")).await;
        assert_eq!((mail.logins().len(), mail.messages().len()), (0, 0));
        system.workers.pop().unwrap().terminate().await;
    }
}

#[tokio::test]
async fn the_sellers_templates_are_found_beside_the_config_and_keep_buyer_text_as_text() {
    let mail = MailServer::start(Security::Plaintext).await;
    let mut system = shop(&mail.url("")).workers(0).start().await;
    std::fs::create_dir(system.dir().join("shop")).unwrap();
    let own = "subject = 'For {{ order.metadata.name }}'\ntext_template = 'mail.txt'\nhtml_template = 'mail.tpl'";
    system.write_file("shop/oncepaid.toml", &format!("{CONFIG}{own}"));
    system.write_file("shop/mail.txt", "{{ order.amount_total | money(order.currency) }}");
    system.write_file("shop/mail.tpl", "<p>{{ order.metadata.name }}</p>");
    system.start_worker(&[("ONCEPAID_CONFIG", "shop/oncepaid.toml")]).await;

    let name = "<b>{{ 1 + 1 }}\r\nBcc: spy@example.com";
    system.buy(Checkout::of("price_app").email("ann@example.com").metadata("name", name)).await;
    let nameless = sell(&system, "bob@example.com").await;

    let message = mail.message_to("ann@example.com").await;
    assert_eq!(message["headers"]["subject"], "For <b>{{ 1 + 1 }} Bcc: spy@example.com");
    assert_eq!(message["headers"]["bcc"], Value::Null);
    assert_eq!(part(&message, "text").trim(), "10.00 USD");
    assert_mentions(part(&message, "html"), &["<p>&lt;b&gt;{{ 1 + 1 }}"]);
    system.wait_for_job(&format!("subject = 'email/{nameless}' and reason_code = 'email_template'")).await;
}
