//! `oncepaid serve`: migrates, then runs ingest and a worker in this process.

use anyhow::{Result, bail};
use oncepaid_operator::Refusal;
use oncepaid_queue::Publisher;
use oncepaid_service::settings::DatabaseArgs;
use oncepaid_service::{Host, HostArgs, on_this_thread};
use oncepaid_store::{Db, Purpose, installation};
use oncepaid_worker::Feed;

use crate::exit::Verdict;

const USUAL_CONNECTIONS: u16 = 6;
/// Two for each service, and one for notifications.
const FEWEST_CONNECTIONS: usize = 5;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    ingest: oncepaid_ingest::Settings,
    #[command(flatten)]
    worker: oncepaid_worker::Settings,
    #[command(flatten)]
    host: HostArgs,
}

/// It makes its own runtimes, one for each service, so that a busy worker delays no webhook.
pub fn run(args: Args) -> Result<Verdict> {
    args.host.clone().run("oncepaid", async |host| serve(args, host).await).map(|()| Verdict::Success)
}

async fn serve(Args { database, ingest, worker, .. }: Args, host: Host) -> Result<()> {
    let connections = usize::from(database.db_connections.unwrap_or(USUAL_CONNECTIONS));
    if connections < FEWEST_CONNECTIONS {
        bail!(Refusal::Invalid(format!(
            "`oncepaid serve` needs ONCEPAID_DB_CONNECTIONS of {FEWEST_CONNECTIONS} or more"
        )));
    }
    let pool = |name, size| Db::new(&database.database_url, name, Purpose::Service, size);
    let ingest_db = pool("oncepaid-ingest", (connections - 1) / 2)?;
    let worker_db = pool("oncepaid-worker", connections / 2)?;

    // First, since migrating stores the cutover, and would stop an older version that is still serving.
    ingest.webhook_secrets().and(ingest.api_token()).and(worker.check())?;
    let migrating = installation::until_reachable(|| installation::migrate(&worker_db, None));
    let Some(migrated) = host.shutdown.run_until_cancelled(migrating).await else { return Ok(()) };
    tracing::info!(cutover = %migrated?.cutover, "the schema is up to date");

    let (publisher, offers) = Publisher::local();
    let workers_host = host.clone();
    let working = tokio::task::spawn_blocking(move || {
        let _stops_ingest = workers_host.shutdown.clone().drop_guard();
        on_this_thread(oncepaid_worker::run(worker, worker_db, Feed::Local(offers), workers_host))
    });
    let ingested = oncepaid_ingest::run(ingest, ingest_db, publisher, host.clone()).await;
    host.shutdown.cancel();
    working.await?.and(ingested)
}
