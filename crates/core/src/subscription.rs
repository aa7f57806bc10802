//! A subscription as recorded.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::Metadata;
use crate::order::{Access, Standing};

/// The fields are the columns of `oncepaid.subscription_records`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    pub id: String,
    pub account: Option<String>,
    pub livemode: Option<bool>,
    pub customer_id: Option<String>,
    pub user_id: Option<String>,
    pub status: Option<String>,
    pub first_order_id: Option<String>,
    pub metadata: Metadata,
    pub adopted: bool,
    /// Whether any of its orders has been served, here or by the previous handler.
    pub served: bool,
    pub trial_granted: bool,
    pub billing: Billing,
    /// When to read it again, since its access ends then unless more has been paid.
    pub review_at: Option<DateTime<Utc>>,
    pub access: Access,
    pub standing: Option<Standing>,
    pub reason_code: Option<String>,
    pub reason: Option<String>,
    pub held_under: Option<String>,
}

/// What a subscription's invoices have shown. Times are Unix seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Billing {
    pub latest_invoice_id: Option<String>,
    /// The end of the time that is paid for, or free. None until there has been any.
    pub paid_until: Option<i64>,
    /// When the buyer has to pay the invoice that was sent for the time after that.
    pub due_at: Option<i64>,
    /// The invoice that paid for the last paid period, and the paid changes of plan since.
    pub paid_by: Vec<String>,
    /// Whether the items have been changed by an invoice that is unpaid.
    pub has_unpaid_change: bool,
    /// The invoices whose payments are disputed or lost.
    pub disputes: BTreeMap<String, Standing>,
    /// For each item, the start of the latest period whose credits have been granted.
    pub renewed: BTreeMap<String, i64>,
}

impl Subscription {
    /// Whether reading the Checkout Session that began it could add anything.
    pub fn knows_origin(&self) -> bool {
        self.first_order_id.is_some() && self.user_id.is_some()
    }
}
