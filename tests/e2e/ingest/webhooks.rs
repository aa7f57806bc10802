//! What a delivery stores, and what a rejected one leaves behind.

use futures_util::future::join_all;
use oncepaid_devkit::{Receiver, System, WEBHOOK_SECRET, send, until};
use oncepaid_sim::{Checkout, Format, sign};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{event, ingest_only, stall_writes};

fn with_header(system: &System, path: &str, header: &str, body: &str) -> RequestBuilder {
    system
        .http
        .post(format!("{}{path}", system.ingests[0].url))
        .header("stripe-signature", header)
        .body(body.to_owned())
}

#[tokio::test]
async fn an_event_is_stored_with_its_job_and_announced() {
    let system = ingest_only().await;
    let sale = system.buy(Checkout::of("price_pack")).await;

    let events = system.db.rows("select id, type from oncepaid.events").await;
    assert_eq!(events, [json!({"id": sale.event().id, "type": "checkout.session.completed"})]);
    let jobs = system.db.rows("select lane, subject, event_id from oncepaid.jobs").await;
    assert_eq!(jobs, [json!({"lane": "sessions", "subject": sale.id, "event_id": sale.event().id})]);
    let is_announced = async || system.queues().await.inspect("payments").await.is_ok_and(|q| q.message_count() == 1);
    until("the job is announced", is_announced).await;
    assert!(system.logs().contains(&sale.event().id) && system.logs().contains(&sale.id));
}

#[tokio::test]
async fn racing_copies_on_two_ingests_make_one_event_and_one_job_each() {
    let system = System::builder().ingests(2).workers(0).start().await;
    let deliveries = (0..200).map(|n| {
        // Each ingest meets the events in the opposite order, which would deadlock unsorted batches.
        let body = event(&format!("evt_{}", if n % 2 == 0 { n / 2 % 20 } else { 19 - n / 2 % 20 }));
        let request = system.http.post(format!("{}/webhooks/stripe", system.ingests[n % 2].url));
        send(request.header("stripe-signature", sign(WEBHOOK_SECRET, system.stripe.now(), body.as_bytes())).body(body))
    });
    let answers = join_all(deliveries).await;

    assert!(answers.iter().all(|(status, _)| *status == 200));
    assert_eq!(answers.iter().filter(|(_, body)| body["repeat"] == false).count(), 20);
    assert_eq!(system.db.count("oncepaid.events").await, 20);
    assert_eq!(system.db.count("oncepaid.jobs").await, 20);
    assert_eq!(system.db.count("oncepaid.event_repeats").await, 180);
}

#[tokio::test]
async fn events_that_are_stored_together_each_keep_their_own_body() {
    let app = Receiver::start();
    let system = System::start(&app.hook("app", &["stripe:customer.created"])).await;
    let event = |n: usize, note: &str| json!({"id": format!("evt_{n}"), "type": "customer.created", "note": note});
    // Some are larger than a bundle, and some are repeats of what an earlier bundle holds.
    let events: Vec<Value> = (0..60).map(|n| event(n, &format!("é{n}").repeat([0, 9, 900, 90_000][n % 4]))).collect();
    let post = async |event: &Value| assert_eq!(send(system.webhook(event.to_string())).await.0, 200);
    join_all(events[..10].iter().map(post)).await;

    let stall = stall_writes(&system).await;
    let sent = [&events[10..], &Vec::from_iter((0..10).map(|n| event(n, "changed")))].concat();
    tokio::join!(join_all(sent.iter().map(post)), async {
        system.db.until_blocked(1).await;
        drop(stall);
    });

    system.until_idle().await;
    let told: Vec<Value> = app.calls().iter().map(|call| call.json()["data"].take()).collect();
    assert!(told.len() == 60 && events.iter().all(|event| told.contains(event)));
    assert!(system.db.count("oncepaid.event_bundles where cardinality(event_ids) > 1").await > 0);
    assert_eq!(system.db.count("oncepaid.kept_events").await, 60);
}

#[tokio::test]
async fn an_event_is_not_stored_without_its_job() {
    let system = ingest_only().await;
    system.db.execute("alter table oncepaid.jobs add constraint refuse check (false)").await;
    assert_eq!(send(system.webhook(event("evt_1"))).await.0, 503);
    assert_eq!(system.db.count("oncepaid.events").await, 0);

    system.db.execute("alter table oncepaid.jobs drop constraint refuse").await;
    assert_eq!(send(system.webhook(event("evt_1"))).await, (200, json!({"received": true, "repeat": false})));
    assert_eq!(system.db.count("oncepaid.jobs").await, 1);
}

#[tokio::test]
async fn a_rejection_stores_nothing_and_its_log_line_names_the_cause() {
    let system = ingest_only().await;
    let (body, now) = (event("evt_1"), system.stripe.now());
    let for_another_body = format!("{},payload=00000000", sign(WEBHOOK_SECRET, now, b"{}"));
    for (header, code, cause) in [
        (sign("whsec_other", now, body.as_bytes()), "wrong_secret", "wrong secret"),
        (sign(WEBHOOK_SECRET, now - 600, body.as_bytes()), "stale_signature", "clock"),
        (for_another_body, "changed_body", "body was changed"),
        ("t=,v1=".into(), "malformed_signature", "not Stripe"),
    ] {
        let (status, problem) = send(with_header(&system, "/webhooks/stripe", &header, &body)).await;
        assert_eq!((status, &problem["code"]), (400, &json!(code)));
        assert!(system.logs().lines().any(|line| line.contains(code) && line.contains(cause)), "{code}");
    }
    assert_eq!(send(system.webhook(r#"{"type":"no.id"}"#)).await.1["code"], "not_an_event");
    assert_eq!(system.db.count("oncepaid.events").await + system.db.count("oncepaid.jobs").await, 0);
    assert!(!system.logs().contains(WEBHOOK_SECRET));
}

#[tokio::test]
async fn each_listed_secret_works_with_or_without_a_trailing_slash() {
    let system = System::builder().workers(0).env("STRIPE_WEBHOOK_SECRET", " whsec_old ,\nwhsec_new,\n").start().await;
    for (secret, path) in [("whsec_old", "/webhooks/stripe"), ("whsec_new", "/webhooks/stripe/")] {
        let body = event(secret);
        let header = sign(secret, system.stripe.now(), body.as_bytes());
        assert_eq!(send(with_header(&system, path, &header, &body)).await.0, 200, "{path}");
    }
    assert_eq!(system.db.count("oncepaid.events").await, 2);
}

#[tokio::test]
async fn an_authentic_event_is_never_refused_for_its_content() {
    let system = ingest_only().await;
    let sale = system.stripe.checkout(Checkout::of("price_pack").metadata("note", "a\0b"));
    let nested = "[".repeat(50_000) + &"]".repeat(50_000);
    let bodies = [
        system.stripe.payload(sale.event(), Format::Snapshot),
        system.stripe.payload(sale.event(), Format::Thin),
        br#"{"id":"evt_\u0000","type":"invoice.paid","account":"\u0000","data":{"object":{"id":"in_\u0000"}}}"#.into(),
        br#"{"id":"evt_odd","type":"invoice.paid","created":1e99,"livemode":"yes","data":[]}"#.into(),
        format!(r#"{{"id":"evt_deep","type":"new.type","data":{{"object":{{"lines":{nested}}}}}}}"#).into(),
    ];
    for body in &bodies {
        assert_eq!(send(system.webhook(body.clone())).await.0, 200);
    }
    assert_eq!(system.db.count("oncepaid.jobs").await, bodies.len() as u64);
    assert_eq!(system.db.count(&format!("oncepaid.jobs where subject = '{}'", sale.id)).await, 2);
}

#[tokio::test]
async fn a_wrong_path_or_method_gets_a_problem_that_names_the_right_one() {
    let system = ingest_only().await;
    let response = system.api(Method::GET, "/webhooks/stripe").send().await.unwrap();
    assert_eq!(response.status(), 405);
    assert_eq!(response.headers()["allow"], "POST");
    assert_eq!(response.headers()["content-type"], "application/problem+json");
    let (status, problem) = system.post("/webhook", &Value::Null).await;
    assert_eq!((status, &problem["status"]), (404, &json!(404)));
    assert!(problem["detail"].as_str().unwrap().contains("/webhooks/stripe"));
}

#[tokio::test]
async fn metrics_count_each_outcome_and_stay_off_the_public_port() {
    let system = ingest_only().await;
    for body in [event("evt_1"), event("evt_1"), event("evt_2"), "[]".into()] {
        send(system.webhook(body)).await;
    }
    system.get("/v1/users/u_1").await;

    let metrics = system.ingests[0].metrics().await;
    for line in [
        r#"oncepaid_webhooks_total{outcome="new"} 2"#,
        r#"oncepaid_webhooks_total{outcome="repeat"} 1"#,
        r#"oncepaid_webhooks_total{outcome="rejected"} 1"#,
        r#"oncepaid_webhooks_total{outcome="unavailable"} 0"#,
        r#"oncepaid_webhook_rejections_total{reason="not_an_event"} 1"#,
        r#"oncepaid_api_requests_total{route="user",status="200"} 1"#,
        "oncepaid_webhook_answer_seconds_count 4",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in\n{metrics}");
    }
    assert_eq!(system.get("/metrics").await.0, 404);
}
