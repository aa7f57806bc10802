//! Paces calls evenly across the fleet, and gives each turn to the most urgent caller.
//!
//! A process books only its next few turns in Postgres, so a buyer never waits behind a backlog's bookings.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use oncepaid_store::Db;
use oncepaid_store::budget::{self, Booking};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

/// The most that one booking covers.
const BOOKING: Duration = Duration::from_millis(50);
/// Turns are a little further apart than the rate allows, since requests do not all take equally long to arrive.
const SPACING: f64 = 1.03;
/// Left to the seller's own calls after Stripe's limiter has refused one of ours.
const COOL_OFF: Duration = Duration::from_millis(250);

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Buyer,
    /// A payment that has only just come, and the pages of a list, each of which serves many.
    Fresh,
    /// Further calls for subjects that are already claimed.
    Claimed,
    Payment,
    Effect,
    Backfill,
}

/// For the first call after a claim.
#[derive(Clone, Copy)]
pub enum Turn {
    Due(Instant),
    /// The claim is to book it, which saves a statement.
    Unbooked,
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub per_second: f64,
    /// How many calls may go ahead of their time after a lull.
    pub burst: u32,
}

/// Hands out turns for as long as it is kept.
#[derive(derive_more::Deref)]
pub struct Schedule(#[deref] Arc<Line>, #[expect(dead_code, reason = "it ends the task")] AbortOnDropHandle<()>);

pub struct Line {
    name: String,
    interval: Duration,
    burst: Duration,
    waiting: Mutex<BTreeMap<Urgency, VecDeque<oneshot::Sender<()>>>>,
    arrived: Notify,
    limited: AtomicBool,
    /// Whether the last booking had to wait, or failed.
    scarce: AtomicBool,
}

impl Schedule {
    pub fn start(name: &str, pace: Pace, db: &Db) -> Self {
        let interval = Duration::from_secs_f64(SPACING / pace.per_second);
        let line = Arc::new(Line {
            name: name.to_owned(),
            interval,
            burst: interval * pace.burst,
            waiting: Mutex::default(),
            arrived: Notify::new(),
            limited: AtomicBool::new(false),
            scarce: AtomicBool::new(false),
        });
        let running = tokio::spawn(line.clone().run(db.within(Duration::from_secs(2))));
        Self(line, AbortOnDropHandle::new(running))
    }
}

impl Line {
    /// Stripe's limiter has refused a call.
    pub(super) fn cool_off(&self) {
        self.limited.store(true, Ordering::Relaxed);
    }

    pub async fn turn(&self, urgency: Urgency) {
        let (sender, given) = oneshot::channel();
        self.waiting.lock().expect("never poisoned").entry(urgency).or_default().push_back(sender);
        self.arrived.notify_one();
        given.await.expect("a budget outlives its callers");
    }

    /// While turns are scarce this waits for one, so that no claim is held up by the budget.
    pub async fn turn_ahead(&self, urgency: Urgency) -> Turn {
        if !self.scarce.load(Ordering::Relaxed) && !self.limited.load(Ordering::Relaxed) && self.demand() == 0 {
            return Turn::Unbooked;
        }
        self.turn(urgency).await;
        Turn::Due(Instant::now())
    }

    pub(super) fn booking(&self, turns: u32, pause: Duration) -> Booking<'_> {
        Booking { name: &self.name, length: pause + self.interval * turns }
    }

    /// Notes a booking that begins after `wait`, and gives when its first turn is due.
    pub(super) fn booked(&self, wait: Duration) -> Instant {
        self.scarce.store(wait > self.burst, Ordering::Relaxed);
        Instant::now() + wait - self.burst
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
    async fn run(self: Arc<Self>, db: Db) {
        let most = (BOOKING.div_duration_f64(self.interval) as usize).max(1);
        loop {
            let turns = self.demand().min(most) as u32;
            if turns == 0 {
                self.arrived.notified().await;
                continue;
            }
            let pause =
                if self.limited.swap(false, Ordering::Relaxed) { COOL_OFF + self.burst } else { Duration::ZERO };
            let Ok(wait) = db.run(async |db| budget::book(db, self.booking(turns, pause)).await).await else {
                self.scarce.store(true, Ordering::Relaxed);
                sleep(Duration::from_millis(200)).await;
                continue;
            };
            let first = self.booked(wait) + pause;
            for turn in 0..turns {
                until_due(first + self.interval * turn).await;
                self.give_turn();
            }
        }
    }
}

pub(super) async fn until_due(due: Instant) {
    // The timer counts whole milliseconds.
    if due > Instant::now() + Duration::from_millis(1) {
        sleep_until(due).await;
    }
}
