//! Checkout Sessions and their line items.

use serde_json::{Value, json};

use super::{metadata, price};
use crate::records::{Kind, Session};
use crate::spec::{Item, Method, Mode};
use crate::world::World;

const LIFETIME_SECONDS: i64 = 24 * 60 * 60;

pub(crate) fn session(world: &World, session: &Session) -> Value {
    let spec = &session.spec;
    let id = world.id(Kind::Session, session.head.index);
    let page = world.checkout_url.as_deref().unwrap_or("https://checkout.example.com/pay");
    let priced = spec.mode != Mode::Setup;
    let subtotal = spec.items.iter().map(|item| subtotal(world, session, item)).fold(0, i64::saturating_add);
    let total = after_discount(session, subtotal);
    let buyer = (session.status == "complete").then(|| {
        json!({"address": {"country": "US", "postal_code": "10001"}, "email": spec.email, "name": null, "phone": null,
               "tax_exempt": "none", "tax_ids": []})
    });
    json!({
        "id": id,
        "object": "checkout.session",
        "adaptive_pricing": {"enabled": false},
        "allow_promotion_codes": null,
        "amount_subtotal": priced.then_some(subtotal),
        "amount_total": priced.then_some(total),
        "automatic_tax": {"enabled": false, "liability": null, "status": null},
        "cancel_url": spec.cancel_url.as_deref().unwrap_or("https://shop.example.com/cart"),
        "client_reference_id": spec.client_reference_id,
        "collected_information": null,
        "created": session.head.created,
        "currency": priced.then(|| world.currency(spec.items.first())),
        "custom_fields": [],
        "customer": world.customer_id(session.customer),
        "customer_creation": "if_required",
        "customer_details": buyer,
        "customer_email": null,
        "discounts": [],
        "expires_at": session.head.created + LIFETIME_SECONDS,
        "invoice": world.link(Kind::Invoice, session.invoice),
        "invoice_creation": (spec.mode == Mode::Payment).then(|| json!({"enabled": spec.invoiced})),
        "livemode": world.livemode(session.head),
        "locale": null,
        "metadata": metadata(&spec.metadata),
        "mode": match spec.mode {
            Mode::Payment => "payment",
            Mode::Subscription => "subscription",
            Mode::Setup => "setup",
        },
        "payment_intent": world.link(Kind::PaymentIntent, session.payment.filter(|_| spec.mode == Mode::Payment)),
        "payment_link": null,
        "payment_status": session.payment_status,
        "recovered_from": null,
        "setup_intent": (!priced).then(|| format!("seti_{}", world.token(session.head.index))),
        "status": session.status,
        "subscription": world.link(Kind::Subscription, session.subscription),
        "success_url": spec.success_url.as_deref().unwrap_or("https://shop.example.com/thanks?session={CHECKOUT_SESSION_ID}"),
        "total_details": {"amount_discount": subtotal - total, "amount_shipping": 0, "amount_tax": 0},
        "ui_mode": "hosted_page",
        "url": (session.status == "open").then(|| format!("{page}/{id}")),
    })
}

pub(crate) fn line_items(world: &World, session: &Session) -> impl Iterator<Item = Value> {
    session.spec.items.iter().enumerate().map(move |(position, item)| {
        let (sold, subtotal) = (&world.prices[&item.price], subtotal(world, session, item));
        let total = after_discount(session, subtotal);
        let mut line = json!({
            "id": format!("li_{}x{position}", world.token(session.head.index)),
            "object": "item",
            "amount_discount": subtotal - total,
            "amount_subtotal": subtotal,
            "amount_tax": 0,
            "amount_total": total,
            "currency": sold.currency,
            "description": sold.name,
            "metadata": metadata(&item.metadata),
            "quantity": item.quantity.filter(|_| !sold.metered),
        });
        line["price"] = price(world, session.head.tenant, sold);
        line
    })
}

fn subtotal(world: &World, session: &Session, item: &Item) -> i64 {
    if session.spec.trial && world.prices[&item.price].months.is_some() { 0 } else { world.cost(item) }
}

fn after_discount(session: &Session, amount: i64) -> i64 {
    if session.spec.method == Method::Free { 0 } else { amount }
}
