//! Work that is huge, unknown, unwanted or endless.

use oncepaid_devkit::{Answer, CLI, PATIENCE, Receiver, assert_mentions, send, until, until_within};
use serde_json::json;

use super::{PACK, sell, serve_one, shop};

// The peak is read from /proc.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_backlog_of_large_events_is_worked_in_bounded_memory() {
    let receiver = Receiver::start();
    let mut system = shop().config(&receiver.hook("app", &["stripe:thing.made"])).workers(0).start().await;
    let padding = "x".repeat(1 << 20);
    for n in 0..60 {
        let event = format!(
            r#"{{"id":"evt_{n}","type":"thing.made","data":{{"object":{{"id":"th_{n}","text":"{padding}"}}}}}}"#
        );
        assert_eq!(send(system.webhook(event)).await.0, 200);
    }
    system.start_worker(&[]).await;
    // A debug build is slow at this much JSON.
    until_within(5 * PATIENCE, "all are delivered", async || receiver.accepted().len() >= 60).await;
    assert!(receiver.accepted().iter().all(|call| call.body.len() > padding.len()));
    let peak = system.workers[0].peak_mib();
    assert!(peak < 120.0, "{peak} MiB: all 60 at once take several copies of each");
}

#[tokio::test]
async fn another_versions_job_is_held_and_its_batch_goes_on() {
    let mut system = shop().workers(0).start().await;
    let unknown = "insert into oncepaid.jobs (lane, kind, subject, source) values
        ('sessions', 'hologram', 'ho_1', 'webhook'), ('sessions', 'session', 'cs_1', 'oracle'), ('warp', 'hologram', 'ho_2', 'webhook')";
    system.db.execute(unknown).await;
    let order = sell(&system, "ann").await;
    system.start_worker(&[]).await;
    system.wait_for_status(&order, "fulfilled").await;
    until("all are held", async || {
        system.db.count("oncepaid.jobs where reason_code = 'unknown_job' and run_at is null").await == 3
    })
    .await;
    assert_mentions(&system.cli(&["status"]).await.success().stdout, &["3 jobs held (unknown_job)"]);
    assert_mentions(&system.cli(&["jobs"]).await.success().stdout, &["ho_1", "cs_1", "ho_2"]);
}

#[tokio::test]
async fn a_list_that_does_not_advance_is_an_error() {
    let (system, stripe) = (shop().idle().start().await, Receiver::start());
    stripe.answer(Answer::status(200).body(json!({"object": "list", "data": [], "has_more": true}).to_string()));
    let output =
        system.run(CLI, &["reconcile", "--since", "1h", "--yes"], &[("STRIPE_API_BASE", stripe.url())], "").await;
    assert_mentions(&output.expect_code(1).stderr, &["does not advance"]);
}

#[tokio::test]
async fn a_removed_hooks_deliveries_need_attention_and_resume_when_it_is_back() {
    let receiver = Receiver::start();
    receiver.answer(Answer::status(500));
    let hook = receiver.hook("app", &["order.fulfilled"]);
    let mut system = shop().config(&hook).start().await;
    serve_one(&system, "ann").await;
    system.workers.pop().unwrap().terminate().await;

    system.write_config(PACK);
    system.start_worker(&[]).await;
    system.wait_for_job("reason_code = 'hook_missing' and run_at is null").await;
    assert_mentions(
        &system.cli(&["status", "--check"]).await.expect_code(3).stdout,
        &["1 delivery is held (hook_missing: app)"],
    );

    receiver.answer(Answer::status(200));
    system.write_config(&format!("{PACK}{hook}"));
    system.start_worker(&[]).await;
    receiver.wait_for_accepted(1).await;
}

#[tokio::test]
async fn retry_after_pauses_the_whole_hook() {
    let receiver = Receiver::start();
    receiver.answer(Answer::status(429).header("retry-after", "3600"));
    let system = shop().config(&receiver.hook("app", &["order.fulfilled"])).start().await;
    let in_an_hour =
        "oncepaid.jobs where run_at between now() + interval '40 minutes' and now() + interval '80 minutes'";
    for waiting in 1..=2 {
        serve_one(&system, "ann").await;
        until("it is put off", async || system.db.count(in_an_hour).await == waiting).await;
    }
    assert_eq!(receiver.calls().len(), 1);
}

#[tokio::test]
async fn a_410_stops_the_hook_until_it_is_replayed() {
    let receiver = Receiver::start();
    receiver.answer(Answer::status(410));
    let system = shop().config(&receiver.hook("app", &["order.fulfilled"])).start().await;
    for held in 1..=3 {
        serve_one(&system, "ann").await;
        until("it is held", async || system.db.count("oncepaid.jobs where reason_code = 'hook_gone'").await == held)
            .await;
    }
    assert_eq!(receiver.calls().len(), 1);

    receiver.answer(Answer::status(200));
    system.cli(&["replay", "--held", "--reason", "hook_gone", "--yes"]).await.success();
    assert_eq!(receiver.wait_for_accepted(3).await.len(), 3);
}
