//! Stripe's failures, sorted into retry, snooze and held, and the fleet's share of Stripe's rate limit.

use std::time::Duration;

use oncepaid_devkit::{System, assert_mentions, until};
use oncepaid_sim::{Delivery, Fault, Format};

use super::{PACK, expect, pack};

#[tokio::test]
async fn a_passing_failure_spends_an_attempt_and_throttling_spends_none() {
    let system = System::start(PACK).await;
    let mut orders = Vec::new();
    for (fault, retries) in [(Fault::Status(500), 1), (Fault::Truncate, 1), (Fault::Status(429), 0)] {
        let sale = system.stripe.checkout(pack("ann"));
        system.stripe.inject(fault.on(&sale.id).times(1));
        system.stripe.deliver_with(&system.endpoint(), &sale.events, Delivery::in_format(Format::Thin)).await;
        orders.push((sale.id, retries));
    }
    for (order, retries) in orders {
        expect(&system, &order, "fulfilled").await;
        let attempts = format!("oncepaid.attempts where subject = '{order}' and outcome = 'retry'");
        assert_eq!((system.stripe.calls(&order), system.db.count(&attempts).await), (2, retries));
    }
    assert_eq!(system.balance("ann").await, 300);
}

#[tokio::test]
async fn a_job_that_fails_for_three_days_is_held_and_can_be_replayed() {
    let system = System::start(PACK).await;
    system.stripe.inject(Fault::Status(503));
    let sale = system.buy(pack("ann")).await;
    system.fail_for_days(&sale.id).await;
    let job = system.wait_for_job("run_at is null").await;
    assert_mentions(job["reason"].as_str().unwrap(), &["503", "replay"]);
    assert_mentions(&system.cli(&["jobs"]).await.text(), &[job["reason_code"].as_str().unwrap()]);

    system.stripe.heal();
    system.cli(&["replay", "--held", "--yes"]).await.success();
    expect(&system, &sale.id, "fulfilled").await;
    assert_eq!(system.db.count("oncepaid.jobs").await, 0);
}

#[tokio::test]
async fn a_session_that_stripe_does_not_have_is_held_with_the_remedy() {
    let system = System::start(PACK).await;
    let session = serde_json::json!({"id": "cs_test_elsewhere", "object": "checkout.session"});
    system.deliver(&[system.stripe.emit("checkout.session.completed", session)]).await;
    let order = system.wait_for_status("cs_test_elsewhere", "held").await;
    assert_mentions(order["reason"].as_str().unwrap(), &["STRIPE_SECRET_KEY", "replay"]);
}

#[tokio::test]
async fn a_refused_key_is_probed_not_hammered_and_work_resumes_by_itself() {
    let with_refusal = async |status| {
        let mut system = System::start(PACK).await;
        system.stripe.inject(Fault::Status(status));
        system.buy(pack("ann")).await;
        let job = system.wait_for_job("reason_code = 'stripe_key_refused'").await;
        assert_mentions(job["reason"].as_str().unwrap(), &["STRIPE_SECRET_KEY"]);
        system.stripe.take_requests();
        for _ in 0..29 {
            system.buy(pack("ann")).await;
        }
        let waiting = "oncepaid.jobs where reason_code = 'stripe_key_refused' and failures = 0 and run_at is not null";
        until("all are waiting", async || system.db.count(waiting).await == 30).await;
        assert!(system.stripe.requests().len() < 15, "{:#?}", system.stripe.requests());

        system.stripe.heal();
        until("all are served", async || system.balance("ann").await == 3000).await;
        assert!(system.workers[0].is_running());
    };
    tokio::join!(with_refusal(401), with_refusal(403));
}

#[tokio::test]
async fn three_workers_together_keep_within_the_stripe_budget() {
    const BUDGET: usize = 20;
    let shop = System::builder().config(PACK).env("ONCEPAID_STRIPE_RPS", &BUDGET.to_string());
    let system = shop.workers(3).start().await;
    for _ in 0..70 {
        system.stripe.checkout(pack("ann"));
    }
    // A thin event has no creation time to list by, so each costs a call.
    system
        .stripe
        .deliver_with(&system.endpoint(), &system.stripe.take_events(), Delivery::in_format(Format::Thin))
        .await;
    until("all are served", async || system.balance("ann").await == 7000).await;

    let mut times: Vec<_> = system.stripe.requests().iter().map(|request| request.at).collect();
    times.sort();
    let within_a_second =
        |first: usize| times.partition_point(|at| *at < times[first] + Duration::from_secs(1)) - first;
    let busiest = (0..times.len()).map(within_a_second).max().unwrap();
    assert!(times.len() >= 70 && busiest <= BUDGET * 5 / 4, "{busiest} in a second, of {}", times.len());
}
