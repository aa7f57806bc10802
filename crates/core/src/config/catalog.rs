//! `[[product]]`: which items grant what.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use crate::facts::Price;
use crate::order::Access;
use crate::time::Interval;
use crate::{Limits, Metadata};

const LONGEST_LIFE: Duration = Duration::from_hours(100 * 366 * 24);
pub const MAX_ACTIVATIONS: u32 = 10_000;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Product {
    pub name: Option<String>,
    pub price: Option<String>,
    pub lookup_key: Option<String>,
    pub product: Option<String>,
    pub metadata: Metadata,
    pub credits: u32,
    /// `metadata.KEY`, in place of `credits`.
    pub credits_from: Option<String>,
    pub every: Option<Every>,
    #[serde(with = "humantime_serde")]
    pub expires_after: Option<Duration>,
    pub trial_credits: u32,
    pub rollover: Option<bool>,
    pub entitlements: Vec<String>,
    pub limits: Limits,
    pub license: Option<LicenseTerms>,
    /// In the smallest unit of the order's currency.
    pub customer_credit: u32,
    pub download_url: Option<String>,
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct LicenseTerms {
    pub prefix: String,
    /// How many devices a key works on.
    pub activations: Option<u32>,
    #[serde(with = "humantime_serde")]
    pub updates_for: Option<Duration>,
}

names! {
    /// How often a product's credits are given within its paid time.
    Every { Week, Month, Year }
}

impl Every {
    pub fn interval(self) -> Interval {
        match self {
            Self::Week => Interval::Days(7),
            Self::Month => Interval::Months(1),
            Self::Year => Interval::Months(12),
        }
    }

    /// Whether a price that bills so often has room for it. A one-time price has none.
    pub fn fits(self, billed: Option<Interval>) -> bool {
        billed.is_some_and(|billed| self.interval().rough_days() <= billed.rough_days())
    }
}

/// `[free]`: what a known user has while no subscription gives them access.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Free {
    /// Each month.
    pub credits: u32,
    pub entitlements: BTreeSet<String>,
    pub limits: Limits,
}

impl Access {
    /// Takes in a product's entitlements and limits.
    pub fn include(&mut self, product: &Product) {
        self.entitlements.extend(product.entitlements.iter().cloned());
        for (name, &limit) in &product.limits {
            let highest = self.limits.entry(name.clone()).or_insert(limit);
            *highest = limit.max(*highest);
        }
    }
}

impl Free {
    pub fn access(&self) -> Access {
        Access { entitlements: self.entitlements.clone(), limits: self.limits.clone(), ..Access::default() }
    }
}

pub(super) fn check_access<'a>(
    entitlements: impl IntoIterator<Item = &'a String>,
    limits: &'a Limits,
) -> Result<(), &'static str> {
    if entitlements
        .into_iter()
        .chain(limits.keys())
        .any(|name| name.is_empty() || name.len() > 200 || name.contains('\0'))
    {
        return Err("an entitlement's name must have 1 to 200 characters, and so must a limit's");
    }
    let is_plain = limits.values().all(|limit| (0..10_i64.pow(15)).contains(limit));
    is_plain.ok_or("a limit is a whole number of up to 15 digits. The highest wins, so write no limit as a large one")
}

impl Product {
    /// Its own, or else its first selector's value.
    pub fn name(&self) -> &str {
        let given = [&self.name, &self.price, &self.lookup_key, &self.product].into_iter().flatten();
        given.chain(self.metadata.values()).next().map_or_default(String::as_str)
    }

    /// When credits that are given at `start` can no longer be spent.
    pub fn expiry(&self, start: i64) -> Option<i64> {
        self.expires_after.map(|life| start + life.as_secs() as i64)
    }

    /// Every selector that is given must hold. Each metadata key is read from the first of `places` that has it.
    pub fn matches(&self, price: Option<&Price>, lookup_key: Option<&str>, places: &[&Metadata]) -> bool {
        let holds = |wanted: &Option<String>, actual: Option<&str>| wanted.is_none() || wanted.as_deref() == actual;
        holds(&self.price, price.map(|price| price.id.as_str()))
            && holds(&self.lookup_key, lookup_key)
            && holds(&self.product, price.and_then(|price| price.product_id.as_deref()))
            && self.metadata.iter().all(|(key, value)| places.iter().find_map(|place| place.get(key)) == Some(value))
    }

    /// What is certain of any price that it matches: all of the one in `prices` that it names, or else its selectors.
    pub(super) fn known_price(&self, prices: &[Price]) -> Price {
        let is_named = |price: &&Price| match &self.price {
            Some(id) => *id == price.id,
            None => self.lookup_key.is_some() && self.lookup_key == price.lookup_key,
        };
        prices.iter().find(is_named).cloned().unwrap_or_else(|| Price {
            id: self.price.clone().unwrap_or_default(),
            product_id: self.product.clone(),
            lookup_key: self.lookup_key.clone(),
            ..Price::default()
        })
    }

    /// Whether its credits last only until the next period's are granted.
    pub fn expires(&self) -> bool {
        self.rollover == Some(false)
    }
}

/// A table is checked as it is read, so that an error carries its line.
#[derive(Deserialize)]
#[serde(try_from = "Product")]
struct Checked(Product);

impl TryFrom<Product> for Checked {
    type Error = &'static str;

    fn try_from(mut product: Product) -> Result<Self, Self::Error> {
        let mut selectors = [&mut product.price, &mut product.lookup_key, &mut product.product];
        for selector in selectors.iter_mut().filter_map(|selector| selector.as_mut()) {
            *selector = selector.trim().to_owned();
        }
        if selectors.iter().all(|selector| selector.is_none()) && product.metadata.is_empty() {
            return Err("this [[product]] matches nothing; give it a price, lookup_key, product or metadata");
        }
        if product.price.as_ref().is_some_and(|id| id.starts_with("prod_")) {
            return Err("price holds a product ID; write product = \"prod_…\", or use the price's ID");
        }
        if product.product.as_ref().is_some_and(|id| id.starts_with("price_")) {
            return Err("product holds a price ID; write price = \"price_…\"");
        }
        check_access(&product.entitlements, &product.limits)?;
        if product
            .name
            .as_ref()
            .is_some_and(|name| name.trim() != name || !(1..=200).contains(&name.len()) || name.contains('\0'))
        {
            return Err("a product's name must have 1 to 200 characters, and no space around them");
        }
        if let Some(source) = &product.credits_from {
            source
                .strip_prefix("metadata.")
                .filter(|key| !key.is_empty())
                .ok_or("write credits_from as \"metadata.KEY\"")?;
            (product.credits == 0).ok_or("give either credits or credits_from, not both")?;
        }
        if let Some(life) = product.expires_after {
            (Duration::from_secs(1)..=LONGEST_LIFE)
                .contains(&life)
                .ok_or("expires_after must be from \"1s\" to \"100y\"")?;
            (!product.expires()).ok_or("give either expires_after or rollover = false, not both")?;
        }
        let prefix = product.license.as_ref().map_or("", |license| &license.prefix);
        if prefix.len() > 32 || !prefix.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err("a licence prefix may have up to 32 letters, digits, - and _");
        }
        if let Some(LicenseTerms { activations, updates_for, .. }) = product.license {
            activations
                .is_none_or(|most| (1..=MAX_ACTIVATIONS).contains(&most))
                .ok_or("activations must be from 1 to 10000; leave it out for no limit")?;
            updates_for.is_none_or(|time| time <= LONGEST_LIFE).ok_or("updates_for must be at most \"100y\"")?;
        }
        let is_web = |link: &String| url::Url::parse(link).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !product.download_url.iter().all(is_web) {
            return Err("download_url must be a whole address, starting with https://");
        }
        Ok(Self(product))
    }
}

pub(super) fn products<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Product>, D::Error> {
    Ok(Vec::<Checked>::deserialize(deserializer)?.into_iter().map(|checked| checked.0).collect())
}
