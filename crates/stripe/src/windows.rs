//! A backlog's subjects, 100 to a call. A row has facts only if they are all that a single read would find.

use std::collections::HashSet;

use oncepaid_core::Kind;
use oncepaid_core::facts::{Cause, Facts};
use oncepaid_core::statuses::{DisputeStatus, RefundStatus};

use crate::invoices::Subscription;
use crate::list::Listed;
use crate::payments::InvoicePayment;
use crate::reversals::Reversal;
use crate::sessions::{SESSIONS, Session};
use crate::wire::Expandable;
use crate::{Client, Invoice, List, Result};

/// With more refunds or disputes than fill these, single reads are no dearer.
const MOST_PAGES_OF_REVERSALS: usize = 10;
/// Allows for the difference between the clocks of Stripe's services.
const CLOCK_MARGIN_SECS: i64 = 60;

pub struct Row {
    pub id: String,
    pub created: i64,
    /// None when it takes further calls to know them.
    pub facts: Option<Facts>,
}

/// One list, from a creation time on.
pub struct Window<'a> {
    stripe: &'a Client,
    kind: Kind,
    first: i64,
    /// For invoices: the payments that have a refund or a dispute. None if there are too many to list.
    reversed: Option<HashSet<String>>,
}

impl Client {
    /// `kind` is a session, an invoice or a subscription.
    pub async fn window(&self, kind: Kind, first: i64, now: i64) -> Result<Window<'_>> {
        let mut reversed = None;
        if kind == Kind::Invoice {
            // Under a test clock an invoice's time is ahead of its refund's.
            let since = (first.min(now) - CLOCK_MARGIN_SECS).to_string();
            let refunded = self.reversed_since::<RefundStatus>(&since).await?;
            let disputed = self.reversed_since::<DisputeStatus>(&since).await?;
            reversed = refunded.zip(disputed).map(|(refunded, disputed)| &refunded | &disputed);
        }
        Ok(Window { stripe: self, kind, first, reversed })
    }

    async fn reversed_since<Status>(&self, since: &str) -> Result<Option<HashSet<String>>>
    where
        Reversal<Status>: Listed,
    {
        let (mut payments, mut after) = (HashSet::new(), None);
        for _ in 0..MOST_PAGES_OF_REVERSALS {
            let page: List<Reversal<Status>> =
                self.page(Reversal::<Status>::ENDPOINT, "", &[("created[gte]", since)], after.as_deref()).await?;
            payments.extend(page.data.iter().filter_map(Reversal::payment).map(|payment| payment.id));
            after = page.data.last().map(|row| row.id().to_owned());
            if !page.has_more {
                return Ok(Some(payments));
            }
        }
        Ok(None)
    }
}

impl Window<'_> {
    /// Up to the creation time `last`, newest first.
    pub async fn page(&self, last: i64, after: Option<&str>) -> Result<List<Row>> {
        let (first, last, offline) = (self.first.to_string(), last.to_string(), self.stripe.offline());
        let within = |query: &[_]| [&[("created[gte]", &*first), ("created[lte]", &*last)], query].concat();
        let mut data = Vec::new();
        let has_more = match self.kind {
            Kind::Invoice => {
                let subscription = ("expand[]", "data.parent.subscription_details.subscription");
                let query = within(&[("status", "paid"), subscription, ("expand[]", "data.payments")]);
                let page: List<Invoice> = self.stripe.page_with_customers("v1/invoices", &query, after).await?;
                for invoice in page.data {
                    let (id, created) = (invoice.id.to_string(), invoice.created);
                    data.push(Row { id, created, facts: self.renewal(&offline, invoice).await });
                }
                page.has_more
            }
            Kind::Subscription => {
                let query = within(&[("expand[]", "data.latest_invoice")]);
                let page: List<Box<Subscription>> = self.stripe.page("v1/subscriptions", "", &query, after).await?;
                for row in page.data {
                    let (id, created) = (row.id.to_string(), row.created);
                    let facts = offline.whole_subscription(Expandable::Object(row), None).await;
                    data.push(Row { id, created, facts: facts.ok().map(Into::into) });
                }
                page.has_more
            }
            _ => {
                let charge = ("expand[]", "data.payment_intent.latest_charge");
                let query = within(&[("status", "complete"), ("expand[]", "data.line_items"), charge]);
                let page: List<Session> = self.stripe.page_with_customers(SESSIONS, &query, after).await?;
                data.extend(page.data.into_iter().map(|session| Row {
                    id: session.id.to_string(),
                    created: session.created,
                    facts: session.into_whole_facts().map(Into::into),
                }));
                page.has_more
            }
        };
        Ok(List { data, has_more })
    }

    async fn renewal(&self, offline: &Client, mut invoice: Invoice) -> Option<Facts> {
        let reversed = self.reversed.as_ref().filter(|_| invoice.cause() != Cause::Start)?;
        let rows = invoice.payments.take().filter(|rows| !rows.has_more)?.data.into_iter();
        let payments: Vec<_> =
            rows.filter(|row| !row.is_cancelled()).map(InvoicePayment::named).collect::<Option<_>>()?;
        if payments.iter().filter_map(|payment| payment.intent_id.as_deref()).any(|id| reversed.contains(id)) {
            return None;
        }
        offline.with_subscription(invoice, payments).await.ok()
    }
}
