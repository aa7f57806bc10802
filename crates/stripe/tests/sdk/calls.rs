//! The parameters and expansions that the client sends, and the objects that the simulator makes, are Stripe's.

use std::collections::BTreeSet;

use oncepaid_sim::{Format, Request};
use serde_json::{Value, json};

use crate::{assert_true, client_sources, tour};

/// The SDK's method, and the place of the parameters among its arguments.
fn method(request: &Request) -> (String, usize) {
    let (verb, path) = request.endpoint.split_once(" /v1/").unwrap();
    let (collection, of_one) = path.split_once("/{id}").map_or((path, None), |(all, rest)| (all, Some(rest)));
    let action = match (verb, of_one) {
        ("GET", None) => "list",
        ("GET", Some("")) => "retrieve",
        ("GET", Some("/lines" | "/line_items")) => "listLineItems",
        ("GET", Some("/balance_transactions")) => "listBalanceTransactions",
        ("POST", None) => "create",
        ("POST", Some("/balance_transactions")) => "createBalanceTransaction",
        _ => panic!("say here which method of the SDK {} is", request.endpoint),
    };
    let camel_case = |text: String, word: &str| text + &word[..1].to_uppercase() + &word[1..];
    let mut words = collection.split('_');
    let first = words.next().unwrap().replace('/', ".");
    (format!("typeof stripe.{}.{action}", words.fold(first, camel_case)), usize::from(of_one.is_some()))
}

/// `created[gte]=1` as the SDK takes it: `{created: {gte: 1}}`.
fn parameter(name: &str, value: &str) -> Value {
    let nest = |value: Value, key: &str| if key.is_empty() { json!([value]) } else { json!({key: value}) };
    name.replace(']', "").rsplit('[').fold(value.parse().unwrap_or(json!(value)), nest)
}

/// An answer that has an object at the end of the path.
fn expanded(path: &str) -> String {
    let nest = |inner, key| if key == "data" { format!("{{data: [{inner}]}}") } else { format!("{{{key}: {inner}}}") };
    path.rsplit('.').fold("{object: undefined}".into(), nest)
}

#[tokio::test]
async fn every_call_and_every_simulated_object_is_stripes() {
    let sim = tour::take().await;
    let (requests, mut claims) = (sim.requests(), BTreeSet::new());
    for request in &requests {
        let ((method, place), (verb, target)) = (method(request), request.line.split_once(' ').unwrap());
        let query = target.split_once('?').map(|(_, query)| query.split('&'));
        for (name, value) in query.into_iter().flatten().map(|pair| pair.split_once('=').unwrap()) {
            claims.insert(format!("const _: Parameter<{method}, {place}> = {}", parameter(name, value)));
            if name == "expand[]" {
                claims.insert(format!("const _: Answer<{method}> = {}", expanded(value)));
            }
        }
        if verb == "GET" {
            claims.insert(format!("const _: Answer<{method}> = {}", sim.get(target)));
        }
    }
    let mut events = sim.take_events();
    events.sort_by(|one, other| one.kind.cmp(&other.kind));
    events.dedup_by(|one, other| one.kind == other.kind);
    for event in events {
        let body: Value = serde_json::from_slice(&sim.payload(&event, Format::Snapshot)).unwrap();
        claims.insert(format!("const _: Subset<Extract<Stripe.Event, {{type: '{}'}}>> = {body}", event.kind));
    }
    assert_true(&Vec::from_iter(claims));

    for source in client_sources() {
        for path in source.split("\"v1/").skip(1).map(|rest| rest.split('"').next().unwrap()) {
            let was_called = requests.iter().any(|request| request.endpoint.ends_with(&format!(" /v1/{path}")));
            assert!(was_called, "the tour never calls {path}");
        }
    }
}
