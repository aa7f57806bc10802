//! A time in which this worker leaves a receiver alone.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use oncepaid_core::{Outcome, Reason};

use super::Sent;

#[derive(Default)]
pub(super) struct Pause(Mutex<Option<(Instant, Reason)>>);

impl Pause {
    fn state(&self) -> MutexGuard<'_, Option<(Instant, Reason)>> {
        self.0.lock().expect("never poisoned")
    }

    pub fn begin(&self, length: Duration, reason: &Reason) {
        *self.state() = Some((Instant::now() + length, reason.clone()));
    }

    pub fn end(&self) {
        *self.state() = None;
    }

    /// Snoozes the caller while it lasts. After that, and until it is ended, one caller passes in each `interval`.
    pub fn wait_out(&self, interval: Duration) -> Result<(), Sent> {
        if let Some((until, reason)) = &mut *self.state() {
            if let Some(left) = until.checked_duration_since(Instant::now()) {
                return Err(Sent::failed(None, Outcome::Snooze(left, reason.clone())));
            }
            *until = Instant::now() + interval;
        }
        Ok(())
    }
}
