//! `[[product]]`: which items grant what.

use serde::{Deserialize, Deserializer};

use crate::Metadata;
use crate::facts::Price;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Product {
    pub price: Option<String>,
    pub lookup_key: Option<String>,
    pub product: Option<String>,
    pub metadata: Metadata,
    pub credits: u32,
    pub trial_credits: u32,
    pub rollover: Option<bool>,
    pub entitlements: Vec<String>,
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
}

impl Product {
    /// Every selector that is given must hold. Each metadata key is read from the first of `places` that has it.
    pub fn matches(&self, price: Option<&Price>, lookup_key: Option<&str>, places: &[&Metadata]) -> bool {
        let holds = |wanted: &Option<String>, actual: Option<&str>| wanted.is_none() || wanted.as_deref() == actual;
        holds(&self.price, price.map(|price| price.id.as_str()))
            && holds(&self.lookup_key, lookup_key)
            && holds(&self.product, price.and_then(|price| price.product_id.as_deref()))
            && self.metadata.iter().all(|(key, value)| places.iter().find_map(|place| place.get(key)) == Some(value))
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
        if product.entitlements.iter().any(|name| name.is_empty() || name.len() > 200 || name.contains('\0')) {
            return Err("an entitlement's name must have 1 to 200 characters");
        }
        let prefix = product.license.as_ref().map_or("", |license| &license.prefix);
        if prefix.len() > 32 || !prefix.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err("a licence prefix may have up to 32 letters, digits, - and _");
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
