//! A first look at an account: what it sells, and what its payments say of their buyers.

use oncepaid_core::facts::{Buyer, Price};
use serde::Deserialize;

use crate::invoices::Subscription;
use crate::sessions::{SESSIONS, Session};
use crate::wire::{self, Expandable};
use crate::{Client, Error, List, Result};

const SAMPLE: usize = 100;

/// An active price, with what a person knows it by.
pub struct Offer {
    pub price: Price,
    pub name: Option<String>,
    pub currency: Option<String>,
}

#[derive(Deserialize)]
struct NamedPrice {
    #[serde(flatten)]
    price: wire::Price,
    currency: Option<String>,
}

#[derive(Deserialize)]
struct Product {
    id: String,
    name: Option<String>,
}

impl Client {
    /// Without names, if the key may not read Products.
    pub async fn offers(&self) -> Result<Vec<Offer>> {
        let prices = self.all(("v1/prices", "", &[("active", "true")]), None, |row: &NamedPrice| &row.price.id).await?;
        let products = match self.all(("v1/products", "", &[]), None, |product: &Product| &product.id).await {
            Err(Error::Refused { status: 403, .. }) => Vec::new(),
            read => read?,
        };
        let names: std::collections::HashMap<_, _> = products.into_iter().map(|it| (it.id, it.name)).collect();
        let offer = |NamedPrice { price, currency }| {
            let price = Price::from(price);
            Offer { name: price.product_id.as_ref().and_then(|id| names.get(id)?.clone()), price, currency }
        };
        Ok(prices.into_iter().map(offer).collect())
    }

    /// Those of the latest completed sessions and subscriptions. A subscription's metadata counts as its session's.
    pub async fn latest_buyers(&self) -> Result<Vec<Buyer>> {
        let query = [("status", "complete"), ("expand[]", "data.subscription")];
        let sessions: List<Session> = self.page_with_customers(SESSIONS, &query, None).await?;
        let subscriptions: List<Subscription> = self.page_with_customers("v1/subscriptions", &[], None).await?;
        let (mut buyers, mut begun) = (Vec::new(), Vec::new());
        // An older subscription may have a session that the page did not reach.
        let since = sessions.data.last().filter(|_| sessions.has_more).map_or(i64::MIN, |oldest| oldest.created + 1);
        for session in sessions.data {
            let subscription = session.subscription.clone().and_then(Expandable::object).map(|it| it.into_facts().0);
            let mut order = session.into_facts(Vec::new());
            begun.extend(order.subscription_id);
            order.buyer.metadata.extend(subscription.map_or_default(|it| it.metadata));
            buyers.push((order.created, order.buyer));
        }
        let own = subscriptions.data.into_iter().map(|row| row.into_facts().0);
        for it in own.filter(|it| it.created >= since && !begun.contains(&it.id)) {
            let (metadata, customer_id, customer_metadata) = (it.metadata, it.customer_id, it.customer_metadata);
            buyers.push((it.created, Buyer { metadata, customer_id, customer_metadata, ..Buyer::default() }));
        }
        buyers.sort_by_key(|(created, _)| std::cmp::Reverse(*created));
        Ok(buyers.into_iter().take(SAMPLE).map(|(_, buyer)| buyer).collect())
    }
}
