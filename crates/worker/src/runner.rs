//! Runs one lane: a slot, then Stripe budget, then the claim, then the work.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use oncepaid_core::effect::EMAIL_HOOK;
use oncepaid_core::{Kind, Lane};
use oncepaid_engine::budget::{Turnstile, Urgency, Waiting};
use oncepaid_engine::lease::Lease;
use oncepaid_engine::pipeline::{self, Observer, Step, Unit};
use oncepaid_service::crash;
use oncepaid_store::claims::{self, Taken, Wanted};
use oncepaid_store::deliveries::Claimed;
use oncepaid_store::jobs;
use oncepaid_stripe::Client;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::context::Context;

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(250);

struct Policy {
    /// Subjects in hand at once.
    slots: usize,
    /// Subjects to a claim.
    batch: usize,
    /// How a claim queues for its first Stripe call, if it will need one.
    first_call: Option<Urgency>,
    later_calls: Urgency,
}

impl Policy {
    fn of(lane: &Lane, stripe_rps: u32) -> Self {
        // A tenth of a second's budget, so that a claim never waits long for its read.
        let affordable = (stripe_rps as usize / 10).clamp(1, 32);
        let (slots, batch, first_call, later_calls) = match lane {
            Lane::Buyer => (32, affordable, Some(Urgency::Buyer), Urgency::Buyer),
            Lane::Probe => (32, 1, Some(Urgency::Buyer), Urgency::Buyer),
            Lane::Sessions | Lane::Invoices | Lane::Subscriptions | Lane::Payments => {
                (64, affordable, Some(Urgency::Payment), Urgency::Claimed)
            }
            Lane::Backfill => {
                (32, if affordable < 10 { 1 } else { affordable }, Some(Urgency::Backfill), Urgency::Claimed)
            }
            Lane::Events => (128, 64, None, Urgency::Claimed),
            // One batch at a time, and a short one, so that a buyer finds a connection and waits little for their own row.
            Lane::Clock => (128, 128, None, Urgency::Backfill),
            // Each email is a connection, and mail servers allow a client only a few.
            Lane::Effect(hook) if hook == EMAIL_HOOK => (8, 8, None, Urgency::Effect),
            Lane::Effect(_) => (32, 32, None, Urgency::Effect),
        };
        Self { slots, batch, first_call, later_calls }
    }
}

pub async fn run(context: Arc<Context>, lane: Lane) {
    let policy = Policy::of(&lane, context.budget.endpoint_rps);
    let (inbox, listing) = (&context.inboxes[&lane], context.listings.get(&lane));
    let (slots, waiting) = (Arc::new(Semaphore::new(policy.slots)), Waiting::default());
    loop {
        inbox.wait().await;
        context.membership.until_leading().await;
        let is_listing = OptionFuture::from(listing.map(|it| it.give_way(inbox.wait_for_news()))).await == Some(true);
        let mut permits = slots.clone().acquire_owned().await.expect("never closed");
        waiting.until_gone().await;
        if lane == Lane::Probe {
            context.probe_budget.turn(Urgency::Buyer).await;
        }
        let turn = policy.first_call.map(|urgency| context.budget.account.turn_ahead(urgency));
        let prepaid = OptionFuture::from(turn).await;
        let more = if is_listing { 0 } else { slots.available_permits().min(policy.batch - 1) };
        permits.merge(slots.clone().try_acquire_many_owned(more as u32).expect("this loop alone takes slots"));

        let most = permits.num_permits();
        let named = if lane == Lane::Probe { inbox.newest() } else { inbox.next(most) };
        let is_fresh = named.is_some() && matches!(lane, Lane::Sessions | Lane::Payments);
        let urgency = if is_fresh { Urgency::Fresh } else { policy.later_calls };
        let turnstile = Turnstile::for_lane(&context.budget, urgency, prepaid, waiting.clone());
        // Tracked and spawned, so that a shutdown cannot drop a claim between its commit and its work.
        let taking = context.in_hand.spawn(take(context.clone(), lane.clone(), named.clone(), turnstile, permits));
        match taking.await.expect("taking jobs does not panic") {
            // A sweep that found anything may have left more.
            Ok(taken) if named.is_none() && taken > 0 => {
                inbox.request_sweep();
                listing.filter(|_| taken >= most).inspect(|listing| listing.consider());
            }
            Ok(_) => {}
            Err(error) => {
                tracing::debug!(%lane, %error, "could not take jobs");
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

/// Claims jobs and starts their work. Gives how many it took.
async fn take(
    context: Arc<Context>,
    lane: Lane,
    named: Option<Vec<i64>>,
    turnstile: Arc<Turnstile>,
    mut permits: OwnedSemaphorePermit,
) -> oncepaid_store::Result<usize> {
    let lease = Arc::new(Lease::default());
    let wanted = named.as_deref().map_or(Wanted::Oldest(permits.num_permits()), Wanted::Named);
    crash::point("before_claim");
    let taking = async |db: &mut _| claims::take(db, &lane, wanted, lease.token, turnstile.booking()).await;
    let Taken { jobs, wait } = context.writer.db.run(taking).await?;
    wait.inspect(|wait| turnstile.booked(*wait));
    let count = jobs.len();
    if count > 0 {
        crash::point("after_claim");
        let units = begin(&context, &lease, Unit::group(jobs)).await?;
        let stripe = context.stripe.through(turnstile);
        let permits = permits.split(units.len()).expect("no more subjects than slots");
        context.clone().in_hand.spawn(async move {
            lease.during(&context.writer.db, work(&context, &lease, units, stripe, permits)).await;
        });
    }
    Ok(count)
}

/// Puts freshly claimed units under the lease, and gives their events' hooks jobs of their own.
pub async fn begin(context: &Context, lease: &Lease, units: Vec<Unit>) -> oncepaid_store::Result<Vec<Unit>> {
    lease.add(units.iter().map(|unit| unit.subject.id.as_str()));
    let for_hooks = pipeline::hook_jobs(&context.writer.rules.config, &units);
    if !for_hooks.is_empty() {
        context.receive(&Lane::Events, context.writer.db.run(async |db| jobs::add(db, &for_hooks).await).await?);
    }
    Ok(units)
}

/// Works on the units side by side, and writes whichever are ready together, so that a slow one delays no other.
async fn work(
    context: &Arc<Context>,
    lease: &Arc<Lease>,
    units: Vec<Unit>,
    stripe: Client,
    mut permits: OwnedSemaphorePermit,
) {
    let (mut running, mut finishing) = (JoinSet::new(), JoinSet::new());
    for unit in units {
        let (context, lease, stripe) =
            (context.clone(), lease.clone(), stripe.as_account(unit.request.account.as_ref()));
        running.spawn(async move {
            let step = AssertUnwindSafe(step(&context, &lease, &unit, stripe)).catch_unwind().await;
            (unit, step.unwrap_or_else(|_| Step::panicked()))
        });
    }
    while let Some(first) = running.join_next().await {
        let ready: Vec<_> =
            std::iter::once(first).chain(std::iter::from_fn(|| running.try_join_next())).flatten().collect();
        let (context, lease, slots) = (context.clone(), lease.clone(), permits.split(ready.len()));
        finishing.spawn(async move {
            pipeline::finish(&context.writer, &lease, ready, &*context).await;
            drop(slots);
        });
        // Meanwhile more get ready, to be written together.
        let _ = timeout(pipeline::BRIEF, finishing.join_next()).await;
    }
    while finishing.join_next().await.is_some() {}
}

async fn step(context: &Context, lease: &Lease, unit: &Unit, stripe: Client) -> Step {
    if let (Kind::Stream, Lane::Effect(hook)) = (unit.subject.kind, &unit.jobs[0].spec.lane) {
        let claimed = Claimed { stream: unit.subject.id.clone(), token: lease.token };
        return Step::End(context.courier.deliver(&context.register, hook, claimed).await);
    }
    crash::point("before_stripe_read");
    let step =
        Observer { db: &context.writer.db, stripe, config: &context.writer.rules.config, lease: Some(lease), unit }
            .observe()
            .await;
    crash::point("after_stripe_read");
    step
}
