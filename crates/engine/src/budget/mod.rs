//! The fleet's share of Stripe's rate limits: one for the account, and one for each endpoint.

mod schedule;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::BoxFuture;
use oncepaid_store::Db;
use oncepaid_store::budget::Booking;
use oncepaid_stripe::Gate;
pub use schedule::{Pace, Schedule, Turn, Urgency};
use tokio::sync::RwLock;
use tokio::time::{Instant, timeout};

/// Stripe allows 25 a second for an endpoint or a sandbox, and 100 for a live account. A fifth is left to the seller.
const NARROW: Pace = Pace { per_second: 20.0, burst: 3 };
const LIVE_ACCOUNT: Pace = Pace { per_second: 80.0, burst: 12 };
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A turn taken before the claim is void after this, or calls would bunch up behind a slow claim.
const PREPAID_FOR: Duration = Duration::from_millis(200);

/// Told of each call's endpoint and status.
pub type Meter = Box<dyn Fn(&str, Option<u16>) + Send + Sync>;

pub struct Budget {
    pub account: Schedule,
    /// The most calls a second that one endpoint gets.
    pub endpoint_rps: u32,
    /// None if the account's pace is narrow enough for all.
    endpoints: Option<Mutex<HashMap<String, Arc<Schedule>>>>,
    db: Db,
    meter: Meter,
}

impl Budget {
    /// `rps` is the seller's own figure for all calls together.
    pub fn new(rps: Option<u32>, is_live: bool, db: &Db, meter: Meter) -> Arc<Self> {
        let is_wide = rps.is_none() && is_live;
        let narrow = rps.map_or(NARROW, |rps| Pace { per_second: rps.into(), burst: 0 });
        Arc::new(Self {
            account: Schedule::start("stripe", if is_wide { LIVE_ACCOUNT } else { narrow }, db),
            endpoint_rps: narrow.per_second as u32,
            endpoints: is_wide.then(Mutex::default),
            db: db.clone(),
            meter,
        })
    }

    fn of_endpoint(&self, endpoint: &str) -> Option<Arc<Schedule>> {
        let mut endpoints = self.endpoints.as_ref()?.lock().expect("never poisoned");
        let start = || Arc::new(Schedule::start(endpoint, NARROW, &self.db));
        Some(endpoints.entry(endpoint.to_owned()).or_insert_with(start).clone())
    }
}

/// The calls of one lane that wait for an endpoint. The lane claims no more until they have gone.
#[derive(Clone, Default)]
pub struct Waiting(Arc<RwLock<()>>);

impl Waiting {
    pub async fn until_gone(&self) {
        drop(self.0.write().await);
    }
}

/// One caller's way through the budget.
pub struct Turnstile {
    budget: Arc<Budget>,
    urgency: Urgency,
    prepaid: Mutex<Option<Turn>>,
    waiting: Waiting,
}

impl Turnstile {
    pub fn new(budget: &Arc<Budget>, urgency: Urgency) -> Arc<Self> {
        Self::for_lane(budget, urgency, None, Waiting::default())
    }

    /// Its first call uses `prepaid`, a turn of the account's.
    pub fn for_lane(budget: &Arc<Budget>, urgency: Urgency, prepaid: Option<Turn>, waiting: Waiting) -> Arc<Self> {
        Arc::new(Self { budget: budget.clone(), urgency, prepaid: Mutex::new(prepaid), waiting })
    }

    fn prepaid(&self) -> MutexGuard<'_, Option<Turn>> {
        self.prepaid.lock().expect("never poisoned")
    }

    /// What the claim is to book.
    pub fn booking(&self) -> Option<Booking<'_>> {
        matches!(*self.prepaid(), Some(Turn::Unbooked)).then(|| self.budget.account.booking(1, Duration::ZERO))
    }

    /// The claim's booking begins after `wait`.
    pub fn booked(&self, wait: Duration) {
        let due = self.budget.account.booked(wait);
        *self.prepaid() = Some(Turn::Due(due.max(Instant::now())));
    }
}

impl Gate for Turnstile {
    fn pass<'a>(&'a self, endpoint: &'a str) -> BoxFuture<'a, bool> {
        let prepaid = self.prepaid().take();
        // The endpoint's comes last, since its limit leaves the least room for calls to bunch up.
        let turns = async move {
            match prepaid {
                Some(Turn::Due(due)) if due.elapsed() < PREPAID_FOR => schedule::until_due(due).await,
                _ => self.budget.account.turn(self.urgency).await,
            }
            if let Some(schedule) = self.budget.of_endpoint(endpoint) {
                let _in_line = self.waiting.0.read().await;
                schedule.turn(self.urgency).await;
            }
        };
        Box::pin(async move { timeout(LONGEST_WAIT, turns).await.is_ok() })
    }

    fn answered(&self, endpoint: &str, status: Option<u16>, limit: Option<&str>) {
        (self.budget.meter)(endpoint, status);
        match limit.map(|limit| self.budget.of_endpoint(endpoint).filter(|_| !limit.starts_with("global"))) {
            Some(Some(schedule)) => schedule.cool_off(),
            Some(None) => self.budget.account.cool_off(),
            None => {}
        }
    }
}
