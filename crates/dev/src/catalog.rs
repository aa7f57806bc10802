//! A price at the simulated Stripe for each product of a config.

use oncepaid_core::Config;
use oncepaid_core::config::{Every, Product};
use oncepaid_sim::{Item, Price, Sim};

use crate::{Interval, Refused};

/// Each product costs this much more than the one before, so that a change of plan has something to bill.
const STEP_CENTS: i64 = 1000;
const MONTHS_PAID_A_YEAR: i64 = 10;

pub struct Offer<'a> {
    pub product: &'a Product,
    pub price_id: String,
    place: usize,
}

pub fn offers(config: &Config) -> impl DoubleEndedIterator<Item = Offer<'_>> {
    config.products.iter().enumerate().map(|(place, product)| Offer {
        price_id: product.price.clone().unwrap_or_else(|| format!("price_simulated{place}")),
        product,
        place,
    })
}

pub fn named<'a>(config: &'a Config, name: &str) -> Result<Offer<'a>, Refused> {
    offers(config).find(|offer| offer.product.name() == name.trim()).ok_or_else(|| {
        let names = Vec::from_iter(config.products.iter().map(Product::name)).join(", ");
        let known = if names.is_empty() { "It has none yet".into() } else { format!("It has: {names}") };
        Refused(format!("no [[product]] is named {name:?} in the config that `oncepaid dev` started with. {known}"))
    })
}

impl Offer<'_> {
    /// A config does not say how a price bills, so this goes by its names and by the keys that only plans have.
    pub fn likely_interval(&self) -> Option<Interval> {
        let Product { name, lookup_key, price, every, rollover, trial_credits, .. } = self.product;
        let names = String::from_iter([name, lookup_key, price].into_iter().flatten().map(|it| it.to_lowercase()));
        if names.contains("year") || names.contains("annual") || matches!(every, Some(Every::Month | Every::Year)) {
            return Some(Interval::Year);
        }
        (names.contains("month") || every.is_some() || rollover.is_some() || *trial_credits > 0)
            .then_some(Interval::Month)
    }

    /// None makes it a one-time price.
    pub fn stock(&self, stripe: &Sim, interval: Option<Interval>) {
        let (id, cents) = (&self.price_id, STEP_CENTS * (self.place as i64 + 1));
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

    /// How the subscriptions that have it are billed, if any has.
    pub fn interval_in_use(&self, stripe: &Sim) -> Option<Interval> {
        let subscriptions = stripe.list("/v1/subscriptions?status=all");
        let mut items = subscriptions.iter().flat_map(|it| it["items"]["data"].as_array()).flatten();
        let item = items.find(|item| item["price"]["id"] == *self.price_id)?;
        Some(if item["price"]["recurring"]["interval"] == "year" { Interval::Year } else { Interval::Month })
    }

    pub fn item(&self, quantity: u16) -> Item {
        let item = Item::new(&self.price_id, i64::from(quantity));
        self.product.metadata.iter().fold(item, |item, (key, value)| item.metadata(key, value))
    }
}
