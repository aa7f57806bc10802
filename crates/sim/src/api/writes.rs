//! Refunds, customer credit, new sessions and new customers, and the idempotency layer in front of them.

use serde_json::json;

use super::sessions::NewSession;
use super::{Answer, ApiError, Params, owned, segments};
use crate::faults::Fault;
use crate::records::{BalanceTransaction, Head, Index, Kind};
use crate::render::payments;
use crate::world::{Scope, Tenant, World};

const KEY_LIFETIME_SECONDS: i64 = 24 * 60 * 60;
const MAX_KEY_LENGTH: usize = 255;

pub(crate) struct StoredAnswer {
    request: (String, Params),
    answer: Answer,
    at: i64,
}

/// A request that has passed validation. Only these have their answers stored.
enum Write {
    Refund { payment: Index, amount: Option<i64> },
    Credit { customer: Index, amount: i64, currency: String },
    Session(Tenant, Box<NewSession>),
    Customer(Tenant),
}

/// Gives the answer, and whether it is a replay.
pub(crate) fn post(
    world: &mut World,
    tenant: Tenant,
    (path, params): (&str, &Params),
    key: Option<&str>,
    fault: Option<Fault>,
) -> (Answer, bool) {
    if key.is_some_and(|key| key.len() > MAX_KEY_LENGTH) {
        return (Err(ApiError::new(400, None, "An idempotency key has at most 255 characters.")), false);
    }
    let (now, request) = (world.now(), (path.to_owned(), params.clone()));
    let key = key.map(|key| (tenant, key.to_owned()));
    let stored = key.as_ref().and_then(|key| world.idempotency.get(key));
    match stored.filter(|stored| now - stored.at < KEY_LIFETIME_SECONDS) {
        Some(stored) if stored.request == request => return (stored.answer.clone(), true),
        Some(_) => {
            let mut error = ApiError::new(400, None, "A key can only be used again with the same parameters.");
            error.body["error"]["type"] = json!("idempotency_error");
            return (Err(error), false);
        }
        None => {}
    }
    let write = match validate(world, tenant, path, params) {
        Ok(write) => write,
        Err(error) => return (Err(error), false),
    };
    let answer = match fault {
        Some(Fault::Stored500BeforeWrite) => Err(ApiError::of_status(500)),
        Some(Fault::Stored500AfterWrite) => execute(world, write, params).and(Err(ApiError::of_status(500))),
        _ => execute(world, write, params),
    };
    if let Some(key) = key {
        world.idempotency.insert(key, StoredAnswer { request, answer: answer.clone(), at: now });
    }
    (answer, false)
}

fn validate(world: &World, tenant: Tenant, path: &str, params: &Params) -> Result<Write, ApiError> {
    let amount = params.integer("amount")?;
    match segments(path)[..] {
        ["refunds"] => {
            params.allow(&[&["charge", "payment_intent", "amount", "reason", "metadata"]])?;
            if !matches!(params.get("reason"), None | Some("duplicate" | "fraudulent" | "requested_by_customer")) {
                return Err(ApiError::invalid("reason", None, "Invalid reason."));
            }
            let payment = match params.get("charge") {
                Some(id) => owned(world, tenant, Kind::Charge, id, 404)?,
                None => owned(world, tenant, Kind::PaymentIntent, params.require("payment_intent")?, 404)?,
            };
            Ok(Write::Refund { payment: payment.index, amount })
        }
        ["customers", id, "balance_transactions"] => {
            params.allow(&[&["amount", "currency", "description", "metadata"]])?;
            params.require("amount")?;
            let customer = world.find_customer(tenant, id).ok_or_else(|| ApiError::missing(404, id))?;
            Ok(Write::Credit { customer, amount: amount.unwrap_or(0), currency: params.require("currency")?.into() })
        }
        ["sessions"] => Ok(Write::Session(tenant, Box::new(NewSession::read(world, tenant, params)?))),
        ["customers"] => Ok(Write::Customer(tenant)),
        _ => Err(ApiError::no_route(path)),
    }
}

fn execute(world: &mut World, write: Write, params: &Params) -> Answer {
    let metadata = params.metadata("metadata");
    let (now, text) = (world.now(), |name| params.get(name).map(String::from));
    match write {
        Write::Session(tenant, session) => {
            let index = session.open(world, tenant);
            Ok(world.render(Kind::Session, index))
        }
        Write::Customer(tenant) => {
            let index = world.customer(tenant, None, params.get("email"));
            world.customers[index].metadata = metadata;
            Ok(payments::customer(world, &world.customers[index]))
        }
        Write::Refund { payment, amount } => {
            let left = world.payments[payment].refundable();
            if left == 0 {
                return Err(ApiError::new(400, Some("charge_already_refunded"), "The charge has nothing to refund."));
            }
            let amount = amount.unwrap_or(left);
            if !(1..=left).contains(&amount) {
                return Err(ApiError::invalid("amount", None, "The amount is greater than what is left to refund."));
            }
            let refund = world.refund(payment, amount, "succeeded", text("reason"), metadata, now);
            Ok(world.render(Kind::Refund, refund))
        }
        Write::Credit { customer, amount, currency } => {
            let holder = &mut world.customers[customer];
            holder.balance += amount;
            let head = Head { index: world.balance_transactions.len(), tenant: holder.head.tenant, created: now };
            world.balance_transactions.push(BalanceTransaction {
                head,
                customer,
                amount,
                ending_balance: holder.balance,
                currency,
                description: text("description"),
                metadata,
            });
            world.enlist(Kind::BalanceTransaction, head, [Some(Scope::Customer(customer))]);
            Ok(world.render(Kind::BalanceTransaction, head.index))
        }
    }
}
