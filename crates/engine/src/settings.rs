//! Settings that the worker and the operator's commands share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use oncepaid_core::config::Email;
use oncepaid_core::{Config, Keys, Rules};
use oncepaid_service::settings::{describe_key, secret};
use oncepaid_store::Db;
use oncepaid_store::installation::{self, Installation};
use oncepaid_stripe::Client;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use url::Url;

use crate::budget::{Budget, Turnstile, Urgency};

#[derive(Clone, Debug, clap::Args)]
pub struct StripeArgs {
    /// A secret (sk_…) or restricted (rk_…) API key
    #[arg(long, env = "STRIPE_SECRET_KEY", value_parser = secret)]
    pub stripe_secret_key: Option<SecretString>,
    /// Where Stripe's API is
    #[arg(long, env = "STRIPE_API_BASE", default_value = "https://api.stripe.com")]
    pub stripe_api_base: String,
    /// Stripe requests a second, for the whole fleet [default: four fifths of each of Stripe's limits]
    #[arg(long, env = "ONCEPAID_STRIPE_RPS", value_parser = clap::value_parser!(u32).range(1..))]
    pub stripe_rps: Option<u32>,
}

impl StripeArgs {
    pub fn client(&self) -> Result<Client> {
        let remedy = "Copy a secret (sk_…) or restricted (rk_…) key from Developers > API keys in Stripe's Dashboard";
        let key = self.stripe_secret_key.clone().ok_or_else(|| anyhow!("STRIPE_SECRET_KEY is not set. {remedy}"))?;
        let text = key.expose_secret();
        ensure!(
            text.starts_with("sk_") || text.starts_with("rk_"),
            "STRIPE_SECRET_KEY holds {}. {remedy}",
            describe_key(text)
        );
        ensure!(
            text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
            "STRIPE_SECRET_KEY holds characters that no key has, as a masked or shortened copy does. {remedy}"
        );
        let base = Url::parse(self.stripe_api_base.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        Ok(Client::new(key, base.context("STRIPE_API_BASE must be a URL such as https://api.stripe.com")?)?)
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct ConfigArgs {
    /// The file with the catalog and the hooks [default: oncepaid.toml]
    #[arg(long, env = "ONCEPAID_CONFIG")]
    config: Option<PathBuf>,
    /// The config itself, for hosts without files
    #[arg(long, env = "ONCEPAID_CONFIG_TEXT", conflicts_with = "config")]
    config_text: Option<String>,
}

impl ConfigArgs {
    pub fn path(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new("oncepaid.toml"))
    }

    /// Where the config comes from, for an error.
    pub fn place(&self) -> String {
        if self.config_text.is_some() { "ONCEPAID_CONFIG_TEXT".into() } else { self.path().display().to_string() }
    }

    pub fn text(&self) -> Result<String> {
        let place = self.place();
        let text = self.config_text.clone().map_or_else(|| std::fs::read_to_string(self.path()), Ok);
        text.map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidData => anyhow!("{place} is not UTF-8 text. Save it as UTF-8"),
            _ => anyhow!("cannot read {place}: {error}. Run `oncepaid init` to write one, or set ONCEPAID_CONFIG"),
        })
    }

    pub fn load(&self) -> Result<Config> {
        let mut config = Config::parse(&self.text()?).map_err(|error| anyhow!("{}: {error}", self.place()))?;
        let folder = self.path().parent().unwrap_or(Path::new(""));
        for email in config.email.iter_mut() {
            for template in [&mut email.text_template, &mut email.html_template].into_iter().flatten() {
                *template = folder.join(&template);
            }
        }
        Ok(config)
    }
}

/// Everything that `plan` goes by.
pub fn rules(config: Config, installation: &Installation, stripe: &StripeArgs) -> Rules {
    let keys = Keys::new(installation.secret.expose_secret());
    let key = stripe.stripe_secret_key.as_ref().map(ExposeSecret::expose_secret);
    // Where the templates are differs from host to host, and changes no plan.
    let email = config.email.clone().map(|email| Email { text_template: None, html_template: None, ..email });
    let inputs = format!("{:?}", (env!("CARGO_PKG_VERSION"), key, Config { email, ..config.clone() }));
    let digest = Sha256::digest(inputs)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    Rules { config, keys, digest }
}

/// The settings of everything that reads Stripe and goes by the config.
#[derive(Clone, Debug, clap::Args)]
pub struct Planning {
    #[command(flatten)]
    pub stripe: StripeArgs,
    #[command(flatten)]
    pub config: ConfigArgs,
}

impl Planning {
    /// The client keeps to the fleet's budget, behind its live work.
    pub async fn load(&self, db: &Db) -> Result<(Client, Rules)> {
        let rules = rules(self.config.load()?, &db.run(installation::current).await?, &self.stripe);
        let stripe = self.stripe.client()?;
        let budget = Budget::new(self.stripe.stripe_rps, stripe.is_live(), db, Box::new(|_, _| {}));
        Ok((stripe.through(Turnstile::new(&budget, Urgency::Backfill)), rules))
    }
}
