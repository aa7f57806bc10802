//! The private listener for Prometheus and for health checks.

use std::sync::{
    Arc, RwLock,
    atomic::{AtomicBool, Ordering},
};

use actix_web::{App, HttpResponse, HttpServer, web};
use anyhow::{Context, Result};
use prometheus_client::{
    encoding::text::{encode_eof, encode_registry},
    registry::Registry,
};

#[derive(Clone, Debug, clap::Args)]
pub struct MetricsArgs {
    /// Serves /metrics, /healthz and /readyz on this address, such as 127.0.0.1:9090. Keep it private
    #[arg(long, env = "ONCEPAID_METRICS_LISTEN")]
    pub metrics_listen: Option<String>,
}

/// Each service's metrics, and whether it is ready.
type Services = RwLock<Vec<(Registry, Arc<AtomicBool>)>>;

#[derive(Clone)]
pub struct Exporter(Option<web::Data<Services>>);

impl Exporter {
    /// Serves in the background until the process ends. Does nothing unless an address is set.
    pub(crate) fn start(args: &MetricsArgs) -> Result<Self> {
        let Some(address) = args.metrics_listen.as_deref().map(str::trim) else { return Ok(Self(None)) };
        let services = web::Data::new(Services::default());
        let exporter = Self(Some(services.clone()));
        let app = move || {
            App::new()
                .app_data(services.clone())
                .route("/metrics", web::get().to(metrics))
                .route("/healthz", web::get().to(async || "ok\n"))
                .route("/readyz", web::get().to(readiness))
        };
        let server =
            HttpServer::new(app).workers(1).disable_signals().bind(address).with_context(|| {
                format!("cannot listen on {address}; set ONCEPAID_METRICS_LISTEN to a free host:port")
            })?;
        tokio::spawn(server.run());
        Ok(exporter)
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn add(&self, registry: Registry, ready: Arc<AtomicBool>) {
        if let Some(services) = &self.0 {
            services.write().expect("never poisoned").push((registry, ready));
        }
    }
}

async fn metrics(services: web::Data<Services>) -> actix_web::Result<HttpResponse> {
    let mut text = String::new();
    let services = services.read().expect("never poisoned");
    let encoded = services.iter().try_for_each(|(registry, _)| encode_registry(&mut text, registry));
    encoded.and_then(|()| encode_eof(&mut text)).map_err(actix_web::error::ErrorInternalServerError)?;
    Ok(HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text))
}

async fn readiness(services: web::Data<Services>) -> HttpResponse {
    let services = services.read().expect("never poisoned");
    if !services.is_empty() && services.iter().all(|(_, ready)| ready.load(Ordering::Relaxed)) {
        HttpResponse::Ok().body("ready\n")
    } else {
        HttpResponse::ServiceUnavailable().body("not ready\n")
    }
}
