//! What the app reads of a user.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::order::Standing;
use crate::subscription::SubscriptionData;
use crate::wallet::EntryKind;
use crate::{CustomerId, Limits, OrderId, UserId};

/// What a user has. One that oncepaid has never seen has nothing, at version 0.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UserGrants {
    pub id: UserId,
    /// The Stripe customer that was linked last.
    pub customer_id: Option<CustomerId>,
    /// Negative when spent credits were taken back.
    pub credits: i64,
    pub entitlements: Vec<String>,
    /// The highest of each among the user's live grants.
    #[schema(value_type = BTreeMap<String, i64>)]
    pub limits: Limits,
    /// The ten times at which credits run out next, soonest first.
    pub expiring: Vec<Expiring>,
    /// At most 100, those with access first.
    pub subscriptions: Vec<SubscriptionData>,
    /// The newest 1,000, of every status.
    pub licenses: Vec<UserLicense>,
    /// Rises with every grant, reversal and spend.
    pub version: i64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UserLicense {
    pub key: String,
    pub status: Standing,
    pub order_id: Option<OrderId>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Expiring {
    pub credits: i64,
    pub expires_at: DateTime<Utc>,
}

/// A row of the ledger.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CreditEntry {
    pub id: i64,
    pub order_id: Option<OrderId>,
    pub amount: i64,
    pub kind: EntryKind,
    pub key: Option<String>,
    pub reason: Option<String>,
    pub created_at: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Spent {
    pub spent: bool,
    /// The user's credits now.
    pub balance: i64,
}
