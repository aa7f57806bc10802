//! What `--json` and the console's templates get of each record. Users' scripts rely on these names, so they stand
//! here, apart from the columns: a field that is renamed in `store` or `core` fails to compile.

use oncepaid_core::Code;
use oncepaid_store::operator::*;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::{Deed, Page, Status, Story};

pub trait Shape {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
}

/// Serialises a record in its public shape.
pub struct Shown<'a, T>(pub &'a T);

impl<T: Shape> Serialize for Shown<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.write(serializer)
    }
}

impl<T: Shape> Shape for Vec<T> {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(Shown))
    }
}

/// Each field is the record's own of that name, or the value after `=`.
macro_rules! shapes {
    (@value $it:ident $field:ident) => { $it.$field };
    (@value $it:ident $field:ident $value:expr) => { $value };
    ($it:ident; $($(for<$item:ident>)? type $type:ty { $($field:ident $(= $value:expr)?),+ $(,)? })+) => {$(
        impl$(<$item: Shape>)? Shape for $type {
            fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let ($it, mut map) = (self, serializer.serialize_map(None)?);
                $(map.serialize_entry(stringify!($field).trim_start_matches("r#"), &shapes!(@value $it $field $($value)?))?;)+
                map.end()
            }
        }
    )+};
}

shapes! { it;
    type orders::Order {
        id, kind, status, reason_code, reason, needs_attention, dismissed, standing, user_id, email, currency,
        amount_total, amount_refunded, items, metadata, terms, session_alias, invoice_id, payment_intent_id, charge_id,
        customer_id, subscription_id, account, livemode, paid_at, fulfilled_at, created_at, updated_at,
    }
    type subscriptions::Subscription {
        id, status, standing, access, reason_code, reason, user_id, customer_id, account, livemode, updated_at,
        paid_until = it.paid_until(), access_until = it.access_until(), has_unpaid_change = it.billing.has_unpaid_change,
        items = it.summary.as_ref().map(|it| &it.items), cancel_at = it.summary.as_ref().and_then(|it| it.cancel_at),
    }
    type jobs::Job {
        id, state, lane, kind = it.subject.kind, subject = it.subject.id, source, account, livemode, event_id, run_at,
        failures, reason_code, reason, created_at,
    }
    type grants::User {
        id, credits, version, entitlements, limits, has_free_plan, lots = Shown(&it.lots), holds = Shown(&it.holds),
    }
    type grants::Lot { order_id, credits, remaining, starts_at, ends_at }
    type grants::Hold { key, amount, held_until }
    type grants::Entry { id, at, user_id, order_id, amount, kind, key, reason, product, balance }
    type grants::License {
        key, status, entitlements, source_id, order_id, user_id, created_at, activations, updates_until, expires_at,
        devices = Shown(&it.devices),
    }
    type grants::Device { device, label, activated_at }
    type history::Event { id, r#type = it.event_type, received_at, repeats, last_repeat_at, has_body }
    type deliveries::Delivery {
        id, hook, stream, transport, key, r#type = it.notice_type, order_id, to, state, created_at, delivered_at,
        answers = Shown(&it.answers),
    }
    type deliveries::Answer { at, accepted, status, detail }
    type Deed {
        id = it.action.id, at = it.action.at, operator = it.action.operator, action = it.action.action,
        target = it.action.target, note = it.action.note, detail = it.action.detail, user_id = it.action.user_id,
        particulars = it.particulars(), outcome = it.outcomes.to_string(), needs_attention = it.outcomes.needs_attention(),
    }
    type going_live::TestGrants { orders, subscriptions, users, credits, licenses }
    type overview::Worker { name, version, started_at, seen_at, waiting }
    type overview::Backlog { lane, due, scheduled, held, oldest_due_at }
    type overview::Trouble {
        what, state, reason_code, cause, count, oldest_at, example, reason, recourse = it.reason_code.map(Code::recourse),
    }
    type Status {
        healthy, headline, warnings, now = it.clocks.now, cutover = it.clocks.cutover,
        last_webhook_at = it.clocks.last_webhook_at, last_reconcile_at = it.clocks.last_reconcile_at,
        workers = Shown(&it.workers), lanes = Shown(&it.lanes), oldest_waiting = it.oldest_waiting.as_ref().map(Shown),
        attention = Shown(&it.attention),
    }
    type Story {
        query, orders = Shown(&it.orders), more_orders, users = Shown(&it.users),
        subscriptions = Shown(&it.subscriptions), licenses = Shown(&it.licenses), events = Shown(&it.events),
        deliveries = Shown(&it.deliveries), jobs = Shown(&it.jobs), timeline, only_at_stripe, stripe_error, searched, next_steps,
    }
    for<T> type Page<T> { items = Shown(&it.items), next }
}
