//! OTLP traces, from the webhook to its grant.

use oncepaid_devkit::{Answer, Receiver, System, send, until};
use oncepaid_sim::Checkout;
use serde_json::{Value, json};

const CATALOG: &str = "[[product]]\nprice = 'price_pack'\ncredits = 100";
/// From `printf evt_traced | sha256sum | cut -c 1-32`, as the manual has it.
const TRACE_ID: &str = "0e66153cd77bfe8bcc40aa16346f4811";

async fn traced_to(collector: &Receiver) -> System {
    let builder = System::builder().config(CATALOG).env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url());
    builder.env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20abc==, x-team=shop").start().await
}

fn spans_of(collector: &Receiver, service: &str) -> Vec<Value> {
    let resources = collector.calls().into_iter().map(|call| call.json()["resourceSpans"][0].take());
    resources
        .filter(|resource| resource["resource"]["attributes"][0]["value"]["stringValue"] == service)
        .flat_map(|resource| resource["scopeSpans"][0]["spans"].as_array().unwrap().clone())
        .collect()
}

#[tokio::test]
async fn the_workers_span_joins_the_webhooks_and_both_are_sent_by_shutdown() {
    let collector = Receiver::start();
    let mut system = traced_to(&collector).await;
    let sale = system.stripe.checkout(Checkout::of("price_pack").user("u_1"));
    let event = json!({"id": "evt_traced", "type": "checkout.session.completed", "data": {"object": {"id": sale.id}}});
    for _ in 0..2 {
        assert_eq!(send(system.webhook(event.to_string())).await.0, 200);
    }
    system.wait_for_status(&sale.id, "fulfilled").await;
    for service in system.services() {
        assert!(service.terminate().await.success());
    }

    let [webhook] = &spans_of(&collector, "oncepaid-ingest")[..] else { panic!("a repeat is no second root") };
    let grant = spans_of(&collector, "oncepaid-worker").pop().expect("the worker's span");
    assert_eq!([&webhook["traceId"], &grant["traceId"]], [TRACE_ID; 2]);
    assert_eq!(grant["parentSpanId"], webhook["spanId"]);
    assert!(grant["attributes"].to_string().contains(&sale.id));
    assert!(collector.calls().iter().all(|call| call.headers["authorization"] == "Basic abc=="));
}

#[tokio::test]
async fn a_hung_collector_stops_neither_payments_nor_shutdown() {
    let collector = Receiver::start();
    collector.answer(Answer::hang());
    let mut system = traced_to(&collector).await;
    system.buy(Checkout::of("price_pack").user("u_1")).await;
    collector.wait_for_calls(2).await;

    let sale = system.buy(Checkout::of("price_pack").user("u_1")).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
    until("the loss is logged", async || system.logs().contains("dropped traces")).await;
    assert!(system.ingests[0].terminate().await.success());
}
