//! Ingest's flags and variables.

use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use actix_web::http::header::HeaderName;
use anyhow::{Result, ensure};
use oncepaid_service::settings::{describe_key, secret, split_secrets};
use secrecy::{ExposeSecret, SecretString};

const MIN_TOKEN_CHARS: usize = 16;

#[derive(Debug, clap::Args)]
#[group(id = "ingest")]
pub struct Settings {
    /// The address to serve on [default: 127.0.0.1:8080]
    #[arg(long, env = "ONCEPAID_LISTEN")]
    listen: Option<String>,
    /// Serve on every interface at this port, unless there is an address
    #[arg(long, env = "PORT")]
    port: Option<u16>,
    /// The header in which your host's proxy gives the client's address
    #[arg(long, env = "ONCEPAID_CLIENT_IP_HEADER", default_value = "x-forwarded-for")]
    pub client_ip_header: HeaderName,
    /// The endpoint's signing secret (whsec_…), or several, separated by commas
    #[arg(long, env = "STRIPE_WEBHOOK_SECRET", value_parser = secret)]
    stripe_webhook_secret: SecretString,
    /// The bearer token for /v1. Without it, only the licence routes are on
    #[arg(long, env = "ONCEPAID_API_TOKEN", value_parser = secret)]
    api_token: Option<SecretString>,
    /// How many events may wait for Postgres before more get a 503
    #[arg(long, env = "ONCEPAID_MAX_WAITING_EVENTS", default_value = "2048")]
    pub max_waiting_events: NonZeroU16,
    /// Serve /thanks and /recover
    #[arg(long, env = "ONCEPAID_BUYER_PAGES", value_parser = clap::builder::BoolishValueParser::new())]
    pub buyer_pages: bool,
    /// How long a licence token passes an offline check
    #[arg(long, env = "ONCEPAID_LICENSE_TOKEN_LIFE", default_value = "30d", value_parser = token_life)]
    pub license_token_life: Duration,
    /// How many licence calls and buyer's pages a client without the token gets in a minute
    #[arg(long, env = "ONCEPAID_LICENSE_CHECKS_PER_MINUTE", default_value = "60")]
    pub license_checks_per_minute: NonZeroU32,
}

fn token_life(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_mins(1)..=Duration::from_hours(24 * 3653);
    humantime::parse_duration(text)
        .ok()
        .filter(|life| allowed.contains(life))
        .ok_or("give a time from 1m to 10y, such as 30d")
}

impl Settings {
    pub fn address(&self) -> String {
        match (&self.listen, self.port) {
            (Some(address), _) => address.trim().to_owned(),
            (None, Some(port)) => format!("0.0.0.0:{port}"),
            (None, None) => "127.0.0.1:8080".to_owned(),
        }
    }

    pub fn webhook_secrets(&self) -> Result<Vec<SecretString>> {
        const REMEDY: &str = "Copy the signing secret (whsec_…) from the endpoint's page in Stripe's Dashboard, or \
                              from `stripe listen --print-secret`";
        let list = self.stripe_webhook_secret.expose_secret();
        let secrets: Vec<&str> = split_secrets(list).collect();
        ensure!(!secrets.is_empty(), "STRIPE_WEBHOOK_SECRET holds no secret. {REMEDY}");
        for secret in &secrets {
            ensure!(secret.starts_with("whsec_"), "STRIPE_WEBHOOK_SECRET holds {}. {REMEDY}", describe_key(secret));
            // Anyone could sign with a placeholder from a template.
            let is_placeholder = !secret["whsec_".len()..].contains(|c: char| c.is_ascii_alphanumeric());
            ensure!(!is_placeholder, "STRIPE_WEBHOOK_SECRET is still a placeholder. {REMEDY}");
            ensure!(
                secret.bytes().all(|byte| byte.is_ascii_graphic()),
                "STRIPE_WEBHOOK_SECRET has a space or a stray character inside a secret. Separate secrets with commas"
            );
        }
        Ok(secrets.into_iter().map(SecretString::from).collect())
    }

    pub fn api_token(&self) -> Result<Option<SecretString>> {
        const REMEDY: &str = "Make a token of your own with `openssl rand -hex 32`";
        if let Some(token) = self.api_token.as_ref().map(ExposeSecret::expose_secret) {
            let is_stripes = ["sk_", "rk_", "pk_", "whsec_"].iter().any(|prefix| token.starts_with(prefix));
            ensure!(!is_stripes, "ONCEPAID_API_TOKEN holds {}. {REMEDY}", describe_key(token));
            ensure!(
                token.len() >= MIN_TOKEN_CHARS && token.bytes().all(|byte| byte.is_ascii_graphic()),
                "ONCEPAID_API_TOKEN must be at least {MIN_TOKEN_CHARS} ASCII characters, without spaces. {REMEDY}"
            );
        }
        Ok(self.api_token.clone())
    }
}
