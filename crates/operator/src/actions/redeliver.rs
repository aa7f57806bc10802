//! Sending past HTTP deliveries and emails again.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use lettre::message::Mailbox;
use oncepaid_core::NewJob;
use oncepaid_core::effect::{EMAIL_HOOK, Receipt, Transport};
use oncepaid_core::time::Period;
use oncepaid_store::PgConnection;
use oncepaid_store::operator::deliveries::{self, Filter, Resendable};
use oncepaid_store::operator::{jobs, orders, overview};
use rand::distr::{Alphanumeric, SampleString};
use serde::Serialize;

use crate::run::{Action, Rate, Record, Run, Work};
use crate::{BATCH, Operator, Refusal, ids, required};

const RECIPIENTS_SHOWN: usize = 10;

/// Orders, a period, or both.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Request {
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
    pub rate: Option<Rate>,
    #[serde(skip)]
    pub note: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Redelivery {
    pub deliveries: u64,
    pub by_hook: BTreeMap<String, u64>,
    /// Where the first emails go. An address that an earlier redelivery gave still stands.
    pub recipients: BTreeSet<String>,
    /// With its orders by their own IDs, and its period closed.
    #[serde(skip)]
    pub request: Request,
}

impl Request {
    fn check(&self) -> Result<(), Refusal> {
        self.hook.iter().try_for_each(|hook| required("hook's name", hook, 255).map(drop))?;
        let problem = match &self.to {
            _ if self.order_ids.is_empty() && self.period == Period::default() => {
                "say what to send again: order IDs, or --since and --until"
            }
            Some(_) if self.order_ids.len() != 1 => {
                "another address takes exactly one order, so that nobody gets another buyer's keys"
            }
            Some(to) if to.trim().parse::<Mailbox>().is_err() => {
                "that is not an email address; write it as name@example.com"
            }
            Some(_) if self.hook.as_ref().is_some_and(|hook| hook != EMAIL_HOOK) => {
                "only the email can go to another address. Choose the email, or leave the address out"
            }
            _ => return Ok(()),
        };
        Err(Refusal::Invalid(problem.into()))
    }
}

impl Redelivery {
    /// Counts the batch of effects after the one numbered `after`, and moves that on. None at the end.
    async fn next(&mut self, operator: &Operator, after: &mut i64) -> Result<Option<Vec<Resendable>>> {
        let Request { order_ids, hook, to, period, .. } = &self.request;
        let transport = to.as_ref().map(|_| Transport::Email);
        let filter = Filter { order_ids, hook: hook.as_deref(), transport, period: *period };
        let effects =
            operator.db.run(async |db| deliveries::resendable(db, filter, *after, BATCH as i64).await).await?;
        for effect in &effects {
            *self.by_hook.entry(effect.hook.clone()).or_default() += 1;
            if effect.transport == Transport::Email && self.recipients.len() < RECIPIENTS_SHOWN {
                let stored = serde_json::from_str(&effect.payload).ok().and_then(|receipt: Receipt| receipt.to);
                self.recipients.extend(to.as_ref().map(|to| to.trim().to_owned()).or(stored));
            }
            (self.deliveries, *after) = (self.deliveries + 1, effect.id);
        }
        Ok(Some(effects).filter(|effects| !effects.is_empty()))
    }
}

impl Action for Redelivery {
    const NAME: &str = "redeliver";
    type Request = Request;

    async fn prepare(mut request: Request, operator: &Operator) -> Result<Self> {
        request.order_ids = ids::tidy(&request.order_ids);
        request.check()?;
        let found = operator.db.run(async |db| orders::named(db, &request.order_ids).await).await?;
        let names: HashSet<&str> = found.iter().flat_map(|order| order.names()).collect();
        request.order_ids.retain(|id| !names.contains(id.as_str()));
        let problem = "no such order; `oncepaid show` finds a buyer's. A hook's name follows --hook";
        ids::refuse_unknown(&request.order_ids, problem)?;
        request.order_ids = found.iter().map(|order| order.id.to_string()).collect();
        request.period = operator.db.run(overview::clocks).await?.close(request.period);
        let (mut plan, mut after) = (Self { request, ..Self::default() }, 0);
        while plan.next(operator, &mut after).await?.is_some() {}
        Ok(plan)
    }

    fn record(&self) -> Record {
        let (Request { order_ids, note, .. }, mut detail) = (self.request.clone(), serde_json::json!(self.request));
        // Each order's row has the same detail, so it names a recipient only where there is one order.
        if order_ids.len() == 1 && self.request.to.is_none() {
            detail["to"] = serde_json::json!(self.recipients.first());
        }
        Record { subjects: order_ids, note, detail }
    }

    fn changes_nothing(&self) -> bool {
        self.deliveries == 0
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        let mut after = 0;
        (run.rate, self.deliveries, self.by_hook) = (self.request.rate, 0, BTreeMap::new());
        while let Some(mut effects) = self.next(run.operator, &mut after).await? {
            if self.request.new_key || self.request.to.is_some() {
                effects.iter_mut().try_for_each(|effect| rewrite(effect, self.request.to.as_deref()))?;
            }
            run.commit(self, async |_, db| reopen(db, &effects).await).await?;
            (run.advance)(effects.len() as u64);
        }
        Ok(())
    }
}

/// A new job for each stream, since one that is running may already have read past these effects.
async fn reopen(db: &mut PgConnection, effects: &[Resendable]) -> Result<Work> {
    deliveries::reopen(db, effects).await?;
    let hooks: BTreeMap<&String, &String> = effects.iter().map(|effect| (&effect.stream, &effect.hook)).collect();
    let streams: Vec<String> = hooks.keys().copied().cloned().collect();
    Ok(Work {
        add: hooks.into_iter().map(|(stream, hook)| NewJob::deliver(hook, stream)).collect(),
        wake: jobs::load(db, &[], &streams).await?.into_iter().filter(|job| job.is_troubled).collect(),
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
