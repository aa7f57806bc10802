//! A worker: a runner for each lane, fed by RabbitMQ and by the sweep, and the chores beside them.

mod chores;
mod context;
mod inbox;
mod listing;
mod membership;
mod metrics;
mod report;
mod runner;
mod sweep;
mod window_bounds;
mod windows;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Result, bail};
use oncepaid_core::Lane;
use oncepaid_queue::{Broker, Offer};
use oncepaid_service::Host;
use oncepaid_service::settings::{BrokerArgs, DatabaseArgs};
use oncepaid_store::{Db, Purpose, wakeups};
use prometheus_client::registry::Registry;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::context::Context;
pub use crate::context::Settings;
use crate::metrics::Metrics;
use crate::sweep::Pace;

/// Work that has not ended by then is left to its lease.
const DRAIN: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Standalone {
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    broker: BrokerArgs,
    #[command(flatten)]
    settings: Settings,
}

/// How a worker hears of new jobs.
pub enum Feed {
    Broker(Broker),
    Polling,
    /// From an ingest in the same process, and from Postgres on one more connection.
    Local(mpsc::Receiver<Offer>),
}

pub async fn standalone(Standalone { database, broker, settings }: Standalone, host: Host) -> Result<()> {
    let db = Db::new(&database.database_url, "oncepaid-worker", Purpose::Service, database.connections())?;
    let broker = Broker::of(&broker)?;
    run(settings, db, broker.map_or(Feed::Polling, Feed::Broker), host).await
}

/// Runs until the host's shutdown, then lets the work in hand finish.
pub async fn run(settings: Settings, db: Db, feed: Feed, host: Host) -> Result<()> {
    let (shutdown, mut registry, ready) = (host.shutdown, Registry::default(), Arc::new(AtomicBool::new(false)));
    let metrics = Metrics::register(&mut registry);
    host.metrics.add(registry, ready.clone());
    let (broker, pace) = match &feed {
        Feed::Broker(broker) => (Some(broker.clone()), Pace::WITH_BROKER),
        Feed::Polling => (None, Pace::POLLING),
        Feed::Local(_) => (None, Pace::NOTIFIED),
    };
    let Some(context) = shutdown.run_until_cancelled(Context::start(&settings, db, broker, metrics)).await else {
        return Ok(());
    };
    let context = Arc::new(context?);

    let mut loops = JoinSet::new();
    for lane in context.inboxes.keys() {
        loops.spawn(runner::run(context.clone(), lane.clone()));
    }
    for lane in Lane::LISTED {
        loops.spawn(windows::run(context.clone(), lane));
    }
    loops.spawn(sweep::jobs(context.clone(), pace));
    loops.spawn(sweep::due_times(context.clone(), pace));
    chores::spawn(&mut loops, &context, host.metrics.is_on());
    loops.spawn(hear(feed, context.clone(), shutdown.clone()));
    if context.writer.rules.config.is_empty() {
        tracing::warn!("the config has no [[product]] and no [[hook]], so paid orders are held");
    }
    tracing::info!(
        products = context.writer.rules.config.products.len(),
        live = context.stripe.is_live(),
        "worker started"
    );

    tokio::select! {
        biased;
        () = shutdown.cancelled() => {}
        Err(wrong_mode) = context.membership.keep(&context.writer.db, &ready) => {
            context.membership.leave(&context.writer.db).await;
            return Err(wrong_mode.into());
        }
        ended = loops.join_next() => bail!("one of the worker's loops ended: {ended:?}"),
    }
    loops.shutdown().await;
    context.in_hand.close();
    if tokio::time::timeout(DRAIN, context.in_hand.wait()).await.is_err() {
        tracing::warn!("some jobs were still running; other workers take them when their leases end");
    }
    context.membership.leave(&context.writer.db).await;
    tracing::info!("worker stopped");
    Ok(())
}

async fn hear(feed: Feed, context: Arc<Context>, shutdown: CancellationToken) {
    match feed {
        Feed::Broker(broker) => broker.consume(move |lane, ids| context.receive(&lane, ids), shutdown).await,
        Feed::Polling => shutdown.cancelled().await,
        Feed::Local(mut offers) => {
            let from_ingest = async {
                while let Some((lane, ids)) = offers.recv().await {
                    context.receive(&lane, ids);
                }
            };
            tokio::join!(from_ingest, wakeups::listen(&context.writer.db, || context.stirred.notify_one()));
        }
    }
}
