//! The envelope, and the job that it leads to.

use oncepaid_core::{Kind, Lane, NewJob, Source, Subject};
use oncepaid_webhook::{EVENT_TYPES, Envelope};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::Index,
};
use serde_json::{Value, json};

fn parse(event: &Value) -> Envelope {
    Envelope::parse(event.to_string().as_bytes()).unwrap()
}

fn job(event_type: &str, object: Value) -> NewJob {
    parse(&json!({"id": "evt_1", "type": event_type, "data": {"object": object}})).job()
}

#[test]
fn each_type_names_its_subject() {
    use {Kind::*, Lane::*};
    for (event_type, lane, kind, source) in [
        ("checkout.session.completed", Sessions, Session, Source::Webhook),
        ("checkout.session.async_payment_failed", Sessions, Session, Source::Webhook),
        ("checkout.session.expired", Payments, Session, Source::Webhook),
        ("invoice.payment_succeeded", Payments, Invoice, Source::Webhook),
        ("customer.subscription.deleted", Subscriptions, Subscription, Source::Webhook),
        ("charge.captured", Payments, Charge, Source::Reversal),
        ("charge.refund.updated", Payments, Refund, Source::Reversal),
        ("refund.failed", Payments, Refund, Source::Reversal),
        ("charge.dispute.closed", Payments, Dispute, Source::Reversal),
        ("payment_intent.succeeded", Events, PaymentIntent, Source::Webhook),
    ] {
        let job = job(event_type, json!({"id": "obj_1", "created": 5}));
        assert_eq!(job.subject_created, (lane == Sessions).then_some(5));
        assert_eq!((job.lane, job.subject, job.source), (lane, Subject::new(kind, "obj_1"), source), "{event_type}");
    }
}

#[test]
fn a_reversal_prefers_its_payment_intent() {
    let job = job("charge.refunded", json!({"id": "ch_1", "payment_intent": "pi_1"}));
    assert_eq!(job.subject, Subject::new(Kind::PaymentIntent, "pi_1"));
}

#[test]
fn other_events_are_their_own_subject() {
    let others = ["checkout.session.created", "invoice.created", "ping"].map(|name| job(name, json!({"id": "obj_1"})));
    for job in others.into_iter().chain([job("invoice.paid", json!({}))]) {
        assert_eq!((job.lane, job.subject), (Lane::Events, Subject::new(Kind::Event, "evt_1")));
    }
}

#[test]
fn every_subscribed_type_leads_to_an_object() {
    for event_type in EVENT_TYPES {
        assert_eq!(job(event_type, json!({"id": "obj_1"})).subject.id, "obj_1", "{event_type}");
    }
}

#[test]
fn a_thin_event_names_its_related_object_and_context() {
    let job = parse(&json!({
        "id": "evt_1", "type": "v1.checkout.session.completed", "created": "2023-11-14T22:13:20.500Z", "livemode": true,
        "account": "acct_2", "context": "acct_1/acct_2", "related_object": {"id": "cs_1"},
    }))
    .job();
    assert_eq!((job.lane, job.subject), (Lane::Payments, Subject::new(Kind::Session, "cs_1")));
    assert_eq!(job.account.as_deref(), Some("acct_1/acct_2"));
    assert_eq!((job.event_created, job.livemode), (Some(1_700_000_000), Some(true)));
}

#[test]
fn content_that_other_parsers_refuse_is_accepted() {
    let nested = "[".repeat(100_000) + &"]".repeat(100_000);
    for value in [nested.as_str(), r#""\ud800""#, r#""\u0000""#, "1e999"] {
        let body = format!(r#"{{"id":"evt_1","type":"a.b","x":{value},"data":{{"object":{{"id":{value}}}}}}}"#);
        assert_eq!(Envelope::parse(body.as_bytes()).unwrap().id, "evt_1".into());
    }
}

#[test]
fn what_is_not_an_event_is_refused() {
    let long_id = json!({"id": "e".repeat(256), "type": "a.b"}).to_string();
    for body in ["", "{", "null", r#"["evt_1","a.b"]"#, r#"{"id":7,"type":"a.b"}"#, r#"{"id":"evt_1"}"#, &long_id] {
        assert!(Envelope::parse(body.as_bytes()).is_err(), "{body}");
    }
}

/// Any JSON, whose keys are mostly ones that the envelope reads.
fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "[a\\x00é]{0,300}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        let object = btree_map("id|object|created|payment_intent|other", inner.clone(), 0..4);
        prop_oneof![1 => vec(inner, 0..3).prop_map(Value::from), 4 => object.prop_map(Value::from_iter)]
    })
}

fn is_storable(envelope: &Envelope) -> bool {
    let job = envelope.job();
    let mut texts = [Some(job.subject.id), job.account.map(Into::into), job.event_id.map(Into::into), job.event_type]
        .into_iter()
        .flatten();
    let mut times = [job.event_created, job.subject_created].into_iter().flatten();
    texts.all(|text| !text.contains('\0') && (1..=255).contains(&text.len()))
        && times.all(|seconds| chrono::DateTime::from_timestamp_secs(seconds).is_some())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_event_with_an_id_and_a_type_is_always_storable(
        event_type in proptest::sample::select(EVENT_TYPES),
        mut fields in btree_map("data|related_object|account|context|created|livemode", values(), 0..6),
    ) {
        fields.extend([("id".into(), json!("evt_\0")), ("type".into(), json!(event_type))]);
        prop_assert!(is_storable(&parse(&Value::from_iter(fields))));
    }

    #[test]
    fn a_damaged_event_is_refused_or_storable(edits in vec(any::<(Index, u8)>(), 1..4)) {
        let mut body = br#"{"id":"evt_1","type":"refund.failed","created":1,"data":{"object":{"id":"re_1"}}}"#.to_vec();
        for (place, byte) in edits {
            *place.get_mut(&mut body) = byte;
        }
        prop_assert!(Envelope::parse(&body).ok().is_none_or(|envelope| is_storable(&envelope)));
    }
}
