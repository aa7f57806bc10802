//! Stores Stripe's webhooks before it answers them, and serves the app API.

mod api;
mod body;
mod gate;
mod health;
mod metrics;
mod problem;
mod recorder;
mod refusals;
mod settings;
mod webhook;

use std::time::Duration;

use actix_web::{App, HttpServer, web};
use anyhow::{Context, Result};
use oncepaid_queue::{Broker, Publisher};
use oncepaid_service::Host;
use oncepaid_service::settings::{BrokerArgs, DatabaseArgs};
use oncepaid_store::{Db, Purpose};
use prometheus_client::registry::Registry;

pub use crate::settings::Settings;
use crate::{api::Api, health::Health, metrics::Metrics, recorder::Recorder, refusals::Refusals, webhook::Intake};

/// More threads than this would only wait for Postgres.
const MAX_HTTP_THREADS: usize = 4;
/// Further connections wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 8192;
/// Above a load balancer's usual 60 s, so that it never reuses a connection that we are closing.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
/// Longer than any handler may take.
const DRAIN_SECONDS: u64 = 15;

#[derive(clap::Args)]
pub struct Standalone {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    broker: BrokerArgs,
}

pub async fn standalone(Standalone { settings, database, broker }: Standalone, host: Host) -> Result<()> {
    let db = Db::new(&database.database_url, "oncepaid-ingest", Purpose::Service, database.connections())?;
    let broker = Broker::of(&broker)?;
    run(settings, db, Publisher::spawn(broker), host).await
}

/// HTTP has threads of its own. The caller's owns every connection to Postgres and RabbitMQ, so they outlive the drain.
pub async fn run(settings: Settings, db: Db, publisher: Publisher, host: Host) -> Result<()> {
    let shutdown = host.shutdown;
    let (secrets, token) = (settings.webhook_secrets()?, settings.api_token()?);

    let mut registry = Registry::with_prefix("oncepaid");
    let metrics = Metrics::register(&mut registry);
    // Webhooks always find a connection.
    let others_db = db.all_but_one();
    let health = Health::new(&db, &others_db);
    host.metrics.add(registry, health.ready.clone());

    let checked = &health.checked;
    let (recorder, writing) = Recorder::start(&settings, &db, publisher.clone(), checked.clone());
    let refusals = Refusals::start(others_db.clone(), checked.clone());
    let intake = web::Data::new(Intake::new(secrets.clone(), recorder, refusals, metrics.clone()));
    let api_is_on = token.is_some();
    let api = web::Data::new(Api::new(&settings, token.as_ref(), &others_db, publisher, checked.clone(), metrics));
    let health = web::Data::new(health);

    let app = {
        let health = health.clone();
        move || {
            App::new()
                .configure(|routes| webhook::routes(routes, intake.clone()))
                .configure(|routes| health::routes(routes, health.clone()))
                .configure(|routes| api::routes(routes, api.clone()))
                .default_service(web::to(problem::no_such_route))
        }
    };
    // One core is left for this thread, which compresses and writes.
    let threads = (std::thread::available_parallelism().map_or(1, usize::from) - 1).clamp(1, MAX_HTTP_THREADS);
    let address = settings.address();
    let server = HttpServer::new(app)
        .workers(threads)
        .max_connections(MAX_CONNECTIONS / threads)
        .keep_alive(KEEP_ALIVE)
        .tcp_nodelay(true)
        .shutdown_signal(shutdown.clone().cancelled_owned())
        .shutdown_timeout(DRAIN_SECONDS)
        .bind(&address)
        .with_context(|| format!("cannot listen on {address}; set ONCEPAID_LISTEN to a free host:port"))?;
    tracing::info!(address = %server.addrs()[0], api = api_is_on, "listening");

    tokio::select! {
        drained = server.run() => Ok(drained?),
        Err(unusable) = health.watch(&secrets[0], &shutdown) => Err(unusable.into()),
        Err(panic) = writing => Err(panic).context("the event writer stopped"),
    }
}
