//! What hooks and the success page are told.

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};
use utoipa::ToSchema;

use crate::order::{Item, Order, Standing, Status, Terms};
use crate::subscription::Subscription;
use crate::{Code, CustomerId, Limits, Metadata, OrderId, SubscriptionId, UserId};

pub const USER_CHANGED: &str = "user.changed";
pub const SUBSCRIPTION_CHANGED: &str = "subscription.changed";
pub const ATTENTION_CHANGED: &str = "attention.changed";
pub const STRIPE_PREFIX: &str = "stripe:";

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case", prefix = "order.")]
pub enum OrderNotice {
    Fulfilled,
    PaymentFailed,
    Expired,
    Rejected,
    PartiallyRefunded,
    Suspended,
    Restored,
    Revoked,
    /// An operator gave it to another user, or revoked one of its keys.
    Amended,
}

/// The JSON that SQL and HTTP hooks get.
pub fn body(key: &str, notice_type: &str, at: DateTime<Utc>, data: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct Body<'a, Data> {
        id: &'a str,
        r#type: &'a str,
        timestamp: String,
        data: &'a Data,
    }
    let timestamp = at.to_rfc3339_opts(SecondsFormat::Secs, true);
    serde_json::to_string(&Body { id: key, r#type: notice_type, timestamp, data }).expect("notices have string keys")
}

/// Something has come to need a person, or no longer does.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AttentionData {
    /// The same when it clears.
    pub cause: String,
    pub needs_attention: bool,
    pub headline: String,
    pub buyers: Option<i64>,
    pub remedy: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UserData {
    pub id: UserId,
    /// Rises with every change, so a receiver can ignore what is older than it has.
    pub version: i64,
    pub entitlements: Vec<String>,
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, i64>)]
    pub limits: Limits,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LicenseData {
    pub key: String,
    pub status: Standing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OrderData {
    pub id: OrderId,
    pub revision: i32,
    pub status: Status,
    pub reason_code: Option<Code>,
    pub user_id: Option<UserId>,
    pub email: Option<String>,
    pub customer_id: Option<CustomerId>,
    pub subscription_id: Option<SubscriptionId>,
    pub livemode: Option<bool>,
    pub currency: Option<String>,
    pub amount_total: Option<i64>,
    pub amount_refunded: i64,
    #[schema(value_type = BTreeMap<String, String>)]
    pub metadata: Metadata,
    pub items: Vec<Item>,
    /// What fulfilment granted at once. A reversal leaves this as it was.
    pub credits_granted: i64,
    pub entitlements: Vec<String>,
    pub licenses: Vec<LicenseData>,
    pub user: Option<UserData>,
}

impl OrderData {
    /// A subscription's access counts as that of each of its served orders.
    pub fn new(order: Order, subscription: Option<&Subscription>, user: Option<UserData>) -> Self {
        let own = order.terms.as_ref().map(|terms| &terms.access).zip(order.standing);
        let shared = subscription.filter(|_| order.was_served()).and_then(|it| Some((&it.access, it.standing?)));
        let sources = || own.into_iter().chain(shared);
        let entitlements: std::collections::BTreeSet<_> =
            sources().flat_map(|(access, _)| &access.entitlements).collect();
        let licenses = sources().flat_map(|(access, status)| {
            access.licenses.iter().map(move |license| LicenseData {
                key: license.key.clone(),
                status: access.standing_of(&license.key, status),
            })
        });
        Self {
            credits_granted: order.terms.as_ref().filter(|_| order.was_served()).map_or(0, Terms::credits_at_once),
            entitlements: entitlements.into_iter().cloned().collect(),
            licenses: licenses.collect(),
            id: order.id,
            revision: order.revision,
            status: order.status,
            reason_code: order.reason_code,
            user_id: order.user_id,
            email: order.email,
            customer_id: order.customer_id,
            subscription_id: order.subscription_id,
            livemode: order.livemode,
            currency: order.currency,
            amount_total: order.amount_total,
            amount_refunded: order.amount_refunded,
            metadata: order.metadata,
            items: order.items,
            user,
        }
    }
}
