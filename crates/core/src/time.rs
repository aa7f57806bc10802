//! Times as operators are shown them.

use chrono::{DateTime, Utc};

/// A form that the command line reads back.
pub fn stamp(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%dT%H:%M:%SZ").to_string()
}
