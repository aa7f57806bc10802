//! Stripe's HTTP API, apart from the transport: keys, routes, parameters and errors.

mod expand;
mod lists;
mod sessions;
mod writes;

use std::time::Instant;

use serde_json::{Value, json};

pub(crate) use writes::{StoredAnswer, post};

use crate::KEY_SECRET;
use crate::records::{Head, Kind};
use crate::render::{self, billing, checkout};
use crate::spec::Metadata;
use crate::world::{Tenant, World};

/// One entry of the request log.
#[derive(Clone, Debug)]
pub struct Request {
    /// Method, path and decoded parameters: `GET /v1/checkout/sessions/cs_…?expand[]=line_items`.
    pub line: String,
    /// What Stripe's limiter counts by: `GET /v1/checkout/sessions/{id}`.
    pub endpoint: String,
    pub account: Option<String>,
    pub api_version: Option<String>,
    pub idempotency_key: Option<String>,
    /// The status that was computed, even if the answer was then stalled or cut. 0 for a hang.
    pub status: u16,
    pub at: Instant,
}

#[derive(Clone)]
pub(crate) struct ApiError {
    pub status: u16,
    pub body: Value,
}

pub(crate) type Answer = Result<Value, ApiError>;

impl ApiError {
    pub fn new(status: u16, code: Option<&str>, message: &str) -> Self {
        let kind = if status >= 500 { "api_error" } else { "invalid_request_error" };
        let mut body = json!({"error": {"type": kind, "message": message}});
        if let Some(code) = code {
            body["error"]["code"] = json!(code);
        }
        Self { status, body }
    }

    pub fn of_status(status: u16) -> Self {
        let (code, message) = match status {
            401 => (None, "Invalid API Key provided."),
            403 => (Some("more_permissions_required"), "The provided key does not have the required permissions."),
            // Not every 404 of Stripe's has a code.
            404 => (None, "No such object."),
            409 => (Some("idempotency_key_in_use"), "Another request with this key is in progress."),
            429 => (Some("rate_limit"), "Too many requests."),
            500.. => (None, "Something went wrong on Stripe's end."),
            _ => (None, "Invalid request."),
        };
        Self::new(status, code, message)
    }

    pub fn invalid(param: &str, code: Option<&str>, message: &str) -> Self {
        let mut error = Self::new(400, code, message);
        error.body["error"]["param"] = json!(param);
        error
    }

    fn missing(status: u16, id: &str) -> Self {
        Self::new(status, Some("resource_missing"), &format!("No such object: '{id}'"))
    }

    fn no_route(path: &str) -> Self {
        Self::new(404, None, &format!("Unrecognized request URL: {path}"))
    }
}

/// A query string or a form body.
#[derive(Clone, PartialEq)]
pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// `?a=1&b=2` with nothing escaped, or nothing.
    pub fn readable(&self) -> String {
        let pairs: Vec<_> = self.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&")) }
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    fn require(&self, name: &str) -> Result<&str, ApiError> {
        let message = || format!("Missing required param: {name}.");
        self.get(name).ok_or_else(|| ApiError::invalid(name, Some("parameter_missing"), &message()))
    }

    fn integer(&self, name: &str) -> Result<Option<i64>, ApiError> {
        let invalid = |_| ApiError::invalid(name, Some("parameter_invalid_integer"), "Invalid integer.");
        self.get(name).map(|value| value.parse().map_err(invalid)).transpose()
    }

    /// The entries `name[key]=value` of an array or a map.
    fn nested<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(key, value)| {
            Some((key.strip_prefix(name)?.strip_prefix('[')?.strip_suffix(']')?, value.as_str()))
        })
    }

    fn metadata(&self, name: &str) -> Metadata {
        self.nested(name).map(|(key, value)| (key.into(), value.into())).collect()
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.nested(name).map(|(_, value)| value)
    }

    /// Refuses parameters that the endpoint does not have, as Stripe does.
    fn allow(&self, groups: &[&[&str]]) -> Result<(), ApiError> {
        let known = |name: &str| name == "expand" || groups.iter().any(|names| names.contains(&name));
        match self.0.iter().find(|(key, _)| !known(key.split('[').next().unwrap_or(key))) {
            Some((key, _)) => {
                Err(ApiError::invalid(key, Some("parameter_unknown"), &format!("Received unknown parameter: {key}")))
            }
            None => Ok(()),
        }
    }
}

/// The key picks the mode, and the header the account.
pub(crate) fn authenticate(world: &World, key: Option<&str>, account: Option<&str>) -> Result<Tenant, ApiError> {
    let livemode = match key.unwrap_or_default().split('_').collect::<Vec<_>>()[..] {
        ["sk" | "rk", mode @ ("live" | "test"), KEY_SECRET] => mode == "live",
        _ => return Err(ApiError::of_status(401)),
    };
    let refused =
        || ApiError::new(403, Some("account_invalid"), "The provided key does not have access to that account.");
    world.find_tenant(account, livemode).ok_or_else(refused)
}

fn segments(path: &str) -> Vec<&str> {
    let path = path.strip_prefix("/v1/").unwrap_or_default();
    path.strip_prefix("checkout/").unwrap_or(path).split('/').collect()
}

/// The path with its object ID, if it has one, as `{id}`.
pub(crate) fn endpoint(path: &str) -> String {
    match segments(path)[..] {
        [_, id, ..] if !id.is_empty() => path.replacen(&format!("/{id}"), "/{id}", 1),
        _ => path.to_owned(),
    }
}

fn collection(name: &str) -> Option<(Kind, &'static [&'static str])> {
    Some(match name {
        "sessions" => (Kind::Session, &["status", "payment_intent", "subscription", "customer", "customer_details"]),
        "payment_intents" => (Kind::PaymentIntent, &["customer"]),
        "charges" => (Kind::Charge, &["customer", "payment_intent"]),
        "refunds" => (Kind::Refund, &["charge", "payment_intent"]),
        "disputes" => (Kind::Dispute, &["charge", "payment_intent"]),
        "subscriptions" => (Kind::Subscription, &["customer", "status"]),
        "invoices" => (Kind::Invoice, &["customer", "status", "subscription"]),
        "invoice_payments" => (Kind::InvoicePayment, &["invoice", "payment", "status"]),
        "credit_notes" => (Kind::CreditNote, &["invoice"]),
        "events" => (Kind::Event, &["type", "types", "delivery_success"]),
        _ => return None,
    })
}

/// An object of this tenant's; `status` is that of the error when there is none.
fn owned(world: &World, tenant: Tenant, kind: Kind, id: &str, status: u16) -> Result<Head, ApiError> {
    world.find(kind, id).filter(|head| head.tenant == tenant).ok_or_else(|| ApiError::missing(status, id))
}

pub(crate) fn get(world: &World, tenant: Tenant, path: &str, params: &Params) -> Answer {
    let index = |kind, id| owned(world, tenant, kind, id, 404).map(|head| head.index);
    let listing = lists::Listing { world, tenant, path, params };
    let mut answer = match segments(path)[..] {
        ["sessions", id, "line_items"] => {
            listing.page_of(&[], checkout::line_items(world, &world.sessions[index(Kind::Session, id)?]))?
        }
        ["invoices", id, "lines"] => {
            listing.page_of(&[], billing::lines(world, &world.invoices[index(Kind::Invoice, id)?]))?
        }
        ["subscription_items"] => {
            let subscription = &world.subscriptions[index(Kind::Subscription, params.require("subscription")?)?];
            listing.page_of(&["subscription"], billing::items(world, subscription))?
        }
        ["customers", id, "balance_transactions"] => listing.balance_transactions(id)?,
        ["prices"] => listing.prices()?,
        ["products"] => listing.products()?,
        ["customers"] => listing.customers()?,
        ["webhook_endpoints"] => {
            let own = world.webhook_endpoints.iter().rev().filter(|(owner, _)| *owner == tenant);
            listing.page_of(&[], own.map(|(_, endpoint)| endpoint.clone()))?
        }
        ["account"] => {
            let id = world.owner(tenant).account.as_deref().unwrap_or("acct_simulated");
            json!({"id": id, "object": "account", "country": "US", "default_currency": "usd"})
        }
        [name @ ("prices" | "products" | "customers"), id] => {
            params.allow(&[])?;
            let object = world.render_id(tenant, id).filter(|object| object["object"] == name.trim_end_matches('s'));
            object.ok_or_else(|| ApiError::missing(404, id))?
        }
        [name] => {
            let (kind, filters) = collection(name).ok_or_else(|| ApiError::no_route(path))?;
            listing.records(kind, filters)?
        }
        [name, id] => {
            let (kind, _) = collection(name).ok_or_else(|| ApiError::no_route(path))?;
            params.allow(&[])?;
            world.render(kind, index(kind, id)?)
        }
        _ => return Err(ApiError::no_route(path)),
    };
    expand::apply(world, tenant, &mut answer, params)?;
    Ok(answer)
}

fn empty_list(path: &str) -> Value {
    render::list(path, Vec::new(), false)
}
