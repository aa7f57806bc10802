//! Paces Stripe calls evenly across the fleet, and gives each turn to the most urgent caller.
//!
//! A worker books only its next few turns in Postgres, so a buyer never waits behind a backlog's bookings.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use oncepaid_store::{Db, budget};
use oncepaid_stripe::Gate;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::metrics::Metrics;

/// The most that one booking covers.
const BOOKING: Duration = Duration::from_millis(50);
/// Turns are a little further apart than the rate allows, since requests do not all take equally long to arrive.
const SPACING: f64 = 1.03;
/// Left to the seller's own calls after Stripe's limiter has refused one of ours.
const COOL_OFF: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A turn taken before the claim is void after this, or calls would bunch up behind a slow claim.
const PREPAID_FOR: Duration = Duration::from_millis(200);

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Buyer,
    /// Further calls for subjects that are already claimed.
    Claimed,
    Payment,
    Effect,
    Backfill,
}

pub struct Budget {
    name: &'static str,
    interval: Duration,
    waiting: Mutex<BTreeMap<Urgency, VecDeque<oneshot::Sender<()>>>>,
    arrived: Notify,
    limited: AtomicBool,
}

impl Budget {
    pub fn new(name: &'static str, per_second: f64) -> Arc<Self> {
        let interval = Duration::from_secs_f64(SPACING / per_second);
        Arc::new(Self {
            name,
            interval,
            waiting: Mutex::default(),
            arrived: Notify::new(),
            limited: AtomicBool::new(false),
        })
    }

    pub async fn turn(&self, urgency: Urgency) {
        let (sender, receiver) = oneshot::channel();
        self.waiting.lock().expect("never poisoned").entry(urgency).or_default().push_back(sender);
        self.arrived.notify_one();
        // The sender is dropped only once it has been used.
        let _ = receiver.await;
    }

    fn demand(&self) -> usize {
        let mut waiting = self.waiting.lock().expect("never poisoned");
        waiting.values_mut().for_each(|line| line.retain(|caller| !caller.is_closed()));
        waiting.values().map(VecDeque::len).sum()
    }

    fn give_turn(&self) {
        let mut waiting = self.waiting.lock().expect("never poisoned");
        while waiting.values_mut().find_map(VecDeque::pop_front).is_some_and(|caller| caller.send(()).is_err()) {}
    }

    /// Hands out turns for ever. Without Postgres there are none, and nothing could be recorded anyway.
    pub async fn run(&self, db: &Db) {
        let db = db.within(Duration::from_secs(2));
        let most = (BOOKING.div_duration_f64(self.interval) as usize).max(1);
        loop {
            let turns = self.demand().min(most) as u32;
            if turns == 0 {
                self.arrived.notified().await;
                continue;
            }
            let pause = if self.limited.swap(false, Ordering::Relaxed) { COOL_OFF } else { Duration::ZERO };
            let length = pause + self.interval * turns;
            let Ok(wait) = db.run(async |db| budget::reserve(db, self.name, length).await).await else {
                sleep(Duration::from_millis(200)).await;
                continue;
            };
            let first = Instant::now() + wait + pause;
            for turn in 0..turns {
                let due = first + self.interval * turn;
                // The timer counts whole milliseconds.
                if due > Instant::now() + Duration::from_millis(1) {
                    sleep_until(due).await;
                }
                self.give_turn();
            }
        }
    }
}

/// One caller's way through the budget.
pub struct Turnstile {
    budget: Arc<Budget>,
    urgency: Urgency,
    metrics: Metrics,
    prepaid_at: Mutex<Option<Instant>>,
}

impl Turnstile {
    pub fn new(budget: &Arc<Budget>, urgency: Urgency, metrics: &Metrics, prepaid_at: Option<Instant>) -> Arc<Self> {
        Arc::new(Self { budget: budget.clone(), urgency, metrics: metrics.clone(), prepaid_at: Mutex::new(prepaid_at) })
    }
}

impl Gate for Turnstile {
    fn pass(&self) -> BoxFuture<'_, bool> {
        let prepaid =
            self.prepaid_at.lock().expect("never poisoned").take().is_some_and(|at| at.elapsed() < PREPAID_FOR);
        Box::pin(async move { prepaid || timeout(LONGEST_WAIT, self.budget.turn(self.urgency)).await.is_ok() })
    }

    fn answered(&self, endpoint: &str, status: Option<u16>, limited: bool) {
        self.metrics.stripe_called(endpoint, status);
        self.budget.limited.fetch_or(limited, Ordering::Relaxed);
    }
}
