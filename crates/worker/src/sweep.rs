//! Finds the work that no message announced: retries, lost messages, and whatever time has made due.

use std::sync::Arc;
use std::time::Duration;

use oncepaid_core::Lane;
use oncepaid_service::Throttle;
use oncepaid_store::{Result, due, jobs};
use tokio::time::{sleep, timeout};

use crate::context::Context;

const BETWEEN_TOP_UPS: Duration = Duration::from_millis(100);
/// Due times are whole seconds.
const BETWEEN_DUE_TIMES: Duration = Duration::from_secs(1);

/// The time between two sweeps.
#[derive(Clone, Copy)]
pub struct Pace {
    /// While any job is due or in hand.
    busy: Duration,
    /// Otherwise, unless a job is due sooner or the worker is stirred.
    idle: Duration,
}

impl Pace {
    pub const WITH_BROKER: Self = Self { busy: Duration::from_millis(200), idle: Duration::from_millis(200) };
    /// A buyer waits for this sweep.
    pub const POLLING: Self = Self { busy: Duration::from_millis(50), idle: Duration::from_millis(50) };
    /// When idle, it is only for what another process has left behind.
    pub const NOTIFIED: Self = Self { busy: Duration::from_millis(50), idle: Duration::from_secs(5) };
}

/// How long to wait for the next thing that is due, at most `longest`.
fn until(next_in_secs: Result<Option<f64>>, longest: Duration, log: &Throttle) -> Duration {
    match next_in_secs {
        Ok(secs) => secs.map_or(longest, |secs| Duration::from_secs_f64(secs.clamp(0.0, longest.as_secs_f64()))),
        Err(error) => {
            if let Some(suppressed) = log.admit() {
                tracing::warn!(suppressed, "the sweep failed, and will run again: {error}");
            }
            longest.min(BETWEEN_DUE_TIMES)
        }
    }
}

pub async fn jobs(context: Arc<Context>, pace: Pace) {
    let (lanes, log) = (context.lane_names(), Throttle::default());
    loop {
        context.membership.until_leading().await;
        let outlook = context.writer.db.run(async |db| jobs::outlook(db, &lanes).await).await;
        for lane in outlook.iter().flatten().filter(|it| it.has_work).flat_map(|it| Lane::try_from(it.lane.clone())) {
            context.sweep(&lane);
        }
        let next = outlook.map(|lanes| lanes.iter().map(|it| it.due_in_secs).reduce(f64::min));
        let rest = until(next, pace.idle, &log).saturating_sub(pace.busy);
        let _ = timeout(rest, context.stirred.notified()).await;
        sleep(pace.busy).await;
    }
}

pub async fn due_times(context: Arc<Context>, pace: Pace) {
    let log = Throttle::default();
    loop {
        context.membership.until_leading().await;
        let next = queue_due(&context).await;
        sleep(until(next, pace.idle, &log).max(BETWEEN_DUE_TIMES)).await;
    }
}

/// Keeps the clock's lane fed for as long as users are due. Gives the seconds until more is.
async fn queue_due(context: &Context) -> Result<Option<f64>> {
    let db = &context.writer.db;
    let next = db.run(due::next_in_secs).await?;
    while next.is_some_and(|secs| secs <= 0.0) {
        let has_more = db.run(due::queue_ends).await? > 0;
        if !(db.transact(due::queue_users).await? || has_more) {
            break;
        }
        context.sweep(&Lane::Clock);
        context.stirred.notify_one();
        sleep(BETWEEN_TOP_UPS).await;
    }
    Ok(next)
}
