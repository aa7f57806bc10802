//! Finding an item's product in the catalog.

use std::collections::BTreeMap;

use super::{Inputs, user};
use crate::config::{Product, Unmatched};
use crate::facts::{Line, Price};
use crate::{Code, Metadata, Reason};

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

    /// Where a `metadata` selector looks, nearest first.
    fn places<'l>(&'l self, line: &'l Line) -> Vec<&'l Metadata> {
        let (order, subscription) = (self.facts.order.as_ref(), self.facts.subscription.as_ref());
        let of_price = line.price.as_ref().map(|price| &price.metadata);
        let of_invoice = order.filter(|order| order.session.is_none()).map(|order| &order.buyer.metadata);
        let of_session = order.filter(|order| order.session.is_some()).map(|order| &order.buyer.metadata);
        let nearest = match &line.period {
            // Stripe copies a subscription's metadata to its invoices' lines, where it must not outrank the price's.
            Some(_) => {
                let is_same = |item: &&Line| (item.item_id(), item.price_id()) == (line.item_id(), line.price_id());
                let item = subscription.and_then(|subscription| subscription.items.iter().find(is_same));
                [item.map(|item| &item.metadata), of_price, Some(&line.metadata)]
            }
            // An extra charge on an invoice is not the plan that its subscription's metadata names.
            None if of_invoice.is_some() => {
                return [Some(&line.metadata), of_price, of_invoice].into_iter().flatten().collect();
            }
            None => [Some(&line.metadata), of_price, None],
        };
        let further = [subscription.map(|it| &it.metadata), of_session.or(user::inherited(self.facts, self.recorded))];
        nearest.into_iter().chain(further).flatten().collect()
    }

    pub(super) fn product(&self, line: &Line) -> Option<&'a Product> {
        let price = line.price.as_ref();
        let (key, places) = (price.and_then(|price| self.lookup_key(price)), self.places(line));
        self.rules.config.products.iter().find(|product| product.matches(price, key, &places))
    }

    /// The product's credits, times the line's quantity.
    pub(super) fn credits(&self, line: &Line, product: &Product) -> Result<i64, Reason> {
        let Some(source) = &product.credits_from else { return Ok(line.times(product.credits)) };
        let key = source.trim_prefix("metadata.");
        let text = self.places(line).into_iter().find_map(|place| place.get(key));
        let credits = text.and_then(|text| text.trim().parse().ok()).filter(|credits| *credits > 0);
        let found = || text.map_or("missing".to_owned(), |text| format!("{text:?}"));
        credits
            .map(|each| line.times(each))
            .ok_or_else(|| Code::InvalidCredits.because(format_args!("{source} is {}", found())))
    }

    /// Pairs each line with its product. A line that has none is an error if it `needs_one`, and is otherwise left out.
    /// A catalog with no products takes everything and grants nothing, for the sake of its hooks.
    pub(super) fn match_all<'l>(
        &self,
        lines: impl IntoIterator<Item = &'l Line>,
        needs_one: impl Fn(&Line) -> bool,
    ) -> Result<Vec<(&'l Line, &'a Product)>, Reason> {
        let config = &self.rules.config;
        if config.is_empty() {
            return Err(Code::EmptyConfig.reason());
        }
        let pair = |line: &'l Line| match self.product(line) {
            None if needs_one(line) && !config.products.is_empty() => {
                let name = line.price_id().unwrap_or(&line.id);
                Some(Err(Code::UnknownPrice.as_in(format_args!("No [[product]] matches {name}"))))
            }
            found => found.map(|product| Ok((line, product))),
        };
        lines.into_iter().filter_map(pair).collect()
    }

    /// Why something with these lines belongs to another app on the same Stripe account, if it does.
    pub(super) fn foreign(&self, lines: &[Line]) -> Option<Reason> {
        let config = &self.rules.config;
        // Once a subscription is ours, a plan that the catalog lacks is a hold and never a skip.
        if self.recorded.subscription.as_ref().is_some_and(|subscription| subscription.adopted) {
            return None;
        }
        if config.only_metadata.iter().any(|(key, value)| self.metadata.get(key) != Some(value)) {
            return Some(Code::NotOurs.reason());
        }
        let skips = config.unmatched == Unmatched::Skip && !config.products.is_empty();
        (skips && lines.iter().all(|line| self.product(line).is_none())).then(|| Code::Unmatched.reason())
    }
}

pub(super) fn newly_matched_keys(inputs: &Inputs) -> BTreeMap<String, String> {
    let keyed = inputs.facts.prices().filter_map(|price| Some((&price.id, price.lookup_key.as_ref()?)));
    keyed
        .filter(|(id, key)| inputs.catalog_has_key(key) && inputs.recorded.lookup_keys.get(*id) != Some(key))
        .map(|(id, key)| (id.clone(), key.clone()))
        .collect()
}
