//! Optional OpenTelemetry traces, sent as OTLP over HTTP in JSON.
//!
//! A trace's ID and its root span's ID derive from the event's ID. So a worker's span joins the webhook's, days later
//! if need be, with no context stored or passed along.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use opentelemetry::trace::{SpanContext, SpanId, SpanKind, TraceFlags, TraceId};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SpanData, SpanExporter, SpanProcessor};
use opentelemetry_sdk::{Resource, error::OTelSdkResult};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use url::Url;

use crate::settings::secret;
use crate::throttle::Throttle;

const EXPORT_INTERVAL: Duration = Duration::from_millis(500);
const EXPORT_DEADLINE: Duration = Duration::from_secs(3);

/// Its queue is bounded, so a slow collector loses spans and never slows a payment.
static SPANS: OnceLock<BatchSpanProcessor> = OnceLock::new();

#[derive(Clone, Debug, clap::Args)]
pub struct TraceArgs {
    /// Sends traces to this OpenTelemetry collector's HTTP port, such as http://localhost:4318
    #[arg(long, env = "OTEL_EXPORTER_OTLP_ENDPOINT", value_parser = secret)]
    otlp_endpoint: Option<SecretString>,
    /// Headers for the collector, as name=value,name=value
    #[arg(long, env = "OTEL_EXPORTER_OTLP_HEADERS", value_parser = secret)]
    otlp_headers: Option<SecretString>,
}

type Attributes<'a> = &'a [(&'a str, &'a str)];

/// The root of an event's trace: its first delivery, which has just been stored.
pub fn webhook(event_id: &str, elapsed: Duration, attributes: Attributes) {
    record("receive webhook", event_id, true, elapsed, attributes);
}

/// Work that the event caused, which has just ended.
pub fn step(name: &'static str, event_id: &str, elapsed: Duration, attributes: Attributes) {
    record(name, event_id, false, elapsed, attributes);
}

fn record(name: &'static str, event_id: &str, is_root: bool, elapsed: Duration, attributes: Attributes) {
    let Some(spans) = SPANS.get() else { return };
    let digest = Sha256::digest(event_id);
    let trace = TraceId::from_bytes(digest[..16].try_into().expect("16 bytes"));
    let root = SpanId::from_bytes(digest[16..24].try_into().expect("8 bytes"));
    let (span, parent_span_id, span_kind) = match is_root {
        true => (root, SpanId::INVALID, SpanKind::Server),
        false => (SpanId::from_bytes(rand::random()), root, SpanKind::Consumer),
    };
    let (end_time, attributes) = (SystemTime::now(), [&[("event_id", event_id)], attributes].concat());
    spans.on_end(SpanData {
        span_context: SpanContext::new(trace, span, TraceFlags::SAMPLED, false, Default::default()),
        parent_span_id,
        parent_span_is_remote: !is_root,
        span_kind,
        name: name.into(),
        start_time: end_time - elapsed,
        end_time,
        attributes: attributes.iter().map(|(key, value)| KeyValue::new(key.to_string(), value.to_string())).collect(),
        dropped_attributes_count: 0,
        events: Default::default(),
        links: Default::default(),
        status: Default::default(),
        instrumentation_scope: InstrumentationScope::builder("oncepaid").build(),
    });
}

pub(crate) fn start(args: &TraceArgs, service_name: &'static str) -> Result<()> {
    let Some(endpoint) = &args.otlp_endpoint else { return Ok(()) };
    let url = Url::parse(&format!("{}/v1/traces", endpoint.expose_secret().trim_end_matches('/')))
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .context("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://localhost:4318")?;
    let headers = args.otlp_headers.iter().flat_map(|list| list.expose_secret().split_terminator(','));
    let headers = headers.map(|pair| pair.split_once('=').map(|(name, value)| (name.trim().into(), value.into())));
    let headers =
        headers.collect::<Option<_>>().context("write OTEL_EXPORTER_OTLP_HEADERS as name=value,name=value")?;
    // A redirect would take the headers to another host.
    let client = reqwest::blocking::Client::builder().redirect(reqwest::redirect::Policy::none());
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().with_protocol(Protocol::HttpJson);
    let exporter = exporter.with_http_client(client.timeout(EXPORT_DEADLINE).build()?);
    let mut exporter = exporter.with_endpoint(url).with_headers(headers).build()?;
    exporter.set_resource(&Resource::builder_empty().with_service_name(service_name).build());
    let schedule = BatchConfigBuilder::default().with_scheduled_delay(EXPORT_INTERVAL).build();
    SPANS.get_or_init(|| BatchSpanProcessor::new(Logged(exporter, Throttle::default()), schedule));
    Ok(())
}

/// Sends the last spans.
pub(crate) fn stop() {
    SPANS.get().map(|spans| spans.shutdown_with_timeout(EXPORT_DEADLINE));
}

/// Logs a failure without the library's own words, which may hold the collector's URL and its password.
#[derive(Debug)]
struct Logged(opentelemetry_otlp::SpanExporter, Throttle);

impl SpanExporter for Logged {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        if self.0.export(batch).await.is_err()
            && let Some(suppressed) = self.1.admit()
        {
            tracing::warn!(suppressed, "dropped traces; check the collector, and OTEL_EXPORTER_OTLP_ENDPOINT");
        }
        Ok(())
    }
}
