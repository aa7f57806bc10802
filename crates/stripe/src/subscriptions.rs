//! Subscriptions, and the invoices that decide their access.

use oncepaid_core::facts::{Buyer, InvoiceFacts, SubscriptionFacts};

use crate::invoices::{Prices, Subscription};
use crate::list::MAX_PAGES;
use crate::wire::Expandable;
use crate::{Client, Error, Invoice, List, Result, customers};

/// The last paid period is nearly always among the first few.
const INVOICES_A_PAGE: &str = "25";

impl Subscription {
    /// Without its invoices and its origin. Also gives the latest invoice, if that was expanded.
    pub fn into_facts(self) -> (SubscriptionFacts, Option<Invoice>) {
        let offer = self.items.data.iter().filter_map(|item| item.current_trial).max_by_key(|trial| trial.end_date);
        let offer = offer.filter(|offer| Some(offer.end_date) > self.trial_end);
        let period_end = self.items.data.iter().filter_map(|item| item.current_period_end).min();
        let Buyer { customer_id, customer_metadata, .. } = customers::buyer(self.customer);
        let facts = SubscriptionFacts {
            id: self.id,
            status: self.status,
            created: self.created,
            livemode: self.livemode,
            billing_anchor: self.billing_cycle_anchor,
            cancel_at: self.cancel_at.or(period_end.filter(|_| self.cancel_at_period_end == Some(true))),
            ended_at: self.ended_at,
            trial_start: offer.map(|offer| offer.start_date).or(self.trial_start),
            trial_end: offer.map(|offer| offer.end_date).or(self.trial_end),
            latest_invoice_id: self.latest_invoice.as_ref().map(|it| it.id(|invoice| &invoice.id).into()),
            customer_id,
            customer_metadata,
            metadata: self.metadata.unwrap_or_default(),
            items: self.items.data.into_iter().map(|item| item.into_line(true)).collect(),
            invoices: None,
            origin: None,
        };
        (facts, self.latest_invoice.and_then(Expandable::object))
    }
}

impl Client {
    /// A subscription with all of its items and its invoices, and without its origin. One call while it is paid up.
    pub async fn subscription(&self, id: &str) -> Result<SubscriptionFacts> {
        self.whole_subscription(Expandable::Id(id.to_owned()), None).await
    }

    /// Reads what an answer left out of it. `known` is an invoice from the same answer.
    pub(crate) async fn whole_subscription(
        &self,
        subscription: Expandable<Box<Subscription>>,
        known: Option<&Invoice>,
    ) -> Result<SubscriptionFacts> {
        let mut read = match subscription {
            Expandable::Object(read) => read,
            Expandable::Id(id) => {
                self.get_with_customer(("v1/subscriptions/{id}", &id, &[("expand[]", "latest_invoice")]), "customer")
                    .await?
            }
        };
        let id = read.id.clone();
        let more = ("v1/subscription_items", "", &[("subscription", &*id)][..]);
        read.items.data = self.all(more, Some(std::mem::take(&mut read.items)), |item| &item.id).await?;
        let (mut subscription, latest) = read.into_facts();
        if !subscription.status.has_ended() {
            let latest = match (latest, &subscription.latest_invoice_id) {
                (None, Some(id)) if let Some(known) = known.filter(|it| it.id == *id) => Some(known.clone()),
                (None, Some(id)) => Some(self.invoice(id).await?),
                (latest, _) => latest,
            };
            subscription.invoices = Some(self.invoices_of(&subscription, latest).await?);
        }
        Ok(subscription)
    }

    async fn invoices_of(
        &self,
        subscription: &SubscriptionFacts,
        latest: Option<Invoice>,
    ) -> Result<Vec<InvoiceFacts>> {
        let Some(latest) = latest else { return Ok(Vec::new()) };
        let mut prices = Prices::known_to(Some(subscription));
        let mut invoices = vec![self.billed(latest, &mut prices).await?];
        let mut after = invoices[0].id.clone();
        let own = ("subscription", &*subscription.id);
        // A customer's invoices are nearly always one subscription's; the list is narrowed if they prove to be many.
        let mut owner = subscription.customer_id.as_deref().map_or(own, |customer| ("customer", customer));
        let is_whole = |invoices: &[InvoiceFacts]| invoices.last().is_some_and(|it| subscription.needs_none_before(it));
        for _ in 0..MAX_PAGES {
            if is_whole(&invoices) {
                return Ok(invoices);
            }
            // After the latest, so that one made since the subscription was read is left to its own event.
            let query = [owner, ("limit", INVOICES_A_PAGE), ("starting_after", &after)];
            let page: List<Invoice> = self.get("v1/invoices", "", &query).await?;
            let Some(last) = page.data.last() else { return Ok(invoices) };
            (after, owner) = (last.id.clone(), own);
            for invoice in page.data {
                if !is_whole(&invoices) && invoice.subscription_id().as_ref() == Some(&subscription.id) {
                    invoices.push(self.billed(invoice, &mut prices).await?);
                }
            }
            if !page.has_more {
                return Ok(invoices);
            }
        }
        Err(Error::unavailable(format!("{} has more than {MAX_PAGES} pages of unpaid invoices", subscription.id)))
    }
}
