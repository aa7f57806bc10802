//! An order's next status, and the notices that reaching it gives.

use chrono::DateTime;

use super::payment::{self, Progress, Reversal};
use super::{Inputs, OrderChange, terms};
use crate::facts::{Line, OrderFacts};
use crate::notice::OrderNotice;
use crate::order::{Item, Order, Standing, Status, Terms};
use crate::{Code, Kind, Reason};

pub(super) fn plan(inputs: &Inputs, facts: &OrderFacts) -> Option<OrderChange> {
    let blank = Order::default();
    let prior = inputs.recorded.order.as_ref().unwrap_or(&blank);
    if prior.is_left_alone() && !inputs.request.named {
        return None;
    }
    // A payment that is recorded under its session or its invoice is decided by a read of that.
    let is_no_order = |recorded: &Order| recorded.kind < facts.kind();
    if facts.is_one_off() && inputs.recorded.order.as_ref().map_or_else(|| !is_sale(facts, inputs), is_no_order) {
        return None;
    }
    let mut change = OrderChange::of(prior.clone());
    identify(&mut change, facts);
    describe(&mut change.order, facts, inputs);
    if let Err(reason) = decide(&mut change, prior, facts, inputs) {
        change.order.set(Status::Held, Some(reason));
    }
    conclude(inputs, prior, change)
}

/// Whether a one-off payment has bought something from the catalog. An empty config cannot say that it has not.
fn is_sale(facts: &OrderFacts, inputs: &Inputs) -> bool {
    let config = &inputs.rules.config;
    let is_matched = match facts.kind() {
        Kind::PaymentIntent => config.takes_intent(&facts.buyer.metadata),
        _ => config.is_empty() || facts.items.iter().any(|line| !line.is_credit() && inputs.product(line).is_some()),
    };
    is_matched && matches!(payment::progress(facts), Ok(Progress::Paid) | Err(_))
}

/// Adds what follows from the order's new status. None if nothing has changed.
pub(super) fn conclude(inputs: &Inputs, prior: &Order, mut change: OrderChange) -> Option<OrderChange> {
    let order = &mut change.order;
    order.account = inputs.request.account.clone().or(order.account.take());
    if order.status != prior.status {
        change.notices.extend(match order.status {
            Status::PaymentFailed => Some(OrderNotice::PaymentFailed),
            Status::Expired => Some(OrderNotice::Expired),
            Status::Rejected => Some(OrderNotice::Rejected),
            _ => None,
        });
    }
    if (order.status, &order.reason_code) != (prior.status, &prior.reason_code) {
        order.dismissed = None;
    }
    inputs.recorded.stand_in().inspect(|stand_in| order.erase(stand_in));
    order.held_under = (order.status == Status::Held).then(|| inputs.rules.digest.clone());
    if order == prior && change.notices.is_empty() {
        return None;
    }
    order.revision += change.notices.len() as i32;
    order.writes += 1;
    Some(change)
}

impl Order {
    pub(super) fn set(&mut self, status: Status, reason: Option<Reason>) {
        self.status = status;
        (self.reason_code, self.reason) = reason.map(|reason| (reason.code, reason.text)).unzip();
    }
}

/// A payment may be recorded before Stripe lists its session or invoice. Once hooks know its ID, it keeps that ID.
fn identify(change: &mut OrderChange, facts: &OrderFacts) {
    let order = &mut change.order;
    if order.id.is_empty() {
        order.id = facts.id.clone();
    } else if order.id != facts.id && (facts.session.is_some() || facts.kind() < order.kind) {
        if order.standing.is_none() && order.revision == 0 {
            change.replaces = Some(std::mem::replace(&mut order.id, facts.id.clone()));
        } else if facts.session.is_some() {
            order.session_alias = Some(facts.id.clone());
        }
    }
    if order.id == facts.id {
        order.kind = facts.kind();
    }
}

fn describe(order: &mut Order, facts: &OrderFacts, inputs: &Inputs) {
    order.payment_intent_id = facts.payment().and_then(|payment| payment.intent_id.clone());
    // A list of invoices leaves their charges out.
    order.charge_id =
        facts.payment().and_then(|it| it.charge.as_ref().map(|charge| charge.id.clone()).or(order.charge_id.take()));
    order.invoice_id = facts.invoice_id.clone().or(order.invoice_id.take());
    order.subscription_id = facts.subscription_id.clone().or(order.subscription_id.take());
    order.customer_id = facts.buyer.customer_id.clone();
    order.livemode = Some(facts.livemode);
    order.user_id = inputs.user.clone();
    order.approved |= inputs.request.named && order.standing.is_none();
    if order.terms.is_some() {
        return;
    }
    let item = |line: &Line| Item {
        price_id: line.price_id().map(str::to_owned),
        product_id: line.price.as_ref().and_then(|price| price.product_id.clone()),
        lookup_key: line.price.as_ref().and_then(|price| inputs.lookup_key(price)).map(str::to_owned),
        description: line.description.clone(),
        quantity: line.quantity,
        amount_total: line.amount,
        metadata: line.metadata.clone(),
    };
    order.items = facts.items.iter().map(item).collect();
    order.email = facts.buyer.email.clone();
    order.currency = facts.currency.clone();
    order.amount_total = facts.amount_total;
    order.metadata = inputs.metadata.clone();
}

/// An error holds the order, and leaves its grants as they were.
fn decide(change: &mut OrderChange, prior: &Order, facts: &OrderFacts, inputs: &Inputs) -> Result<(), Reason> {
    let order = &mut change.order;
    order.amount_credited = facts.amount_credited.unwrap_or(order.amount_credited);
    let reversal = payment::reversal(facts, order.amount_credited);
    if order.refund_staged {
        order.amount_refunded = reversal.map_or(order.amount_refunded, |it| it.amount_refunded);
        return Ok(());
    }
    if let Some(terms) = months_to_come(order, facts, inputs) {
        (order.terms, order.credits_withheld) = (Some(terms), Some(0));
        (order.imported, order.standing) = (true, Some(Standing::Active));
        let as_imported = order.clone();
        return reversal.map(|reversal| follow(change, &as_imported, reversal, inputs));
    }
    if order.standing.is_none() {
        if let Some((status, reason)) = short_of_paid(facts, inputs)? {
            order.set(status, reason);
            return Ok(());
        }
        let charged = facts.paid_charges().map(|charge| charge.created).max();
        let paid_at = charged.or(facts.invoice.as_ref().and_then(|invoice| invoice.paid_at));
        let fallback =
            || order.paid_at.map(|at| at.timestamp()).or(inputs.request.event_created).unwrap_or(facts.created);
        let paid_at = paid_at.unwrap_or_else(fallback);
        order.paid_at = DateTime::from_timestamp(paid_at, 0);

        let cutover = Some(inputs.recorded.cutover).max(inputs.recorded.one_offs_since.filter(|_| facts.is_one_off()));
        let too_early = !order.approved && order.paid_at < cutover;
        let known_directly = inputs.request.direct || (prior.writes > 0 && prior.status != Status::Skipped);
        if too_early && !known_directly {
            let reason = "Paid before the cutover, so the previous handler is taken to have served it.";
            order.set(Status::Skipped, Some(Code::BeforeCutover.saying(reason)));
            return Ok(());
        }
        let reversal = reversal.clone()?;
        match if too_early {
            Err(Code::BeforeCutover.reason().about(&order.id))
        } else {
            terms::work_out(inputs, facts, &order.id, paid_at)
        } {
            Ok(terms) => order.terms = Some(terms),
            Err(reason) if reversal.standing == Standing::Active => return Err(reason),
            // The money has gone back, so nobody is waiting for what could not be worked out.
            Err(_) => {
                order.amount_refunded = reversal.amount_refunded;
                order.set(reversal.status(order), reversal.reason);
                return Ok(());
            }
        }
    }
    let reversal = reversal?;
    match &inputs.request.rejection {
        _ if order.withdrawn => {
            follow(change, prior, Reversal::withdrawal(reversal.amount_refunded, reversal.refunded_in_full), inputs)
        }
        Some(message) if !prior.was_served() && reversal.standing == Standing::Active => {
            reject(change, facts, inputs, message)
        }
        _ => follow(change, prior, reversal, inputs),
    }
    Ok(())
}

/// What is still owed for an invoice that the previous handler served: the months that begin from the cutover on.
fn months_to_come(order: &Order, facts: &OrderFacts, inputs: &Inputs) -> Option<Terms> {
    let (paid_at, cutover) = (facts.invoice.as_ref()?.paid_at?, inputs.recorded.cutover.timestamp());
    let is_taken_over = order.terms.is_none() && (order.imported || (paid_at < cutover && !order.approved));
    inputs.recorded.subscription.as_ref().filter(|it| it.billing.is_imported && is_taken_over && !order.withdrawn)?;
    let mut timed = terms::work_out(inputs, facts, &order.id, paid_at).ok()?.timed;
    timed.retain(|month| month.starts_at >= Some(cutover));
    (!timed.is_empty()).then(|| Terms {
        credits: timed.iter().map(|month| month.credits).sum(),
        timed,
        ..Terms::default()
    })
}

/// The status of an order that is not ours, or not paid.
fn short_of_paid(facts: &OrderFacts, inputs: &Inputs) -> Result<Option<(Status, Option<Reason>)>, Reason> {
    let progress = payment::progress(facts);
    if progress == Ok(Progress::Setup) {
        return Ok(Some((Status::Skipped, Some(Code::SetupMode.reason()))));
    }
    let is_unsold = facts.is_one_off() && !is_sale(facts, inputs);
    if let Some(reason) = inputs.foreign(&facts.items).or(is_unsold.then(|| Code::Unmatched.reason())) {
        return Ok(Some((Status::Skipped, Some(reason))));
    }
    Ok(match progress? {
        Progress::Awaiting => Some((Status::AwaitingPayment, None)),
        Progress::Failed => Some((Status::PaymentFailed, None)),
        Progress::Expired => Some((Status::Expired, None)),
        Progress::Paid | Progress::Setup => None,
    })
}

impl Reversal {
    fn status(&self, order: &Order) -> Status {
        match self.standing {
            Standing::Active if order.imported => Status::Imported,
            Standing::Active => Status::Fulfilled,
            Standing::Suspended => Status::Suspended,
            Standing::Revoked => Status::Revoked,
        }
    }
}

fn reject(change: &mut OrderChange, facts: &OrderFacts, inputs: &Inputs, message: &str) {
    let order = &mut change.order;
    (order.terms, order.standing) = (None, None);
    order.refund_staged = inputs.rules.config.refund_rejected;
    let mut reason = Code::Rejected.because(message);
    if order.refund_staged {
        change.refund_charges = facts.paid_charges().map(|charge| charge.id.clone()).collect();
        reason = Code::Rejected.saying(format_args!("A SQL hook rejected it: {message}. oncepaid refunds it."));
    }
    order.set(Status::Rejected, Some(reason));
}

/// Brings an order with terms, or an imported one, to the standing that its payment has now.
pub(super) fn follow(change: &mut OrderChange, prior: &Order, reversal: Reversal, inputs: &Inputs) {
    let order = &mut change.order;
    let served = prior.was_served();
    let active = reversal.standing == Standing::Active;
    if prior.standing != Some(reversal.standing) {
        // Hooks that never heard of the fulfilment have nothing to undo.
        change.notices.extend(match reversal.standing {
            Standing::Active if served => Some(OrderNotice::Restored),
            Standing::Active => Some(OrderNotice::Fulfilled),
            Standing::Suspended => served.then_some(OrderNotice::Suspended),
            Standing::Revoked => served.then_some(OrderNotice::Revoked),
        });
        let direction = i64::from(active) - i64::from(prior.standing == Some(Standing::Active));
        let customer_credit = order.terms.as_ref().map_or(0, |terms| terms.customer_credit);
        // Unused time stays given back, whatever becomes of the invoice that it was on.
        change.customer_credit = if customer_credit < 0 && served { 0 } else { direction * customer_credit };
    }
    // Only when money moves, so that a new `partial_refunds` does not reach back to old refunds.
    let money_moved = (prior.standing, prior.amount_refunded) != (Some(reversal.standing), reversal.amount_refunded);
    if let Some(terms) = order.terms.as_ref().filter(|_| money_moved || order.withdrawn != prior.withdrawn) {
        let withheld = reversal.share_of(terms.credits.max(0), inputs.rules.config.partial_refunds);
        let gives_nothing = withheld == terms.gross_credits() && terms.unused_time.is_none();
        if active || !gives_nothing || prior.credits_given().is_some() {
            order.credits_withheld = Some(withheld);
        }
    }
    if active && !served {
        order.fulfilled_at = Some(inputs.now);
    }
    let refund_told = if served { prior.amount_refunded } else { 0 };
    if order.was_served() && !reversal.refunded_in_full && reversal.amount_refunded > refund_told {
        change.notices.push(OrderNotice::PartiallyRefunded);
    }
    order.amount_refunded = reversal.amount_refunded;
    order.standing = Some(reversal.standing);
    order.set(reversal.status(order), reversal.reason);
}
