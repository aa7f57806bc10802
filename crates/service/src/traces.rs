//! Optional OpenTelemetry traces, sent as OTLP over HTTP in JSON.
//!
//! A trace's ID and its root span's ID derive from the event's ID. So a worker's span joins the webhook's, days later
//! if need be, with no context stored or passed along.

use std::{
    sync::OnceLock,
    thread::JoinHandle,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::{logging::Throttle, settings::secret};

/// Spans beyond this are dropped, so that a slow collector never slows a payment.
const MAX_WAITING_SPANS: usize = 2048;
const EXPORT_INTERVAL: Duration = Duration::from_millis(500);
const EXPORT_DEADLINE: Duration = Duration::from_secs(3);
const KIND_SERVER: u8 = 2;
const KIND_CONSUMER: u8 = 5;

static SPANS: OnceLock<mpsc::Sender<Value>> = OnceLock::new();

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
pub fn step(name: &str, event_id: &str, elapsed: Duration, attributes: Attributes) {
    record(name, event_id, false, elapsed, attributes);
}

fn record(name: &str, event_id: &str, is_root: bool, elapsed: Duration, attributes: Attributes) {
    let Some(Ok(place)) = SPANS.get().map(mpsc::Sender::try_reserve) else { return };
    let digest = Sha256::digest(event_id);
    let root_id = hex::encode(&digest[16..24]);
    let (span_id, parent_id, kind) = match is_root {
        true => (root_id, String::new(), KIND_SERVER),
        false => (hex::encode(rand::random::<[u8; 8]>()), root_id, KIND_CONSUMER),
    };
    let end = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    place.send(json!({
        "traceId": hex::encode(&digest[..16]),
        "spanId": span_id,
        "parentSpanId": parent_id,
        "name": name,
        "kind": kind,
        "startTimeUnixNano": end.saturating_sub(elapsed).as_nanos().to_string(),
        "endTimeUnixNano": end.as_nanos().to_string(),
        "attributes": key_values(&[&[("event_id", event_id)], attributes].concat()),
    }));
}

fn key_values(attributes: Attributes) -> Value {
    attributes.iter().map(|(key, value)| json!({"key": key, "value": {"stringValue": value}})).collect()
}

/// Sends spans from a thread of its own. Dropping it sends the last ones.
pub(crate) struct Exporter {
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl Exporter {
    pub fn start(args: &TraceArgs, service_name: &'static str) -> Result<Option<Self>> {
        let Some(endpoint) = &args.otlp_endpoint else { return Ok(None) };
        let url = Url::parse(&format!("{}/v1/traces", endpoint.expose_secret().trim_end_matches('/')))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .context("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://localhost:4318")?;
        let headers = parse_headers(args.otlp_headers.as_ref().map_or("", ExposeSecret::expose_secret))
            .context("OTEL_EXPORTER_OTLP_HEADERS must be written as name=value,name=value")?;
        let client = reqwest::Client::builder()
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .timeout(EXPORT_DEADLINE)
            .build()?;

        let (sender, spans) = mpsc::channel(MAX_WAITING_SPANS);
        SPANS.set(sender).ok().context("traces were already started")?;
        let stop = CancellationToken::new();
        let exporting = export(client, url, service_name, spans, stop.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Some(Self { stop, thread: Some(std::thread::spawn(move || runtime.block_on(exporting))) }))
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        self.stop.cancel();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Values are percent-encoded, as the OpenTelemetry specification has it.
fn parse_headers(list: &str) -> Option<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let value: Vec<u8> = percent_encoding::percent_decode_str(value.trim()).collect();
        Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::try_from(value).ok()?))
    };
    list.split_terminator(',').map(header).collect()
}

async fn export(
    client: reqwest::Client,
    url: Url,
    service_name: &str,
    mut spans: mpsc::Receiver<Value>,
    stop: CancellationToken,
) {
    let failure_log = Throttle::default();
    let mut is_last = false;
    while !is_last {
        is_last = tokio::time::timeout(EXPORT_INTERVAL, stop.cancelled()).await.is_ok();
        let batch: Vec<Value> = std::iter::from_fn(|| spans.try_recv().ok()).take(MAX_WAITING_SPANS).collect();
        if batch.is_empty() {
            continue;
        }
        let request = json!({"resourceSpans": [{
            "resource": {"attributes": key_values(&[("service.name", service_name)])},
            "scopeSpans": [{"scope": {"name": "oncepaid", "version": env!("CARGO_PKG_VERSION")}, "spans": batch}],
        }]});
        let answer = client.post(url.clone()).json(&request).send().await;
        if let Err(error) = answer.and_then(reqwest::Response::error_for_status)
            && let Some(suppressed) = failure_log.admit()
        {
            let error = error.without_url();
            tracing::warn!(%error, suppressed, "dropped traces; check OTEL_EXPORTER_OTLP_ENDPOINT");
        }
    }
}
