//! Refunds and customer credit. Each carries its key as metadata, which outlasts Stripe's idempotency keys.

use oncepaid_core::Metadata;
use oncepaid_core::statuses::RefundStatus;
use serde::Deserialize;

use crate::{Client, Query, Result};

const REFUNDS: &str = "v1/refunds";
const BALANCE_TRANSACTIONS: &str = "v1/customers/{id}/balance_transactions";

/// What marks a write as ours.
#[derive(Clone, Copy, Debug)]
pub struct Stamp<'a> {
    pub key: &'a str,
    /// How many Idempotency-Keys the write has used up.
    pub generation: i32,
    pub order_id: &'a str,
}

/// A refund, or a change of a customer's balance.
#[derive(Clone, Debug, Deserialize)]
pub struct Written {
    pub id: String,
    pub amount: i64,
    status: Option<RefundStatus>,
    metadata: Option<Metadata>,
}

impl Written {
    fn is_marked(&self, name: &str, value: &str) -> bool {
        self.metadata.as_ref().and_then(|metadata| metadata.get(name)).is_some_and(|actual| actual == value)
    }

    pub fn has_key_of(&self, stamp: Stamp) -> bool {
        self.is_marked("oncepaid_key", stamp.key)
    }

    pub fn has_order_of(&self, stamp: Stamp) -> bool {
        self.is_marked("oncepaid_order", stamp.order_id)
    }

    pub fn has_failed(&self) -> bool {
        self.status.as_ref().is_some_and(RefundStatus::has_failed)
    }
}

impl Client {
    pub async fn refunds_of(&self, charge: &str) -> Result<Vec<Written>> {
        self.all((REFUNDS, "", &[("charge", charge)]), None, |refund: &Written| &refund.id).await
    }

    pub async fn balance_changes_of(&self, customer: &str) -> Result<Vec<Written>> {
        self.all((BALANCE_TRANSACTIONS, customer, &[]), None, |change: &Written| &change.id).await
    }

    /// Refunds whatever is left of the charge.
    pub async fn refund(&self, charge: &str, stamp: Stamp<'_>) -> Result<Written> {
        self.write(REFUNDS, "", &[("charge", charge)], stamp).await
    }

    /// A positive `credit` is owed to the customer, which Stripe writes as a negative balance.
    pub async fn credit(&self, customer: &str, credit: i64, currency: &str, stamp: Stamp<'_>) -> Result<Written> {
        let form = [("amount", &*(-credit).to_string()), ("currency", currency)];
        self.write(BALANCE_TRANSACTIONS, customer, &form, stamp).await
    }

    async fn write(&self, endpoint: &str, id: &str, form: &Query<'_>, stamp: Stamp<'_>) -> Result<Written> {
        let marks = [("metadata[oncepaid_key]", stamp.key), ("metadata[oncepaid_order]", stamp.order_id)];
        let idempotency_key = match stamp.generation {
            0 => stamp.key.to_owned(),
            generation => format!("{}-{generation}", stamp.key),
        };
        self.post(endpoint, id, &[form, &marks].concat(), &idempotency_key).await
    }
}
