//! Doing a chore in one worker of the fleet at a time.

use std::time::Duration;

use anyhow::Result;
use oncepaid_engine::lease::Lease;
use oncepaid_store::Db;
use oncepaid_store::claims::{self, LEASE};

/// A chore that keeps failing must not spend Stripe's allowance or fill the log.
const REST_AFTER_FAILURE: Duration = Duration::from_mins(10);

/// Runs `chore` unless its name is claimed, then keeps the fleet from it for `rest`. Chores are safe to repeat, so
/// the claim saves work and guards nothing.
pub async fn alone(db: &Db, name: &str, rest: Duration, chore: impl Future<Output = Result<()>>) -> Result<()> {
    let lease = Lease::default();
    let claim = async |term| db.run(async |db| claims::claim_any(db, &[name], lease.token, term).await).await;
    if claim(LEASE).await?.is_none() {
        return Ok(());
    }
    lease.add([name]);
    let outcome = lease.during(db, chore).await;
    let rested = claim(if outcome.is_ok() { rest } else { REST_AFTER_FAILURE }).await;
    outcome.and(rested.map(drop).map_err(Into::into))
}
