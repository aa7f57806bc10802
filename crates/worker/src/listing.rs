//! Whether lists are clearing a lane's backlog, which single reads then give way to.

use std::sync::Mutex;
use std::time::Duration;

use oncepaid_store::claims::LEASE;
use oncepaid_stripe::Error;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

/// While lists are clearing a backlog, single reads only see that the oldest jobs keep moving. More of them would
/// make pages wait for their turns.
const BETWEEN_SINGLE_READS: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Listing {
    /// Whether there is a backlog that lists are working on.
    pub active: watch::Sender<bool>,
    pub paused_until: Mutex<Option<Instant>>,
    throttled_at: Mutex<Option<Instant>>,
    pub wake: Notify,
}

impl Listing {
    /// Holds a single read back for a while, or until `news`, if lists are clearing the backlog. Tells whether they
    /// still are.
    pub async fn give_way(&self, news: impl Future) -> bool {
        let throttled = self.throttled_at.lock().expect("never poisoned").is_some_and(|at| at.elapsed() < 2 * LEASE);
        let mut active = self.active.subscribe();
        tokio::select! {
            biased;
            _ = active.wait_for(|active| throttled || !active) => false,
            _ = timeout(BETWEEN_SINGLE_READS, news) => true,
        }
    }

    /// Says that there may be a backlog.
    pub fn consider(&self) {
        if !*self.active.borrow() {
            self.wake.notify_one();
        }
    }

    pub fn back_off(&self, error: &Error) {
        match error {
            Error::Throttled => *self.throttled_at.lock().expect("never poisoned") = Some(Instant::now()),
            Error::Unavailable { .. } => self.pause(Duration::from_secs(15), error),
            Error::Refused { .. } => self.pause(Duration::from_mins(1), error),
            Error::Rejected { .. } | Error::NotFound => self.pause(Duration::from_mins(10), error),
        }
    }

    pub fn pause(&self, length: Duration, why: &dyn std::fmt::Display) {
        tracing::warn!(%why, seconds = length.as_secs(), "reading a backlog singly for a while");
        let mut until = self.paused_until.lock().expect("never poisoned");
        *until = until.max(Some(Instant::now() + length));
    }
}
