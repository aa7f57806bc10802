//! How a job ends.

use std::time::Duration;

use crate::Reason;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// Try again with backoff, for three days.
    Retry(Reason),
    /// As a retry, but no sooner than this.
    RetryAfter(Duration, Reason),
    /// Try again after this long, spending no attempt.
    Snooze(Duration, Reason),
    /// Needs a person.
    Held(Reason),
}

impl Outcome {
    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Done => None,
            Self::Retry(reason) | Self::RetryAfter(_, reason) | Self::Snooze(_, reason) | Self::Held(reason) => {
                Some(reason)
            }
        }
    }
}
