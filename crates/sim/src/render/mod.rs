//! Records as the JSON that Stripe would send.

pub(crate) mod billing;
pub(crate) mod checkout;
pub(crate) mod old;
pub(crate) mod payments;

use serde_json::{Value, json};

use crate::events::Format;
use crate::records::{Head, Index, Kind};
use crate::spec::{Metadata, Price};
use crate::world::{Tenant, World};

pub const API_VERSION: &str = "2026-12-16.endive";
pub const OLD_API_VERSION: &str = "2022-11-15";

/// How many entries a list embedded in another object holds.
const EMBEDDED: usize = 10;

impl World {
    pub fn render(&self, kind: Kind, index: Index) -> Value {
        let mut value = match kind {
            Kind::Session => checkout::session(self, &self.sessions[index]),
            Kind::PaymentIntent => payments::payment_intent(self, &self.payments[index]),
            Kind::Charge => payments::charge(self, &self.payments[index]),
            Kind::Refund => payments::refund(self, &self.refunds[index]),
            Kind::Dispute => payments::dispute(self, &self.disputes[index]),
            Kind::Subscription => billing::subscription(self, &self.subscriptions[index]),
            Kind::Invoice => billing::invoice(self, &self.invoices[index]),
            Kind::InvoicePayment => billing::invoice_payment(self, &self.payments[index]),
            Kind::CreditNote => billing::credit_note(self, &self.credit_notes[index]),
            Kind::BalanceTransaction => payments::balance_transaction(self, &self.balance_transactions[index]),
            Kind::Event => self.render_event(index, Format::Snapshot),
        };
        if let Some(patch) = self.patches.get(value["id"].as_str().unwrap_or_default()) {
            patch.iter().for_each(|(field, patched)| value[field] = patched.clone());
        }
        value
    }

    /// Any object that the tenant can see.
    pub fn render_id(&self, tenant: Tenant, id: &str) -> Option<Value> {
        if let Some(price) = self.prices.get(id) {
            return Some(self::price(self, tenant, price));
        }
        if let Some(index) = self.find_customer(tenant, id) {
            return Some(payments::customer(self, &self.customers[index]));
        }
        match Kind::of(id) {
            Some(kind) => self.find(kind, id).filter(|it| it.tenant == tenant).map(|it| self.render(kind, it.index)),
            None => self.prices.values().find(|price| price.product == id).map(|it| product(self, tenant, it)),
        }
    }

    fn livemode(&self, head: Head) -> bool {
        self.owner(head.tenant).livemode
    }

    fn link(&self, kind: Kind, index: Option<Index>) -> Option<String> {
        index.map(|index| self.id(kind, index))
    }

    fn customer_id(&self, index: Option<Index>) -> Option<&str> {
        index.map(|index| self.customers[index].id.as_str())
    }
}

pub(crate) fn list(url: &str, data: Vec<Value>, has_more: bool) -> Value {
    let mut list = json!({"object": "list", "has_more": has_more, "url": url});
    list["data"] = Value::Array(data);
    list
}

pub(crate) fn embedded(url: &str, mut entries: impl Iterator<Item = Value>) -> Value {
    let data = entries.by_ref().take(EMBEDDED).collect();
    list(url, data, entries.next().is_some())
}

fn metadata(pairs: &Metadata) -> Value {
    pairs.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Prices have no history here, so they all date from the start of 2025.
const CATALOG_CREATED: i64 = 1_735_689_600;

pub(crate) fn price(world: &World, tenant: Tenant, price: &Price) -> Value {
    let unit_amount = price.tiers.is_empty().then_some(price.unit_amount);
    let recurring = price.months.map(|months| {
        let (interval, count) = if months % 12 == 0 { ("year", months / 12) } else { ("month", months) };
        let usage_type = if price.metered { "metered" } else { "licensed" };
        json!({"interval": interval, "interval_count": count, "usage_type": usage_type})
    });
    json!({
        "id": price.id,
        "object": "price",
        "active": true,
        "billing_scheme": if unit_amount.is_some() { "per_unit" } else { "tiered" },
        "created": CATALOG_CREATED,
        "currency": price.currency,
        "livemode": world.owner(tenant).livemode,
        "lookup_key": price.lookup_key,
        "metadata": metadata(&price.metadata),
        "nickname": null,
        "product": price.product,
        "recurring": recurring,
        "tax_behavior": "unspecified",
        "tiers_mode": unit_amount.is_none().then_some("graduated"),
        "type": if price.months.is_some() { "recurring" } else { "one_time" },
        "unit_amount": unit_amount,
        "unit_amount_decimal": unit_amount.map(|amount| amount.to_string()),
    })
}

pub(crate) fn product(world: &World, tenant: Tenant, price: &Price) -> Value {
    json!({
        "id": price.product,
        "object": "product",
        "active": true,
        "created": CATALOG_CREATED,
        "default_price": price.id,
        "description": null,
        "livemode": world.owner(tenant).livemode,
        "metadata": {},
        "name": price.name,
    })
}
