//! Makes the workers' own reads, expansions and all, on the account's newest objects.

use std::ops::Range;

use oncepaid_core::{Kind, Subject};

use crate::wire::Identified;
use crate::{Client, List, Query, Result};

const ALL_TIME: Range<i64> = 0..i64::MAX;

impl Client {
    async fn newest(&self, endpoint: &str, filter: &Query<'_>) -> Result<Option<String>> {
        let mut list: List<Identified> = self.get(endpoint, "", &[filter, &[("limit", "1")]].concat()).await?;
        Ok(list.data.pop().map(|row| row.id))
    }

    /// Each read by name, and whether the account had anything to try it on.
    pub async fn rehearse(&self) -> Vec<(&'static str, Result<bool>)> {
        let session = async {
            let Some(id) = self.newest("v1/checkout/sessions", &[("status", "complete")]).await? else {
                return Ok(false);
            };
            let session = self.session(&id).await?;
            self.window(Kind::Session, session.created, session.created).await?.page(session.created, None).await?;
            if let Some(intent) = session.payments.into_iter().find_map(|payment| payment.intent_id) {
                self.trace(&Subject::new(Kind::PaymentIntent, &intent)).await?;
            }
            Ok(true)
        };
        let subscription = async {
            let Some(id) = self.newest("v1/subscriptions", &[]).await? else { return Ok(false) };
            let subscription = self.subscription(&id).await?;
            self.origin(&id).await?;
            if let Some(latest) = &subscription.latest_invoice_id {
                self.subscribed_invoice(latest).await?;
            }
            Ok(true)
        };
        let refunds = async { Ok(!self.list_refunds(ALL_TIME).next().await?.is_empty()) };
        vec![("a Checkout Session", session.await), ("a subscription", subscription.await), ("a refund", refunds.await)]
    }
}
