//! What must be true of a subscriber's credits and access, judged by the money alone.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Bill, Subscriber, number};

const CENTS_A_CREDIT: i64 = 10;
const GRACE_SECS: i64 = 21 * 24 * 60 * 60;

impl Bill {
    fn is_withdrawn(&self) -> bool {
        self.dispute.as_ref().is_some_and(|(_, status)| *status != "won")
    }
}

impl Subscriber {
    /// Judges what the user has, once every event has arrived. The user has spent nothing.
    pub fn check(&self, credits: i64, entitlements: &[String]) -> Result<()> {
        self.check_at(credits, entitlements, self.stripe.now())
    }

    /// The same, for a product whose clock says `now`.
    pub fn check_at(&self, credits: i64, entitlements: &[String], now: i64) -> Result<()> {
        let invoices: Vec<_> = self.bills.iter().map(|bill| (bill, self.invoice(bill))).collect();
        let judged = self.check_credits(credits, &invoices).and(self.check_access(entitlements, &invoices, now));
        judged.with_context(|| format!("{}, after:\n{}", self.user, self.log.join("\n")))
    }

    fn check_credits(&self, credits: i64, invoices: &[(&Bill, Value)]) -> Result<()> {
        let charges = self.stripe.list(&format!("/v1/charges?customer={}", self.customer));
        let taken: i64 = charges.iter().map(|it| number(&it["amount_captured"]) - number(&it["amount_refunded"])).sum();
        let sum = |cents: fn(&Bill, &Value) -> i64| invoices.iter().map(|(bill, it)| cents(bill, it)).sum::<i64>();
        let kept = taken - sum(|bill, invoice| if bill.is_withdrawn() { number(&invoice["amount_paid"]) } else { 0 });

        // An open invoice has taken its share of the balance, and has bought nothing with it yet.
        let reserved = sum(|_, it| if it["status"] == "open" { -number(&it["starting_balance"]) } else { 0 });
        let balance = reserved - number(&self.stripe.get(&format!("/v1/customers/{}", self.customer))["balance"]);

        // Stripe rounds each line to a cent. We round each invoice down to a credit, and again if it is repaid.
        let stripes_rounding = sum(|_, invoice| invoice["lines"]["data"].as_array().map_or(0, Vec::len) as i64);
        let our_rounding = sum(|bill, _| CENTS_A_CREDIT * (1 + i64::from(bill.was_repaid || bill.is_withdrawn())));
        let excess = credits * CENTS_A_CREDIT - (kept - balance);
        let found = format!("{credits} credits for {kept} cents, of which {balance} are the customer's balance");
        ensure!(excess <= stripes_rounding, "too many: {found}");
        ensure!(-excess <= stripes_rounding + our_rounding, "too few: {found}");
        Ok(())
    }

    fn check_access(&self, entitlements: &[String], invoices: &[(&Bill, Value)], now: i64) -> Result<()> {
        let paid = || invoices.iter().filter(|(_, invoice)| invoice["status"] == "paid").map(|(bill, _)| *bill);
        if self.is_live() && paid().filter(|bill| !bill.is_withdrawn()).count() == invoices.len() {
            ensure!(entitlements == [self.plan], "all is paid for {}, yet the access is {entitlements:?}", self.plan);
        }
        for plan in entitlements {
            ensure!(self.is_live(), "{plan} outlives the subscription");
            let last = paid().rfind(|bill| bill.until.is_some()).context(format!("{plan} with no period paid for"))?;
            let overdue = now.max(self.period().0) - last.until.unwrap_or_default();
            ensure!(overdue < GRACE_SECS, "{plan}, {overdue} s after the paid time");
            ensure!(!last.is_withdrawn(), "{plan}, though the payment for it is disputed");
            let is_earned = self.advanced.contains(&plan.as_str()) || paid().any(|bill| bill.plan == plan);
            ensure!(is_earned, "{plan}, which was never paid for");
        }
        Ok(())
    }
}
