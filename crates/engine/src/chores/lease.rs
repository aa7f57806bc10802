//! Doing a chore in one worker of the fleet at a time.

use std::time::Duration;

use anyhow::{Result, bail};
use oncepaid_store::{Db, claims};

/// How long a dead worker's chore waits for another.
const TERM: Duration = Duration::from_secs(60);
const RENEW_EVERY: Duration = Duration::from_secs(15);
/// A chore that keeps failing must not spend Stripe's allowance or fill the log.
const REST_AFTER_FAILURE: Duration = Duration::from_mins(10);

/// Runs `chore` unless the lease is taken, then keeps the fleet from it for `rest`. Chores are safe to repeat, so
/// the lease saves work and guards nothing.
pub(super) async fn alone<T>(
    db: &Db,
    name: &str,
    rest: Duration,
    chore: impl Future<Output = Result<T>>,
) -> Result<Option<T>> {
    let token = rand::random();
    if !hold(db, name, token, TERM).await? {
        return Ok(None);
    }
    let outcome = tokio::select! {
        outcome = chore => outcome,
        lost = keep(db, name, token) => lost,
    };
    let rested = hold(db, name, token, if outcome.is_ok() { rest } else { REST_AFTER_FAILURE }).await;
    outcome.and_then(|value| rested.map(|_| Some(value)))
}

async fn keep<T>(db: &Db, name: &str, token: i64) -> Result<T> {
    loop {
        tokio::time::sleep(RENEW_EVERY).await;
        if !hold(db, name, token, TERM).await? {
            bail!("another worker has taken over {name}");
        }
    }
}

async fn hold(db: &Db, name: &str, token: i64, term: Duration) -> Result<bool> {
    Ok(db.run(async |db| claims::claim_any(db, &[name], token, term).await).await?.is_some())
}
