//! Ingest's Prometheus metrics.

use std::time::Duration;

use actix_web::http::StatusCode;
use prometheus_client::{
    encoding::EncodeLabelSet,
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};

const ANSWER_SECONDS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0];

#[derive(Clone, Copy, Debug, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    New,
    Repeat,
    /// A 4xx.
    Rejected,
    /// A 503.
    Unavailable,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct ApiLabels {
    route: String,
    status: u16,
}

type ByLabel = Family<[(&'static str, &'static str); 1], Counter>;

#[derive(Clone)]
pub struct Metrics {
    webhooks: ByLabel,
    rejections: ByLabel,
    answer_seconds: Histogram,
    api_requests: Family<ApiLabels, Counter>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            webhooks: Family::default(),
            rejections: Family::default(),
            answer_seconds: Histogram::new(ANSWER_SECONDS),
            api_requests: Family::default(),
        };
        registry.register("webhooks", "Webhook deliveries, by outcome", metrics.webhooks.clone());
        registry.register("webhook_rejections", "Deliveries not stored, by reason", metrics.rejections.clone());
        registry.register("webhook_answer_seconds", "Time to answer a delivery", metrics.answer_seconds.clone());
        registry.register("api_requests", "Requests to /v1, by route and status", metrics.api_requests.clone());
        // An alert on an increase misses the first one unless the series starts at zero.
        for outcome in <Outcome as strum::VariantArray>::VARIANTS {
            metrics.webhooks.get_or_create(&[("outcome", outcome.into())]).inc_by(0);
        }
        metrics
    }

    pub fn webhook_answered(&self, outcome: Outcome, elapsed: Duration) {
        self.webhooks.get_or_create(&[("outcome", outcome.into())]).inc();
        self.answer_seconds.observe(elapsed.as_secs_f64());
    }

    pub fn webhook_refused(&self, reason: &'static str) {
        self.rejections.get_or_create(&[("reason", reason)]).inc();
    }

    pub fn api_answered(&self, route: String, status: StatusCode) {
        self.api_requests.get_or_create(&ApiLabels { route, status: status.as_u16() }).inc();
    }
}
