//! Events: each keeps its object as it was, and can be written as a snapshot of either API version or as a thin event.

use serde_json::{Value, json};

use crate::Sim;
use crate::records::*;
use crate::render::{self, API_VERSION, OLD_API_VERSION};
use crate::world::{Tenant, World};

/// Names an event. [`Sim::payload`] gives its body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub id: String,
    /// Stripe's `type`.
    pub kind: String,
    pub object_id: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Snapshot,
    /// A snapshot in [`OLD_API_VERSION`], from before invoices and subscriptions changed shape.
    OldSnapshot,
    /// The thin twin, which has an ID of its own.
    Thin,
}

pub(crate) struct EventRecord {
    pub head: Head,
    pub kind: String,
    pub delivered: bool,
    object: Frozen,
}

impl EventRecord {
    pub fn is_thin(&self, format: Format) -> bool {
        format == Format::Thin || self.kind.starts_with("v2.")
    }
}

pub(crate) enum Frozen {
    Session(Session),
    PaymentIntent(Payment),
    Charge(Payment),
    Refund(Refund),
    Dispute(Dispute),
    Subscription(Box<Subscription>),
    Invoice(Invoice),
    Other(Value),
}

impl World {
    /// Records an event about an object's present state.
    pub fn emit(&mut self, event_type: &str, kind: Kind, index: Index, at: i64) {
        let object = match kind {
            Kind::Session => Frozen::Session(self.sessions[index].clone()),
            Kind::PaymentIntent => Frozen::PaymentIntent(self.payments[index].clone()),
            Kind::Charge => Frozen::Charge(self.payments[index].clone()),
            Kind::Refund => Frozen::Refund(self.refunds[index].clone()),
            Kind::Dispute => Frozen::Dispute(self.disputes[index].clone()),
            Kind::Subscription => Frozen::Subscription(Box::new(self.subscriptions[index].clone())),
            Kind::Invoice => Frozen::Invoice(self.invoices[index].clone()),
            Kind::InvoicePayment | Kind::CreditNote | Kind::BalanceTransaction | Kind::Event => {
                Frozen::Other(self.render(kind, index))
            }
        };
        let tenant = self.head(kind, index).expect("an event is about an object that exists").tenant;
        self.record_event(event_type, tenant, object, at);
    }

    fn record_event(&mut self, kind: &str, tenant: Tenant, object: Frozen, created: i64) -> Index {
        let head = Head { index: self.events.len(), tenant, created };
        self.events.push(EventRecord { head, kind: kind.into(), delivered: false, object });
        self.enlist(Kind::Event, head, []);
        head.index
    }

    pub fn events_from(&self, first: Index) -> Vec<Event> {
        (first..self.events.len()).map(|index| self.name_event(index)).collect()
    }

    fn name_event(&self, index: Index) -> Event {
        let event = &self.events[index];
        let id = |kind, head: &Head| Some(self.id(kind, head.index));
        let object_id = match &event.object {
            Frozen::Session(it) => id(Kind::Session, &it.head),
            Frozen::PaymentIntent(it) => id(Kind::PaymentIntent, &it.head),
            Frozen::Charge(it) => id(Kind::Charge, &it.head),
            Frozen::Refund(it) => id(Kind::Refund, &it.head),
            Frozen::Dispute(it) => id(Kind::Dispute, &it.head),
            Frozen::Subscription(it) => id(Kind::Subscription, &it.head),
            Frozen::Invoice(it) => id(Kind::Invoice, &it.head),
            Frozen::Other(object) => object["id"].as_str().map(Into::into),
        };
        Event { id: self.id(Kind::Event, index), kind: event.kind.clone(), object_id }
    }

    /// The ID in an event's body.
    pub fn event_id(&self, index: Index, format: Format) -> String {
        let event = &self.events[index];
        if event.is_thin(format) {
            return format!("evt_{}_{}", self.mode_name(event.head.tenant), self.token(index));
        }
        self.id(Kind::Event, index)
    }

    pub fn render_event(&self, index: Index, format: Format) -> Value {
        let event = &self.events[index];
        let owner = self.owner(event.head.tenant);
        let old = format == Format::OldSnapshot;
        let object = self.render_frozen(&event.object, old);
        if event.is_thin(format) {
            return self.render_thin(event, &object);
        }
        let mut body = json!({
            "id": self.id(Kind::Event, index),
            "object": "event",
            "api_version": if old { OLD_API_VERSION } else { API_VERSION },
            "created": event.head.created,
            "data": {},
            "livemode": owner.livemode,
            "pending_webhooks": u8::from(!event.delivered),
            "request": {"id": null, "idempotency_key": null},
            "type": event.kind,
        });
        body["data"]["object"] = object;
        if let Some(account) = &owner.account {
            body["account"] = json!(account);
            if !old {
                body["context"] = json!(account);
            }
        }
        body
    }

    fn render_frozen(&self, object: &Frozen, old: bool) -> Value {
        let mut value = match object {
            Frozen::Session(it) => render::checkout::session(self, it),
            Frozen::PaymentIntent(it) => render::payments::payment_intent(self, it),
            Frozen::Charge(it) => render::payments::charge(self, it),
            Frozen::Refund(it) => render::payments::refund(self, it),
            Frozen::Dispute(it) => render::payments::dispute(self, it),
            Frozen::Subscription(it) => render::billing::subscription(self, it),
            Frozen::Invoice(it) => render::billing::invoice(self, it),
            Frozen::Other(object) => object.clone(),
        };
        if old {
            render::old::downgrade(self, object, &mut value);
        }
        value
    }

    fn render_thin(&self, event: &EventRecord, object: &Value) -> Value {
        let owner = self.owner(event.head.tenant);
        let created = chrono::DateTime::from_timestamp(event.head.created, 0).unwrap_or_default();
        let related = object["id"].as_str().map(|id| {
            let path = object["object"].as_str().unwrap_or_default().replace('.', "/");
            json!({"id": id, "type": object["object"], "url": format!("/v1/{path}s/{id}")})
        });
        json!({
            "id": self.event_id(event.head.index, Format::Thin),
            "object": "v2.core.event",
            "context": owner.account,
            "created": created.to_rfc3339_opts(chrono::SecondsFormat::Millis, true),
            "livemode": owner.livemode,
            "reason": null,
            "related_object": related,
            "type": if event.kind.starts_with("v2.") { event.kind.clone() } else { format!("v1.{}", event.kind) },
        })
    }
}

impl Sim {
    /// An event of any type around any object. A type starting with `v2.` is always thin.
    pub fn emit(&self, kind: &str, object: Value) -> Event {
        let mut world = self.shared.write();
        let now = world.now();
        let index = world.record_event(kind, self.tenant, Frozen::Other(object), now);
        world.name_event(index)
    }

    /// A new event about the present state of one of the simulator's objects.
    pub fn emit_about(&self, kind: &str, object_id: &str) -> Event {
        let mut world = self.shared.write();
        let object = Kind::of(object_id).unwrap_or_else(|| panic!("the simulator did not make {object_id}"));
        let (index, now) = (world.expect(object, object_id), world.now());
        world.emit(kind, object, index, now);
        world.name_event(world.events.len() - 1)
    }

    /// Every event of every account since the last call, oldest first, including those of API writes.
    pub fn take_events(&self) -> Vec<Event> {
        let mut world = self.shared.write();
        let events = world.events_from(world.events_taken);
        world.events_taken = world.events.len();
        events
    }

    /// The body of a delivery, indented as Stripe's are.
    pub fn payload(&self, event: &Event, format: Format) -> Vec<u8> {
        let world = self.shared.read();
        let mut body = world.render_event(world.expect(Kind::Event, &event.id), format);
        if let Some(pending) = body.get_mut("pending_webhooks") {
            *pending = json!(1);
        }
        format!("{body:#}").into_bytes()
    }
}
