//! How a job ends.

use std::time::Duration;

use crate::Reason;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// Try again with backoff, for three days.
    Retry(Reason),
    /// Try again after this long, spending no attempt.
    Snooze(Duration, Reason),
    /// Needs a person.
    Held(Reason),
}
