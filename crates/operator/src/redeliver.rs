//! Sending past HTTP deliveries and emails again.

use std::collections::BTreeMap;

use anyhow::Result;
use lettre::message::Mailbox;
use oncepaid_core::NewJob;
use oncepaid_core::effect::Receipt;
use oncepaid_store::PgConnection;
use oncepaid_store::operator::deliveries::{self, Filter, Resendable};
use oncepaid_store::operator::{Period, jobs, orders, overview};
use rand::distr::{Alphanumeric, SampleString};
use serde::Serialize;

use super::dispatch::{Dispatched, Dispatcher, Work};
use super::{BATCH, Operator, Refusal, ids, required};

/// Orders, a period, or both.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Redelivery {
    #[serde(skip)]
    pub order_ids: Vec<String>,
    /// A hook's name, or `email`. None means all.
    pub hook: Option<String>,
    #[serde(flatten)]
    pub period: Period,
    /// For a receiver that has seen the key, and would drop a repeat.
    pub new_key: bool,
    /// Sends only the email, to this address and under a new key.
    pub to: Option<String>,
    /// Streams a second.
    pub rate: Option<f64>,
    #[serde(skip)]
    pub note: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Redelivered {
    pub deliveries: u64,
    pub by_hook: BTreeMap<String, u64>,
    #[serde(flatten)]
    pub dispatched: Dispatched,
}

impl Redelivered {
    fn include(&mut self, effects: &[Resendable]) {
        self.deliveries += effects.len() as u64;
        for effect in effects {
            *self.by_hook.entry(effect.hook.clone()).or_default() += 1;
        }
    }
}

/// The effects that a redelivery selects, a batch at a time.
struct Walk<'a> {
    request: &'a Redelivery,
    order_ids: Vec<String>,
    period: Period,
    after: i64,
}

impl<'a> Walk<'a> {
    async fn start(db: &mut PgConnection, request: &'a Redelivery) -> Result<Self> {
        let given = ids::tidy(&request.order_ids);
        let refuse = |problem: &str| Err(Refusal::Invalid(problem.into()).into());
        if given.is_empty() && request.period.is_unbounded() {
            return refuse("say what to send again: order IDs, or --since and --until");
        }
        if let Some(hook) = &request.hook {
            required("hook's name", hook, 255)?;
        }
        if let Some(to) = &request.to {
            if given.len() != 1 {
                return refuse("--to takes exactly one order, so that nobody gets another buyer's keys");
            }
            if to.trim().parse::<Mailbox>().is_err() {
                return refuse("--to is not an email address; write it as name@example.com");
            }
        }
        let found = orders::named(db, &given).await?;
        let names: std::collections::HashSet<&String> = found.iter().flat_map(orders::Order::names).collect();
        let unknown: Vec<String> = given.iter().filter(|id| !names.contains(id)).cloned().collect();
        ids::refuse_unknown(&unknown, "no such order; `oncepaid show` finds a buyer's. A hook's name follows --hook")?;
        let period = overview::clocks(db).await?.close(request.period);
        Ok(Self { request, period, order_ids: found.into_iter().map(|order| order.id).collect(), after: 0 })
    }

    /// Empty at the end.
    async fn next(&mut self, db: &mut PgConnection) -> Result<Vec<Resendable>> {
        let Redelivery { hook, to, .. } = self.request;
        let transport = to.as_ref().map(|_| "email");
        let filter = Filter { order_ids: &self.order_ids, hook: hook.as_deref(), transport, period: self.period };
        let effects = deliveries::resendable(db, filter, self.after, BATCH as i64).await?;
        self.after = effects.last().map_or(self.after, |effect| effect.id);
        Ok(effects)
    }
}

impl Operator {
    /// Counts what [`Operator::redeliver`] would send, and refuses what it would refuse.
    pub async fn redelivery_scope(&self, request: &Redelivery) -> Result<Redelivered> {
        Dispatcher::new(self, request.rate)?;
        self.db
            .run(async |db| {
                let (mut walk, mut scope) = (Walk::start(db, request).await?, Redelivered::default());
                while let effects @ [_, ..] = &walk.next(db).await?[..] {
                    scope.include(effects);
                }
                Ok(scope)
            })
            .await
    }

    /// Makes the deliveries pending again. `progress` gets their number so far.
    pub async fn redeliver(&self, request: &Redelivery, progress: impl Fn(u64)) -> Result<Redelivered> {
        let mut dispatcher = Dispatcher::new(self, request.rate)?;
        let mut walk = self.db.run(async |db| Walk::start(db, request).await).await?;
        let mut done = Redelivered::default();
        loop {
            let mut effects = self.db.run(async |db| walk.next(db).await).await?;
            if effects.is_empty() {
                return Ok(Redelivered { dispatched: dispatcher.finish().await?, ..done });
            }
            if request.new_key || request.to.is_some() {
                effects.iter_mut().try_for_each(|effect| rewrite(effect, request.to.as_deref()))?;
            }
            self.db
                .transact(async |db| {
                    if done.deliveries == 0 {
                        self.record(db, "redeliver", &walk.order_ids, request.note.as_deref(), request).await?;
                    }
                    deliveries::reopen(db, &effects).await?;
                    let work = work_for(db, &effects).await?;
                    dispatcher.store(db, work).await
                })
                .await?;
            dispatcher.announce().await;
            done.include(&effects);
            progress(done.deliveries);
        }
    }
}

/// A new job for each stream, since one that is running may already have read past these effects.
async fn work_for(db: &mut PgConnection, effects: &[Resendable]) -> Result<Work> {
    let hooks: BTreeMap<&String, &String> = effects.iter().map(|effect| (&effect.stream, &effect.hook)).collect();
    let streams: Vec<String> = hooks.keys().copied().cloned().collect();
    Ok(Work {
        add: hooks.into_iter().map(|(stream, hook)| NewJob::deliver(hook, stream)).collect(),
        wake: jobs::load(db, &[], &streams).await?.into_iter().filter(jobs::Job::is_troubled).collect(),
    })
}

/// Gives the effect a new key, and if it is an email, perhaps a new recipient.
fn rewrite(effect: &mut Resendable, to: Option<&str>) -> Result<()> {
    let key = format!("msg_{}", Alphanumeric.sample_string(&mut rand::rng(), 32));
    // A hook's body repeats the key as its `id`. The rest stays byte for byte.
    effect.payload = effect.payload.replacen(&effect.key, &key, 1);
    effect.key = key;
    if let Some(to) = to {
        let receipt: Receipt = serde_json::from_str(&effect.payload)?;
        effect.payload = serde_json::to_string(&Receipt { to: Some(to.trim().to_owned()), ..receipt })?;
    }
    Ok(())
}
