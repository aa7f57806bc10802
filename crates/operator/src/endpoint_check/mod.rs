//! Checks a Stripe webhook endpoint with a few requests about an event that no handler acts on.

mod answer;

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;
use oncepaid_service::settings::is_loopback;
use oncepaid_store::Db;
use oncepaid_store::operator::history;
use rand::distr::{Alphanumeric, SampleString};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use url::Url;

use self::answer::{Answer, TIMEOUT};
use super::{Finding, Refusal};

const SLOW: Duration = Duration::from_secs(3);
/// Long enough for a sweep to find the job when there is no broker.
const WORKER_WAIT: Duration = Duration::from_secs(10);
const VERIFY: &str = "Verify Stripe-Signature over the raw body, and answer 400 when that fails";

pub struct EndpointCheck {
    url: Url,
    client: reqwest::Client,
    slowest: Duration,
    pub findings: Vec<Finding>,
    /// The signed event, if the endpoint answered as oncepaid does.
    pub recorded_event: Option<String>,
}

impl EndpointCheck {
    /// Sends an unsigned and a wrongly signed event, and with `secret`, a signed one twice.
    pub async fn run(url: &str, secret: Option<&SecretString>) -> Result<Self> {
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
                Refusal::Invalid(
                    "give the endpoint's whole address, such as https://example.com/webhooks/stripe".into(),
                )
            })?;
        let is_local = url.host().is_some_and(|host| is_loopback(&host));
        let mut findings = Vec::new();
        if url.scheme() == "http" && !is_local {
            findings.push(Finding::warning("https", "The address is plain HTTP", "Stripe's live mode needs https://"));
        }
        let client = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        let client = if is_local { client.no_proxy() } else { client }.build()?;
        let mut check = Self { url, client, slowest: Duration::ZERO, findings, recorded_event: None };
        match check.exchange(secret).await {
            Err(obstacle) => check.findings.push(obstacle),
            Ok(()) if check.slowest >= SLOW => check.findings.push(Finding::problem(
                "slow",
                format_args!("The slowest answer took {:.1?}", check.slowest),
                "Store the event and answer at once; do the work afterwards. Checkout's redirect waits for this answer",
            )),
            Ok(()) => check.findings.push(Finding::ok("speed", format_args!("Answers within {:.0?}", check.slowest))),
        }
        Ok(check)
    }

    /// Stops at an obstacle that would meet every request alike.
    async fn exchange(&mut self, secret: Option<&SecretString>) -> Result<(), Finding> {
        let wrong_secret = format!("whsec_{}", random_text());
        let mut unexplained = None;
        for (check, what, secret) in
            [("unsigned", "an unsigned", None), ("wrong_signature", "a wrongly signed", Some(wrong_secret.as_str()))]
        {
            let answer = self.post(&event(&event_id()), secret).await?;
            let status = answer.status.as_u16();
            self.findings.push(match status {
                200..300 => Finding::problem(
                    check,
                    format_args!("It accepted {what} event, so anyone can forge a payment"),
                    VERIFY,
                ),
                500.. => Finding::problem(
                    "server_error",
                    format_args!("It answered {status} to {what} event"),
                    format_args!("See its logs. {VERIFY}"),
                ),
                _ => Finding::ok(check, format_args!("It refused {what} event with {status}")),
            });
            unexplained = unexplained.or(answer.may_be_wall().then_some(status));
        }
        match (secret, unexplained) {
            (Some(secret), _) => self.send_signed(secret.expose_secret()).await,
            (None, Some(status)) => Err(Finding::problem(
                "login_wall",
                format_args!("Its {status} says nothing of a signature, so a login or firewall may be in front of it"),
                "Exempt this path from them. If the handler itself gives this answer, confirm that with --signed",
            )),
            (None, None) => Ok(()),
        }
    }

    async fn send_signed(&mut self, secret: &str) -> Result<(), Finding> {
        let id = event_id();
        let body = event(&id);
        let first = self.post(&body, Some(secret)).await?;
        if !first.status.is_success() {
            let fix = "Check that STRIPE_WEBHOOK_SECRET is this endpoint's, that the handler verifies the raw body, \
                       and that it answers 2xx to event types that it ignores";
            return Err(Finding::problem(
                "signed",
                format_args!("It refused a signed event with {}", first.summary()),
                fix,
            ));
        }
        self.findings.push(Finding::ok("signed", "It accepted a signed event"));
        let second = self.post(&body, Some(secret)).await?;
        if !second.status.is_success() {
            let fix = "Answer 2xx to a repeat, or Stripe keeps retrying it for three days";
            return Err(Finding::problem("repeat", format_args!("It refused a repeat with {}", second.summary()), fix));
        }
        self.findings.push(match (first.repeat_flag(), second.repeat_flag()) {
            (Some(_), Some(false)) => Finding::problem(
                "repeat",
                "It took a repeat for a new event",
                "Give every ingest the same DATABASE_URL",
            ),
            (Some(_), Some(true)) => {
                self.recorded_event = Some(id);
                Finding::ok("repeat", "It is oncepaid, and knew the repeat for one")
            }
            _ => Finding::ok("repeat", "It accepted a repeat"),
        });
        Ok(())
    }

    async fn post(&mut self, body: &str, secret: Option<&str>) -> Result<Answer, Finding> {
        let mut request = self.client.post(self.url.clone()).body(body.to_owned());
        request = request.header("content-type", "application/json; charset=utf-8");
        // Firewalls tell Stripe from other robots by this prefix.
        request = request.header("user-agent", "Stripe/1.0 (+https://stripe.com/docs/webhooks) oncepaid-check");
        if let Some(secret) = secret {
            let signature = oncepaid_webhook::sign(secret, Utc::now().timestamp(), body.as_bytes());
            request = request.header("stripe-signature", signature);
        }
        let began = Instant::now();
        let answer = Answer::to(request).await;
        self.slowest = self.slowest.max(began.elapsed());
        answer
    }
}

fn random_text() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 24)
}

fn event_id() -> String {
    format!("evt_oncepaidcheck{}", random_text())
}

/// Shaped as Stripe's libraries expect, of a type that does not exist, and about no object.
fn event(id: &str) -> String {
    let event = json!({
        "id": id, "object": "event", "type": "oncepaid.check", "api_version": null, "created": Utc::now().timestamp(),
        "livemode": false, "pending_webhooks": 1, "request": { "id": null, "idempotency_key": null },
        "data": { "object": { "object": "oncepaid_check" } },
    });
    format!("{event:#}")
}

impl EndpointCheck {
    /// Confirms that the signed event was stored once, and that a worker took it.
    pub async fn follow(db: &Db, event_id: &str) -> Result<Vec<Finding>> {
        let ids = [event_id.to_owned()];
        if db.run(async |db| history::events(db, &ids).await).await?.is_empty() {
            let fix = "Set DATABASE_URL to the database that this endpoint uses";
            return Ok(vec![Finding::problem("recorded", "The event is not in this database", fix)]);
        }
        let recorded = Finding::ok("recorded", format_args!("{event_id} was recorded once"));
        let began = Instant::now();
        while began.elapsed() < WORKER_WAIT {
            let attempts = db.run(async |db| history::attempts(db, &[], &ids, 1).await).await?;
            if !attempts.is_empty() {
                return Ok(vec![recorded, Finding::ok("worker", "A worker took it")]);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let detail = format!("No worker took it within {WORKER_WAIT:?}");
        Ok(vec![recorded, Finding::problem("worker", detail, "Start oncepaid-worker; see `oncepaid status`")])
    }
}
