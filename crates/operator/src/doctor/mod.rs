//! Checks an installation's settings against the services that they name. No check stops another.

mod account;
mod database;

use anyhow::Result;
use oncepaid_core::Config;
use oncepaid_core::notice::AttentionData;
use oncepaid_engine::effects::{Alarm, Courier};
use oncepaid_queue::Broker;
use oncepaid_service::settings::{describe_key, split_secrets};
use oncepaid_store::Db;
use oncepaid_store::operator::diagnosis;
use oncepaid_stripe::Client;
use secrecy::{ExposeSecret, SecretString};

use super::Finding;

/// Each setting as it was read, or why it could not be.
pub struct Doctor {
    pub config: Result<Config>,
    pub db: Result<Db>,
    pub broker: Result<Option<Broker>>,
    pub stripe: Result<Client>,
    pub stripe_api_base: String,
    pub webhook_secret: Option<SecretString>,
    pub smtp_url: Option<SecretString>,
    /// These are the settings of `oncepaid dev`.
    pub is_simulated: bool,
}

impl Doctor {
    /// Only reads, except that it declares the broker's queues.
    pub async fn examine(&self) -> Vec<Finding> {
        let config = self.config.as_ref().ok();
        let mut findings = vec![self.config()];
        findings.extend(self.transports());
        let (in_database, broker, at_stripe) = tokio::join!(
            database::examine(&self.db, config, self.stripe.as_ref().ok().map(Client::is_live)),
            self.broker(),
            self.stripe(config)
        );
        findings.extend(in_database);
        findings.push(broker);
        findings.extend((!self.is_simulated).then(|| self.webhook_secret()));
        findings.extend(at_stripe);
        findings
    }

    pub async fn log_in_to_mail(&self) -> Finding {
        match Alarm::try_login(self.smtp_url.as_ref()).await {
            Ok(()) => Finding::ok("mail_login", "The mail server takes our login"),
            Err(error) => Finding::problem("mail_login", format_args!("{error:#}"), "Check SMTP_URL"),
        }
    }

    pub async fn send_test_alert(&self) -> Vec<Finding> {
        let alarm = self.config.as_ref().ok().and_then(|config| Alarm::new(config, self.smtp_url.as_ref()).ok());
        let Some(alarm) = alarm.filter(|alarm| !alarm.channels().is_empty()) else {
            let fix = "Add [alerts] to the config, with `email` or `url_env`, and mend any fault above";
            return vec![Finding::problem("alerts", "There is nobody to send it to", fix)];
        };
        let headline = "This is a test from `oncepaid doctor`".to_owned();
        let test = AttentionData { cause: "test".into(), needs_attention: true, headline, buyers: None, remedy: None };
        let mut findings = Vec::new();
        for channel in alarm.channels() {
            findings.push(match alarm.send(channel, &test).await {
                Ok(()) => Finding::ok("alerts", format_args!("Sent a test to the {}", <&str>::from(channel))),
                Err(error) => Finding::problem("alerts", format_args!("{error:#}"), "Check [alerts] and its variables"),
            });
        }
        findings
    }

    fn config(&self) -> Finding {
        match &self.config {
            Ok(Config { products, hooks, .. }) => {
                Finding::ok("config", format_args!("Valid; products: {}, hooks: {}", products.len(), hooks.len()))
            }
            Err(error) => {
                Finding::problem("config", format_args!("{error:#}"), "Mend it, or start anew with `oncepaid init`")
            }
        }
    }

    /// The same check that a worker makes as it starts.
    fn transports(&self) -> Option<Finding> {
        let (config, stripe) = (self.config.as_ref().ok()?, self.stripe.as_ref().ok()?);
        let smtp_url = self.smtp_url.as_ref();
        let error = Courier::new(config, smtp_url, stripe.clone()).and_then(|_| Alarm::new(config, smtp_url)).err()?;
        Some(Finding::problem("deliveries", format_args!("{error:#}"), "A worker with these settings will not start"))
    }

    async fn broker(&self) -> Finding {
        let failed = |error: String| {
            Finding::problem("broker", error, "Check AMQP_URL and RabbitMQ. Meanwhile, workers poll Postgres for jobs")
        };
        match &self.broker {
            Ok(None) => Finding::ok("broker", "AMQP_URL is not set, so workers poll Postgres for jobs"),
            Ok(Some(broker)) => match broker.check().await {
                Ok(()) => Finding::ok("broker", "RabbitMQ takes our login and has the queues"),
                Err(error) => failed(error.to_string()),
            },
            Err(error) => failed(format!("{error:#}")),
        }
    }

    fn webhook_secret(&self) -> Finding {
        let (check, fix) =
            ("webhook_secret", "Give ingest the endpoint's signing secret (whsec_…) in STRIPE_WEBHOOK_SECRET");
        let Some(secrets) = &self.webhook_secret else {
            return Finding::warning(check, "STRIPE_WEBHOOK_SECRET is not set here", fix);
        };
        let mut secrets = split_secrets(secrets.expose_secret());
        match secrets.find(|secret| !secret.starts_with("whsec_")) {
            Some(wrong) => {
                Finding::problem(check, format_args!("STRIPE_WEBHOOK_SECRET holds {}", describe_key(wrong)), fix)
            }
            None => Finding::ok(check, "Set; `oncepaid check URL --signed` tries it"),
        }
    }

    async fn stripe(&self, config: Option<&Config>) -> Vec<Finding> {
        if self.is_simulated {
            let detail = "Simulated by `oncepaid dev`, so your key, endpoint and prices were not checked";
            return vec![Finding::warning("stripe", detail, "Before you sell, run this with your real settings")];
        }
        let stripe = match &self.stripe {
            Ok(stripe) => stripe,
            Err(error) => return vec![account::bad_key(format_args!("{error:#}"))],
        };
        // A database that is down has its own finding.
        let mut past_keys = Vec::new();
        if let Ok(db) = &self.db
            && db.check().await.is_ok()
        {
            past_keys = db.run(diagnosis::past_lookup_keys).await.unwrap_or_default();
        }
        account::examine(stripe, &self.stripe_api_base, config, &past_keys).await
    }
}
