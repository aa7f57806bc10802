//! `/thanks` and `/recover`.

use futures_util::future::join_all;
use oncepaid_devkit::{System, assert_mentions, until};
use oncepaid_sim::{Checkout, Price};

use super::{checkout, key_of, shop};
use crate::console::browser::{Browser, ENTER};
use crate::effects::mail_server::{MailServer, Security};

fn thanks(system: &System, id: &str) -> String {
    format!("{}/thanks?session_id={id}", system.ingests[0].url)
}

async fn recover(system: &System, ingest: usize, address: &str) -> (u16, String) {
    let request = system.http.post(format!("{}/recover", system.ingests[ingest].url));
    let answer = request.body(format!("email={}", address.replace('+', "%2B"))).send().await.unwrap();
    (answer.status().as_u16(), answer.text().await.unwrap())
}

#[tokio::test]
async fn a_buyer_waits_reads_the_key_and_recovers_it_by_mail() {
    let (mail, browser) = tokio::join!(MailServer::start(Security::Plaintext), Browser::start());
    let system = shop().env("SMTP_URL", &mail.url("")).start().await;
    system.stripe.price(Price::one_time("price_123", 4900).name("Paint <b>Pro</b>"));
    // No webhook comes, and Stripe is slow.
    let sale = system.stripe.checkout(checkout().quantity(2));
    let slow_read = system.stripe.gate(&sale.id);
    browser.go(&thanks(&system, &sale.id)).await;
    browser.wait_for_text("main", "Confirming your payment").await;
    browser.photograph("pending").await;
    slow_read.open();
    let key = key_of(&system, &sale.id).await;
    for text in [&*key, "Paint <b>Pro</b>", "Help, Register", "98.00 USD"] {
        browser.wait_for_text("main", text).await;
    }
    browser.wait_for_text("header", "Shop").await;
    browser.photograph("fulfilled").await;

    browser.click("footer a").await;
    browser.wait_for_text("main", "Recover your keys").await;
    browser.photograph("recover").await;
    browser.type_in("#email", &format!("Ann@Example.com{ENTER}")).await;
    browser.wait_for_text("main", "Check your inbox").await;
    browser.photograph("sent").await;
    until("the receipt and the keys have come", async || mail.messages().len() == 2).await;
    let recovery =
        mail.messages().into_iter().find(|it| it["headers"]["subject"] == "Your license keys from Shop").unwrap();
    assert_mentions(recovery["text"].as_str().unwrap(), &[&key]);
    assert_mentions(recovery["html"].as_str().unwrap(), &[&key, "Paint &lt;b&gt;"]);
    assert_eq!(browser.complaints().await, serde_json::json!([]));
}

#[tokio::test]
async fn only_a_fresh_fulfilled_order_shows_its_key() {
    let (system, browser) = tokio::join!(shop().start(), Browser::start());
    let [refunded, disputed, old] = [(); 3].map(|()| system.stripe.checkout(checkout()));
    system.stripe.refund(&refunded.id);
    system.stripe.dispute(&disputed.id, "needs_response");
    system.deliver(&old.events).await;
    let key = key_of(&system, &old.id).await;
    let fresh = system.http.get(thanks(&system, &old.id)).send().await.unwrap();
    assert_eq!([&fresh.headers()["cache-control"], &fresh.headers()["referrer-policy"]], ["no-store", "no-referrer"]);
    assert_mentions(&fresh.text().await.unwrap(), &[&key]);
    system.db.execute("update oncepaid.order_records set fulfilled_at = now() - interval '25 hours'").await;

    let (debit, failed) = (system.stripe.checkout(checkout().unpaid()), system.stripe.checkout(checkout().unpaid()));
    system.stripe.fail(&failed.id);
    for (name, id, text) in [
        ("old", old.id, "no longer shows keys"),
        ("refunded", refunded.id, "no longer active"),
        ("disputed", disputed.id, "on hold"),
        ("debit", debit.id, "bank debit"),
        ("failed", failed.id, "did not go through"),
        ("held", system.stripe.checkout(Checkout::of("price_other")).id, "We have your payment"),
        ("unknown", "cs_test_madeup".into(), "cannot find"),
        ("placeholder", "{CHECKOUT_SESSION_ID}<script>".into(), "cannot find"),
    ] {
        browser.go(&thanks(&system, &id)).await;
        browser.wait_for_text("main", text).await;
        browser.photograph(name).await;
        let page = system.http.get(thanks(&system, &id)).send().await.unwrap().text().await.unwrap();
        assert!(!["DESK-", "/download", "<script"].iter().any(|secret| page.contains(secret)), "{name}: {page}");
    }
}

#[tokio::test]
async fn recovery_reveals_nothing_and_cannot_flood_an_inbox() {
    let system = shop().ingests(2).start().await;
    let (kept, refunded) = (system.buy(checkout()).await, system.buy(checkout()).await);
    let (key, dead) = (key_of(&system, &kept.id).await, key_of(&system, &refunded.id).await);
    system.deliver(&system.stripe.refund(&refunded.id).events).await;
    system.wait_for_status(&refunded.id, "revoked").await;
    assert_eq!(recover(&system, 0, "nobody").await.0, 400);

    let recoveries = "oncepaid.effects where type = 'keys.recovered'";
    let unknown = recover(&system, 0, "bob@example.com").await;
    for (round, expected) in [1, 2, 3, 3].into_iter().enumerate() {
        for answer in join_all((0..10).map(|n| recover(&system, n % 2, "ann@example.com"))).await {
            assert_eq!(answer, unknown);
        }
        // Each ingest does its anonymous work in turn, so this follows what those requests began.
        join_all([0, 1].map(|ingest| recover(&system, ingest, "bob@example.com"))).await;
        assert_eq!(system.db.count(recoveries).await, expected, "round {round}");
        system.db.execute("update oncepaid.effects set created_at = created_at - interval '16 minutes'").await;
    }
    let payload = system.db.value(&format!("select payload from {recoveries}")).await.to_string();
    assert!(payload.contains(&key) && !payload.contains(&dead), "{payload}");

    system.cli(&["erase", "ann@example.com", "--yes"]).await.success();
    assert_eq!(system.db.count("oncepaid.effects where payload ilike '%ann@%'").await, 0);
}

#[tokio::test]
async fn the_pages_are_off_unless_asked_for() {
    let system = shop().env("ONCEPAID_BUYER_PAGES", "").workers(0).start().await;
    assert_eq!(recover(&system, 0, "ann@example.com").await.0, 404);
    assert_eq!(system.http.get(thanks(&system, "cs_1")).send().await.unwrap().status(), 404);
}
