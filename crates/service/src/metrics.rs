//! The private listener for Prometheus and for health checks.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use actix_web::{App, HttpResponse, HttpServer, web};
use anyhow::{Context, Result};
use prometheus_client::{encoding::text::encode, registry::Registry};

#[derive(Clone, Debug, clap::Args)]
pub struct MetricsArgs {
    /// Serves /metrics, /healthz and /readyz on this address, such as 127.0.0.1:9090. Keep it private
    #[arg(long, env = "ONCEPAID_METRICS_LISTEN")]
    pub metrics_listen: Option<String>,
}

/// Serves in the background until the process ends. Does nothing unless an address is set.
pub fn serve(args: &MetricsArgs, registry: Registry, ready: Arc<AtomicBool>) -> Result<()> {
    let Some(address) = args.metrics_listen.as_deref().map(str::trim) else { return Ok(()) };
    let (registry, ready) = (web::Data::new(registry), web::Data::from(ready));
    let app = move || {
        App::new()
            .app_data(registry.clone())
            .app_data(ready.clone())
            .route("/metrics", web::get().to(metrics))
            .route("/healthz", web::get().to(async || "ok\n"))
            .route("/readyz", web::get().to(readiness))
    };
    let server = HttpServer::new(app)
        .workers(1)
        .disable_signals()
        .bind(address)
        .with_context(|| format!("cannot listen on {address}; set ONCEPAID_METRICS_LISTEN to a free host:port"))?;
    tokio::spawn(server.run());
    Ok(())
}

async fn metrics(registry: web::Data<Registry>) -> actix_web::Result<HttpResponse> {
    let mut text = String::new();
    encode(&mut text, &registry).map_err(actix_web::error::ErrorInternalServerError)?;
    Ok(HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text))
}

async fn readiness(ready: web::Data<AtomicBool>) -> HttpResponse {
    if ready.load(Ordering::Relaxed) {
        HttpResponse::Ok().body("ready\n")
    } else {
        HttpResponse::ServiceUnavailable().body("not ready\n")
    }
}
