//! Reads the simulator in-process, so that the core can be tested without the HTTP client.

use oncepaid_core::facts::*;
use oncepaid_sim::Sim;
use serde_json::Value;

fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}

fn required(value: &Value) -> String {
    text(value).expect("a string")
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
        _ => None,
    };
    let subscription = order.as_ref().map_or(Some(id), |order| order.subscription_id.as_deref());
    let subscription = subscription.map(|id| of_subscription(stripe, id));
    Facts { order: order.map(|order| Observed::Read(Box::new(order))), subscription }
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
            status: text(&session["status"]),
            payment_status: required(&session["payment_status"]),
        }),
        created: number(&session["created"]),
        buyer: buyer(&session),
        items: entries(&session["line_items"]).map(item).collect(),
        ..billing
    }
}

fn of_invoice(stripe: &Sim, id: &str) -> OrderFacts {
    let invoice = stripe.get(&format!("/v1/invoices/{id}?expand[]=payments"));
    let subscription = required(&invoice["parent"]["subscription_details"]["subscription"]);
    let paid_at = |invoice: &Value| invoice["status_transitions"]["paid_at"].as_i64();
    let billed = |invoice: &Value| lines(stripe, invoice).into_iter().filter(|line| line.recurring);

    // Only a change of plan can bill a period that another invoice bills too.
    let prorated = |line: &Value| line["parent"]["subscription_item_details"]["proration"] == true;
    let overlaps = entries(&invoice["lines"]).any(prorated) || paid_at(&invoice) > invoice["created"].as_i64();
    let mut earlier = if overlaps {
        stripe.list(&format!("/v1/invoices?subscription={subscription}&status=paid"))
    } else {
        Vec::new()
    };
    earlier.retain(|other| paid_at(other) < paid_at(&invoice));
    earlier.sort_by_key(paid_at);

    let intents = entries(&invoice["payments"]).map(|entry| required(&entry["payment"]["payment_intent"]));
    OrderFacts {
        id: id.into(),
        invoice_id: Some(id.into()),
        invoice: Some(InvoiceFacts {
            status: text(&invoice["status"]),
            paid_at: paid_at(&invoice),
            billed: billed(&invoice).collect(),
            billed_earlier: earlier.iter().flat_map(billed).collect(),
        }),
        subscription_id: Some(subscription),
        created: number(&invoice["created"]),
        buyer: buyer(&invoice),
        items: lines(stripe, &invoice),
        payments: intents.map(|intent| payment(stripe, &intent)).collect(),
        ..OrderFacts::default()
    }
}

fn of_subscription(stripe: &Sim, id: &str) -> SubscriptionFacts {
    let subscription = stripe.get(&format!("/v1/subscriptions/{id}"));
    let sessions = stripe.list(&format!("/v1/checkout/sessions?subscription={id}"));
    let Buyer { metadata, customer_id, .. } = buyer(&subscription);
    SubscriptionFacts {
        id: id.into(),
        status: required(&subscription["status"]),
        created: number(&subscription["created"]),
        trial_end: subscription["trial_end"].as_i64(),
        latest_invoice_id: text(&subscription["latest_invoice"]),
        customer_id,
        metadata,
        items: entries(&subscription["items"]).map(item).collect(),
        origin: sessions.first().map(|session| Origin { session_id: required(&session["id"]), buyer: buyer(session) }),
    }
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
        credited: false,
    });
    Line {
        id: required(&item["id"]),
        price: Some(price(&item["price"]["id"], item["price"]["unit_amount"].as_i64())),
        quantity: number(&item["quantity"]),
        amount: item["amount_total"].as_i64().unwrap_or_default(),
        recurring: item["price"]["type"] == "recurring",
        period,
        ..Line::default()
    }
}

fn lines(stripe: &Sim, invoice: &Value) -> Vec<Line> {
    let line = |line: &Value| {
        let period = text(&line["parent"]["subscription_item_details"]["subscription_item"]).map(|item| Period {
            item_id: Some(item),
            start: number(&line["period"]["start"]),
            end: number(&line["period"]["end"]),
            credited: false,
        });
        let unit_amount = required(&line["pricing"]["unit_amount_decimal"]).parse().ok();
        Line {
            id: required(&line["id"]),
            price: Some(price(&line["pricing"]["price_details"]["price"], unit_amount)),
            quantity: number(&line["quantity"]),
            amount: number(&line["amount"]),
            recurring: period.is_some(),
            period,
            ..Line::default()
        }
    };
    if invoice["lines"]["has_more"] == true {
        return stripe.list(&required(&invoice["lines"]["url"])).iter().map(line).collect();
    }
    entries(&invoice["lines"]).map(line).collect()
}

fn price(id: &Value, unit_amount: Option<i64>) -> Price {
    Price { id: required(id), unit_amount, ..Price::default() }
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
            dispute_statuses: disputes.iter().map(|dispute| required(&dispute["status"])).collect(),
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
            let subscription = text(&invoice["parent"]["subscription_details"]["subscription"])?;
            let began = invoice["billing_reason"] == "subscription_create";
            let session = began.then(|| first(format!("/v1/checkout/sessions?subscription={subscription}"), "id"));
            return session.flatten().or(Some(id.into()));
        }
        "ch" => "charges",
        "re" => "refunds",
        "dp" => "disputes",
        other => panic!("no history has an event about a {other}"),
    };
    let intent = required(&stripe.get(&format!("/v1/{collection}/{id}"))["payment_intent"]);
    first(format!("/v1/checkout/sessions?payment_intent={intent}"), "id").or_else(|| {
        let query = format!("/v1/invoice_payments?payment[type]=payment_intent&payment[payment_intent]={intent}");
        subject_of(stripe, &first(query, "invoice")?)
    })
}
