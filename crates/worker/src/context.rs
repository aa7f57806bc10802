//! What a worker's loops share, and the checks made before any of them starts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use oncepaid_core::config::{Hook, Target};
use oncepaid_core::effect::{CUSTOMER_CREDIT_HOOK, EMAIL_HOOK, REFUND_HOOK};
use oncepaid_core::{Config, Lane, Rules};
use oncepaid_engine::budget::{Budget, Pace, Schedule, Turnstile, Urgency};
use oncepaid_engine::effects::{Alarm, Courier, Register};
use oncepaid_engine::pipeline::Writer;
use oncepaid_engine::settings::{self, Planning};
use oncepaid_queue::{Broker, Publisher};
use oncepaid_service::Throttle;
use oncepaid_service::settings::secret;
use oncepaid_store::Db;
use oncepaid_store::hooks::{self, Function};
use oncepaid_stripe::Client;
use secrecy::SecretString;
use tokio::sync::{Notify, Semaphore};
use tokio_util::task::TaskTracker;

use crate::inbox::Inbox;
use crate::listing::Listing;
use crate::membership::Membership;
use crate::metrics::Metrics;

/// How long a transaction may take, besides its SQL hooks' own limits.
const WRITE_DEADLINE: Duration = Duration::from_secs(6);

#[derive(Clone, Debug, clap::Args)]
#[group(id = "worker")]
pub struct Settings {
    #[command(flatten)]
    planning: Planning,
    /// The mail server for [email]: smtps://user:password@host:465, or smtp://… for STARTTLS
    #[arg(long, env = "SMTP_URL", value_parser = secret)]
    smtp_url: Option<SecretString>,
}

impl Settings {
    /// Finds what is wrong with them, without connecting anywhere.
    pub fn check(&self) -> Result<()> {
        let config = self.planning.config.load()?;
        Courier::new(&config, self.smtp_url.as_ref(), self.planning.stripe.client()?)?;
        Alarm::new(&config, self.smtp_url.as_ref()).map(drop)
    }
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
    pub alarm: Alarm,
    /// There may be jobs that the last sweep did not see.
    pub stirred: Notify,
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
    pub async fn start(settings: &Settings, pool: Db, broker: Option<Broker>, metrics: Metrics) -> Result<Self> {
        let config = settings.planning.config.load()?;
        let stripe = settings.planning.stripe.client()?;
        let (db, counters) = (pool.within(Duration::from_secs(3)), metrics.clone());
        let meter = Box::new(move |endpoint: &str, status| counters.stripe_called(endpoint, status));
        let budget = Budget::new(settings.planning.stripe.stripe_rps, stripe.is_live(), &db, meter);
        let probe_budget =
            Schedule::start("probe", Pace { per_second: f64::from(budget.endpoint_rps) / 2.0, burst: 0 }, &db);
        let for_effects = stripe.through(Turnstile::new(&budget, Urgency::Effect));
        let courier = Courier::new(&config, settings.smtp_url.as_ref(), for_effects)?;
        let alarm = Alarm::new(&config, settings.smtp_url.as_ref())?;

        let (rules, functions) = loop {
            let installation = db.wait_until_ready().await?;
            settings.planning.stripe.stripe_secret_key.iter().try_for_each(|key| installation.admit(key))?;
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
                settings.planning.config.place(),
                hook.name
            );
            sql_hooks.push((hook, function.ok_or(missing)?));
        }
        let hook_time: Duration = sql_hooks.iter().map(|(hook, _)| hook.timeout).sum();
        // Claims, leases and the heartbeat always find a connection, and a write that is not slow nearly always.
        let (slow_db, slow_turns) = (pool.all_but_one(), Semaphore::new(((pool.max_connections() - 1) / 2).max(1)));
        let writing_db = slow_db.within(WRITE_DEADLINE + hook_time);
        Ok(Self {
            membership: Membership::new(&rules, stripe.is_live(), lanes(&rules.config).map(String::from).collect()),
            register: Register::start(pool),
            chore_db: slow_db.for_chores(),
            inboxes: lanes(&rules.config).map(|lane| (lane, Inbox::default())).collect(),
            writer: Writer { db, writing_db, slow_turns, rules, sql_hooks, key_is_live: stripe.is_live() },
            alarm,
            stirred: Notify::new(),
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
        self.stirred.notify_one();
        if let Some(inbox) = self.inboxes.get(lane) {
            inbox.add(ids);
        }
    }

    pub fn lane_names(&self) -> Vec<String> {
        self.inboxes.keys().map(Lane::to_string).collect()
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
