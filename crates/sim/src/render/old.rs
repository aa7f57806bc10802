//! The shapes that objects had before API version 2025-03-31.basil.

use serde_json::{Value, json};

use super::price;
use crate::events::Frozen;
use crate::records::{Invoice, Kind};
use crate::world::World;

pub(crate) fn downgrade(world: &World, object: &Frozen, value: &mut Value) {
    match object {
        Frozen::Session(_) => {
            value["shipping_details"] = remove(value, "collected_information");
            value["payment_method_types"] = json!(["card"]);
            remove(value, "ui_mode");
        }
        Frozen::PaymentIntent(payment) | Frozen::Charge(payment) => {
            value["invoice"] = json!(world.link(Kind::Invoice, payment.invoice));
        }
        Frozen::Subscription(_) => {
            for field in ["current_period_start", "current_period_end"] {
                let moved = entries(&mut value["items"]).fold(Value::Null, |_, item| remove(item, field));
                value[field] = moved;
            }
        }
        Frozen::Invoice(invoice) => downgrade_invoice(world, invoice, value),
        Frozen::Refund(_) | Frozen::Dispute(_) | Frozen::Other(_) => {}
    }
}

fn downgrade_invoice(world: &World, invoice: &Invoice, value: &mut Value) {
    remove(value, "parent");
    let subscription = json!(world.link(Kind::Subscription, invoice.subscription));
    value["payment_intent"] = json!(world.link(Kind::PaymentIntent, invoice.payment));
    value["charge"] = json!(world.link(Kind::Charge, invoice.payment));
    value["paid"] = json!(invoice.status == "paid");
    for (entry, line) in entries(&mut value["lines"]).zip(invoice.lines.iter()) {
        remove(entry, "parent");
        remove(entry, "pricing");
        entry["price"] = price(world, invoice.head.tenant, &world.prices[&line.item.price]);
        entry["proration"] = json!(line.proration);
        entry["subscription"] = subscription.clone();
        entry["type"] = json!(if line.slot.is_some() && !line.proration { "subscription" } else { "invoiceitem" });
    }
    value["subscription"] = subscription;
}

fn remove(object: &mut Value, field: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.remove(field)).unwrap_or_default()
}

fn entries(list: &mut Value) -> impl Iterator<Item = &mut Value> {
    list["data"].as_array_mut().into_iter().flatten()
}
