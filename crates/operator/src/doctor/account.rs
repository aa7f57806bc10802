//! The Stripe account: the key and its permissions, the webhook endpoint, and the prices on sale.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

use chrono::DateTime;
use oncepaid_core::Config;
use oncepaid_core::config::Unmatched;
use oncepaid_core::facts::Price;
use oncepaid_stripe::{Client, Error, WebhookEndpoint};
use oncepaid_webhook::EVENT_TYPES;
use serde::de::IgnoredAny;

use super::database::compare_clocks;
use crate::Finding;
use crate::finding::some_of;

/// What workers read, and the name of its permission in the Dashboard.
const READS: [(&str, &str); 10] = [
    ("v1/checkout/sessions", "Checkout Sessions"),
    ("v1/payment_intents", "PaymentIntents"),
    ("v1/charges", "Charges"),
    ("v1/refunds", "Refunds"),
    ("v1/disputes", "Disputes"),
    ("v1/invoices", "Invoices"),
    ("v1/credit_notes", "Credit Notes"),
    ("v1/subscriptions", "Subscriptions"),
    ("v1/prices", "Prices"),
    ("v1/events", "Events"),
];

/// Without these, grants are wrong until the next reconcile. The other types only bring news sooner.
const VITAL_EVENTS: [&str; 5] = [
    "checkout.session.completed",
    "checkout.session.async_payment_succeeded",
    "charge.refunded",
    "charge.dispute.created",
    "charge.dispute.closed",
];
const VITAL_TO_SUBSCRIPTIONS: [&str; 3] =
    ["invoice.paid", "customer.subscription.updated", "customer.subscription.deleted"];

pub fn bad_key(detail: impl Display) -> Finding {
    Finding::problem("stripe_key", detail, "Set STRIPE_SECRET_KEY to a current secret (sk_…) or restricted (rk_…) key")
}

/// `past_keys` pairs prices with the lookup keys that they have matched by.
pub async fn examine(
    stripe: &Client,
    base: &str,
    config: Option<&Config>,
    past_keys: &[(String, String)],
) -> Vec<Finding> {
    let mut missing = Vec::new();
    for (endpoint, permission) in READS {
        match stripe.get::<IgnoredAny>(endpoint, "", &[("limit", "1")]).await {
            Ok(_) => {}
            Err(Error::Refused { status: 403, .. }) => missing.push(permission),
            Err(error @ Error::Refused { .. }) => return vec![bad_key(error)],
            Err(error) => {
                return vec![Finding::problem("stripe", error, "Check STRIPE_API_BASE and the network, and try again")];
            }
        }
    }
    let mode = if stripe.is_live() { "live" } else { "test" };
    let mut findings = vec![Finding::ok("stripe_key", format_args!("Stripe takes the {mode} key"))];
    findings.push(match missing.join(", ") {
        none if none.is_empty() => Finding::ok("permissions", "The key can read all that workers need"),
        missing => Finding::problem(
            "permissions",
            format_args!("The key cannot read: {missing}"),
            "In Stripe's Dashboard, under API keys, give it read permission on each",
        ),
    });
    findings.push(reads(stripe).await);
    findings.extend(stripe_clock(base).await);

    let prices = stripe.active_prices().await;
    let has_recurring = prices.iter().flatten().any(|price| price.interval.is_some());
    findings.push(match stripe.webhook_endpoints().await {
        Ok(endpoints) => event_list(&endpoints, config, has_recurring),
        Err(error) => {
            Finding::warning("endpoint", format_args!("Not checked: {error}"), "Let the key read Webhook Endpoints")
        }
    });
    match (prices, config) {
        (Ok(prices), Some(config)) => findings.extend(catalog(&prices, config, past_keys)),
        (Err(error), _) => {
            findings.push(Finding::warning("prices", format_args!("Not checked: {error}"), "Let the key read Prices"))
        }
        (Ok(_), None) => {}
    }
    findings
}

/// An expansion can need a permission that no plain list does.
async fn reads(stripe: &Client) -> Finding {
    let (mut tried, mut untried) = (Vec::new(), Vec::new());
    for (what, outcome) in stripe.rehearse().await {
        match outcome {
            Ok(true) => tried.push(what),
            Ok(false) => untried.push(what),
            Err(error) => {
                let fix = "Give the key each permission that Stripe names; the manual's Lifecycle page lists them all";
                return Finding::problem("reads", format_args!("Workers cannot read {what}: {error}"), fix);
            }
        }
    }
    let parts = [("Read as workers do", tried), ("Not tried, since the account has none", untried)];
    let parts = parts.iter().filter(|(_, names)| !names.is_empty());
    Finding::ok(
        "reads",
        parts.map(|(how, names)| format!("{how}: {}", names.join(", "))).collect::<Vec<_>>().join(". "),
    )
}

/// From the `Date` of any answer, so the request needs no key.
async fn stripe_clock(base: &str) -> Option<Finding> {
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(Duration::from_secs(5));
    let answer = client.build().ok()?.head(base.trim()).send().await.ok()?;
    let date = DateTime::parse_from_rfc2822(answer.headers().get("date")?.to_str().ok()?).ok()?;
    Some(compare_clocks("clock", "Stripe", date.to_utc()))
}

fn event_list(endpoints: &[WebhookEndpoint], config: Option<&Config>, has_recurring: bool) -> Finding {
    // The query may hold a token.
    let address = |endpoint: &WebhookEndpoint| endpoint.url.split('?').next().unwrap_or_default().to_owned();
    let has_our_path =
        |endpoint: &&WebhookEndpoint| address(endpoint).trim_end_matches('/').ends_with("/webhooks/stripe");
    let mut ours: Vec<&WebhookEndpoint> = endpoints.iter().filter(has_our_path).collect();
    if ours.is_empty() {
        // A proxy may have given it another path.
        ours.extend(endpoints);
    }
    let Some(first) = ours.first().copied() else {
        let fix = format!(
            "Unless you use `stripe listen`, add https://YOUR_HOST/webhooks/stripe with: {}",
            EVENT_TYPES.join(", ")
        );
        return Finding::warning("endpoint", "Stripe lists no webhook endpoint", fix);
    };
    ours.retain(|endpoint| endpoint.status == "enabled");
    if ours.is_empty() {
        let fix = "Enable it in Stripe's Dashboard, then run `oncepaid reconcile` for what was missed";
        return Finding::problem("endpoint", format_args!("{} is disabled", address(first)), fix);
    }

    let sent: BTreeSet<&str> = ours.iter().flat_map(|endpoint| &endpoint.enabled_events).map(String::as_str).collect();
    let hooked = config.map_or_default(Config::hooked_event_types);
    let wanted = EVENT_TYPES.iter().copied().chain(hooked.iter().map(String::as_str));
    let missing: BTreeSet<&str> = wanted.filter(|wanted| !sent.contains(wanted) && !sent.contains("*")).collect();
    let names = ours.iter().copied().map(address).collect::<Vec<_>>().join(", ");
    if missing.is_empty() {
        return Finding::ok("endpoint", format_args!("{names} gets every event that oncepaid uses"));
    }
    let is_vital = |event: &&str| {
        VITAL_EVENTS.contains(event)
            || has_recurring && VITAL_TO_SUBSCRIPTIONS.contains(event)
            || hooked.iter().any(|hooked| hooked == event)
    };
    let report = if missing.iter().any(is_vital) { Finding::problem } else { Finding::warning };
    let detail = format!("{names} does not get: {}", Vec::from_iter(missing).join(", "));
    report("endpoint", detail, "Add them to the endpoint in Stripe's Dashboard")
}

fn catalog(prices: &[Price], config: &Config, past_keys: &[(String, String)]) -> Vec<Finding> {
    if config.is_empty() {
        let detail = "The config has no [[product]] and no [[hook]], so paid orders are held";
        return vec![Finding::problem("prices", detail, "Add a [[product]] for each price that you sell")];
    }
    if config.products.is_empty() {
        return vec![Finding::ok("prices", "The config lists no products, so every order goes to the hooks as it is")];
    }
    let product_of = |price: &Price| {
        let past = past_keys.iter().find(|(id, _)| *id == price.id).map(|(_, key)| key.as_str());
        let matching =
            |key| config.products.iter().find(|product| product.matches(Some(price), key, &[&price.metadata]));
        matching(price.lookup_key.as_deref()).or_else(|| matching(past))
    };
    let unlisted: Vec<&str> =
        prices.iter().filter(|price| product_of(price).is_none()).map(|price| price.id.as_str()).collect();
    // These may be another app's, or match by the metadata of a session.
    let may_be_meant = config.unmatched == Unmatched::Skip
        || !config.only_metadata.is_empty()
        || config.products.iter().any(|product| !product.metadata.is_empty());
    let report = if may_be_meant { Finding::warning } else { Finding::problem };
    let mut findings = vec![match &unlisted[..] {
        [] => Finding::ok("prices", "Every active price has a [[product]]"),
        unlisted => report(
            "prices",
            format!("Active prices with no [[product]]: {}", some_of(unlisted, unlisted.len())),
            "Add a [[product]] for each that you sell (it may grant nothing), and archive the rest in Stripe",
        ),
    }];

    findings.extend(hidden_products(config, prices));
    let is_too_long =
        |price: &&Price| product_of(price).and_then(|it| it.every).is_some_and(|it| !it.fits(price.interval));
    let too_long: Vec<&str> = prices.iter().filter(is_too_long).map(|price| price.id.as_str()).collect();
    if !too_long.is_empty() {
        let detail = format!("`every` is longer than the interval of: {}", some_of(&too_long, too_long.len()));
        findings.push(Finding::problem("catalog", detail, "Shorten or remove it; until then, their orders are held"));
    }
    let named = config.products.iter().filter_map(|product| product.price.as_ref());
    let absent: Vec<&String> = named.filter(|id| prices.iter().all(|price| price.id != **id)).collect();
    if !absent.is_empty() {
        let detail =
            format!("In the config, but not active in this Stripe account: {}", some_of(&absent, absent.len()));
        findings.push(Finding::warning(
            "catalog",
            detail,
            "Unless they are archived, check for a typo or the other mode's IDs",
        ));
    }
    findings
}

fn hidden_products(config: &Config, prices: &[Price]) -> Option<Finding> {
    let hidden = config.hidden_products(prices);
    let detail = format!("The config's order decides: {}", some_of(&hidden, hidden.len()));
    (!hidden.is_empty()).then(|| Finding::warning("catalog", detail, "Move the narrower [[product]] up"))
}
