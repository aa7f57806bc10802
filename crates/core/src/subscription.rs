//! A subscription as recorded.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::order::{Access, Standing, is_default};
use crate::statuses::SubscriptionStatus;
use crate::{
    AccountId, Code, CustomerId, InvoiceId, Kind, Metadata, NewJob, OrderId, Source, Subject, SubscriptionId, UserId,
};

/// The fields are the columns of `oncepaid.subscription_records`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    pub id: SubscriptionId,
    pub account: Option<AccountId>,
    pub livemode: Option<bool>,
    pub customer_id: Option<CustomerId>,
    pub user_id: Option<UserId>,
    pub status: Option<SubscriptionStatus>,
    pub first_order_id: Option<OrderId>,
    pub metadata: Metadata,
    pub adopted: bool,
    /// Whether any of its orders has been served, here or by the previous handler.
    pub served: bool,
    pub trial_granted: bool,
    /// As an order's.
    pub erased_as: Option<UserId>,
    pub billing: Billing,
    /// What the app was last told of it.
    pub summary: Option<SubscriptionData>,
    /// When to read it again: a month of credits begins then, or its access ends unless more has been paid.
    pub review_at: Option<DateTime<Utc>>,
    pub access: Access,
    pub standing: Option<Standing>,
    pub reason_code: Option<Code>,
    pub reason: Option<String>,
    pub held_under: Option<String>,
}

/// A subscription as the app sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SubscriptionData {
    pub id: SubscriptionId,
    pub user_id: Option<UserId>,
    /// Stripe's, such as `trialing`, `active`, `past_due` or `canceled`. Null until it has been read.
    #[schema(value_type = Option<String>)]
    pub status: Option<SubscriptionStatus>,
    /// Go by this, and not by the status.
    pub has_access: bool,
    /// Without a change of plan that is still unpaid.
    pub items: Vec<SubscribedItem>,
    pub current_period_end: Option<DateTime<Utc>>,
    pub cancel_at: Option<DateTime<Utc>>,
    pub trial_end: Option<DateTime<Utc>>,
    /// Rises with every change.
    pub version: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SubscribedItem {
    /// Its name in the catalog. Null if it matches no product.
    pub product: Option<String>,
    pub price_id: Option<String>,
    pub quantity: i64,
}

/// What a subscription's invoices have shown. Times are Unix seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Billing {
    pub latest_invoice_id: Option<InvoiceId>,
    /// The end of the time that is paid for, or free. None until there has been any.
    pub paid_until: Option<i64>,
    /// When the buyer has to pay the invoice that was sent for the time after that.
    pub due_at: Option<i64>,
    /// The invoice that paid for the last paid period, and the paid changes of plan since.
    pub paid_by: Vec<InvoiceId>,
    /// Whether the items have been changed by an invoice that is unpaid.
    pub has_unpaid_change: bool,
    /// The invoices whose payments are disputed or lost.
    pub disputes: BTreeMap<InvoiceId, Standing>,
    /// For each item, the start of the latest period whose credits have been granted.
    pub renewed: BTreeMap<String, i64>,
    /// The starts of the months whose credits are still to come.
    pub months: BTreeSet<i64>,
    /// When the access ends unless more is paid.
    pub access_until: Option<i64>,
    /// It was taken over from a previous handler.
    #[serde(skip_serializing_if = "is_default")]
    pub is_imported: bool,
    /// Whether the invoices that were paid before that have yet to be asked for their months to come.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_months: bool,
    /// An import has seen that no Checkout Session began it.
    #[serde(skip_serializing_if = "is_default")]
    pub has_no_origin: bool,
}

impl Subscription {
    /// The job that reads it again.
    pub fn job(&self, source: Source) -> NewJob {
        NewJob::backfill(Subject::new(Kind::Subscription, &self.id), source, self.account.clone(), self.livemode)
    }

    pub fn paid_until(&self) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp(self.billing.paid_until?, 0)
    }

    pub fn access_until(&self) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp(self.billing.access_until?, 0)
    }

    /// Whether reading the Checkout Session that began it could add anything.
    pub fn knows_origin(&self) -> bool {
        (self.first_order_id.is_some() || self.billing.has_no_origin) && self.user_id.is_some()
    }
}
