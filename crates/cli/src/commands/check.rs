//! `oncepaid check`: checks a Stripe webhook endpoint, oncepaid's or any other of yours.

use anyhow::{Result, bail};
use oncepaid_operator::{EndpointCheck, Finding, Refusal};
use oncepaid_service::settings::{DatabaseArgs, secret, split_secrets};
use secrecy::{ExposeSecret, SecretString};

use crate::connect;
use crate::exit::Verdict;
use crate::terminal::Output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The address of an endpoint that you own
    url: String,
    /// Also send one harmless signed event twice, and if the endpoint is oncepaid's, follow it to a worker
    #[arg(long)]
    signed: bool,
    /// The endpoint's signing secret, for --signed; of several, the first is used
    #[arg(long, env = "STRIPE_WEBHOOK_SECRET", value_parser = secret)]
    stripe_webhook_secret: Option<SecretString>,
    /// The endpoint's database, in which to follow the signed event
    #[arg(long, env = "DATABASE_URL", value_parser = secret)]
    database_url: Option<SecretString>,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let mut secrets = args.stripe_webhook_secret.iter().flat_map(|secrets| split_secrets(secrets.expose_secret()));
    let secret = secrets.next().map(SecretString::from);
    if args.signed && secret.is_none() {
        bail!(Refusal::Invalid("--signed needs the endpoint's signing secret in STRIPE_WEBHOOK_SECRET".into()));
    }
    let spinner = output.spinner("Checking");
    let EndpointCheck { mut findings, recorded_event, .. } =
        EndpointCheck::run(&args.url, secret.as_ref().filter(|_| args.signed)).await?;

    if let Some(event_id) = recorded_event {
        findings.extend(trace(args.database_url, &event_id).await.unwrap_or_else(|error| {
            let detail = format!("Cannot follow the event to a worker: {error:#}");
            vec![Finding::warning("worker", detail, "Set DATABASE_URL to the endpoint's database")]
        }));
    }
    drop(spinner);
    output.findings(&findings)
}

async fn trace(database_url: Option<SecretString>, event_id: &str) -> Result<Vec<Finding>> {
    let Some(database_url) = database_url else { bail!("DATABASE_URL is not set") };
    let db = connect::database(&DatabaseArgs { database_url, db_connections: None })?;
    db.check().await?;
    EndpointCheck::follow(&db, event_id).await
}
