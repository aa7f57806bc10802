//! Subscriptions, invoices, their lines, their payments and their credit notes.

use serde_json::{Value, json};

use super::{embedded, metadata, price};
use crate::Repayment;
use crate::records::*;
use crate::world::World;

pub(crate) fn subscription(world: &World, subscription: &Subscription) -> Value {
    let id = world.id(Kind::Subscription, subscription.head.index);
    let items = embedded(&format!("/v1/subscription_items?subscription={id}"), items(world, subscription));
    json!({
        "id": id,
        "object": "subscription",
        "billing_cycle_anchor": subscription.anchor,
        "billing_mode": {"type": if subscription.classic { "classic" } else { "flexible" }},
        "cancel_at": subscription.cancel_at_period_end.then_some(subscription.period.end),
        "cancel_at_period_end": subscription.cancel_at_period_end,
        "canceled_at": subscription.ended_at,
        "collection_method": collection_method(subscription.sends_invoices),
        "created": subscription.head.created,
        "currency": world.currency(subscription.items.first()),
        "customer": world.customers[subscription.customer].id,
        "discounts": [],
        "ended_at": subscription.ended_at,
        "items": items,
        "latest_invoice": world.link(Kind::Invoice, subscription.latest_invoice),
        "livemode": world.livemode(subscription.head),
        "metadata": metadata(&subscription.metadata),
        "pause_collection": subscription.collection_paused.then(|| json!({"behavior": "void", "resumes_at": null})),
        "start_date": subscription.head.created,
        "status": subscription.status,
        "trial_end": subscription.trial.map(|trial| trial.end),
        "trial_start": subscription.trial.map(|trial| trial.start),
    })
}

fn collection_method(is_sent: bool) -> &'static str {
    if is_sent { "send_invoice" } else { "charge_automatically" }
}

fn line_token(world: &World, (invoice, position): (Index, usize)) -> String {
    format!("{}x{position}", world.token(invoice))
}

fn item_id(world: &World, subscription: Index, slot: usize) -> String {
    format!("si_{}x{slot}", world.token(subscription))
}

pub(crate) fn items(world: &World, subscription: &Subscription) -> impl Iterator<Item = Value> {
    subscription.items.iter().enumerate().map(move |(slot, item)| {
        let sold = &world.prices[&item.price];
        let mut entry = json!({
            "id": item_id(world, subscription.head.index, slot),
            "object": "subscription_item",
            "created": subscription.head.created,
            "current_period_end": subscription.period.end,
            "current_period_start": subscription.period.start,
            "metadata": metadata(&item.metadata),
            "price": price(world, subscription.head.tenant, sold),
            "subscription": world.id(Kind::Subscription, subscription.head.index),
        });
        if let Some(quantity) = item.quantity.filter(|_| !sold.metered) {
            entry["quantity"] = json!(quantity);
        }
        entry
    })
}

pub(crate) fn invoice(world: &World, invoice: &Invoice) -> Value {
    let id = world.id(Kind::Invoice, invoice.head.index);
    let customer = &world.customers[invoice.customer];
    let (due, is_final) = (invoice.amount_due(), invoice.status != "draft");
    let is_sent = invoice.subscription.is_some_and(|index| world.subscriptions[index].sends_invoices);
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
        "attempted": is_final,
        "billing_reason": invoice.billing_reason,
        "collection_method": collection_method(is_sent),
        "created": invoice.head.created,
        "currency": world.currency(invoice.lines.first().map(|line| &line.item)),
        "customer": customer.id,
        "customer_email": customer.email,
        "discounts": [],
        "due_date": invoice.due_date,
        "ending_balance": is_final.then(|| invoice.ending_balance()),
        "lines": embedded(&format!("/v1/invoices/{id}/lines"), lines(world, invoice)),
        "livemode": world.livemode(invoice.head),
        "metadata": metadata(&invoice.metadata),
        "number": format!("SIM-{:04}", invoice.head.index + 1),
        "parent": parent,
        // As at Stripe, these are not the service period: that is on each line.
        "period_end": invoice.head.created,
        "period_start": invoice.head.created,
        "post_payment_credit_notes_amount": invoice.noted,
        "pre_payment_credit_notes_amount": 0,
        "starting_balance": invoice.starting_balance,
        "status": invoice.status,
        "status_transitions": {"finalized_at": is_final.then_some(invoice.head.created), "paid_at": invoice.paid_at},
        "subtotal": invoice.lines.iter().map(|line| line.amount).sum::<i64>(),
        "total": invoice.total,
    })
}

pub(crate) fn lines(world: &World, invoice: &Invoice) -> impl Iterator<Item = Value> {
    invoice.lines.iter().enumerate().map(move |(position, line)| {
        let sold = &world.prices[&line.item.price];
        let token = line_token(world, (invoice.head.index, position));
        let credited_items = line.credited.map(|billed @ (invoice, _)| {
            let line_id = format!("il_{}", line_token(world, billed));
            json!({"invoice": world.id(Kind::Invoice, invoice), "invoice_line_items": [line_id]})
        });
        let mut details = json!({
            "invoice_item": (line.proration || line.slot.is_none()).then(|| format!("ii_{token}")),
            "proration": line.proration,
            "proration_details": {"credited_items": credited_items},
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
                "unit_amount_decimal": (!line.proration && sold.tiers.is_empty()).then(|| sold.unit_amount.to_string()),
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

pub(crate) fn credit_note(world: &World, note: &CreditNote) -> Value {
    let invoice = &world.invoices[note.invoice];
    let refund = note.refund.map(|index| {
        json!({"amount_refunded": note.amount, "payment_record_refund": null, "refund": world.id(Kind::Refund, index),
               "type": "refund"})
    });
    json!({
        "id": world.id(Kind::CreditNote, note.head.index),
        "object": "credit_note",
        "amount": note.amount,
        "created": note.head.created,
        "currency": world.currency(invoice.lines.first().map(|line| &line.item)),
        "customer": world.customers[invoice.customer].id,
        "invoice": world.id(Kind::Invoice, note.invoice),
        "livemode": world.livemode(note.head),
        "out_of_band_amount": (note.repayment == Repayment::OutOfBand).then_some(note.amount),
        "post_payment_amount": note.amount,
        "pre_payment_amount": 0,
        "refunds": Vec::from_iter(refund),
        "status": if note.voided_at.is_some() { "void" } else { "issued" },
        "total": note.amount,
        "type": "post_payment",
        "voided_at": note.voided_at,
    })
}
