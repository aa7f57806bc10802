//! Waiting on conditions, with a deadline.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Generous, since a wait ends as soon as its condition holds and test machines are often busy.
pub const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// Waits until `holds`, and panics if it never does.
pub async fn until(what: &str, holds: impl AsyncFnMut() -> bool) {
    until_within(PATIENCE, what, holds).await;
}

/// Like [`until`], for a limit that is itself a promise.
pub async fn until_within(limit: Duration, what: &str, holds: impl AsyncFnMut() -> bool) {
    try_until(limit, what, holds).await.unwrap_or_else(|error| panic!("{error}"));
}

pub async fn try_until(limit: Duration, what: &str, mut holds: impl AsyncFnMut() -> bool) -> Result<()> {
    let deadline = Instant::now() + limit;
    while !tokio::time::timeout_at(deadline.into(), holds()).await.unwrap_or(false) {
        ensure!(Instant::now() < deadline, "not within {limit:?}: {what}");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}
