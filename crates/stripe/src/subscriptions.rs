//! Subscriptions.

use oncepaid_core::Metadata;
use oncepaid_core::facts::SubscriptionFacts;
use serde::Deserialize;

use crate::wire::{Item, Link, id_of};
use crate::{Client, List, Result};

#[derive(Deserialize)]
pub(crate) struct Subscription {
    id: String,
    status: String,
    created: i64,
    trial_end: Option<i64>,
    latest_invoice: Link,
    customer: Link,
    metadata: Option<Metadata>,
    pub items: List<Item>,
}

impl From<Subscription> for SubscriptionFacts {
    fn from(subscription: Subscription) -> Self {
        Self {
            id: subscription.id,
            status: subscription.status,
            created: subscription.created,
            trial_end: subscription.trial_end,
            latest_invoice_id: id_of(subscription.latest_invoice),
            customer_id: id_of(subscription.customer),
            metadata: subscription.metadata.unwrap_or_default(),
            items: subscription.items.data.into_iter().map(|item| item.into_line(true)).collect(),
            origin: None,
        }
    }
}

impl Client {
    /// A subscription with all of its items, and without its origin.
    pub async fn subscription(&self, id: &str) -> Result<SubscriptionFacts> {
        let mut subscription: Subscription = self.get("v1/subscriptions/{id}", id, &[]).await?;
        let more = ("v1/subscription_items", "", &[("subscription", id)][..]);
        subscription.items.data =
            self.all(more, Some(std::mem::take(&mut subscription.items)), |item| &item.id).await?;
        Ok(subscription.into())
    }
}
