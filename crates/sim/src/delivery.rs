//! Signed webhook deliveries, with Stripe's habits: retries, repeats, reordering and the rare loss.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use sha2::Sha256;
use tokio::task::JoinSet;

use crate::events::{Event, Format};
use crate::records::Kind;
use crate::{API_VERSION, Sim};

/// How long Stripe is assumed to wait for an answer.
const TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

/// The value of `Stripe-Signature`, with the dummy `v0` of test events.
pub fn sign(secret: &str, timestamp: i64, body: &[u8]) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    mac.update(format!("{timestamp}.").as_bytes());
    mac.update(body);
    format!("t={timestamp},v1={},v0={}", hex::encode(mac.finalize().into_bytes()), "0".repeat(64))
}

/// Where deliveries go. Clones share their connections.
#[derive(Clone)]
pub struct Endpoint {
    urls: Vec<String>,
    secret: String,
    client: reqwest::Client,
    turn: Arc<AtomicUsize>,
}

impl Endpoint {
    pub fn new(url: impl Into<String>, secret: &str) -> Self {
        Self::balanced([url.into()], secret)
    }

    /// Several URLs that take attempts in turn, as behind a load balancer.
    pub fn balanced(urls: impl IntoIterator<Item = String>, secret: &str) -> Self {
        let client = reqwest::Client::builder()
            .user_agent("Stripe/1.0 (+https://stripe.com/docs/webhooks)")
            .redirect(reqwest::redirect::Policy::none())
            .tls_certs_only([])
            .no_proxy()
            .timeout(TIMEOUT)
            .build()
            .expect("the client's settings are valid");
        Self { urls: urls.into_iter().collect(), secret: secret.into(), client, turn: Arc::default() }
    }

    /// One freshly signed attempt. Gives the status, or `None` if no answer came.
    pub async fn post(&self, body: &[u8]) -> Option<u16> {
        let url = &self.urls[self.turn.fetch_add(1, Ordering::Relaxed) % self.urls.len()];
        let request = self
            .client
            .post(url)
            .header("Content-Type", "application/json; charset=utf-8")
            .header("Stripe-Signature", sign(&self.secret, chrono::Utc::now().timestamp(), body));
        let response = request.body(body.to_vec()).send().await.ok()?;
        let status = response.status().as_u16();
        response.bytes().await.ok().map(|_| status)
    }

    /// Tries until a 2xx or the last attempt. Gives the outcome and the attempts made.
    async fn post_with_retries(&self, body: &[u8], attempts: u32) -> (bool, u32) {
        let mut wait = FIRST_RETRY;
        for attempt in 1..=attempts {
            if matches!(self.post(body).await, Some(200..300)) {
                return (true, attempt);
            }
            if attempt < attempts {
                tokio::time::sleep(wait).await;
                wait = LONGEST_RETRY.min(wait * 2);
            }
        }
        (false, attempts)
    }
}

/// How a set of events is sent. The default is once each, in order, as current snapshots.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// Each copy takes one of these at random.
    pub formats: Vec<Format>,
    pub copies: usize,
    /// The chance of one more copy, and of another after that. Below 1.
    pub repeat_chance: f64,
    /// The chance that an event is never sent.
    pub drop_chance: f64,
    pub shuffle: bool,
    pub concurrency: usize,
    /// For each copy. Retries back off from 50 ms to 1 s.
    pub attempts: u32,
    pub seed: u64,
}

impl Default for Delivery {
    fn default() -> Self {
        Self {
            formats: vec![Format::Snapshot],
            copies: 1,
            repeat_chance: 0.0,
            drop_chance: 0.0,
            shuffle: false,
            concurrency: 1,
            attempts: 20,
            seed: 0,
        }
    }
}

impl Delivery {
    pub fn in_format(format: Format) -> Self {
        Self { formats: vec![format], ..Self::default() }
    }

    /// Shuffled, repeated, concurrent and in every format, with nothing lost.
    pub fn unruly(seed: u64) -> Self {
        let formats = vec![Format::Snapshot, Format::OldSnapshot, Format::Thin];
        Self { formats, repeat_chance: 0.3, shuffle: true, concurrency: 8, seed, ..Self::default() }
    }
}

/// What became of a delivery. IDs are those in the bodies, so a thin twin has its own.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// One ID for each 2xx.
    pub acknowledged: Vec<String>,
    /// One ID for each copy that ran out of attempts.
    pub failed: Vec<String>,
    pub dropped: Vec<Event>,
    /// HTTP requests made, retries included.
    pub attempts: u64,
}

impl Sim {
    /// Sends each event once, in order, and panics unless all are acknowledged.
    pub async fn deliver(&self, endpoint: &Endpoint, events: &[Event]) {
        let report = self.deliver_with(endpoint, events, Delivery::default()).await;
        assert!(report.failed.is_empty(), "the endpoint never acknowledged {:?}", report.failed);
    }

    pub async fn deliver_with(&self, endpoint: &Endpoint, events: &[Event], delivery: Delivery) -> Report {
        let mut rng = StdRng::seed_from_u64(delivery.seed);
        let (mut report, mut copies) = (Report::default(), Vec::new());
        for event in events {
            if rng.random_bool(delivery.drop_chance) {
                report.dropped.push(event.clone());
                continue;
            }
            let repeats = std::iter::repeat_with(|| rng.random_bool(delivery.repeat_chance)).take_while(|more| *more);
            for _ in 0..delivery.copies + repeats.count() {
                copies.push((event, delivery.formats[rng.random_range(0..delivery.formats.len())]));
            }
        }
        if delivery.shuffle {
            copies.shuffle(&mut rng);
        }

        let (mut copies, mut sending) = (copies.into_iter(), JoinSet::new());
        loop {
            for (event, format) in copies.by_ref().take(delivery.concurrency.max(1) - sending.len()) {
                sending.spawn(self.clone().send(endpoint.clone(), event.clone(), format, delivery.attempts));
            }
            let Some(sent) = sending.join_next().await else { return report };
            let (id, acknowledged, attempts) = sent.expect("a delivery panicked");
            report.attempts += u64::from(attempts);
            if acknowledged { &mut report.acknowledged } else { &mut report.failed }.push(id);
        }
    }

    async fn send(self, endpoint: Endpoint, event: Event, format: Format, attempts: u32) -> (String, bool, u32) {
        let (acknowledged, attempts) = endpoint.post_with_retries(&self.payload(&event, format), attempts).await;
        let mut world = self.shared.write();
        let index = world.expect(Kind::Event, &event.id);
        world.events[index].delivered |= acknowledged;
        (world.event_id(index, format), acknowledged, attempts)
    }

    /// Adds an entry to `/v1/webhook_endpoints`, with a status of `enabled` or `disabled`. It sends nothing.
    pub fn register_endpoint(&self, url: &str, enabled_events: &[&str], status: &str) {
        let mut world = self.shared.write();
        let endpoint = json!({
            "id": format!("we_{}", world.token(world.webhook_endpoints.len())),
            "object": "webhook_endpoint",
            "api_version": API_VERSION,
            "created": world.now(),
            "enabled_events": enabled_events,
            "livemode": world.owner(self.tenant).livemode,
            "metadata": {},
            "status": status,
            "url": url,
        });
        world.webhook_endpoints.push((self.tenant, endpoint));
    }
}
