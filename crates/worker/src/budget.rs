//! Paces Stripe calls evenly across the fleet, and gives each turn to the most urgent caller.
//!
//! A worker books only its next few turns in Postgres, so a buyer never waits behind a backlog's bookings.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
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

/// A place in line.
pub struct Turn(Shared<oneshot::Receiver<Instant>>);

impl Turn {
    async fn given_at(&self) -> Instant {
        self.0.clone().await.expect("a budget outlives its callers")
    }
}

pub struct Budget {
    name: &'static str,
    interval: Duration,
    waiting: Mutex<BTreeMap<Urgency, VecDeque<oneshot::Sender<Instant>>>>,
    arrived: Notify,
    limited: AtomicBool,
    /// Whether the last booking had to wait, or failed.
    scarce: AtomicBool,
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
            scarce: AtomicBool::new(false),
        })
    }

    fn queue(&self, urgency: Urgency) -> Turn {
        let (sender, receiver) = oneshot::channel();
        self.waiting.lock().expect("never poisoned").entry(urgency).or_default().push_back(sender);
        self.arrived.notify_one();
        Turn(receiver.shared())
    }

    pub async fn turn(&self, urgency: Urgency) {
        self.queue(urgency).given_at().await;
    }

    /// A turn for the first call after a claim. While turns are scarce this waits for it, so that no claim is held
    /// up by the budget; otherwise it is booked while the claim is being made.
    pub async fn turn_ahead(&self, urgency: Urgency) -> Turn {
        let plentiful = !self.scarce.load(Ordering::Relaxed) && self.demand() == 0;
        let turn = self.queue(urgency);
        if !plentiful {
            turn.given_at().await;
        }
        turn
    }

    fn demand(&self) -> usize {
        let mut waiting = self.waiting.lock().expect("never poisoned");
        waiting.values_mut().for_each(|line| line.retain(|caller| !caller.is_closed()));
        waiting.values().map(VecDeque::len).sum()
    }

    fn give_turn(&self) {
        let mut waiting = self.waiting.lock().expect("never poisoned");
        while waiting
            .values_mut()
            .find_map(VecDeque::pop_front)
            .is_some_and(|caller| caller.send(Instant::now()).is_err())
        {}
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
            let booked = db.run(async |db| budget::reserve(db, self.name, length).await).await;
            self.scarce.store(!booked.as_ref().is_ok_and(Duration::is_zero), Ordering::Relaxed);
            let Ok(wait) = booked else {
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
    prepaid: Mutex<Option<Turn>>,
}

impl Turnstile {
    pub fn new(budget: &Arc<Budget>, urgency: Urgency, metrics: &Metrics, prepaid: Option<Turn>) -> Arc<Self> {
        Arc::new(Self { budget: budget.clone(), urgency, metrics: metrics.clone(), prepaid: Mutex::new(prepaid) })
    }
}

impl Gate for Turnstile {
    fn pass(&self) -> BoxFuture<'_, bool> {
        let prepaid = self.prepaid.lock().expect("never poisoned").take();
        let waiting = async move {
            match prepaid {
                Some(turn) if turn.given_at().await.elapsed() < PREPAID_FOR => {}
                _ => self.budget.turn(self.urgency).await,
            }
        };
        Box::pin(async move { timeout(LONGEST_WAIT, waiting).await.is_ok() })
    }

    fn answered(&self, endpoint: &str, status: Option<u16>, limited: bool) {
        self.metrics.stripe_called(endpoint, status);
        self.budget.limited.fetch_or(limited, Ordering::Relaxed);
    }
}
