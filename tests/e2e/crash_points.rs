//! A process dies at each boundary of an order's way, and after a restart there is one grant and no lost effect.

use std::collections::HashSet;

use futures_util::future::join_all;
use oncepaid_devkit::{Receiver, Service, System};
use oncepaid_sim::Checkout;

#[tokio::test]
async fn ingest_may_die_at_any_point() {
    let points = ["ingest.before_commit", "ingest.after_commit", "queue.before_publish", "queue.after_publish"];
    join_all(points.map(async |point| {
        let (mut system, receiver) = shop().await;
        system.start_ingest(&[("ONCEPAID_CRASH_AT", point)]).await;
        let sale = system.stripe.checkout(Checkout::of("price_pack").user("u_1"));
        let answer = system.try_deliver(sale.event()).await;
        expect_crash(&mut system.ingests[0], point).await;

        let stored = u64::from(point != "ingest.before_commit");
        assert_eq!(system.db.count("oncepaid.events").await, stored, "{point}");
        assert_eq!(system.db.count("oncepaid.jobs").await, stored, "{point}: an event is stored with its job");
        if answer != Some(200) {
            system.ingests[0].restart().await;
            system.deliver(&sale.events).await;
        }
        system.start_worker(&[]).await;
        expect_one_grant(&system, &receiver, &sale.id, point).await;
        assert_eq!(receiver.calls().len(), 1, "{point}");
    }))
    .await;
}

#[tokio::test]
async fn a_worker_may_die_at_any_point_of_an_order() {
    let points = [
        "queue.before_ack",
        "queue.after_ack",
        "before_claim",
        "after_claim",
        "before_stripe_read",
        "after_stripe_read",
        "before_order_write",
        "after_order_commit",
    ];
    join_all(points.map(crash_worker_at)).await;
}

#[tokio::test]
async fn an_effect_repeats_only_after_a_death_between_its_send_and_its_record() {
    let points = ["effect.before_send", "effect.after_send", "effect.before_record", "effect.after_record"];
    assert_eq!(join_all(points.map(crash_worker_at)).await, [1, 2, 2, 1]);
}

/// Gives the number of calls that the receiver got.
async fn crash_worker_at(point: &str) -> usize {
    let (mut system, receiver) = shop().await;
    system.start_ingest(&[]).await;
    let sale = system.buy(Checkout::of("price_pack").user("u_1")).await;
    system.workers.push(system.spawn_worker(&[("ONCEPAID_CRASH_AT", point)]));
    expect_crash(&mut system.workers[0], point).await;

    system.workers[0].restart().await;
    expect_one_grant(&system, &receiver, &sale.id, point).await;
    receiver.calls().len()
}

async fn shop() -> (System, Receiver) {
    let receiver = Receiver::start();
    let builder = System::builder().config("[[product]]\nprice = 'price_pack'\ncredits = 100");
    (builder.config(&receiver.hook("app", &["order.fulfilled"])).idle().start().await, receiver)
}

async fn expect_crash(service: &mut Service, point: &str) {
    assert!(!service.exited().await.success());
    assert!(service.log().contains(&format!("crashing at {point}")), "{point}: it died otherwise:\n{}", service.log());
}

async fn expect_one_grant(system: &System, receiver: &Receiver, order: &str, point: &str) {
    system.wait_for_status(order, "fulfilled").await;
    system.until_idle().await;
    assert_eq!(system.credit_entries(order).await, [100], "{point}");
    assert_eq!(system.balance("u_1").await, 100, "{point}");
    let calls = receiver.wait_for_accepted(1).await;
    let distinct: HashSet<_> = calls.iter().map(|call| (call.key(), &call.body)).collect();
    assert_eq!(distinct.len(), 1, "{point}: a repeat has the same key and body");
    assert_eq!(calls[0].json()["data"]["id"], order, "{point}");
}
