//! A Stripe simulator: an HTTP API on loopback, driven from Rust. It shares no types with the product.
//!
//! ```no_run
//! # async fn example() -> std::io::Result<()> {
//! use oncepaid_sim::{Checkout, Delivery, Endpoint, Fault, Sim};
//!
//! let stripe = Sim::start()?; // a worker needs `stripe.url()` and `stripe.key()`
//! let ingest = Endpoint::new("http://127.0.0.1:8080/webhooks/stripe", "whsec_example");
//!
//! let sale = stripe.checkout(Checkout::of("price_pack").user("u_1"));
//! stripe.inject(Fault::Status(500).on(&sale.id).times(2));
//! stripe.deliver(&ingest, &sale.events).await;
//!
//! stripe.refund(&sale.id);
//! stripe.deliver_with(&ingest, &stripe.take_events(), Delivery::unruly(7)).await;
//! # Ok(()) }
//! ```
//!
//! Actions change Stripe's state and return their events; nothing is sent until it is delivered. An action on an ID
//! that the simulator did not make is a mistake in the caller, and panics.
#![recursion_limit = "256"]

mod actions;
mod api;
mod delivery;
mod events;
mod faults;
mod limits;
mod records;
mod render;
mod server;
mod spec;
mod world;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use serde_json::Value;

pub use actions::{Change, Proration, Repayment, Sale};
pub use api::Request;
pub use delivery::{Delivery, Endpoint, Report, sign};
pub use events::{Event, Format};
pub use faults::{Fault, Gate, Rule};
pub use limits::Limits;
pub use render::{API_VERSION, OLD_API_VERSION};
pub use spec::{Checkout, Item, Price};

use world::{Tenant, World};

/// What every key that the simulator accepts ends with, after `sk_` or `rk_` and the mode.
const KEY_SECRET: &str = "simulated";

/// A handle on one account and mode of a simulated Stripe. Clones share the state; the server stops with the last.
#[derive(Clone)]
pub struct Sim {
    shared: Arc<Shared>,
    server: Option<Arc<server::Running>>,
    tenant: Tenant,
}

struct Shared {
    world: RwLock<World>,
    traffic: Mutex<Traffic>,
}

#[derive(Default)]
struct Traffic {
    log: Vec<Request>,
    faults: faults::Faults,
    limiter: limits::Limiter,
}

impl Shared {
    fn read(&self) -> RwLockReadGuard<'_, World> {
        self.world.read().expect("an earlier action panicked")
    }

    fn write(&self) -> RwLockWriteGuard<'_, World> {
        self.world.write().expect("an earlier action panicked")
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().expect("an earlier request panicked")
    }
}

impl Sim {
    /// An empty test-mode account, served on a free loopback port from threads of its own.
    pub fn start() -> std::io::Result<Self> {
        Self::start_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?)
    }

    pub fn start_on(listener: TcpListener) -> std::io::Result<Self> {
        let mut sim = Self::offline();
        sim.server = Some(Arc::new(server::start(sim.shared.clone(), listener)?));
        Ok(sim)
    }

    /// An open session's `url` is this, a slash and its ID.
    pub fn host_checkout_at(&self, url: &str) {
        self.shared.write().checkout_url = Some(url.into());
    }

    /// Makes the same actions give the same IDs in every run. It must come before the first action.
    pub fn fix_ids(&self) {
        self.shared.write().salt = 0;
    }

    /// The same with no server, to be read through [`Sim::get`].
    pub fn offline() -> Self {
        let mut world = World::new(rand::random());
        let tenant = world.tenant(None, false);
        Self { shared: Arc::new(Shared { world: RwLock::new(world), traffic: Mutex::default() }), server: None, tenant }
    }

    /// The value for `STRIPE_API_BASE`.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.as_ref().expect("an offline simulator has no URL").address)
    }

    /// The secret key of this handle's mode. The same key starting with `rk_` works too.
    pub fn key(&self) -> String {
        format!("sk_{}_{KEY_SECRET}", self.shared.read().mode_name(self.tenant))
    }

    /// The same account in live mode, whose objects a test key cannot see.
    pub fn live(&self) -> Self {
        let mut world = self.shared.write();
        let account = world.owner(self.tenant).account.clone();
        Self { tenant: world.tenant(account.as_deref(), true), ..self.clone() }
    }

    /// A connected account, whose objects need `Stripe-Context` or `Stripe-Account`.
    pub fn account(&self, id: &str) -> Self {
        let mut world = self.shared.write();
        let livemode = world.owner(self.tenant).livemode;
        Self { tenant: world.tenant(Some(id), livemode), ..self.clone() }
    }

    /// Stripe's clock, in Unix seconds.
    pub fn now(&self) -> i64 {
        self.shared.read().now()
    }

    /// Moves Stripe's clock on, which ages idempotency keys and events. Signatures keep to the real time.
    pub fn advance(&self, by: Duration) {
        self.shared.write().clock_offset += by.as_secs() as i64;
    }

    /// Moves Stripe's clock back, so that a test can make a past.
    pub fn rewind(&self, by: Duration) {
        self.shared.write().clock_offset -= by.as_secs() as i64;
    }

    /// Adds or replaces a price. Like Stripe's `transfer_lookup_key`, it takes its lookup key from any other price.
    pub fn price(&self, price: Price) {
        let mut world = self.shared.write();
        for other in world.prices.values_mut().filter(|other| other.lookup_key == price.lookup_key) {
            other.lookup_key = None;
        }
        world.prices.insert(price.id.clone(), price);
    }

    /// Overrides top-level fields of an object from now on, for shapes that no action makes, such as a new status.
    /// An empty object removes the override.
    pub fn patch(&self, id: &str, fields: Value) {
        let Value::Object(fields) = fields else { panic!("a patch is a JSON object") };
        self.shared.write().patches.insert(id.to_owned(), fields);
    }

    /// Reads the API in-process, past faults, limits and the log: `get("/v1/refunds?limit=100")`.
    pub fn get(&self, path_and_query: &str) -> Value {
        let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
        api::get(&self.shared.read(), self.tenant, path, &api::Params::parse(query.as_bytes()))
            .unwrap_or_else(|error| error.body)
    }

    /// Every object of a list, over all its pages, newest first.
    pub fn list(&self, path_and_query: &str) -> Vec<Value> {
        let separator = if path_and_query.contains('?') { '&' } else { '?' };
        let mut objects: Vec<Value> = Vec::new();
        loop {
            let after = objects.last().and_then(|last| last["id"].as_str());
            let after = after.map_or_default(|id| format!("&starting_after={id}"));
            let mut page = self.get(&format!("{path_and_query}{separator}limit=100{after}"));
            let Value::Array(data) = page["data"].take() else { panic!("{path_and_query} is not a list: {page}") };
            objects.extend(data);
            if page["has_more"] != true {
                return objects;
            }
        }
    }

    /// The HTTP requests so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.traffic().log.clone()
    }

    /// How many requests so far had `text` in their [`Request::line`].
    pub fn calls(&self, text: &str) -> usize {
        self.shared.traffic().log.iter().filter(|request| request.line.contains(text)).count()
    }

    /// Empties the request log and returns what it held.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.traffic().log)
    }
}
