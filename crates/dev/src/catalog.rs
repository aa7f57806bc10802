//! A price at the simulated Stripe for each product of a config.

use std::borrow::Cow;

use oncepaid_core::Config;
use oncepaid_core::config::{Every, Product};
use oncepaid_sim::{Item, Price, Sim};
use serde_json::Value;

use crate::{Interval, Refused};

/// Each product costs this much more than the one before, so that a change of plan has something to bill.
const STEP_CENTS: i64 = 1000;
const MONTHS_PAID_A_YEAR: i64 = 10;

pub struct Offer<'a> {
    product: Cow<'a, Product>,
    place: usize,
}

pub fn offers(config: &Config) -> impl DoubleEndedIterator<Item = Offer<'_>> {
    config.products.iter().enumerate().map(|(place, product)| Offer { product: Cow::Borrowed(product), place })
}

/// None is a one-time price.
fn interval_of(price: &Value) -> Option<Interval> {
    let interval = price["recurring"]["interval"].as_str()?;
    Some(if interval == "year" { Interval::Year } else { Interval::Month })
}

/// A config without products passes every order to its hooks, so there any name is a price's ID.
pub fn named<'a>(config: &'a Config, name: &str) -> Result<Offer<'a>, Refused> {
    let name = name.trim();
    if config.products.is_empty() {
        let is_id = (1..=200).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let product = Cow::Owned(Product { price: Some(name.into()), ..Product::default() });
        let problem = "the config has no [[product]], so name a price by an ID such as price_pro";
        return is_id.then_some(Offer { product, place: 0 }).ok_or(Refused(problem.into()));
    }
    offers(config).find(|offer| offer.product.name() == name).ok_or_else(|| {
        let names = Vec::from_iter(config.products.iter().map(Product::name)).join(", ");
        Refused(format!(
            "no [[product]] is named {name:?} in the config that `oncepaid dev` started with. It has: {names}"
        ))
    })
}

impl Offer<'_> {
    /// A config does not say how a price bills, so this goes by its names and by the keys that only plans have.
    pub fn likely_interval(&self) -> Option<Interval> {
        let Product { name, lookup_key, price, every, rollover, trial_credits, .. } = &*self.product;
        let names = String::from_iter([name, lookup_key, price].into_iter().flatten().map(|it| it.to_lowercase()));
        if names.contains("year") || names.contains("annual") || matches!(every, Some(Every::Month | Every::Year)) {
            return Some(Interval::Year);
        }
        (names.contains("month") || every.is_some() || rollover.is_some() || *trial_credits > 0)
            .then_some(Interval::Month)
    }

    /// A product that names no single price has one for each way of billing.
    pub fn price_id(&self, interval: Option<Interval>) -> String {
        let billing = match interval.filter(|_| self.product.lookup_key.is_none()) {
            None => "",
            Some(Interval::Month) => "monthly",
            Some(Interval::Year) => "yearly",
        };
        self.product.price.clone().unwrap_or_else(|| format!("price_simulated{}{billing}", self.place))
    }

    pub fn price_ids(&self) -> [String; 3] {
        [None, Some(Interval::Month), Some(Interval::Year)].map(|interval| self.price_id(interval))
    }

    /// None makes it a one-time price.
    pub fn stock(&self, stripe: &Sim, interval: Option<Interval>) {
        let (id, cents) = (&self.price_id(interval), STEP_CENTS * (self.place as i64 + 1));
        let mut price = match interval {
            None => Price::one_time(id, cents),
            Some(Interval::Month) => Price::monthly(id, cents),
            Some(Interval::Year) => Price::yearly(id, cents * MONTHS_PAID_A_YEAR),
        };
        price =
            self.product.lookup_key.iter().fold(price.name(self.product.name()), |price, key| price.lookup_key(key));
        price = self.product.product.iter().fold(price, |price, id| price.product(id));
        // Products that name one price can differ only in their items' metadata.
        let own = self.product.metadata.iter().filter(|_| self.product.price.is_none());
        stripe.price(own.fold(price, |price, (key, value)| price.metadata(key, value)));
    }

    /// How its one price bills, if it has only one and that has been invoiced for a subscription.
    pub fn fixed_interval(&self, stripe: &Sim) -> Option<Interval> {
        let [id, other, _] = self.price_ids();
        if id != other {
            return None;
        }
        let invoices = stripe.list("/v1/invoices");
        let mut lines = invoices.iter().flat_map(|it| it["lines"]["data"].as_array()).flatten();
        let is_fixed = lines.any(|line| line["pricing"]["price_details"]["price"] == *id);
        is_fixed.then(|| interval_of(&stripe.get(&format!("/v1/prices/{id}"))))?
    }

    pub fn item(&self, interval: Option<Interval>, quantity: i64) -> Item {
        let item = Item::new(&self.price_id(interval), quantity);
        self.product.metadata.iter().fold(item, |item, (key, value)| item.metadata(key, value))
    }
}
