//! PaymentIntents, charges, refunds, disputes, customers and their balances.

use serde_json::{Value, json};

use super::metadata;
use crate::records::*;
use crate::world::World;

pub(crate) fn payment_intent(world: &World, payment: &Payment) -> Value {
    let (state, index) = (payment.state, payment.head.index);
    let error = (state == PaymentState::Failed)
        .then(|| json!({"type": "card_error", "code": "card_declined", "message": "The payment was declined."}));
    json!({
        "id": world.id(Kind::PaymentIntent, index),
        "object": "payment_intent",
        "amount": payment.amount,
        "amount_capturable": if state == PaymentState::Authorised { payment.amount } else { 0 },
        "amount_received": payment.captured(),
        "canceled_at": null,
        "capture_method": if state == PaymentState::Authorised { "manual" } else { "automatic_async" },
        "created": payment.head.created,
        "currency": payment.currency,
        "customer": world.customer_id(payment.customer),
        "description": null,
        "last_payment_error": error,
        "latest_charge": world.id(Kind::Charge, index),
        "livemode": world.livemode(payment.head),
        "metadata": metadata(&payment.metadata),
        "next_action": null,
        "status": match state {
            PaymentState::Processing => "processing",
            PaymentState::Authorised => "requires_capture",
            PaymentState::Succeeded => "succeeded",
            PaymentState::Failed => "requires_payment_method",
        },
    })
}

pub(crate) fn charge(world: &World, payment: &Payment) -> Value {
    let (state, index) = (payment.state, payment.head.index);
    let paid = matches!(state, PaymentState::Succeeded | PaymentState::Authorised);
    json!({
        "id": world.id(Kind::Charge, index),
        "object": "charge",
        "amount": payment.amount,
        "amount_captured": payment.captured(),
        "amount_refunded": payment.refunded,
        "billing_details": {"email": null, "name": null, "phone": null},
        "captured": state != PaymentState::Authorised,
        "created": payment.charged_at,
        "currency": payment.currency,
        "customer": world.customer_id(payment.customer),
        "disputed": payment.disputed,
        "failure_code": (state == PaymentState::Failed).then_some("card_declined"),
        "livemode": world.livemode(payment.head),
        "metadata": {},
        "paid": paid,
        "payment_intent": world.id(Kind::PaymentIntent, index),
        "payment_method_details": {"type": "card", "card": {"brand": "visa", "country": "US", "last4": "4242"}},
        "receipt_email": null,
        "refunded": payment.refunded == payment.amount,
        "status": match state {
            PaymentState::Processing => "pending",
            PaymentState::Failed => "failed",
            PaymentState::Succeeded | PaymentState::Authorised => "succeeded",
        },
    })
}

pub(crate) fn refund(world: &World, refund: &Refund) -> Value {
    let mut object = json!({
        "id": world.id(Kind::Refund, refund.head.index),
        "object": "refund",
        "amount": refund.amount,
        "charge": world.id(Kind::Charge, refund.payment),
        "created": refund.head.created,
        "currency": world.payments[refund.payment].currency,
        "metadata": metadata(&refund.metadata),
        "payment_intent": world.id(Kind::PaymentIntent, refund.payment),
        "reason": refund.reason,
        "status": refund.status,
    });
    if refund.status == "failed" {
        object["failure_reason"] = json!("expired_or_canceled_card");
    }
    object
}

pub(crate) fn dispute(world: &World, dispute: &Dispute) -> Value {
    let payment = &world.payments[dispute.payment];
    let case_type = match dispute.status.as_str() {
        _ if dispute.is_resolution => "resolution",
        "prevented" => "block",
        status if status.starts_with("warning_") => "inquiry",
        _ => "chargeback",
    };
    json!({
        "id": world.id(Kind::Dispute, dispute.head.index),
        "object": "dispute",
        "amount": payment.amount,
        "balance_transactions": [],
        "charge": world.id(Kind::Charge, dispute.payment),
        "created": dispute.head.created,
        "currency": payment.currency,
        "evidence_details": {"has_evidence": false, "past_due": false, "submission_count": 0},
        "is_charge_refundable": dispute.status.starts_with("warning_"),
        "livemode": world.livemode(dispute.head),
        "metadata": {},
        "payment_intent": world.id(Kind::PaymentIntent, dispute.payment),
        "payment_method_details": {"type": "card", "card": {"brand": "visa", "case_type": case_type}},
        "reason": "fraudulent",
        "status": dispute.status,
    })
}

pub(crate) fn customer(world: &World, customer: &Customer) -> Value {
    json!({
        "id": customer.id,
        "object": "customer",
        "balance": customer.balance,
        "created": customer.head.created,
        "email": customer.email,
        "livemode": world.livemode(customer.head),
        "metadata": metadata(&customer.metadata),
        "name": null,
    })
}

pub(crate) fn balance_transaction(world: &World, transaction: &BalanceTransaction) -> Value {
    json!({
        "id": world.id(Kind::BalanceTransaction, transaction.head.index),
        "object": "customer_balance_transaction",
        "amount": transaction.amount,
        "created": transaction.head.created,
        "currency": transaction.currency,
        "customer": world.customers[transaction.customer].id,
        "description": transaction.description,
        "ending_balance": transaction.ending_balance,
        "livemode": world.livemode(transaction.head),
        "metadata": metadata(&transaction.metadata),
        "type": "adjustment",
    })
}
