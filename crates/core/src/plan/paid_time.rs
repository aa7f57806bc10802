//! Which time a subscription's invoices have paid for, and on which plan.

use std::collections::BTreeMap;

use crate::facts::{Cause, InvoiceFacts, Line, Period, SubscriptionFacts};
use crate::statuses::InvoiceStatus;
use crate::subscription::Billing;

impl SubscriptionFacts {
    /// Stripe bills a trial as a line of nothing. Only the dates tell that from a line of a free price.
    pub(super) fn is_trial(&self, line: &Line) -> bool {
        let (Some(period), Some(end), 0) = (&line.period, self.trial_end, line.amount) else { return false };
        if period.credited || line.price.as_ref().is_some_and(|price| price.unit_amount > Some(0)) {
            return period.start <= end;
        }
        (self.trial_start.unwrap_or(i64::MIN)..end).contains(&period.start)
    }

    /// The lines by which an invoice buys a new stretch of time. A change of plan within a period buys none, or a
    /// downgrade that costs nothing would make up for a declined renewal.
    pub(super) fn new_periods<'i>(&self, invoice: &'i InvoiceFacts) -> Vec<(&'i Line, &'i Period)> {
        let (credited, mut bought): (Vec<_>, Vec<_>) = invoice.licensed().partition(|(line, _)| line.is_credit());
        if bought.iter().any(|(_, period)| !period.prorated) {
            bought.retain(|(_, period)| !period.prorated);
        } else if matches!(invoice.cause, Cause::Start | Cause::Renewal) {
            // A short period, up to a billing anchor or a cancellation.
            let last = bought.iter().map(|(_, period)| period.end).max();
            bought.retain(|(_, period)| Some(period.end) == last);
        } else if credited.is_empty() {
            // A resumption bills every item, and an addition only itself.
            let is_billed = |item: &Line| item.is_metered() || bought.iter().any(|it| it.0.item_id() == item.item_id());
            if !self.items.iter().all(is_billed) {
                bought.clear();
            }
        } else {
            // A change of interval moves the period's end.
            let moves_end = |new: &Period| credited.iter().all(|(_, old)| old.end != new.end || old.start > new.start);
            let latest = bought.iter().map(|(_, period)| period.start).max();
            bought.retain(|(_, period)| Some(period.start) == latest && moves_end(period));
        }
        bought
    }

    /// The end of the time that an invoice bills in advance, if it bills any.
    fn billed_until(&self, invoice: &InvoiceFacts) -> Option<i64> {
        let periods = self.new_periods(invoice);
        if !periods.is_empty() {
            // A trial's end can be moved after its invoice.
            let is_trial = periods.iter().all(|(line, _)| self.is_trial(line));
            return if is_trial { self.trial_end } else { periods.iter().map(|(_, period)| period.end).min() };
        }
        // Metered use is billed afterwards, so nothing more is due until the next period is over.
        let used_until = invoice.lines.iter().filter_map(|line| line.period.as_ref()).map(|period| period.end).max();
        let start = match invoice.cause {
            Cause::Start => invoice.created,
            Cause::Renewal => used_until.unwrap_or(0).max(invoice.created),
            Cause::Change | Cause::Other => return None,
        };
        self.items.iter().filter_map(|item| item.price.as_ref()?.interval?.after(start)).min()
    }

    fn has_paid_period(&self, invoice: &InvoiceFacts) -> bool {
        invoice.is_paid() && self.billed_until(invoice).is_some()
    }

    /// Whether no invoice before this one has a bearing on the access.
    pub fn needs_none_before(&self, invoice: &InvoiceFacts) -> bool {
        invoice.cause == Cause::Start || self.has_paid_period(invoice)
    }

    fn periods(&self) -> impl Iterator<Item = &Period> {
        self.items.iter().filter_map(|item| item.period.as_ref())
    }

    /// Later than `now` only under a test clock.
    pub(super) fn clock(&self, now: i64) -> i64 {
        self.periods().map(|period| period.start).fold(now, i64::max)
    }
}

/// The last invoice that paid for a period, and those since, oldest first.
pub(super) struct Statement<'a> {
    subscription: &'a SubscriptionFacts,
    last_paid: Option<&'a InvoiceFacts>,
    since: Vec<&'a InvoiceFacts>,
}

impl<'a> Statement<'a> {
    pub fn of(subscription: &'a SubscriptionFacts) -> Option<Self> {
        let invoices = subscription.invoices.as_ref()?;
        let newer = invoices.iter().take_while(|invoice| !subscription.has_paid_period(invoice)).count();
        Some(Self { subscription, last_paid: invoices.get(newer), since: invoices[..newer].iter().rev().collect() })
    }

    pub fn record_in(&self, billing: &mut Billing) {
        let subscription = self.subscription;
        let first_unpaid = self.since.iter().find(|invoice| subscription.billed_until(invoice).is_some());
        let period_end = subscription.periods().map(|period| period.end).min();
        billing.paid_until = match (self.last_paid, first_unpaid) {
            (Some(paid), None) => {
                // A period can be stretched with nothing billed for it.
                let until = subscription.billed_until(paid);
                until.max(period_end.filter(|_| subscription.periods().all(|period| Some(period.start) < until)))
            }
            (Some(paid), Some(unpaid)) => {
                let renews = unpaid.cause == Cause::Renewal && billing.paid_by.first() == Some(&paid.id);
                let stretched = billing.paid_until.min(subscription.periods().map(|period| period.start).min());
                subscription.billed_until(paid).max(stretched.filter(|_| renews))
            }
            (None, Some(unpaid)) if unpaid.cause == Cause::Start => None,
            // The time before a later billing anchor was free.
            (None, Some(unpaid)) => {
                Some(subscription.new_periods(unpaid).first().map_or(unpaid.created, |(_, period)| period.start))
            }
            (None, None) => period_end,
        }
        .map(|until| until.max(subscription.trial_end.unwrap_or(until)));
        billing.due_at = first_unpaid
            .filter(|it| matches!(it.status, InvoiceStatus::Draft | InvoiceStatus::Open))
            .and_then(|it| it.due_at);
        let changes = self.since.iter().copied().filter(|invoice| invoice.is_paid() && invoice.cause == Cause::Change);
        billing.paid_by = self.last_paid.into_iter().chain(changes).map(|invoice| invoice.id.clone()).collect();
        billing.has_unpaid_change = !self.before_unpaid_changes().is_empty();
    }

    /// What each item that an unpaid invoice changed was before it. None for one that it added.
    fn before_unpaid_changes(&self) -> BTreeMap<&'a str, Option<Line>> {
        let mut before = BTreeMap::<&str, Option<Line>>::new();
        for invoice in self.since.iter().filter(|invoice| invoice.cause == Cause::Change) {
            for item_id in invoice.licensed().filter_map(|(line, _)| line.item_id()) {
                let given_back = state_of(item_id, invoice.licensed().filter(|(line, _)| line.is_credit()));
                if !invoice.is_paid() {
                    let last_paid = || state_of(item_id, self.subscription.new_periods(self.last_paid?).into_iter());
                    before.entry(item_id).or_insert_with(|| given_back.or_else(last_paid));
                } else if before.get(item_id).is_some_and(|old| terms_of(old) == terms_of(&given_back)) {
                    // It starts from the old plan, so the unpaid change was a pending update that never applied.
                    before.remove(item_id);
                }
            }
        }
        before
    }

    /// The subscription's items, without the changes whose invoices are unpaid.
    pub fn paid_items(&self) -> Vec<Line> {
        let mut before = self.before_unpaid_changes();
        let as_paid = |item: &Line| before.remove(item.id.as_str()).unwrap_or_else(|| Some(item.clone()));
        let present: Vec<Line> = self.subscription.items.iter().filter_map(as_paid).collect();
        present.into_iter().chain(before.into_values().flatten()).collect()
    }
}

fn terms_of(item: &Option<Line>) -> Option<(Option<&str>, i64)> {
    item.as_ref().map(|item| (item.price_id(), item.quantity))
}

/// An item as its earliest lines have it. A tiered price has a line for each tier.
fn state_of<'l>(item_id: &str, lines: impl Iterator<Item = (&'l Line, &'l Period)> + Clone) -> Option<Line> {
    let own = lines.filter(|(line, _)| line.item_id() == Some(item_id));
    let (first, period) = own.clone().min_by_key(|(_, period)| period.start)?;
    let tiers = own.filter(|(line, other)| other.start == period.start && line.price_id() == first.price_id());
    let quantity = tiers.map(|(line, _)| line.quantity).fold(0, i64::saturating_add);
    Some(Line { quantity, amount: 0, period: Some(Period { credited: false, ..period.clone() }), ..first.clone() })
}
