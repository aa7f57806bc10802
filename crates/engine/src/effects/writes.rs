//! Stripe writes. Each looks for its earlier self first, since Stripe forgets an Idempotency-Key after a day.

use oncepaid_core::effect::StripeWrite;
use oncepaid_core::{Code, Outcome};
use oncepaid_store::deliveries::Pending;
use oncepaid_stripe::{Client, Error, Stamp};

use super::Sent;

pub(super) async fn send(stripe: &Client, effect: &Pending, write: StripeWrite) -> Result<Sent, Sent> {
    let (StripeWrite::Refund { account, order_id, .. } | StripeWrite::CustomerCredit { account, order_id, .. }) =
        &write;
    let stripe = stripe.as_account(account.as_ref());
    let stamp = Stamp { key: &effect.key, generation: effect.generation, order_id };
    match &write {
        StripeWrite::Refund { charge, .. } => refund(&stripe, charge, stamp).await,
        StripeWrite::CustomerCredit {
            customer: Some(customer),
            currency: Some(currency),
            amount,
            for_unused_time,
            ..
        } => credit(&stripe, customer, (*amount, currency), *for_unused_time, stamp).await,
        StripeWrite::CustomerCredit { amount: ..0, .. } => {
            Ok(Sent::accepted(None, "There was no credit to take back."))
        }
        StripeWrite::CustomerCredit { .. } => Err(Sent::held(Code::NoCustomer.reason())),
    }
}

async fn refund(stripe: &Client, charge: &str, stamp: Stamp<'_>) -> Result<Sent, Sent> {
    let refunds = stripe.refunds_of(charge).await.map_err(failed_read)?;
    let refund = match refunds.into_iter().find(|refund| refund.has_key_of(stamp)) {
        Some(earlier) => earlier,
        None => match stripe.refund(charge, stamp).await {
            Err(Error::Rejected { status, code, .. }) if code == "charge_already_refunded" => {
                return Ok(Sent::accepted(Some(status), "The charge was already refunded."));
            }
            written => written.map_err(failed_write)?,
        },
    };
    if refund.has_failed() {
        return Err(Sent::held(Code::RefundFailed.because(refund.id)));
    }
    Ok(Sent::accepted(Some(200), refund.id))
}

async fn credit(
    stripe: &Client,
    customer: &str,
    (amount, currency): (i64, &str),
    for_unused_time: bool,
    stamp: Stamp<'_>,
) -> Result<Sent, Sent> {
    let changes = stripe.balance_changes_of(customer).await.map_err(failed_read)?;
    if let Some(earlier) = changes.iter().find(|change| change.has_key_of(stamp)) {
        return Ok(Sent::accepted(Some(200), &earlier.id));
    }
    // An operator may have dismissed the write before this one; a credit that was never given is not taken back.
    let is_credited = changes.iter().filter(|it| it.has_order_of(stamp)).map(|it| it.amount).sum::<i64>() < 0;
    if is_credited == (amount > 0) && !for_unused_time {
        return Ok(Sent::accepted(None, "The customer's balance already agrees with the order."));
    }
    let written = stripe.credit(customer, amount, currency, stamp).await.map_err(failed_write)?;
    Ok(Sent::accepted(Some(200), written.id))
}

fn failed_read(error: Error) -> Sent {
    let status = match error {
        Error::Refused { status, .. } | Error::Rejected { status, .. } => Some(status),
        Error::Unavailable { status, .. } => status,
        Error::NotFound => Some(404),
        Error::Throttled => None,
    };
    Sent::failed(status, error.outcome())
}

fn failed_write(error: Error) -> Sent {
    if let Error::Refused { status: 403, message } = error {
        return Sent::failed(Some(403), Outcome::Held(Code::StripeWriteRefused.because(message)));
    }
    // A first 500 keeps its key: only the replay shows that Stripe has stored it, and is not still at work.
    let key_spent = matches!(error, Error::Unavailable { replayed: true, .. } | Error::Rejected { .. });
    let mut failure = failed_read(error);
    failure.answer.key_spent = key_spent;
    failure
}
