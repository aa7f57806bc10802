//! Turns changes into what must be told: SQL hook calls, and effects to stage.

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::config::{Hook, OncePer, Target};
use crate::effect::{CUSTOMER_CREDIT_HOOK, EMAIL_HOOK, Effect, REFUND_HOOK, Receipt, StripeWrite, Transport};
use crate::notice::{
    self, ATTENTION_CHANGED, AttentionData, OrderData, OrderNotice, SUBSCRIPTION_CHANGED, USER_CHANGED, UserData,
};
use crate::subscription::{Subscription, SubscriptionData};
use crate::{Config, EventId, Keys, Kind, OrderChange, OrderId};

/// What a notice is about. With the hook's name, it decides the notice's key.
struct About<'a> {
    subject: &'a str,
    revision: String,
    notice_type: &'a str,
    order_id: Option<&'a OrderId>,
}

pub struct Outbox<'a> {
    config: &'a Config,
    keys: &'a Keys,
    now: DateTime<Utc>,
    /// A hook's name and the JSON to call it with, in order.
    pub sql_calls: Vec<(&'a str, String)>,
    pub effects: Vec<Effect>,
}

impl<'a> Outbox<'a> {
    pub fn new(config: &'a Config, keys: &'a Keys, now: DateTime<Utc>) -> Self {
        Self { config, keys, now, sql_calls: Vec::new(), effects: Vec::new() }
    }

    fn key(&self, hook: &str, about: &About) -> String {
        self.keys.message(hook, about.subject, &about.revision, about.notice_type)
    }

    fn stage(&mut self, hook: &str, transport: Transport, about: &About, payload: String) {
        self.effects.push(Effect {
            hook: hook.to_owned(),
            stream: format!("{hook}/{}", about.subject),
            transport,
            key: self.key(hook, about),
            r#type: about.notice_type.to_owned(),
            order_id: about.order_id.cloned(),
            payload,
        });
    }

    fn stage_json(&mut self, hook: &str, transport: Transport, about: &About, payload: &impl Serialize) {
        self.stage(hook, transport, about, serde_json::to_string(payload).expect("payloads have string keys"));
    }

    fn tell(&mut self, hook: &'a Hook, about: &About, data: &impl Serialize) {
        let body = notice::body(&self.key(&hook.name, about), about.notice_type, self.now, data);
        match hook.target {
            Target::Sql { .. } => self.sql_calls.push((&hook.name, body)),
            Target::Http { .. } => self.stage(&hook.name, Transport::Http, about, body),
        }
    }

    pub fn order(&mut self, change: &OrderChange, subscription: Option<&Subscription>, user: Option<UserData>) {
        let order = &change.order;
        let has_receipt = self.config.email.is_some() && order.kind != Kind::Gift && order.erased_as.is_none();
        let first_revision = order.revision + 1 - change.notices.len() as i32;
        for (revision, &notice) in (first_revision..).zip(&change.notices) {
            let notice_type: &'static str = notice.into();
            let about =
                About { subject: &order.id, revision: revision.to_string(), notice_type, order_id: Some(&order.id) };
            let data = || OrderData { revision, ..OrderData::new(order.clone(), subscription, user.clone()) };
            for hook in self.config.hooks_on(notice_type) {
                self.tell(hook, &about, &data());
            }
            if notice == OrderNotice::Fulfilled && has_receipt {
                let deliverables = order.terms.iter().flat_map(|terms| terms.deliverables.clone()).collect();
                let receipt = Receipt { to: order.email.clone(), order: data(), deliverables };
                self.stage_json(EMAIL_HOOK, Transport::Email, &about, &receipt);
            }
            // A change of standing is always the first notice.
            if revision == first_revision && change.customer_credit != 0 {
                let write = StripeWrite::CustomerCredit {
                    account: order.account.clone(),
                    order_id: order.id.clone(),
                    customer: order.customer_id.clone(),
                    currency: order.currency.clone(),
                    amount: change.customer_credit,
                    for_unused_time: order.terms.as_ref().is_some_and(|terms| terms.customer_credit < 0),
                };
                self.stage_json(CUSTOMER_CREDIT_HOOK, Transport::Stripe, &about, &write);
            }
        }
        for charge in &change.refund_charges {
            let notice_type = OrderNotice::Rejected.into();
            let about =
                About { subject: &order.id, revision: charge.to_string(), notice_type, order_id: Some(&order.id) };
            let write = StripeWrite::Refund {
                account: order.account.clone(),
                order_id: order.id.clone(),
                charge: charge.clone(),
            };
            self.stage_json(REFUND_HOOK, Transport::Stripe, &about, &write);
        }
    }

    pub fn user_changed(&mut self, user: &UserData, order_id: Option<&OrderId>) {
        // A restored backup may reach a version again by another road; the receiver must not take it for a repeat.
        let limits: String = user.limits.iter().map(|(name, limit)| format!(":{name}={limit}")).collect();
        let revision = format!("{}:{}{limits}", user.version, user.entitlements.join(","));
        let about = About { subject: &user.id, revision, notice_type: USER_CHANGED, order_id };
        for hook in self.config.hooks_on(USER_CHANGED) {
            self.tell(hook, &about, user);
        }
    }

    pub fn subscription_changed(&mut self, subscription: &SubscriptionData) {
        for hook in self.config.hooks_on(SUBSCRIPTION_CHANGED) {
            // All of it, for the same reason.
            let revision = serde_json::to_string(subscription).expect("it has string keys");
            let about =
                About { subject: &subscription.id, revision, notice_type: SUBSCRIPTION_CHANGED, order_id: None };
            self.tell(hook, &about, subscription);
        }
    }

    pub fn attention_changed(&mut self, data: &AttentionData) {
        let revision = format!("{}:{}", data.cause, self.now.to_rfc3339());
        let about = About { subject: "attention", revision, notice_type: ATTENTION_CHANGED, order_id: None };
        for hook in self.config.hooks_on(ATTENTION_CHANGED) {
            self.tell(hook, &about, data);
        }
    }

    /// Tells one hook of a user or a subscription, under a key that is new each time.
    pub fn announce(&mut self, name: &str, notice_type: &'static str, subject: &str, data: &impl Serialize) {
        let about = About { subject, revision: self.now.to_rfc3339(), notice_type, order_id: None };
        for hook in self.config.hooks_on(notice_type).filter(|hook| hook.name == name) {
            self.tell(hook, &about, data);
        }
    }

    /// The key under which `hook` is told of a Stripe event at most once.
    pub fn event_key(&self, hook: &Hook, event: &StripeEvent) -> String {
        self.key(&hook.name, &event.about(hook))
    }

    pub fn event(&mut self, hook: &'a Hook, event: &StripeEvent) {
        self.tell(hook, &event.about(hook), &event.body);
    }
}

/// An event as received, for the `stripe:<type>` hooks.
pub struct StripeEvent {
    pub id: EventId,
    /// With its `stripe:` prefix.
    pub notice_type: String,
    pub object_id: Option<String>,
    pub body: serde_json::Value,
}

impl StripeEvent {
    fn about(&self, hook: &Hook) -> About<'_> {
        let subject = self.object_id.as_deref().unwrap_or(&self.id);
        let revision = if hook.once_per == OncePer::Object { subject } else { &self.id };
        About { subject, revision: revision.to_owned(), notice_type: &self.notice_type, order_id: None }
    }
}
