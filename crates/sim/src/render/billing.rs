//! Subscriptions, invoices, their lines and their payments.

use serde_json::{Value, json};

use super::{embedded, metadata, price};
use crate::records::*;
use crate::world::World;

pub(crate) fn subscription(world: &World, subscription: &Subscription) -> Value {
    let id = world.id(Kind::Subscription, subscription.head.index);
    let items = embedded(&format!("/v1/subscription_items?subscription={id}"), items(world, subscription));
    json!({
        "id": id,
        "object": "subscription",
        "billing_cycle_anchor": subscription.trial.map_or(subscription.head.created, |trial| trial.end),
        "cancel_at": subscription.cancel_at_period_end.then_some(subscription.period.end),
        "cancel_at_period_end": subscription.cancel_at_period_end,
        "canceled_at": subscription.ended_at,
        "collection_method": "charge_automatically",
        "created": subscription.head.created,
        "currency": world.currency(subscription.items.first()),
        "customer": world.customers[subscription.customer].id,
        "discounts": [],
        "ended_at": subscription.ended_at,
        "items": items,
        "latest_invoice": world.link(Kind::Invoice, subscription.latest_invoice),
        "livemode": world.livemode(subscription.head),
        "metadata": metadata(&subscription.metadata),
        "pause_collection": null,
        "start_date": subscription.head.created,
        "status": subscription.status,
        "trial_end": subscription.trial.map(|trial| trial.end),
        "trial_start": subscription.trial.map(|trial| trial.start),
    })
}

fn item_id(world: &World, subscription: Index, slot: usize) -> String {
    format!("si_{}x{slot}", world.token(subscription))
}

pub(crate) fn items(world: &World, subscription: &Subscription) -> impl Iterator<Item = Value> {
    subscription.items.iter().enumerate().map(move |(slot, item)| {
        json!({
            "id": item_id(world, subscription.head.index, slot),
            "object": "subscription_item",
            "created": subscription.head.created,
            "current_period_end": subscription.period.end,
            "current_period_start": subscription.period.start,
            "metadata": metadata(&item.metadata),
            "price": price(world, subscription.head.tenant, &world.prices[&item.price]),
            "quantity": item.quantity,
            "subscription": world.id(Kind::Subscription, subscription.head.index),
        })
    })
}

pub(crate) fn invoice(world: &World, invoice: &Invoice) -> Value {
    let id = world.id(Kind::Invoice, invoice.head.index);
    let customer = &world.customers[invoice.customer];
    let due = invoice.total.max(0);
    let paid = if invoice.status == "paid" { due } else { 0 };
    let parent = invoice.subscription.map(|index| {
        json!({
            "type": "subscription_details",
            "quote_details": null,
            "subscription_details": {
                "metadata": metadata(&world.subscriptions[index].metadata),
                "subscription": world.id(Kind::Subscription, index),
            },
        })
    });
    json!({
        "id": id,
        "object": "invoice",
        "amount_due": due,
        "amount_paid": paid,
        "amount_remaining": due - paid,
        "attempted": true,
        "billing_reason": invoice.billing_reason,
        "collection_method": "charge_automatically",
        "created": invoice.head.created,
        "currency": world.currency(invoice.lines.first().map(|line| &line.item)),
        "customer": customer.id,
        "customer_email": customer.email,
        "discounts": [],
        "lines": embedded(&format!("/v1/invoices/{id}/lines"), lines(world, invoice)),
        "livemode": world.livemode(invoice.head),
        "metadata": {},
        "number": format!("SIM-{:04}", invoice.head.index + 1),
        "parent": parent,
        // As at Stripe, these are not the service period: that is on each line.
        "period_end": invoice.head.created,
        "period_start": invoice.head.created,
        "status": invoice.status,
        "status_transitions": {"finalized_at": invoice.head.created, "paid_at": invoice.paid_at},
        "subtotal": invoice.lines.iter().map(|line| line.amount).sum::<i64>(),
        "total": invoice.total,
    })
}

pub(crate) fn lines(world: &World, invoice: &Invoice) -> impl Iterator<Item = Value> {
    invoice.lines.iter().enumerate().map(move |(position, line)| {
        let sold = &world.prices[&line.item.price];
        let token = format!("{}x{position}", world.token(invoice.head.index));
        let mut details = json!({
            "invoice_item": (line.proration || line.slot.is_none()).then(|| format!("ii_{token}")),
            "proration": line.proration,
            "proration_details": {"credited_items": null},
            "subscription": world.link(Kind::Subscription, invoice.subscription),
        });
        let mut parent = json!({"invoice_item_details": null, "subscription_item_details": null});
        // A subscription's own lines carry its metadata, not their item's.
        let (source, pairs) = match invoice.subscription.zip(line.slot) {
            Some((subscription, slot)) => {
                details["subscription_item"] = json!(item_id(world, subscription, slot));
                ("subscription_item_details", &world.subscriptions[subscription].metadata)
            }
            None => ("invoice_item_details", &line.item.metadata),
        };
        (parent["type"], parent[source]) = (json!(source), details);
        json!({
            "id": format!("il_{token}"),
            "object": "line_item",
            "amount": line.amount,
            "currency": sold.currency,
            "description": sold.name,
            "discount_amounts": [],
            "invoice": world.id(Kind::Invoice, invoice.head.index),
            "livemode": world.livemode(invoice.head),
            "metadata": metadata(pairs),
            "parent": parent,
            "period": {"start": line.period.start, "end": line.period.end},
            "pricing": {
                "type": "price_details",
                "price_details": {"price": sold.id, "product": sold.product},
                "unit_amount_decimal": sold.unit_amount.to_string(),
            },
            "quantity": line.item.quantity,
        })
    })
}

pub(crate) fn invoice_payment_status(world: &World, payment: &Payment) -> &'static str {
    match payment.invoice.map(|index| world.invoices[index].status) {
        _ if payment.state == PaymentState::Succeeded => "paid",
        Some("open") => "open",
        _ => "canceled",
    }
}

pub(crate) fn invoice_payment(world: &World, payment: &Payment) -> Value {
    let status = invoice_payment_status(world, payment);
    let paid_at = payment.invoice.and_then(|index| world.invoices[index].paid_at).filter(|_| status == "paid");
    json!({
        "id": world.id(Kind::InvoicePayment, payment.head.index),
        "object": "invoice_payment",
        "amount_paid": paid_at.map(|_| payment.amount),
        "amount_requested": payment.amount,
        "created": payment.head.created,
        "currency": payment.currency,
        "invoice": world.link(Kind::Invoice, payment.invoice),
        "is_default": true,
        "livemode": world.livemode(payment.head),
        "payment": {"type": "payment_intent", "payment_intent": world.id(Kind::PaymentIntent, payment.head.index)},
        "status": status,
        "status_transitions": {"canceled_at": null, "paid_at": paid_at},
    })
}
