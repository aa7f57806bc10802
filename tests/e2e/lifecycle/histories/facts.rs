//! Reads the simulator in-process, so that the core can be tested without the HTTP client.

use oncepaid_core::facts::*;
use oncepaid_core::time::Interval;
use oncepaid_sim::Sim;
use serde_json::Value;

fn text<T: for<'a> From<&'a str>>(value: &Value) -> Option<T> {
    value.as_str().map(T::from)
}

fn required<T: for<'a> From<&'a str>>(value: &Value) -> T {
    text(value).expect("text")
}

fn number(value: &Value) -> i64 {
    value.as_i64().expect("a number")
}

fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list["data"].as_array().into_iter().flatten()
}

/// The facts about an order, named by its session or its invoice, or about a subscription.
pub fn observe(stripe: &Sim, id: &str) -> Facts {
    let order = match id.split_once('_') {
        Some(("cs", _)) => Some(of_session(stripe, id)),
        Some(("in", _)) => Some(of_invoice(stripe, id)),
        Some(("pi", _)) => Some(of_intent(stripe, id)),
        _ => None,
    };
    let subscription = order.as_ref().map_or(Some(id), |order| order.subscription_id.as_deref());
    let subscription = subscription.map(|id| of_subscription(stripe, id));
    Facts { order, subscription, ..Facts::default() }
}

fn of_session(stripe: &Sim, id: &str) -> OrderFacts {
    let session = stripe.get(&format!("/v1/checkout/sessions/{id}?expand[]=line_items"));
    let billing = match session["invoice"].as_str().filter(|_| session["mode"] == "subscription") {
        Some(invoice) => of_invoice(stripe, invoice),
        None => {
            let payments = Vec::from_iter(session["payment_intent"].as_str().map(|intent| payment(stripe, intent)));
            OrderFacts { payments, ..OrderFacts::default() }
        }
    };
    OrderFacts {
        id: id.into(),
        session: Some(SessionState {
            mode: required(&session["mode"]),
            status: required(&session["status"]),
            payment_status: required(&session["payment_status"]),
        }),
        created: number(&session["created"]),
        buyer: buyer(&session),
        items: entries(&session["line_items"]).map(item).collect(),
        ..billing
    }
}

fn of_intent(stripe: &Sim, id: &str) -> OrderFacts {
    let items = vec![Line { id: id.into(), quantity: 1, ..Line::default() }];
    let buyer = buyer(&stripe.get(&format!("/v1/payment_intents/{id}")));
    OrderFacts { id: id.into(), buyer, items, payments: vec![payment(stripe, id)], ..OrderFacts::default() }
}

fn of_invoice(stripe: &Sim, id: &str) -> OrderFacts {
    let invoice = stripe.get(&format!("/v1/invoices/{id}?expand[]=payments"));
    let subscription = text(&invoice["parent"]["subscription_details"]["subscription"]);
    let intents = entries(&invoice["payments"]).map(|entry| required::<String>(&entry["payment"]["payment_intent"]));
    let notes = stripe.list(&format!("/v1/credit_notes?invoice={id}"));
    let billed = billed(stripe, &invoice);
    OrderFacts {
        id: id.into(),
        invoice_id: Some(id.into()),
        subscription_id: subscription,
        created: number(&invoice["created"]),
        buyer: buyer(&invoice),
        items: billed.lines.clone(),
        invoice: Some(billed),
        payments: intents.map(|intent| payment(stripe, &intent)).collect(),
        amount_credited: Some(
            notes.iter().filter(|it| it["refunds"][0].is_null()).map(|it| number(&it["amount"])).sum(),
        ),
        ..OrderFacts::default()
    }
}

fn billed(stripe: &Sim, invoice: &Value) -> InvoiceFacts {
    InvoiceFacts {
        id: required(&invoice["id"]),
        status: required(&invoice["status"]),
        cause: match invoice["billing_reason"].as_str() {
            Some("subscription_create") => Cause::Start,
            Some("subscription_cycle") => Cause::Renewal,
            _ => Cause::Change,
        },
        created: number(&invoice["created"]),
        paid_at: invoice["status_transitions"]["paid_at"].as_i64(),
        due_at: None,
        total: number(&invoice["total"]),
        lines: lines(stripe, invoice),
    }
}

fn of_subscription(stripe: &Sim, id: &str) -> SubscriptionFacts {
    let subscription = stripe.get(&format!("/v1/subscriptions/{id}"));
    let sessions = stripe.list(&format!("/v1/checkout/sessions?subscription={id}"));
    let Buyer { metadata, customer_id, .. } = buyer(&subscription);
    let mut facts = SubscriptionFacts {
        id: id.into(),
        status: required(&subscription["status"]),
        created: number(&subscription["created"]),
        livemode: false,
        trial_start: subscription["trial_start"].as_i64(),
        trial_end: subscription["trial_end"].as_i64(),
        billing_anchor: subscription["billing_cycle_anchor"].as_i64(),
        cancel_at: subscription["cancel_at"].as_i64(),
        ended_at: subscription["ended_at"].as_i64(),
        latest_invoice_id: text(&subscription["latest_invoice"]),
        customer_id,
        customer_metadata: None,
        metadata,
        items: entries(&subscription["items"]).map(item).collect(),
        origin: sessions.first().map(|session| Origin { session_id: required(&session["id"]), buyer: buyer(session) }),
        invoices: None,
    };
    let (mut invoices, mut next) =
        (Vec::new(), facts.latest_invoice_id.as_ref().map(|id| stripe.get(&format!("/v1/invoices/{id}"))));
    while let Some(invoice) = next.take().map(|invoice| billed(stripe, &invoice)) {
        if !facts.needs_none_before(&invoice) {
            let earlier = stripe.get(&format!("/v1/invoices?subscription={id}&limit=1&starting_after={}", invoice.id));
            next = entries(&earlier).next().cloned();
        }
        invoices.push(invoice);
    }
    facts.invoices = (!facts.status.has_ended()).then_some(invoices);
    facts
}

fn buyer(object: &Value) -> Buyer {
    let metadata = serde_json::from_value(object["metadata"].clone()).expect("metadata");
    Buyer { metadata, customer_id: text(&object["customer"]), ..Buyer::default() }
}

/// A session's line item, or a subscription's item.
fn item(item: &Value) -> Line {
    let period = item["current_period_start"].as_i64().map(|start| Period {
        item_id: text(&item["id"]),
        start,
        end: number(&item["current_period_end"]),
        ..Period::default()
    });
    Line {
        id: required(&item["id"]),
        price: Some(price(&item["price"])),
        quantity: item["quantity"].as_i64().unwrap_or(1),
        amount: item["amount_total"].as_i64().unwrap_or_default(),
        recurring: item["price"]["type"] == "recurring",
        period,
        ..Line::default()
    }
}

fn lines(stripe: &Sim, invoice: &Value) -> Vec<Line> {
    let line = |line: &Value| {
        let details = &line["parent"]["subscription_item_details"];
        let period = text(&details["subscription_item"]).map(|item| Period {
            item_id: Some(item),
            start: number(&line["period"]["start"]),
            end: number(&line["period"]["end"]),
            credited: line["amount"] == 0 && !details["proration_details"]["credited_items"].is_null(),
            prorated: details["proration"] == true,
        });
        let price_id: String = required(&line["pricing"]["price_details"]["price"]);
        Line {
            id: required(&line["id"]),
            price: Some(price(&stripe.get(&format!("/v1/prices/{price_id}")))),
            quantity: number(&line["quantity"]),
            amount: number(&line["amount"]),
            recurring: period.is_some(),
            period,
            ..Line::default()
        }
    };
    if invoice["lines"]["has_more"] == true {
        return stripe.list(&required::<String>(&invoice["lines"]["url"])).iter().map(line).collect();
    }
    entries(&invoice["lines"]).map(line).collect()
}

fn price(price: &Value) -> Price {
    let recurring = &price["recurring"];
    Price {
        id: required(&price["id"]),
        unit_amount: price["unit_amount"].as_i64(),
        interval: recurring["interval"].as_str().map(|unit| Interval::Months(if unit == "year" { 12 } else { 1 })),
        metered: recurring["usage_type"] == "metered",
        ..Price::default()
    }
}

fn payment(stripe: &Sim, id: &str) -> Payment {
    let intent = stripe.get(&format!("/v1/payment_intents/{id}?expand[]=latest_charge.refunds"));
    let charge = &intent["latest_charge"];
    let refund = |refund: &Value| Refund { amount: number(&refund["amount"]), status: required(&refund["status"]) };
    let disputes = stripe.list(&format!("/v1/disputes?payment_intent={id}"));
    Payment {
        intent_id: Some(id.into()),
        intent_status: text(&intent["status"]),
        charge: Some(Charge {
            id: required(&charge["id"]),
            created: number(&charge["created"]),
            paid: charge["paid"] == true,
            amount: number(&charge["amount"]),
            amount_refunded: number(&charge["amount_refunded"]),
            refunded: charge["refunded"] == true,
            refunds: entries(&charge["refunds"]).map(refund).collect(),
            disputes: disputes
                .iter()
                .map(|it| Dispute { status: required(&it["status"]), is_resolution: false })
                .collect(),
        }),
    }
}

/// The session, invoice or subscription that an event about this object concerns, if any.
pub fn subject_of(stripe: &Sim, id: &str) -> Option<String> {
    let first = |query: String, field| stripe.list(&query).first().map(|object| required(&object[field]));
    let collection = match id.split_once('_')?.0 {
        "cs" | "sub" => return Some(id.into()),
        "in" => {
            let invoice = stripe.get(&format!("/v1/invoices/{id}"));
            let Some(subscription) = text::<String>(&invoice["parent"]["subscription_details"]["subscription"]) else {
                let payment = &stripe.list(&format!("/v1/invoice_payments?invoice={id}"))[0]["payment"];
                let sessions =
                    format!("/v1/checkout/sessions?payment_intent={}", required::<String>(&payment["payment_intent"]));
                return first(sessions, "id").or(Some(id.into()));
            };
            let began = invoice["billing_reason"] == "subscription_create";
            let session = began.then(|| first(format!("/v1/checkout/sessions?subscription={subscription}"), "id"));
            return session.flatten().or(Some(id.into()));
        }
        "cn" => {
            return subject_of(stripe, &required::<String>(&stripe.get(&format!("/v1/credit_notes/{id}"))["invoice"]));
        }
        "pi" => "payment_intents",
        "ch" => "charges",
        "re" => "refunds",
        "dp" => "disputes",
        other => panic!("no history has an event about a {other}"),
    };
    let intent = text(&stripe.get(&format!("/v1/{collection}/{id}"))["payment_intent"]).unwrap_or(id.to_owned());
    first(format!("/v1/checkout/sessions?payment_intent={intent}"), "id").or_else(|| {
        let query = format!("/v1/invoice_payments?payment[type]=payment_intent&payment[payment_intent]={intent}");
        first(query, "invoice").map_or(Some(intent), |invoice: String| subject_of(stripe, &invoice))
    })
}
