//! `oncepaid.toml`: the catalog, the hooks and the rules that a seller may set.

mod catalog;
mod hook;
mod user_source;

use std::path::PathBuf;
use std::time::Duration;

pub use catalog::{Every, Free, LicenseTerms, MAX_ACTIVATIONS, Product};
pub use hook::{Hook, OncePer, Target};
use serde::Deserialize;
pub use user_source::{UserSource, quoted};

use crate::Metadata;
use crate::facts::Price;

const USUAL_SOURCES: [&str; 7] = [
    "metadata.user_id",
    "client_reference_id",
    "customer",
    "metadata.userId",
    "customer.metadata.user_id",
    "customer.metadata.userId",
    "customer.metadata.supabaseUUID",
];
const LONGEST_GRACE: Duration = Duration::from_hours(366 * 24);

#[derive(Debug, thiserror::Error)]
#[error("{}{message}", line.map_or_default(|line| format!("line {line}: ")))]
pub struct ConfigError {
    pub line: Option<usize>,
    pub message: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    pub shop_name: Option<String>,
    pub user_from: Vec<UserSource>,
    pub only_metadata: Metadata,
    pub unmatched: Unmatched,
    /// Whether a PaymentIntent with no session or invoice can be an order.
    pub payment_intents: bool,
    pub refund_rejected: bool,
    pub partial_refunds: PartialRefunds,
    /// How long a subscription's access outlasts its paid time.
    #[serde(with = "humantime_serde")]
    pub grace: Duration,
    #[serde(rename = "product", deserialize_with = "catalog::products")]
    pub products: Vec<Product>,
    pub free: Option<Free>,
    #[serde(rename = "hook")]
    pub hooks: Vec<Hook>,
    pub email: Option<Email>,
    pub alerts: Alerts,
    pub reconcile: Reconcile,
    pub retention: Retention,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            shop_name: None,
            user_from: USUAL_SOURCES.iter().flat_map(|name| (*name).to_owned().try_into()).collect(),
            only_metadata: Metadata::new(),
            unmatched: Unmatched::Hold,
            payment_intents: false,
            refund_rejected: false,
            partial_refunds: PartialRefunds::Keep,
            grace: Duration::from_hours(21 * 24),
            products: Vec::new(),
            free: None,
            hooks: Vec::new(),
            email: None,
            alerts: Alerts::default(),
            reconcile: Reconcile::default(),
            retention: Retention::default(),
        }
    }
}

/// What becomes of an order in which no item matches the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unmatched {
    Hold,
    Skip,
}

/// What a partial refund does to an order's credits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartialRefunds {
    Keep,
    Prorate,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Email {
    pub from: String,
    pub reply_to: Option<String>,
    /// A template.
    pub subject: Option<String>,
    /// Relative to the config file.
    pub text_template: Option<PathBuf>,
    pub html_template: Option<PathBuf>,
}

/// Who is told when something needs a person.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alerts {
    pub email: Option<String>,
    pub url_env: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Reconcile {
    pub enabled: bool,
    #[serde(with = "humantime_serde")]
    pub every: Duration,
}

impl Default for Reconcile {
    fn default() -> Self {
        Self { enabled: true, every: Duration::from_hours(1) }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Retention {
    /// Event bodies and the record of repeats.
    #[serde(with = "humantime_serde")]
    pub events: Duration,
    #[serde(with = "humantime_serde")]
    pub attempts: Duration,
    /// Finished deliveries and their answers.
    #[serde(with = "humantime_serde")]
    pub deliveries: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        let days = |count: u64| Duration::from_hours(24 * count);
        Self { events: days(30), attempts: days(90), deliveries: days(90) }
    }
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        // Not the error's own rendering, which quotes the line, and a line may hold a secret.
        let config: Self = toml::from_str(text).map_err(|error| ConfigError {
            line: error.span().map(|span| text[..span.start].matches('\n').count() + 1),
            message: explain(error.message()),
        })?;
        config.check().map_err(|message| ConfigError { line: None, message })?;
        Ok(config)
    }

    fn check(&self) -> Result<(), String> {
        for (index, hook) in self.hooks.iter().enumerate() {
            if self.hooks[..index].iter().any(|earlier| earlier.name == hook.name) {
                return Err(format!("two [[hook]] tables are named {:?}; give each its own name", hook.name));
            }
        }
        // Names that were only taken from selectors may repeat; the first such product has the name.
        for name in self.products.iter().filter_map(|product| product.name.as_deref()) {
            if self.products.iter().filter(|product| product.name() == name).count() > 1 {
                return Err(format!("two [[product]] tables are named {name:?}; give each its own name"));
            }
        }
        if let Some(free) = &self.free {
            catalog::check_access(&free.entitlements, &free.limits).map_err(|problem| format!("[free]: {problem}"))?;
        }
        if self.alerts.url_env.as_ref().is_some_and(|name| !hook::is_name(name, "_")) {
            return Err("[alerts] url_env is the name of a variable that holds the URL, not the URL".into());
        }
        if self.grace > LONGEST_GRACE {
            return Err("grace must be at most \"366d\"".into());
        }
        if self.reconcile.every < Duration::from_mins(5) {
            return Err("[reconcile] every must be at least \"5m\"; set enabled = false to turn it off".into());
        }
        Ok(())
    }

    /// The products that can be given without a payment, whose metadata could not say how many credits.
    pub fn giftable(&self) -> impl Iterator<Item = &Product> {
        self.products.iter().filter(|product| product.credits_from.is_none())
    }

    /// Tells of each product that no purchase can reach. `prices` are those that are known to be at Stripe.
    pub fn hidden_products(&self, prices: &[Price]) -> Vec<String> {
        let hidden = self.products.iter().enumerate().filter_map(|(place, product)| {
            let price = product.known_price(prices);
            let (key, places) = (price.lookup_key.as_deref(), [&product.metadata, &price.metadata]);
            let earlier = self.products[..place].iter().find(|earlier| earlier.matches(Some(&price), key, &places))?;
            Some(format!(
                "whoever buys {:?} gets {:?}, which comes first and matches too",
                product.name(),
                earlier.name()
            ))
        });
        hidden.collect()
    }

    /// Whether a PaymentIntent with this metadata is an order, unless a session or an invoice made it.
    pub fn takes_intent(&self, metadata: &Metadata) -> bool {
        self.payment_intents && (self.is_empty() || self.products.iter().any(|it| it.matches(None, None, &[metadata])))
    }

    pub fn reads_customers(&self) -> bool {
        self.user_from.iter().any(|source| matches!(source, UserSource::CustomerMetadata(_)))
    }

    /// The Stripe event types that have a `stripe:<type>` hook.
    pub fn hooked_event_types(&self) -> Vec<String> {
        let wanted = self.hooks.iter().flat_map(|hook| &hook.on);
        wanted.filter_map(|wanted| wanted.strip_prefix(crate::notice::STRIPE_PREFIX)).map(str::to_owned).collect()
    }

    /// Whether serving an order would give the buyer nothing and tell nobody, as under the config that `init` writes.
    pub fn is_empty(&self) -> bool {
        let only_alerts = |hook: &Hook| hook.on.iter().all(|wanted| wanted == crate::notice::ATTENTION_CHANGED);
        self.products.is_empty() && self.hooks.iter().all(only_alerts)
    }

    pub fn hooks_on<'a>(&'a self, notice_type: &'a str) -> impl Iterator<Item = &'a Hook> {
        self.hooks.iter().filter(move |hook| hook.on.iter().any(|wanted| wanted == notice_type))
    }
}

/// TOML puts a key into the table above it, which surprises people who add a top-level key at the end.
fn explain(message: &str) -> String {
    let top_level = [
        "shop_name",
        "user_from",
        "only_metadata",
        "unmatched",
        "payment_intents",
        "refund_rejected",
        "partial_refunds",
        "grace",
    ];
    match top_level.iter().find(|key| message.starts_with(&format!("unknown field `{key}`"))) {
        Some(key) => format!("`{key}` is a top-level key; move it above the first [table] or [[table]]"),
        None => message.replace("expected u32", "expected a whole number from 0 to 4294967295, without quotes"),
    }
}

#[cfg(test)]
mod tests {
    use super::{Config, Price};

    #[test]
    fn a_product_is_hidden_only_if_an_earlier_one_takes_all_of_its_purchases() {
        let at_stripe = [Price { id: "p".into(), product_id: Some("prod_a".into()), ..Price::default() }];
        for (first, second, by_config, with_prices) in [
            ("price = 'p'", "price = 'p'", true, true),
            ("price = 'p'", "price = 'p'\nmetadata = { tier = 'gold' }", true, true),
            ("product = 'prod_a'", "product = 'prod_a'\nlookup_key = 'k'", true, true),
            ("product = 'prod_a'", "price = 'p'", false, true),
            ("price = 'p'", "product = 'prod_a'", false, false),
            ("price = 'p'\nmetadata = { tier = 'gold' }", "price = 'p'", false, false),
            ("metadata = { tier = 'gold' }", "metadata = { tier = 'tin' }", false, false),
            ("lookup_key = 'k'", "price = 'q'", false, false),
        ] {
            let config = Config::parse(&format!("[[product]]\n{first}\n[[product]]\n{second}")).unwrap();
            let found = [&[][..], &at_stripe].map(|prices| !config.hidden_products(prices).is_empty());
            assert_eq!(found, [by_config, with_prices], "{first} before {second}");
        }
    }

    #[test]
    fn a_wrong_product_or_free_plan_is_named_with_its_cause() {
        for (rest, cause) in [
            ("name = 'a'\n[[product]]\nprice = 'q'\nname = 'a'", "two [[product]] tables are named \"a\""),
            ("[[product]]\nprice = 'q'\nname = 'p'", "two [[product]] tables are named \"p\""),
            ("name = ''", "name must have"),
            ("every = 'fortnight'", "`week`, `month`, `year`"),
            ("credits = 1\ncredits_from = 'metadata.n'", "either credits or credits_from"),
            ("credits_from = 'n'", "metadata.KEY"),
            ("expires_after = '0s'", "expires_after must be"),
            ("expires_after = '1d'\nrollover = false", "either expires_after or rollover"),
            ("limits = { projects = -1 }", "write no limit as a large one"),
            ("license = { activations = 0 }", "leave it out for no limit"),
            ("license = { updates_for = '101y' }", "updates_for must be"),
            ("[free]\ncredits = -1", "a whole number from 0"),
            ("[free]\nlimits = { '' = 1 }", "[free]: "),
        ] {
            let error = Config::parse(&format!("[[product]]\nprice = 'p'\n{rest}")).unwrap_err().to_string();
            assert!(error.contains(cause), "{rest}: {error}");
        }
        assert!(Config::parse("[[product]]\nprice = 'p'\n[[product]]\nprice = 'p'").is_ok(), "no name was given twice");
    }
}
