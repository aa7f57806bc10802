//! An order as recorded, and the terms frozen on it.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    AccountId, ChargeId, Code, CustomerId, IntentId, InvoiceId, Kind, Limits, Metadata, NewJob, OrderId, Source,
    Subject, SubscriptionId, UserId,
};

names! {
    #[derive(Default)]
    Status {
        Fulfilled,
        #[default]
        AwaitingPayment,
        PaymentFailed,
        Expired,
        Skipped,
        Held,
        Revoked,
        Suspended,
        Rejected,
        Imported,
    }
}

names! {
    /// The state of an order's or a subscription's grants, and so of its licences. Later ones are worse.
    Standing { Active, Suspended, Revoked }
}

/// The fields are the columns of `oncepaid.order_records`. Nulls are left out, or Postgres would have to parse them.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub id: OrderId,
    pub kind: Kind,
    pub session_alias: Option<OrderId>,
    pub invoice_id: Option<InvoiceId>,
    pub payment_intent_id: Option<IntentId>,
    pub charge_id: Option<ChargeId>,
    pub customer_id: Option<CustomerId>,
    pub subscription_id: Option<SubscriptionId>,
    pub account: Option<AccountId>,
    pub livemode: Option<bool>,
    pub user_id: Option<UserId>,
    pub email: Option<String>,
    pub status: Status,
    pub reason_code: Option<Code>,
    pub reason: Option<String>,
    pub held_under: Option<String>,
    pub standing: Option<Standing>,
    pub terms: Option<Terms>,
    pub imported: bool,
    pub approved: bool,
    pub refund_staged: bool,
    /// An operator revoked it, whatever becomes of its payment.
    pub withdrawn: bool,
    /// It has had another user.
    pub transferred: bool,
    /// Set once its buyer is erased: what stands in for a user ID that is an email address.
    pub erased_as: Option<UserId>,
    pub dismissed: Option<String>,
    pub revision: i32,
    pub writes: i32,
    pub currency: Option<String>,
    pub amount_total: Option<i64>,
    /// By refunds and credit notes.
    pub amount_refunded: i64,
    /// The part of that which no refund of a charge accounts for.
    pub amount_credited: i64,
    /// How many of its terms' credits are taken back. See [`Order::credits_given`].
    pub credits_withheld: Option<i64>,
    pub metadata: Metadata,
    pub items: Vec<Item>,
    pub paid_at: Option<DateTime<Utc>>,
    pub fulfilled_at: Option<DateTime<Utc>>,
}

impl Order {
    pub fn subject(&self) -> Subject {
        Subject::new(self.kind, &self.id)
    }

    /// The job that reads it again.
    pub fn job(&self, source: Source) -> NewJob {
        let (subscription_id, invoice_id) = (self.subscription_id.clone(), self.invoice_id.clone());
        NewJob {
            subscription_id,
            invoice_id,
            ..NewJob::backfill(self.subject(), source, self.account.clone(), self.livemode)
        }
    }

    /// Every Stripe ID that stands for this one payment.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let (session, invoice) = (self.session_alias.as_deref(), self.invoice_id.as_deref());
        [Some(&*self.id), session, invoice, self.payment_intent_id.as_deref(), self.charge_id.as_deref()]
            .into_iter()
            .flatten()
    }

    /// Whether the buyer has ever had what they paid for, from oncepaid or from the previous handler.
    pub fn was_served(&self) -> bool {
        self.fulfilled_at.is_some() || self.imported
    }

    /// What it adds to its user's credits now, expiry aside. None until its terms have been applied.
    pub fn credits_given(&self) -> Option<i64> {
        let withheld = self.credits_withheld.or(self.fulfilled_at.and(Some(0)))?;
        Some(self.terms.as_ref()?.credits - withheld)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Item {
    pub price_id: Option<String>,
    pub product_id: Option<String>,
    pub lookup_key: Option<String>,
    pub description: Option<String>,
    pub quantity: i64,
    pub amount_total: i64,
    #[schema(value_type = BTreeMap<String, String>)]
    pub metadata: Metadata,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What an order grants. Empty parts are left out of the stored form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// With the allowances and the timed credits, and less the unused time, so it may be negative.
    pub credits: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub unused_time: Option<UnusedTime>,
    /// Whether it has the user's one set of trial credits.
    #[serde(skip_serializing_if = "is_default")]
    pub trial: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub allowances: Vec<AllowanceTerms>,
    #[serde(skip_serializing_if = "is_default")]
    pub timed: Vec<TimedTerms>,
    #[serde(skip_serializing_if = "is_default")]
    pub access: Access,
    #[serde(skip_serializing_if = "is_default")]
    pub customer_credit: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub deliverables: Vec<Deliverable>,
}

impl Terms {
    /// Without those of the months to come.
    pub fn credits_at_once(&self) -> i64 {
        self.credits - self.timed.iter().filter(|it| it.starts_at.is_some()).map(|it| it.credits).sum::<i64>()
    }

    /// Adds credits that are given at once.
    pub fn give(&mut self, credits: i64, expires_at: Option<i64>) {
        self.credits += credits;
        if credits > 0 && expires_at.is_some() {
            self.timed.push(TimedTerms { credits, expires_at, ..TimedTerms::default() });
        }
    }

    /// What it grants before the unused time is taken off.
    pub fn gross_credits(&self) -> i64 {
        self.credits + self.unused_time.map_or(0, |unused| unused.credits)
    }
}

/// The negative net of an invoice's prorations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnusedTime {
    /// Positive.
    pub credits: i64,
    /// When the time that was given back begins.
    pub from: i64,
}

/// Credits that last until the next period's are granted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AllowanceTerms {
    pub credits: i64,
    pub item_id: Option<String>,
    pub period_start: i64,
    pub period_end: i64,
}

/// Credits that are given later, or that run out at a set time. Times are Unix seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimedTerms {
    /// Negative for a later month's unused time.
    pub credits: i64,
    pub item_id: Option<String>,
    pub starts_at: Option<i64>,
    /// The end of its month, if it is an allowance.
    pub period_end: Option<i64>,
    pub expires_at: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Access {
    pub entitlements: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Limits,
    pub licenses: Vec<LicenseGrant>,
    /// The keys that an operator revoked.
    #[serde(skip_serializing_if = "is_default")]
    pub withdrawn: BTreeSet<String>,
}

impl Access {
    /// That of one of its keys, given its own.
    pub fn standing_of(&self, key: &str, standing: Standing) -> Standing {
        if self.withdrawn.contains(key) { Standing::Revoked } else { standing }
    }

    /// Whether it gives anything that only a user can have.
    pub fn needs_user(&self) -> bool {
        !self.entitlements.is_empty() || !self.limits.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LicenseGrant {
    pub key: String,
    pub entitlements: Vec<String>,
    #[serde(flatten)]
    pub bounds: LicenseBounds,
}

/// Times are Unix seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LicenseBounds {
    #[serde(skip_serializing_if = "is_default")]
    pub activations: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub updates_until: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub expires_at: Option<i64>,
}

/// What the email says about one product.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deliverable {
    pub description: Option<String>,
    pub download_url: Option<String>,
    pub message: Option<String>,
}

/// The fields are the columns of `oncepaid.license_keys`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct License {
    pub key: String,
    pub source_id: String,
    pub order_id: Option<OrderId>,
    pub user_id: Option<UserId>,
    pub status: Standing,
    pub entitlements: Vec<String>,
    #[serde(flatten)]
    pub bounds: LicenseBounds,
}
