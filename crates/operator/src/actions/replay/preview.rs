//! What a replay would change, from Stripe's present state and the pipeline's own plan.

use std::collections::HashSet;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use oncepaid_core::order::{Standing, Status};
use oncepaid_core::wallet::Action;
use oncepaid_core::{NewJob, Rules, UserId};
use oncepaid_engine::pipeline;
use oncepaid_stripe::Client;
use serde::Serialize;

use super::selection::Walk;
use crate::run::Run;

const READS_AT_ONCE: usize = 4;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Preview {
    /// How many subjects were read from Stripe.
    pub previewed: usize,
    /// Whether the limit left some unread.
    pub truncated: bool,
    pub changes: Vec<Change>,
    /// Those that would still be held, or could not be read.
    pub unresolved: Vec<Unresolved>,
}

/// SQL hooks are not called, so one may still reject the order.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Change {
    pub id: String,
    /// An order's status, or a subscription's standing.
    pub from: Option<String>,
    pub to: Option<String>,
    pub user_id: Option<UserId>,
    pub credits: i64,
    pub entitlements_gained: Vec<String>,
    pub entitlements_lost: Vec<String>,
    pub licenses_activated: usize,
    pub licenses_deactivated: usize,
    /// Added to the buyer's Stripe balance, in the currency's smallest unit.
    pub customer_credit: i64,
    /// The hook types that it would cause.
    pub notices: Vec<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unresolved {
    pub id: String,
    pub reason: String,
}

impl Change {
    fn of(planned: &pipeline::Preview) -> Self {
        let pipeline::Preview { subject, recorded, changes, credits } = planned;
        let mut change = Self { id: subject.id.clone(), credits: *credits, ..Self::default() };
        if let Some(next) = &changes.order {
            change.from = recorded.order.as_ref().map(|order| order.status.to_string());
            change.to = Some(next.order.status.to_string());
            change.user_id = next.order.user_id.clone();
            change.customer_credit = next.customer_credit;
            change.notices = next.notices.iter().map(|notice| (*notice).into()).collect();
        } else if let Some(next) = &changes.subscription {
            change.from = recorded.subscription.as_ref().and_then(|before| Some(before.standing?.to_string()));
            change.to = next.standing.map(|standing| standing.to_string());
            change.user_id = next.user_id.clone();
        }
        for step in &changes.moves {
            if let Action::Access { had, has, .. } = &step.action {
                change.entitlements_gained.extend(has.entitlements.difference(&had.entitlements).cloned());
                change.entitlements_lost.extend(had.entitlements.difference(&has.entitlements).cloned());
            }
        }
        change.licenses_activated = changes.licenses.iter().filter(|key| key.status == Standing::Active).count();
        change.licenses_deactivated = changes.licenses.len() - change.licenses_activated;
        change
    }

    fn is_empty(&self) -> bool {
        let Self { id, from, user_id, .. } = self.clone();
        *self == Self { id, to: from.clone(), from, user_id, ..Self::default() }
    }
}

impl Preview {
    /// Reads up to `limit` of the walk's subjects, and writes nothing.
    pub(super) async fn of(
        mut walk: Walk,
        limit: usize,
        stripe: &Client,
        rules: &Rules,
        run: &Run<'_>,
    ) -> Result<Self> {
        let (mut jobs, mut seen) = (Vec::new(), HashSet::new());
        while jobs.len() <= limit
            && let Some(work) = walk.next(run.operator).await?
        {
            let all = work.add.into_iter().chain(work.wake.into_iter().map(|job| job.spec));
            let grants = all.filter(|job| !job.subject.kind.is_notice());
            jobs.extend(grants.filter(|job| seen.insert(job.subject.id.clone())));
        }
        let mut preview = Preview { truncated: jobs.len() > limit, ..Preview::default() };
        jobs.truncate(limit);

        let read = async |job: NewJob| (pipeline::preview(&run.operator.db, stripe, rules, &job).await, job.subject.id);
        let mut results = stream::iter(jobs).map(read).buffered(READS_AT_ONCE);
        let mut led_to = HashSet::new();
        while let Some((result, id)) = results.next().await {
            preview.previewed += 1;
            (run.advance)(1);
            match result {
                Err(reason) => preview.unresolved.push(Unresolved { id, reason: reason.text }),
                // A payment and its session are one order.
                Ok(planned) if led_to.insert(planned.subject.id.clone()) => {
                    preview.changes.extend(Some(Change::of(&planned)).filter(|change| !change.is_empty()));
                    preview.unresolved.extend(hold(&planned).map(|reason| Unresolved { id, reason }));
                }
                Ok(_) => {}
            }
        }
        Ok(preview)
    }
}

/// Why the order or subscription would be held afterwards, if it would.
fn hold(planned: &pipeline::Preview) -> Option<String> {
    let pipeline::Preview { recorded, changes, .. } = planned;
    let order = changes.order.as_ref().map(|change| &change.order).or(recorded.order.as_ref());
    let subscription = changes.subscription.as_ref().or(recorded.subscription.as_ref());
    let of_order = order.filter(|order| order.status == Status::Held).and_then(|order| order.reason.clone());
    of_order.or_else(|| subscription?.reason.clone())
}
