//! What is left of a buyer's records once they are erased: IDs, amounts and states.

use serde_json::{Map, Value};

use crate::order::Order;
use crate::subscription::Subscription;
use crate::{Code, Kind, UserId};

/// What names an event's subject, and nothing that a person typed.
const KEPT_OF_EVENT: [&str; 9] =
    ["id", "object", "type", "created", "livemode", "account", "context", "api_version", "related_object"];
const KEPT_OF_OBJECT: [&str; 7] = ["id", "object", "created", "payment_intent", "invoice", "subscription", "status"];

pub fn is_address(user_id: &str) -> bool {
    user_id.contains('@')
}

/// A reason's particulars may quote metadata, or a hook's message.
fn bare(code: Option<Code>, id: &str) -> Option<String> {
    code.map(|code| code.reason().about(id).text)
}

impl Order {
    pub fn erase(&mut self, stand_in: &UserId) {
        self.erased_as.get_or_insert_with(|| stand_in.clone());
        (self.email, self.reason) = (None, bare(self.reason_code, &self.id));
        self.metadata.clear();
        self.dismissed = self.dismissed.as_ref().map(|_| "erased".into());
        // Outside Checkout and subscriptions, a description is written for the one buyer.
        let is_bespoke = matches!(self.kind, Kind::Invoice | Kind::PaymentIntent) && self.subscription_id.is_none();
        for item in &mut self.items {
            item.metadata.clear();
            item.description.take_if(|_| is_bespoke);
        }
        self.terms.iter_mut().for_each(|terms| terms.deliverables.clear());
    }
}

impl Subscription {
    pub fn erase(&mut self, stand_in: &UserId) {
        self.erased_as.get_or_insert_with(|| stand_in.clone());
        self.reason = bare(self.reason_code, &self.id);
        self.metadata.clear();
        self.summary.iter_mut().for_each(|summary| summary.user_id = self.user_id.clone());
    }
}

fn only(fields: &Value, kept: &[&str]) -> Map<String, Value> {
    kept.iter().filter_map(|name| Some(((*name).to_owned(), fields.get(name)?.clone()))).collect()
}

/// A Stripe event that still names its subject.
pub fn event(body: &Value) -> Value {
    let (mut kept, mut object) = (only(body, &KEPT_OF_EVENT), only(&body["data"]["object"], &KEPT_OF_OBJECT));
    object.retain(|_, field| !field.is_object());
    kept.extend((!object.is_empty()).then(|| ("data".to_owned(), serde_json::json!({ "object": object }))));
    kept.into()
}

/// A stored notice or receipt. `renamed` pairs user IDs with what stands in for them.
pub fn payload(value: &mut Value, renamed: &[(UserId, UserId)]) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                match name.as_str() {
                    "email" | "to" | "description" => *field = Value::Null,
                    "metadata" => *field = Map::new().into(),
                    _ => payload(field, renamed),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| payload(item, renamed)),
        Value::String(text) if let Some((_, new)) = renamed.iter().find(|(old, _)| **old == **text) => {
            *text = new.to_string();
        }
        _ => {}
    }
}
