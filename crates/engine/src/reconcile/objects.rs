//! Compares Stripe's objects with the records, since some events never exist and the rest last only 30 days.
//!
//! Stripe lists by creation time alone, so each list starts as far back as its objects can still change.

use std::collections::HashMap;

use anyhow::Result;
use chrono::{DateTime, TimeDelta};
use oncepaid_core::facts::Facts;
use oncepaid_core::order::{Standing, Status};
use oncepaid_core::statuses::{IntentStatus, PaymentStatus, RefundStatus};
use oncepaid_core::{Code, InvoiceId, Kind, NewJob, Request, Source, Subject, disputed, plan};
use oncepaid_store::reconciling::{self, Finding, OrderState};
use oncepaid_store::{installation, orders};
use oncepaid_stripe::listings::{Dispute, Listed, Refund, Reversal, SubscriptionSummary};

use super::Pass;

/// A session expires within 24 hours. Most other changes come as soon, so a quick run looks back this far for all.
const SESSION_LIFETIME: TimeDelta = TimeDelta::hours(25);
/// Stripe retries a declined renewal for up to two months.
const INVOICE_LIFETIME: TimeDelta = TimeDelta::days(90);
/// A refund can fail for 30 days.
const REFUND_LIFETIME: TimeDelta = TimeDelta::days(35);
/// A bank takes up to three months, and an appeal as long again.
const DISPUTE_LIFETIME: TimeDelta = TimeDelta::days(180);
/// Allows for the difference between Stripe's clock and ours, and for a sync that read before it ended.
const CLOCK_MARGIN_SECS: i64 = 60;

impl Pass<'_> {
    fn lookback(&self, lifetime: TimeDelta) -> TimeDelta {
        if self.run.thorough { lifetime } else { SESSION_LIFETIME }
    }

    async fn orders(&self, ids: Vec<&str>) -> Result<HashMap<String, OrderState>> {
        Ok(self.run.db.run(async |db| reconciling::orders(db, &ids).await).await?)
    }

    pub(super) async fn sessions(&mut self) -> Result<()> {
        let mut pages = self.stripe.list_completed_sessions(self.run.created(SESSION_LIFETIME, DateTime::UNIX_EPOCH));
        while let Some(page) = self.next_page(&mut pages).await? {
            let orders = self.orders(page.iter().map(Listed::id).collect()).await?;
            let stale = page.into_iter().map(|row| row.0).filter(|session| {
                let is_paid = session.session.as_ref().is_some_and(|it| it.payment_status != PaymentStatus::Unpaid);
                orders.get(&*session.id).is_none_or(|order| is_unpaid(order) && is_paid)
            });
            let findings = stale.map(|session| {
                // Nobody asked about this one, so if it was also paid before the cutover it is skipped, not held.
                let is_early = session.created < self.run.floor().timestamp();
                let source = if is_early { Source::Scheduled } else { self.run.source };
                let job = self.job(Subject::new(Kind::Session, &session.id), source);
                Finding { job: NewJob { subject_created: Some(session.created), ..job }, unless_synced_after: None }
            });
            self.queue(findings.collect()).await?;
        }
        Ok(())
    }

    pub(super) async fn invoices(&mut self) -> Result<()> {
        let created = self.run.created(self.lookback(INVOICE_LIFETIME), DateTime::UNIX_EPOCH);
        let (mut pages, one_offs_since) = (self.stripe.list_paid_invoices(created), self.one_offs_since().await?);
        while let Some(mut page) = self.next_page(&mut pages).await? {
            let floor = Some(self.run.floor().timestamp());
            page.retain(|invoice| invoice.paid_at() >= floor);
            let orders = self.orders(page.iter().map(Listed::id).collect()).await?;
            let findings = page.iter().filter_map(|invoice| {
                let (subscription_id, paid_at) = (invoice.subscription_id(), invoice.paid_at()?);
                let source = if subscription_id.is_some() || paid_at >= one_offs_since {
                    self.run.source
                } else {
                    Source::Scheduled
                };
                let subject_created = subscription_id.as_ref().map(|_| invoice.created);
                let job = NewJob {
                    subscription_id,
                    subject_created,
                    ..self.job(Subject::new(Kind::Invoice, invoice.id()), source)
                };
                finding(job, orders.get(invoice.id()).map(is_unpaid), paid_at)
            });
            self.queue(findings.collect()).await?;
        }
        Ok(())
    }

    /// What was paid outside Checkout before this is skipped and not held, unless an operator asked for that time.
    async fn one_offs_since(&self) -> Result<i64> {
        let since = self.run.db.run(installation::current).await?.one_offs_since;
        Ok(since.filter(|_| self.run.since >= self.run.cutover).map_or(i64::MIN, |since| since.timestamp()))
    }

    pub(super) async fn intents(&mut self) -> Result<()> {
        let since = self.one_offs_since().await?.max(self.run.floor().timestamp());
        let mut pages =
            self.stripe.list_intents(self.run.created(self.lookback(REFUND_LIFETIME), DateTime::UNIX_EPOCH));
        while let Some(page) = self.next_page(&mut pages).await? {
            let is_sale = |metadata| self.run.rules.config.takes_intent(metadata);
            let sold = page.iter().filter(|it| it.status == Some(IntentStatus::Succeeded));
            let sold: Vec<_> = sold.filter(|it| it.metadata.as_ref().is_some_and(is_sale)).collect();
            let orders = self.orders(sold.iter().map(|it| it.id()).collect()).await?;
            let findings = sold.iter().filter_map(|intent| {
                let source = if intent.created >= since { self.run.source } else { Source::Scheduled };
                let job = self.job(Subject::new(Kind::PaymentIntent, intent.id()), source);
                (!orders.contains_key(intent.id())).then_some(Finding { job, unless_synced_after: None })
            });
            self.queue(findings.collect()).await?;
        }
        Ok(())
    }

    pub(super) async fn refunds(&mut self) -> Result<()> {
        let mut pages = self.stripe.list_refunds(self.run.created(self.lookback(REFUND_LIFETIME), self.run.floor()));
        while let Some(page) = self.next_page(&mut pages).await? {
            self.reversals(&page, misses_refund).await?;
        }
        Ok(())
    }

    pub(super) async fn disputes(&mut self) -> Result<()> {
        let mut pages = self.stripe.list_disputes(self.run.created(self.lookback(DISPUTE_LIFETIME), self.run.floor()));
        while let Some(page) = self.next_page(&mut pages).await? {
            self.reversals(&page, misses_dispute).await?;
        }
        Ok(())
    }

    pub(super) async fn credit_notes(&mut self) -> Result<()> {
        let created = self.run.created(self.lookback(INVOICE_LIFETIME), self.run.floor());
        let mut pages = self.stripe.list_credit_notes(created);
        while let Some(page) = self.next_page(&mut pages).await? {
            // One that only refunds is found among the refunds.
            let credited = page.iter().filter(|note| note.amount_credited() > 0);
            let credited: Vec<_> = credited.filter_map(|note| Some((note.invoice_id()?, note))).collect();
            let orders = self.orders(credited.iter().map(|(invoice, _)| &**invoice).collect()).await?;
            let is_shared = |invoice: &InvoiceId| credited.iter().filter(|(other, _)| other == invoice).count() > 1;
            let findings = credited.iter().filter_map(|(invoice, note)| {
                let job = self.job(Subject::new(Kind::Invoice, invoice), Source::Reversal);
                let order = orders.get(&**invoice);
                if order.is_some_and(|order| order.status == Status::Skipped) {
                    return None;
                }
                let expected = if note.is_void() { 0 } else { note.amount_credited() };
                // Where an invoice has several notes, only a read since this one changed shows that it was counted.
                let is_counted = order.is_some_and(|order| order.amount_credited == expected && !is_shared(invoice));
                finding(job, is_counted.then_some(false), note.changed_at())
            });
            self.queue(findings.collect()).await?;
        }
        Ok(())
    }

    async fn reversals<S: Sync>(
        &mut self,
        page: &[Reversal<S>],
        misses: fn(&OrderState, &Reversal<S>) -> bool,
    ) -> Result<()> {
        let paid: Vec<_> = page.iter().filter_map(|row| Some((row.payment()?, row))).collect();
        let orders = self.orders(paid.iter().map(|(payment, _)| payment.id.as_str()).collect()).await?;
        let findings = paid.into_iter().filter_map(|(payment, row)| {
            let is_stale = orders.get(&payment.id).map(|order| order.status != Status::Skipped && misses(order, row));
            finding(self.job(payment, Source::Reversal), is_stale, row.created)
        });
        self.queue(findings.collect()).await
    }

    pub(super) async fn subscriptions(&mut self) -> Result<()> {
        let created = 0..self.run.until.map_or(i64::MAX, |until| until.timestamp());
        for mut pages in self.stripe.list_subscriptions(created) {
            while let Some(page) = self.next_page(&mut pages).await? {
                let findings = self.changed_subscriptions(page).await?;
                self.queue(findings).await?;
            }
        }
        Ok(())
    }

    /// Plans each one from its row in the list. The plan is thrown away: only a read under the claim may decide.
    async fn changed_subscriptions(&self, page: Vec<SubscriptionSummary>) -> Result<Vec<Finding>> {
        let rules = self.run.rules;
        let (facts, has_more_items): (Vec<_>, Vec<_>) =
            page.into_iter().map(|row| (Facts::from(row.facts), row.has_more_items)).unzip();
        let (recorded, _) =
            self.run.db.run(async |db| orders::recorded(db, &Vec::from_iter(&facts), &[]).await).await?;

        let findings = facts.iter().zip(recorded).zip(has_more_items).filter_map(|((facts, recorded), is_partial)| {
            let listed = facts.subscription.as_ref()?;
            let would_change = || plan(facts, &recorded, &Request::default(), rules).subscription.is_some();
            let is_stale = match &recorded.subscription {
                Some(stored) => stored.adopted && (is_partial || would_change()),
                None => listed.created >= self.run.cutover.timestamp(),
            };
            let job = self.job(Subject::new(Kind::Subscription, &listed.id), self.run.source);
            is_stale.then_some(Finding { job, unless_synced_after: None })
        });
        Ok(findings.collect())
    }
}

/// `is_stale` is none when there is no order, as there never will be for some of what happened at `happened_at`.
fn finding(job: NewJob, is_stale: Option<bool>, happened_at: i64) -> Option<Finding> {
    let unless_synced_after = is_stale.is_none().then_some(happened_at + CLOCK_MARGIN_SECS);
    (is_stale != Some(false)).then_some(Finding { job, unless_synced_after })
}

fn is_unpaid(order: &OrderState) -> bool {
    matches!(order.status, Status::AwaitingPayment | Status::PaymentFailed)
}

fn misses_refund(order: &OrderState, refund: &Refund) -> bool {
    let has_failed = refund.status.as_ref().is_some_and(RefundStatus::has_failed);
    refund.charge_totals().is_none_or(|charge| {
        // The charge's own total can lag behind a refund's failure.
        let refunded = order.amount_refunded - order.amount_credited;
        refunded != charge.amount_refunded || (has_failed && refunded > charge.amount - refund.amount)
    })
}

fn misses_dispute(order: &OrderState, dispute: &Dispute) -> bool {
    let recorded = match order.reason_code {
        Some(Code::Refunded | Code::Withdrawn) => return false,
        Some(Code::UnknownStatus) => None,
        Some(Code::Disputed) => Some(Standing::Suspended),
        Some(Code::DisputeLost) => Some(Standing::Revoked),
        _ => Some(Standing::Active),
    };
    recorded != disputed(&dispute.into()).ok()
}
