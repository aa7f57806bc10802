//! The few fields that we read from a snapshot or thin event of any API version.

use std::fmt;
use std::marker::PhantomData;

use chrono::{DateTime, Utc};
use oncepaid_core::text::storable;
use oncepaid_core::{AccountId, EventId};
use serde::de::value::MapAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// Stripe's limit for an ID. It also keeps every field within what Postgres can index.
const MAX_TEXT_BYTES: usize = 255;
/// 1970 to 9999, which Postgres and RFC 3339 can both hold.
const PLAUSIBLE_SECONDS: std::ops::Range<i64> = 0..253_402_300_800;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub id: EventId,
    /// As received: a thin event keeps its `v1.`.
    pub event_type: String,
    pub object_id: Option<String>,
    /// The Connect or organisation account, as `Stripe-Context` takes it.
    pub account: Option<AccountId>,
    pub livemode: Option<bool>,
    /// Unix seconds.
    pub created: Option<i64>,
    pub(crate) object_created: Option<i64>,
    pub(crate) payment_intent: Option<String>,
    pub(crate) invoice: Option<String>,
    pub(crate) subscription: Option<String>,
    pub(crate) billing_reason: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum EnvelopeError {
    #[error("the body is not valid JSON (line {line}, column {column})")]
    NotJson { line: usize, column: usize },
    #[error("the body is not a Stripe event: it needs `{0}`, as text of 1 to {MAX_TEXT_BYTES} bytes")]
    Missing(&'static str),
}

impl Envelope {
    /// Only `id` and `type` are required. Any other field of an unexpected type is taken as absent.
    pub fn parse(body: &[u8]) -> Result<Self, EnvelopeError> {
        let IfObject::<Event>(event) = serde_json::from_slice(body)
            .map_err(|error| EnvelopeError::NotJson { line: error.line(), column: error.column() })?;
        let object = event.data.0.object.0;
        Ok(Self {
            id: text(event.id).ok_or(EnvelopeError::Missing("id"))?.into(),
            event_type: text(event.r#type).ok_or(EnvelopeError::Missing("type"))?,
            object_id: text(object.id).or_else(|| text(event.related_object.0.id)),
            account: text(event.context).or_else(|| text(event.account)).map(AccountId::from),
            livemode: read(event.livemode),
            created: time(event.created),
            object_created: time(object.created),
            payment_intent: text(object.payment_intent),
            invoice: text(object.invoice),
            subscription: text(object.subscription)
                .or_else(|| text(object.parent.0.subscription_details.0.subscription)),
            billing_reason: text(object.billing_reason),
        })
    }
}

type Field<'a> = Option<&'a RawValue>;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    id: Field<'a>,
    r#type: Field<'a>,
    account: Field<'a>,
    context: Field<'a>,
    livemode: Field<'a>,
    created: Field<'a>,
    data: IfObject<Data<'a>>,
    related_object: IfObject<Object<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Data<'a> {
    object: IfObject<Object<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Object<'a> {
    id: Field<'a>,
    created: Field<'a>,
    payment_intent: Field<'a>,
    invoice: Field<'a>,
    subscription: Field<'a>,
    billing_reason: Field<'a>,
    parent: IfObject<Parent<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Parent<'a> {
    subscription_details: IfObject<Billed<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Billed<'a> {
    subscription: Field<'a>,
}

fn read<'a, T: Deserialize<'a>>(field: Field<'a>) -> Option<T> {
    serde_json::from_str(field?.get()).ok()
}

fn text(field: Field) -> Option<String> {
    let text = storable(&read::<String>(field)?);
    (1..=MAX_TEXT_BYTES).contains(&text.len()).then_some(text)
}

/// Unix seconds in a snapshot event, RFC 3339 in a thin one.
fn time(field: Field) -> Option<i64> {
    let seconds = read(field).or_else(|| read(field).map(|time: DateTime<Utc>| time.timestamp()));
    seconds.filter(|seconds| PLAUSIBLE_SECONDS.contains(seconds))
}

/// A JSON object's fields, or the defaults for any other value. It reads in place, so the body is scanned once.
#[derive(Default)]
struct IfObject<T>(T);

impl<'de, T: Default + Deserialize<'de>> Deserialize<'de> for IfObject<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ObjectVisitor(PhantomData)).map(Self)
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

macro_rules! default_for {
    ($($visit:ident($($value:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<T, E> {
            Ok(T::default())
        })*
    };
}

impl<'de, T: Default + Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| T::default())
    }

    default_for!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));
}
