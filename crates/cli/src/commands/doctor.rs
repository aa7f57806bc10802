//! `oncepaid doctor`: checks the settings, and gives the fix for each fault.

use anyhow::{Context, Result};
use oncepaid_engine::settings::Planning;
use oncepaid_operator::Doctor;
use oncepaid_queue::Broker;
use oncepaid_service::settings::{BrokerArgs, DatabaseArgs, secret};
use secrecy::SecretString;

use super::dev::SIMULATOR;
use crate::connect;
use crate::exit::Verdict;
use crate::terminal::Output;

/// None is required: a missing setting is one more finding.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also send a test message to [alerts]
    #[arg(long)]
    test_alert: bool,
    /// Also log in to the mail server
    #[arg(long)]
    mail_login: bool,
    /// Postgres 15 or later
    #[arg(long, env = "DATABASE_URL", value_parser = secret)]
    database_url: Option<SecretString>,
    #[command(flatten)]
    broker: BrokerArgs,
    /// The webhook endpoint's signing secrets, comma-separated
    #[arg(long, env = "STRIPE_WEBHOOK_SECRET", value_parser = secret)]
    stripe_webhook_secret: Option<SecretString>,
    /// The mail server, if the config has [email]
    #[arg(long, env = "SMTP_URL", value_parser = secret)]
    smtp_url: Option<SecretString>,
    #[command(flatten)]
    planning: Planning,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let database_url = args.database_url.context("DATABASE_URL is not set");
    let doctor = Doctor {
        config: args.planning.config.load(),
        db: database_url
            .and_then(|database_url| connect::database(&DatabaseArgs { database_url, db_connections: None })),
        broker: Broker::of(&args.broker).map_err(Into::into),
        stripe: args.planning.stripe.client(),
        stripe_api_base: args.planning.stripe.stripe_api_base,
        webhook_secret: args.stripe_webhook_secret,
        smtp_url: args.smtp_url,
        is_simulated: std::env::var_os(SIMULATOR).is_some(),
    };
    let spinner = output.spinner("Examining");
    let mut findings = doctor.examine().await;
    if args.mail_login {
        findings.push(doctor.log_in_to_mail().await);
    }
    if args.test_alert {
        findings.extend(doctor.send_test_alert().await);
    }
    drop(spinner);
    output.findings(&findings)
}
