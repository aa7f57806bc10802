//! The simulator keeps to Stripe's documented behaviour, which the other tests take for granted.

use std::time::Duration;

use oncepaid_sim::{Checkout, Delivery, Endpoint, Fault, Format, Limits, Proration, Sim, sign};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

fn client() -> Client {
    Client::builder().tls_certs_only([]).no_proxy().build().unwrap()
}

fn get(sim: &Sim, path: &str) -> RequestBuilder {
    client().get(format!("{}{path}", sim.url())).bearer_auth(sim.key())
}

fn refund(sim: &Sim, payment_intent: &str, amount: &str) -> RequestBuilder {
    let request = client().post(format!("{}/v1/refunds", sim.url())).bearer_auth(sim.key());
    request.header("Idempotency-Key", "key").form(&[("payment_intent", payment_intent), ("amount", amount)])
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

fn column(objects: &Value, field: &str) -> Value {
    objects.as_array().unwrap().iter().map(|object| object[field].clone()).collect()
}

#[test]
fn line_items_need_expanding_and_then_paging() {
    let sim = Sim::offline();
    let sale = sim.checkout((0..25).fold(Checkout::new(), |spec, n| spec.item(&format!("price_{n}"), 1)));
    let path = format!("/v1/checkout/sessions/{}", sale.id);
    assert_eq!(sim.get(&path).get("line_items"), None);

    let session =
        sim.get(&format!("{path}?expand[]=line_items.data.price.product&expand[]=payment_intent.latest_charge"));
    assert_eq!(session["line_items"]["data"].as_array().unwrap().len(), 10);
    assert_eq!(session["line_items"]["has_more"], true);
    assert_eq!(session["line_items"]["data"][3]["price"]["product"]["id"], "prod_3");
    assert_eq!(session["payment_intent"]["latest_charge"]["amount"], 25_000);

    let tenth = session["line_items"]["data"][9]["id"].as_str().unwrap();
    let rest = sim.get(&format!("{path}/line_items?limit=100&starting_after={tenth}"));
    assert_eq!((rest["data"].as_array().unwrap().len(), &rest["has_more"]), (15, &json!(false)));

    let too_deep = sim.get("/v1/checkout/sessions?expand[]=data.line_items.data.price.product");
    assert_eq!(too_deep["error"]["code"], "property_expansion_max_depth");
    assert_eq!(sim.get(&format!("{path}?expand[]=status"))["error"]["param"], "expand");
}

#[test]
fn lists_run_newest_first_through_filters_and_both_cursors() {
    let sim = Sim::offline();
    let ids: Vec<_> = [5, 1, 3, 3, 4].map(|at| sim.checkout(Checkout::of("price_a").created(at)).id).into();
    sim.checkout(Checkout::of("price_a").created(3).open());
    let page = |query: &str| sim.get(&format!("/v1/checkout/sessions?status=complete&{query}"));

    assert_eq!(column(&page("created[gte]=3&created[lt]=5")["data"], "id"), json!([ids[4], ids[3], ids[2]]));
    assert_eq!(column(&page(&format!("starting_after={}", ids[3]))["data"], "id"), json!([ids[2], ids[1]]));
    let newer = page(&format!("ending_before={}&limit=2", ids[2]));
    assert_eq!((column(&newer["data"], "id"), &newer["has_more"]), (json!([ids[4], ids[3]]), &json!(true)));
    assert_eq!(page("payment_status=paid")["error"]["code"], "parameter_unknown");
}

#[test]
fn a_subscription_payment_is_found_only_through_its_invoice() {
    let sim = Sim::offline();
    let sale = sim.checkout(Checkout::subscription("price_basic"));
    let intent = sale.payment_intent.as_deref().unwrap();
    assert_eq!(sim.list(&format!("/v1/checkout/sessions?payment_intent={intent}")).len(), 0);
    let payments =
        sim.list(&format!("/v1/invoice_payments?payment[type]=payment_intent&payment[payment_intent]={intent}"));
    assert_eq!(payments[0]["invoice"], json!(sale.invoice));

    sim.pass_time(sale.subscription_id(), 1.0 / 3.0);
    let upgrade = sim.change_plan(sale.subscription_id(), "price_pro", 3, Proration::Now);
    let invoice = sim.get(&format!("/v1/invoices/{}", upgrade.id));
    assert_eq!(column(&invoice["lines"]["data"], "amount"), json!([-667, 2000]));
}

#[test]
fn an_event_keeps_its_object_as_it_was_in_each_format() {
    let sim = Sim::offline().account("acct_1");
    let sale = sim.subscribe(Checkout::subscription("price_basic"));
    sim.cancel(sale.subscription_id());
    let body = |event, format| serde_json::from_slice::<Value>(&sim.payload(event, format)).unwrap();

    assert_eq!(body(&sale.events[0], Format::Snapshot)["data"]["object"]["status"], "active");
    assert_eq!(body(sale.event(), Format::Snapshot)["data"]["object"].get("subscription"), None);
    assert_eq!(body(sale.event(), Format::OldSnapshot)["data"]["object"]["subscription"], sale.subscription_id());
    let thin = body(sale.event(), Format::Thin);
    assert_eq!((&thin["type"], &thin["context"]), (&json!("v1.invoice.paid"), &json!("acct_1")));
    assert_eq!(thin["related_object"]["id"], sale.id);
    assert_ne!(thin["id"], sale.event().id);
}

#[tokio::test]
async fn an_object_needs_its_own_mode_and_account() {
    let sim = Sim::start().unwrap();
    let path = format!("/v1/checkout/sessions/{}", sim.account("acct_1").checkout(Checkout::of("price_a")).id);
    assert_eq!(status(get(&sim, &path).header("Stripe-Context", "acct_1")).await, 200);
    assert_eq!(status(get(&sim, &path)).await, 404);
    assert_eq!(status(get(&sim.live(), &path).header("Stripe-Context", "acct_1")).await, 404);
    assert_eq!(status(get(&sim, &path).header("Stripe-Context", "acct_2")).await, 403);
    assert_eq!(status(client().get(format!("{}{path}", sim.url())).bearer_auth("sk_test_other")).await, 401);
}

#[tokio::test]
async fn a_key_replays_a_write_for_24_hours() {
    let sim = Sim::start().unwrap();
    let intent = sim.checkout(Checkout::of("price_a")).payment_intent.unwrap();
    sim.inject(Fault::Truncate.on("POST").times(1));
    assert!(async { refund(&sim, &intent, "100").send().await?.bytes().await }.await.is_err());
    assert_eq!(refund(&sim, &intent, "100").send().await.unwrap().headers()["Idempotent-Replayed"], "true");
    assert_eq!(status(refund(&sim, &intent, "200")).await, 400);
    assert_eq!(sim.list("/v1/refunds").len(), 1);

    sim.advance(Duration::from_secs(24 * 60 * 60));
    sim.inject(Fault::Stored500AfterWrite.on("").times(1));
    assert_eq!(status(refund(&sim, &intent, "100")).await, 500);
    assert_eq!(status(refund(&sim, &intent, "100")).await, 500);
    assert_eq!(sim.list("/v1/refunds").len(), 2);
}

#[tokio::test]
async fn a_gated_answer_arrives_stale_and_holds_its_list_slot() {
    let sim = Sim::start().unwrap();
    sim.limit(Limits { concurrent_lists: Some(1), ..Limits::default() });
    let sale = sim.checkout(Checkout::of("price_a").unpaid());
    let gate = sim.gate("/v1/checkout/sessions");
    let stalled = tokio::spawn(get(&sim, "/v1/checkout/sessions").send());
    gate.reached().await;
    sim.clear_debit(&sale.id);

    let refused = get(&sim, "/v1/checkout/sessions").send().await.unwrap();
    assert_eq!(refused.headers()["Stripe-Rate-Limited-Reason"], "endpoint-concurrency");
    gate.open();
    let page: Value = stalled.await.unwrap().unwrap().json().await.unwrap();
    assert_eq!(page["data"][0]["payment_status"], "unpaid");
}

#[tokio::test]
async fn a_delivery_is_retried_until_its_attempts_run_out() {
    let sim = Sim::start().unwrap();
    let sale = sim.checkout(Checkout::of("price_a"));
    let refusing = Endpoint::new(format!("{}/nowhere", sim.url()), "whsec_test");
    let report =
        sim.deliver_with(&refusing, &sale.events, Delivery { copies: 2, attempts: 2, ..Delivery::default() }).await;
    assert_eq!((report.failed.len(), report.attempts, sim.calls("POST /nowhere")), (2, 4, 4));
    assert_eq!(sim.list("/v1/events?delivery_success=false&type=checkout.*").len(), 1);
}

#[test]
fn the_signature_matches_openssl() {
    // printf '1.{}' | openssl dgst -sha256 -hmac whsec_test
    assert!(
        sign("whsec_test", 1, b"{}")
            .starts_with("t=1,v1=7500d5d4be4b3ef07af1fe56f7d522d135cdaa7530de557e67cc1049c52de094,")
    );
}
