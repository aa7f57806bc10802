//! The start-up check, and the checks of a load balancer and an uptime monitor.
//! Readiness needs Postgres, and not the broker.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use actix_web::{HttpResponse, http::header, web};
use oncepaid_store::{Db, verdict::Verdict};
use secrecy::SecretString;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    gate::{Checked, Gate},
    problem::Problem,
};

const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_INTERVAL_WHILE_AWAY: Duration = Duration::from_millis(500);
/// Anyone may ask for the status, so Postgres is asked no more often than this.
const STATUS_KEPT_FOR: Duration = Duration::from_secs(2);
const STATUS_CALLERS: usize = 256;
const PING_DEADLINE: Duration = Duration::from_secs(2);

pub struct Health {
    db: Db,
    status_gate: Gate,
    /// Whether payments were moving, and when.
    status: Arc<Mutex<Option<(bool, Instant)>>>,
    pub checked: Checked,
    pub ready: Arc<AtomicBool>,
}

impl Health {
    /// `db` is the webhooks' own, so that readiness is true to them.
    pub fn new(db: &Db, status_db: &Db) -> Self {
        let checked = Checked::default();
        Self {
            db: db.within(PING_DEADLINE),
            status_gate: Gate::new(status_db.for_chores(), STATUS_CALLERS, checked.clone()),
            status: Arc::default(),
            checked,
            ready: Arc::default(),
        }
    }

    async fn is_moving(&self) -> bool {
        let status = self.status.clone();
        let reading = self.status_gate.run(async move |db| {
            let mut status = status.lock().await;
            if status.is_none_or(|(_, at)| at.elapsed() > STATUS_KEPT_FOR) {
                let verdict = db.run(Verdict::read).await;
                *status = Some((verdict.is_ok_and(|verdict| !verdict.is_stalled()), Instant::now()));
            }
            Ok(status.is_some_and(|(is_moving, _)| is_moving))
        });
        reading.await.unwrap_or(false)
    }

    /// Keeps `ready` true to the database until shutdown. It fails only if a person must mend the set-up.
    pub async fn watch(&self, secret: &SecretString, shutdown: &CancellationToken) -> oncepaid_store::Result<()> {
        let outcome = shutdown.run_until_cancelled(self.check_then_ping(secret)).await;
        self.ready.store(false, Ordering::Relaxed);
        outcome.unwrap_or(Ok(()))
    }

    async fn check_then_ping(&self, secret: &SecretString) -> oncepaid_store::Result<()> {
        let installation = self.db.wait_until_ready().await?;
        installation.admit(secret)?;
        let _ = self.checked.set(installation);
        loop {
            let ping = self.db.ping().await;
            let pause = if ping.is_ok() { PING_INTERVAL } else { PING_INTERVAL_WHILE_AWAY };
            match (self.ready.swap(ping.is_ok(), Ordering::Relaxed), ping) {
                (false, Ok(())) => tracing::info!("ready"),
                (true, Err(error)) => {
                    tracing::warn!(%error, "Postgres is away; Stripe will retry what we cannot store")
                }
                _ => {}
            }
            tokio::time::sleep(pause).await;
        }
    }
}

pub fn routes(routes: &mut web::ServiceConfig, health: web::Data<Health>) {
    routes.app_data(health);
    routes.service(web::resource("/healthz").to(async || "ok\n"));
    routes.service(web::resource("/readyz").to(readiness));
    routes.service(web::resource("/statusz").to(status));
}

/// Answers from memory, so that checks from outside cannot load Postgres.
async fn readiness(health: web::Data<Health>) -> Result<&'static str, Problem> {
    health.ready.load(Ordering::Relaxed).then_some("ready\n").ok_or_else(Problem::database_unavailable)
}

/// It says no more than this, since anyone may ask.
async fn status(health: web::Data<Health>) -> HttpResponse {
    let is_moving = health.ready.load(Ordering::Relaxed) && health.is_moving().await;
    let (mut response, text) =
        if is_moving { (HttpResponse::Ok(), "ok\n") } else { (HttpResponse::ServiceUnavailable(), "not ok\n") };
    response.insert_header((header::CACHE_CONTROL, "no-store")).body(text)
}
