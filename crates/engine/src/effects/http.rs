//! HTTP hooks, signed as in Standard Webhooks.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use oncepaid_core::config::{Hook, Target};
use oncepaid_core::{Code, Outcome};
use oncepaid_service::settings::split_secrets;
use oncepaid_store::deliveries::{MAX_DETAIL_BYTES, Pending};
use reqwest::{Client, Response, redirect};
use sha2::Sha256;
use url::Url;

use super::Sent;
use super::pause::Pause;
use crate::memory::Allowance;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Under Node's five seconds, so that a request is not written to a connection that the receiver is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// The status has already decided the outcome; the body is only for the record.
const BODY_TIMEOUT: Duration = Duration::from_secs(1);
/// Caps a `Retry-After`, so that a mistaken one cannot silence a hook for good.
const LONGEST_WAIT: Duration = Duration::from_hours(24);
const MIN_SECRET_BYTES: usize = 16;
const MAKE_A_SECRET: &str = "Make one with `echo whsec_$(openssl rand -base64 32)`, and give the receiver the same";

pub(super) struct Hooks(HashMap<String, Endpoint>);

pub(super) struct Endpoint {
    client: Client,
    url: Url,
    timeout: Duration,
    signer: Signer,
    throttled: Pause,
    memory: Allowance,
}

/// Several keys while a secret is being rotated.
struct Signer(Vec<Hmac<Sha256>>);

impl Signer {
    fn parse(secrets: &str) -> Option<Self> {
        let key = |secret: &str| {
            let bytes = BASE64_STANDARD.decode(secret.trim_prefix("whsec_")).ok();
            Hmac::new_from_slice(&bytes.filter(|bytes| bytes.len() >= MIN_SECRET_BYTES)?).ok()
        };
        split_secrets(secrets).map(key).collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty()).map(Self)
    }

    fn sign(&self, id: &str, timestamp: i64, body: &str) -> String {
        let signature = |key: &Hmac<Sha256>| {
            let mac = key.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body);
            format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
        };
        self.0.iter().map(signature).collect::<Vec<_>>().join(" ")
    }
}

pub(super) fn client() -> Result<Client> {
    Client::builder()
        .user_agent(concat!("oncepaid/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build()
        .context("cannot set up TLS for HTTP hooks and alerts; install the system's CA certificates")
}

impl Hooks {
    pub(super) fn new(hooks: &[Hook]) -> Result<Self> {
        let mut endpoints = HashMap::new();
        for Hook { name, target, timeout, .. } in hooks {
            let Target::Http { url, secret_env } = target else { continue };
            let fault = |problem| format!("hook {name:?}: {secret_env}, its secret_env, {problem}. {MAKE_A_SECRET}");
            let secrets = std::env::var(secret_env).ok().with_context(|| fault("is not set"))?;
            let signer = Signer::parse(&secrets).with_context(|| {
                fault("must hold whsec_ and the base64 of 16 bytes or more; commas separate several")
            })?;
            let (throttled, memory) = (Pause::default(), Allowance::for_sending());
            let endpoint =
                Endpoint { client: client()?, url: url.clone(), timeout: *timeout, signer, throttled, memory };
            endpoints.insert(name.clone(), endpoint);
        }
        Ok(Self(endpoints))
    }

    pub(super) fn named(&self, name: &str) -> Option<&Endpoint> {
        self.0.get(name)
    }
}

impl Endpoint {
    pub(super) async fn send(
        &self,
        effect: &Pending,
        payload: impl Future<Output = oncepaid_store::Result<String>>,
    ) -> Result<Sent, Sent> {
        if effect.receiver_is_gone {
            return Err(Sent::held(Code::HookGone.reason()));
        }
        self.throttled.wait_out(Duration::ZERO)?;
        let (payload, _room) = match effect.payload {
            Some(_) => (payload.await?, None),
            None => self.memory.load(payload).await.map(|(large, room)| (large, Some(room)))?,
        };
        let retry = |status, reason| Sent::failed(status, Outcome::Retry(reason));
        let timestamp = chrono::Utc::now().timestamp();
        let request = self
            .client
            .post(self.url.clone())
            .header("content-type", "application/json")
            .header("webhook-id", &effect.key)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", self.signer.sign(&effect.key, timestamp, &payload))
            .header("idempotency-key", &effect.key)
            .body(payload);
        let answered = tokio::time::timeout(self.timeout, request.send()).await.map_err(|_| {
            retry(None, Code::HookTimeout.as_in(format_args!("The receiver did not answer within {:?}", self.timeout)))
        })?;
        // A URL may hold a password or a token.
        let response = answered
            .map_err(|error| anyhow::Error::new(error.without_url()))
            .map_err(|error| retry(None, Code::HookUnreachable.because(format_args!("{error:#}"))))?;

        let (status, asked_wait) = (response.status(), retry_after(&response));
        let body = start_of_body(response).await;
        if status.is_success() {
            return Ok(Sent::accepted(Some(status.as_u16()), body));
        }
        let remedy = match status.as_u16() {
            300..400 => "Redirects are not followed: make the hook's url the final address",
            400 | 401 | 403 => "Check that it has the same secret, verifies the raw body, and needs no login",
            404 | 405 => "Check the hook's url",
            _ => "`oncepaid show` finds the start of its answer",
        };
        let reason = Code::HookFailed.as_in(format_args!("The receiver answered {status}. {remedy}"));
        let outcome = match (status.as_u16(), asked_wait) {
            (410, _) => Outcome::Held(Code::HookGone.reason()),
            (429 | 502..=504, Some(wait)) => {
                self.throttled.begin(wait, &reason);
                Outcome::RetryAfter(wait, reason)
            }
            _ => Outcome::Retry(reason),
        };
        let mut failure = Sent::failed(Some(status.as_u16()), outcome);
        // The body stays out of the reason, which is logged.
        failure.answer.detail = body;
        Err(failure)
    }
}

/// Seconds, or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get("retry-after")?.to_str().ok()?.trim();
    let until_date = || (chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - chrono::Utc::now()).to_std().ok();
    Some(text.parse().ok().map(Duration::from_secs).or_else(until_date)?.min(LONGEST_WAIT))
}

async fn start_of_body(mut response: Response) -> String {
    let deadline = tokio::time::Instant::now() + BODY_TIMEOUT;
    let mut body = Vec::new();
    while body.len() < MAX_DETAIL_BYTES
        && let Ok(Ok(Some(chunk))) = tokio::time::timeout_at(deadline, response.chunk()).await
    {
        body.extend(chunk.iter().take(MAX_DETAIL_BYTES));
    }
    String::from_utf8_lossy_owned(body)
}
