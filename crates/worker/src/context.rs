//! What a worker's loops share, and the checks made before any of them starts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use oncepaid_core::config::{Hook, Target};
use oncepaid_core::effect::{CUSTOMER_CREDIT_HOOK, EMAIL_HOOK, REFUND_HOOK};
use oncepaid_core::{Config, Lane, Rules};
use oncepaid_engine::budget::{Budget, Pace, Schedule, Turnstile, Urgency};
use oncepaid_engine::effects::{Courier, Register};
use oncepaid_engine::pipeline::Writer;
use oncepaid_engine::settings::{self, Planning};
use oncepaid_queue::{Broker, Publisher};
use oncepaid_service::Throttle;
use oncepaid_service::settings::{BrokerArgs, DatabaseArgs, secret};
use oncepaid_store::hooks::{self, Function};
use oncepaid_store::{Db, Purpose};
use oncepaid_stripe::Client;
use secrecy::SecretString;
use tokio_util::task::TaskTracker;

use crate::inbox::Inbox;
use crate::listing::Listing;
use crate::membership::Membership;
use crate::metrics::Metrics;

/// How long a transaction may take, besides its SQL hooks' own limits.
const WRITE_DEADLINE: Duration = Duration::from_secs(6);

const CHORE_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    pub broker: BrokerArgs,
    #[command(flatten)]
    planning: Planning,
    /// The mail server for [email]: smtps://user:password@host:465, or smtp://… for STARTTLS
    #[arg(long, env = "SMTP_URL", value_parser = secret)]
    smtp_url: Option<SecretString>,
}

pub struct Context {
    pub membership: Membership,
    pub writer: Writer,
    pub register: Register,
    pub chore_db: Db,
    pub stripe: Client,
    pub budget: Arc<Budget>,
    /// Sessions that may be made up get no more than half of the budget.
    pub probe_budget: Schedule,
    pub courier: Courier,
    pub metrics: Metrics,
    pub refusal_log: Throttle,
    pub has_broker: bool,
    pub inboxes: BTreeMap<Lane, Inbox>,
    pub listings: BTreeMap<Lane, Listing>,
    pub in_hand: TaskTracker,
    pub publisher: Publisher,
}

impl Context {
    /// Fails on what only a person can mend, and waits for a database that is late.
    pub async fn start(settings: &Settings, broker: Option<Broker>, metrics: Metrics) -> Result<Self> {
        let config = settings.planning.config.load()?;
        let stripe = settings.planning.stripe.client()?;
        let pool = |size: u32| Db::new(&settings.database.database_url, "oncepaid-worker", Purpose::Service, size);
        let (db, counters) = (pool(3)?.within(Duration::from_secs(3)), metrics.clone());
        let meter = Box::new(move |endpoint: &str, status| counters.stripe_called(endpoint, status));
        let budget = Budget::new(settings.planning.stripe.stripe_rps, stripe.is_live(), &db, meter);
        let probe_budget =
            Schedule::start("probe", Pace { per_second: f64::from(budget.endpoint_rps) / 2.0, burst: 0 }, &db);
        let for_effects = stripe.through(Turnstile::new(&budget, Urgency::Effect));
        let courier = Courier::new(&config, settings.smtp_url.as_ref(), for_effects)?;

        let (rules, functions) = loop {
            let installation = db.wait_until_ready().await?;
            installation.served.admit(stripe.is_live())?;
            let rules = settings::rules(config.clone(), &installation, &settings.planning.stripe);
            match find_functions(&db, &rules).await {
                Err(error) if error.is_unreachable() => {}
                found => break (rules, found?),
            }
        };
        let mut sql_hooks = Vec::new();
        for (hook, name, function) in functions {
            let missing = anyhow!(
                "{}: hook {:?} names {name}(jsonb), which does not exist or which this role may not execute. \
                 Create the function, or correct `sql`",
                settings.planning.config.config.display(),
                hook.name
            );
            sql_hooks.push((hook, function.ok_or(missing)?));
        }
        let hook_time: Duration = sql_hooks.iter().map(|(hook, _)| hook.timeout).sum();
        let writing_db = pool(5)?.within(WRITE_DEADLINE + hook_time);
        Ok(Self {
            membership: Membership::new(&rules, stripe.is_live()),
            register: Register::start(pool(2)?),
            chore_db: Db::new(&settings.database.database_url, "oncepaid-worker", Purpose::Operator, 1)?
                .within(CHORE_DEADLINE),
            inboxes: lanes(&rules.config).map(|lane| (lane, Inbox::default())).collect(),
            writer: Writer { db, writing_db, rules, sql_hooks, key_is_live: stripe.is_live() },
            stripe,
            budget,
            probe_budget,
            courier,
            metrics,
            refusal_log: Throttle::default(),
            has_broker: broker.is_some(),
            listings: Lane::LISTED.into_iter().map(|lane| (lane, Listing::default())).collect(),
            in_hand: TaskTracker::new(),
            publisher: Publisher::spawn(broker),
        })
    }

    /// A Stripe client that keeps to the fleet's budget.
    pub fn paced(&self, urgency: Urgency) -> Client {
        self.stripe.through(Turnstile::new(&self.budget, urgency))
    }

    /// A lane that this worker lacks belongs to a hook in another worker's config, whose sweep finds the jobs.
    pub fn receive(&self, lane: &Lane, ids: Vec<i64>) {
        if let Some(inbox) = self.inboxes.get(lane) {
            inbox.add(ids);
        }
    }

    pub fn sweep(&self, lane: &Lane) {
        if let Some(inbox) = self.inboxes.get(lane) {
            inbox.request_sweep();
        }
    }
}

/// A write that was staged under an earlier config is still owed, so those two lanes always run.
fn lanes(config: &Config) -> impl Iterator<Item = Lane> {
    let http =
        config.hooks.iter().filter(|hook| matches!(hook.target, Target::Http { .. })).map(|hook| hook.name.as_str());
    let hooks = http.chain([REFUND_HOOK, CUSTOMER_CREDIT_HOOK]).chain(config.email.as_ref().map(|_| EMAIL_HOOK));
    Lane::FIXED.into_iter().chain(hooks.map(|hook| Lane::Effect(hook.to_owned())))
}

/// Looks up each SQL hook's function.
async fn find_functions(db: &Db, rules: &Rules) -> oncepaid_store::Result<Vec<(Hook, String, Option<Function>)>> {
    let mut found = Vec::new();
    for hook in &rules.config.hooks {
        if let Target::Sql { function: name } = &hook.target {
            found.push((hook.clone(), name.clone(), db.run(async |db| hooks::find(db, name).await).await?));
        }
    }
    Ok(found)
}
