//! The start-up check, and the load balancer's checks. Readiness needs Postgres, and not the broker.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use actix_web::web;
use oncepaid_service::settings::DatabaseArgs;
use oncepaid_store::{Db, Purpose};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use crate::problem::Problem;

const PING_INTERVAL: Duration = Duration::from_millis(500);
const PING_DEADLINE: Duration = Duration::from_secs(2);

/// Set once the database has passed the start-up check. Nothing may use it before.
pub type Checked = Arc<SetOnce<()>>;

pub struct Health {
    db: Db,
    pub checked: Checked,
    pub ready: Arc<AtomicBool>,
}

impl Health {
    pub fn new(database: &DatabaseArgs) -> oncepaid_store::Result<Self> {
        let db = Db::new(&database.database_url, "oncepaid-ingest health", Purpose::Service, 1)?;
        Ok(Self { db: db.within(PING_DEADLINE), checked: Checked::default(), ready: Arc::default() })
    }

    /// Keeps `ready` true to the database until shutdown. It fails only if a person must mend the set-up.
    pub async fn watch(&self, shutdown: &CancellationToken) -> oncepaid_store::Result<()> {
        let outcome = shutdown.run_until_cancelled(self.check_then_ping()).await;
        self.ready.store(false, Ordering::Relaxed);
        outcome.unwrap_or(Ok(()))
    }

    async fn check_then_ping(&self) -> oncepaid_store::Result<()> {
        self.db.wait_until_ready().await?;
        let _ = self.checked.set(());
        loop {
            let ping = self.db.ping().await;
            match (self.ready.swap(ping.is_ok(), Ordering::Relaxed), ping) {
                (false, Ok(())) => tracing::info!("ready"),
                (true, Err(error)) => {
                    tracing::warn!(%error, "Postgres is away; Stripe will retry what we cannot store")
                }
                _ => {}
            }
            tokio::time::sleep(PING_INTERVAL).await;
        }
    }
}

pub fn routes(routes: &mut web::ServiceConfig, health: web::Data<Health>) {
    routes.app_data(health);
    routes.service(web::resource("/healthz").to(async || "ok\n"));
    routes.service(web::resource("/readyz").to(readiness));
}

/// Answers from memory, so that checks from outside cannot load Postgres.
async fn readiness(health: web::Data<Health>) -> Result<&'static str, Problem> {
    health.ready.load(Ordering::Relaxed).then_some("ready\n").ok_or_else(Problem::database_unavailable)
}
