//! Finding an item's product in the catalog.

use std::collections::BTreeMap;

use super::Inputs;
use crate::Reason;
use crate::config::{Product, Unmatched};
use crate::facts::{Line, Price};

impl<'a> Inputs<'a> {
    fn catalog_has_key(&self, key: &str) -> bool {
        self.rules.config.products.iter().any(|product| product.lookup_key.as_deref() == Some(key))
    }

    /// The price's own key if the catalog uses it, else the key that it had when it last matched.
    pub(super) fn lookup_key<'p>(&'p self, price: &'p Price) -> Option<&'p str> {
        let own = price.lookup_key.as_deref();
        let earlier = self.recorded.lookup_keys.get(&price.id).map(String::as_str);
        own.filter(|key| self.catalog_has_key(key)).or(earlier).or(own)
    }

    pub(super) fn product(&self, line: &Line) -> Option<&'a Product> {
        let price = line.price.as_ref();
        let key = price.and_then(|price| self.lookup_key(price));
        self.rules.config.products.iter().find(|product| product.matches(price, key, &[&line.metadata, &self.metadata]))
    }

    /// Pairs each line with its product. An empty catalog takes everything and grants nothing.
    pub(super) fn match_all<'l>(
        &self,
        lines: impl IntoIterator<Item = &'l Line>,
    ) -> Result<Vec<(&'l Line, &'a Product)>, Reason> {
        if self.rules.config.products.is_empty() {
            return Ok(Vec::new());
        }
        let pair = |line: &'l Line| {
            self.product(line).map(|product| (line, product)).ok_or_else(|| {
                let name = line.price.as_ref().map_or(&line.id, |price| &price.id);
                let remedy = "Add one to the config (it may grant nothing) and restart a worker";
                Reason::new("unknown_price", format!("No [[product]] matches {name}. {remedy}."))
            })
        };
        lines.into_iter().filter(|line| !line.is_credit()).map(pair).collect()
    }

    /// Why something with these lines belongs to another app on the same Stripe account, if it does.
    pub(super) fn foreign(&self, lines: &[Line]) -> Option<Reason> {
        let config = &self.rules.config;
        // Once a subscription is ours, a plan that the catalog lacks is a hold and never a skip.
        if self.recorded.subscription.as_ref().is_some_and(|subscription| subscription.adopted) {
            return None;
        }
        if config.only_metadata.iter().any(|(key, value)| self.metadata.get(key) != Some(value)) {
            return Some(Reason::new("not_ours", "Its metadata does not match only_metadata."));
        }
        let skips = config.unmatched == Unmatched::Skip && !config.products.is_empty();
        (skips && lines.iter().all(|line| self.product(line).is_none()))
            .then(|| Reason::new("unmatched", "No item matches the catalog, and unmatched = \"skip\"."))
    }
}

impl Line {
    /// A discount or unused time, which grants nothing.
    pub(super) fn is_credit(&self) -> bool {
        self.amount < 0 || self.period.as_ref().is_some_and(|period| period.credited)
    }
}

pub(super) fn newly_matched_keys(inputs: &Inputs) -> BTreeMap<String, String> {
    let keyed = inputs.facts.prices().filter_map(|price| Some((&price.id, price.lookup_key.as_ref()?)));
    keyed
        .filter(|(id, key)| inputs.catalog_has_key(key) && inputs.recorded.lookup_keys.get(*id) != Some(key))
        .map(|(id, key)| (id.clone(), key.clone()))
        .collect()
}
