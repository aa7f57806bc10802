//! `check`, against endpoints on loopback.

use std::time::Duration;

use futures_util::future::join_all;
use oncepaid_devkit::{Answer, CLI, Receiver, System, free_port};

use super::{assert_mentions, each, json, problems};

#[tokio::test]
async fn it_follows_a_signed_event_through_oncepaid() {
    let system = System::start("").await;
    let url = format!("{}/webhooks/stripe", system.ingests[0].url);
    json(&system, 0, &["check", &url]).await;
    assert_eq!(system.db.count("oncepaid.events").await, 0);

    let report = json(&system, 0, &["check", &url, "--signed"]).await;
    let checks = ["unsigned", "wrong_signature", "signed", "repeat", "speed", "recorded", "worker"];
    assert_eq!(
        (each(&report["findings"], "check"), each(&report["findings"], "level")),
        (checks.into(), vec!["ok"; 7])
    );
    assert_eq!((system.db.count("oncepaid.events").await, system.db.count("oncepaid.orders").await), (1, 0));

    let wrong = system.run(CLI, &["check", &url, "--signed"], &[("STRIPE_WEBHOOK_SECRET", "whsec_other")], "").await;
    assert_mentions(&wrong.expect_code(3).stdout, &["refused a signed event", "STRIPE_WEBHOOK_SECRET"]);
}

#[tokio::test]
async fn it_names_each_fault_of_another_endpoint() {
    let system = System::builder().unmigrated().start().await;
    let answer = Answer::status;
    let cases: [(Answer, &[&str]); 13] = [
        (answer(400), &[]),
        (answer(401).body("Invalid signature"), &[]),
        (answer(200), &["unsigned", "wrong_signature"]),
        (answer(308).header("location", "/hook/"), &["redirect"]),
        (answer(302).header("location", "/login?next=/hook"), &["login_wall"]),
        (answer(401).header("www-authenticate", "Basic"), &["login_wall"]),
        (answer(401).body(r#"{"msg":"Missing authorization header"}"#), &["login_wall"]),
        (answer(200).body("<html><form>Sign in</form></html>"), &["login_wall"]),
        (answer(403), &["login_wall"]),
        (answer(404), &["not_found"]),
        (answer(502), &["server_error"]),
        (answer(400).after(Duration::from_millis(3100)), &["slow"]),
        (Answer::hang(), &["timeout"]),
    ];
    join_all(cases.map(async |(answer, expected)| {
        let endpoint = Receiver::start();
        endpoint.answer(answer.clone());
        let report = json(&system, if expected.is_empty() { 0 } else { 3 }, &["check", endpoint.url()]).await;
        assert_eq!(problems(&report), expected, "{answer:?}");
        assert!(endpoint.calls().len() <= 2, "few requests, and no redirect followed");
    }))
    .await;

    let lax = Receiver::start();
    lax.answer_with(move |call| answer(if call.headers.contains_key("stripe-signature") { 200 } else { 400 }));
    assert_eq!(problems(&json(&system, 3, &["check", lax.url()]).await), ["wrong_signature"]);
    let closed = format!("http://127.0.0.1:{}/hook", free_port());
    assert_eq!(problems(&json(&system, 3, &["check", &closed]).await), ["unreachable"]);
}
