//! What can happen to a purchase later, whether `simulate` or the app made it.
//!
//! The simulator panics at what Stripe would not do, so each of these checks first.

use anyhow::{Result, ensure};
use oncepaid_core::order::Order;
use oncepaid_sim::Proration;
use oncepaid_store::operator::{orders, subscriptions};
use serde_json::Value;

use super::Shop;
use crate::{Choice, Refused, Target, catalog};

const LOOK_BACK: i64 = 1000;

fn id_of(object: &Value) -> String {
    object["id"].as_str().unwrap_or_default().to_owned()
}

fn none_of(what: &str, user: &str, product: Option<&str>) -> Refused {
    let of = product.map_or_default(|name| format!(" for {name}"));
    Refused(format!("{user} has no {what}{of}. `oncepaid simulate buy` and `subscribe` make one"))
}

impl Shop {
    /// Tells whether a price is the product's. Without a product, any is.
    fn sells(&self, product: Option<&str>) -> Result<impl Fn(Option<&str>) -> bool, Refused> {
        let own = product.map(|name| catalog::named(&self.config, name)).transpose()?.map(|offer| offer.price_ids());
        Ok(move |price: Option<&str>| own.as_ref().is_none_or(|ids| ids.iter().any(|id| price == Some(id))))
    }

    /// The user's newest that has not ended, as Stripe has it.
    async fn subscription(&self, user: &str, product: Option<&str>) -> Result<Value> {
        let is_wanted = self.sells(product)?;
        let known = self.db.run(async |db| subscriptions::named(db, &[user.to_owned()], LOOK_BACK).await).await?;
        let has_price = |item: &Value| is_wanted(item["price"]["id"].as_str());
        let found = self.stripe.list("/v1/subscriptions?expand[]=data.latest_invoice").into_iter().find(|it| {
            known.iter().any(|own| it["id"] == *own.id)
                && it["items"]["data"].as_array().into_iter().flatten().any(has_price)
        });
        Ok(found.ok_or_else(|| none_of("running subscription", user, product))?)
    }

    /// The user's newest order with a charge that is not wholly refunded, and that charge.
    async fn payment(&self, user: &str, product: Option<&str>) -> Result<(Order, Value)> {
        let is_wanted = self.sells(product)?;
        let orders = self.db.run(async |db| orders::of_buyer(db, user, LOOK_BACK).await).await?;
        let wanted = orders.into_iter().filter(|order| order.items.iter().any(|it| is_wanted(it.price_id.as_deref())));
        let mut charged = wanted.filter_map(|order| {
            let charge = self.stripe.get(&format!("/v1/charges/{}", order.charge_id.as_ref()?));
            (charge["paid"] == true && charge["refunded"] == false).then_some((order.record, charge))
        });
        Ok(charged.next().ok_or_else(|| none_of("payment that stands", user, product))?)
    }

    pub(super) async fn change(&self, user: &str, choice: &Choice, after_percent: u8) -> Result<String> {
        let subscription = self.subscription(user, None).await?;
        let id = id_of(&subscription);
        let item = self.item(choice, true, subscription["items"]["data"][0]["quantity"].as_i64().unwrap_or(1))?;
        self.stripe.pass_time(&id, f64::from(after_percent) / 100.0);
        Ok(self.stripe.change_items(&id, &[item], Proration::Now).id)
    }

    pub(super) async fn renew(&self, user: &str, target: &Target) -> Result<String> {
        let subscription = self.subscription(user, target.product.as_deref()).await?;
        let change = match &subscription["latest_invoice"] {
            invoice if invoice["status"] == "open" => self.stripe.pay_invoice(&id_of(invoice)),
            _ if subscription["cancel_at_period_end"] == true => self.stripe.cancel(&id_of(&subscription)),
            _ => self.stripe.renew(&id_of(&subscription)),
        };
        Ok(change.id)
    }

    pub(super) async fn decline(&self, user: &str, target: &Target) -> Result<String> {
        let subscription = self.subscription(user, target.product.as_deref()).await?;
        let problem = "it is set to cancel, so there is no next payment. `renew` ends it";
        ensure!(subscription["cancel_at_period_end"] == false, Refused(problem.into()));
        Ok(self.stripe.fail_renewal(&id_of(&subscription)).id)
    }

    pub(super) async fn cancel(&self, user: &str, target: &Target, at_period_end: bool) -> Result<String> {
        let id = id_of(&self.subscription(user, target.product.as_deref()).await?);
        Ok(if at_period_end { self.stripe.cancel_at_period_end(&id) } else { self.stripe.cancel(&id) }.id)
    }

    pub(super) async fn refund(&self, user: &str, target: &Target, percent: u8) -> Result<String> {
        let (order, charge) = self.payment(user, target.product.as_deref()).await?;
        let [captured, refunded] =
            ["amount_captured", "amount_refunded"].map(|name| charge[name].as_i64().unwrap_or(0));
        self.stripe.refund_part(&id_of(&charge), ((captured - refunded) * i64::from(percent.min(100)) / 100).max(1));
        Ok(order.id.into())
    }

    pub(super) async fn dispute(&self, user: &str, target: &Target, outcome: Option<&str>) -> Result<String> {
        const OPEN: &str = "needs_response";
        let (order, charge) = self.payment(user, target.product.as_deref()).await?;
        let dispute = match self.stripe.list(&format!("/v1/disputes?charge={}", id_of(&charge))).first() {
            Some(earlier) => {
                let problem = format!("{} has been disputed already. An open dispute ends with --outcome", order.id);
                ensure!(earlier["status"] == OPEN && outcome.is_some(), Refused(problem));
                id_of(earlier)
            }
            None => self.stripe.dispute(&id_of(&charge), OPEN).id,
        };
        outcome.map(|status| self.stripe.set_dispute_status(&dispute, status));
        Ok(order.id.into())
    }
}
