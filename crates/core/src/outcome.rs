//! How a job ends.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::excerpt;

/// A stable code to group by, and a sentence that names the remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub code: String,
    pub text: String,
}

impl Reason {
    pub fn new(code: &str, text: impl std::fmt::Display) -> Self {
        Self { code: code.to_owned(), text: excerpt(&text.to_string(), 1000) }
    }
}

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
