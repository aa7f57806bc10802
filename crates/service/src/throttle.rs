//! A limit on how often one line is logged.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

/// Keeps a line that outsiders or an outage can trigger from filling the log.
#[derive(Debug)]
pub struct Throttle {
    limiter: DefaultDirectRateLimiter,
    suppressed: AtomicU64,
}

impl Default for Throttle {
    fn default() -> Self {
        const LINES_A_MINUTE: NonZeroU32 = NonZeroU32::new(6).unwrap();
        Self { limiter: RateLimiter::direct(Quota::per_minute(LINES_A_MINUTE)), suppressed: AtomicU64::new(0) }
    }
}

impl Throttle {
    /// If a line may be written now, the number suppressed since the last one.
    pub fn admit(&self) -> Option<u64> {
        if self.limiter.check().is_ok() {
            return Some(self.suppressed.swap(0, Ordering::Relaxed));
        }
        self.suppressed.fetch_add(1, Ordering::Relaxed);
        None
    }
}
