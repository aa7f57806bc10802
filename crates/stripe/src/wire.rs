//! Shapes that several of Stripe's objects share. Unknown fields are ignored throughout.

use std::marker::PhantomData;

use oncepaid_core::time::Interval;
use oncepaid_core::{Metadata, facts};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// An object, or only its ID. Hand-written because `#[serde(untagged)]` would buffer every field that we ignore.
#[derive(Clone, Debug)]
pub(crate) enum Expandable<T> {
    Id(String),
    Object(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Expandable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = Expandable<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("an ID or an object")
            }

            fn visit_str<E>(self, id: &str) -> Result<Self::Value, E> {
                Ok(Expandable::Id(id.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(Expandable::Object)
            }
        }

        deserializer.deserialize_any(Either(PhantomData))
    }
}

impl<T> Expandable<T> {
    pub(crate) fn object(self) -> Option<T> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub(crate) fn id(&self, id_of: fn(&T) -> &str) -> &str {
        match self {
            Self::Id(id) => id,
            Self::Object(object) => id_of(object),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Identified {
    pub id: String,
}

/// A reference of which only the ID matters.
pub(crate) type Link = Option<Expandable<Identified>>;

pub(crate) fn id_of<Id: From<String>>(link: Link) -> Option<Id> {
    link.map(|(Expandable::Id(id) | Expandable::Object(Identified { id }))| id.into())
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Price {
    pub id: String,
    product: Link,
    lookup_key: Option<String>,
    metadata: Option<Metadata>,
    unit_amount: Option<i64>,
    recurring: Option<Recurring>,
}

#[derive(Clone, Debug, Deserialize)]
struct Recurring {
    interval: Option<String>,
    interval_count: Option<u32>,
    usage_type: Option<String>,
}

impl From<Price> for facts::Price {
    fn from(price: Price) -> Self {
        let metered = price.recurring.as_ref().is_some_and(|it| it.usage_type.as_deref() == Some("metered"));
        let interval = price.recurring.map(|recurring| {
            let count = recurring.interval_count.unwrap_or(1);
            match recurring.interval.as_deref() {
                Some("day") => Interval::Days(count),
                Some("week") => Interval::Days(count.saturating_mul(7)),
                Some("month") => Interval::Months(count),
                _ => Interval::Months(count.saturating_mul(12)),
            }
        });
        Self {
            id: price.id,
            product_id: id_of(price.product),
            lookup_key: price.lookup_key,
            metadata: price.metadata.unwrap_or_default(),
            unit_amount: price.unit_amount,
            interval,
            metered,
        }
    }
}

/// A session's line item, or a subscription's item.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Item {
    pub id: String,
    price: Option<Price>,
    description: Option<String>,
    quantity: Option<i64>,
    amount_total: Option<i64>,
    metadata: Option<Metadata>,
    current_period_start: Option<i64>,
    pub current_period_end: Option<i64>,
    pub current_trial: Option<Trial>,
}

/// A Trial Offer, which is an item's and not its subscription's.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Trial {
    pub start_date: i64,
    pub end_date: i64,
}

impl Item {
    pub(crate) fn into_line(self, recurring: bool) -> facts::Line {
        let period = self.current_period_start.zip(self.current_period_end);
        facts::Line {
            period: period.map(|(start, end)| facts::Period {
                item_id: Some(self.id.clone()),
                start,
                end,
                ..Default::default()
            }),
            id: self.id,
            price: self.price.map(Into::into),
            description: self.description,
            quantity: self.quantity.unwrap_or(1),
            amount: self.amount_total.unwrap_or(0),
            metadata: self.metadata.unwrap_or_default(),
            recurring,
        }
    }

    pub(crate) fn has_recurring_price(&self) -> bool {
        self.price.as_ref().is_some_and(|price| price.recurring.is_some())
    }
}
