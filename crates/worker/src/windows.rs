//! Clears a backlog of sessions from Stripe's list, 100 to a call, a window of creation times at a time.
//!
//! Sessions are claimed before they are listed, and go through the same pipeline as those read singly.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use oncepaid_core::{AccountId, Lane, OrderId};
use oncepaid_engine::lease::Lease;
use oncepaid_engine::pipeline::{self, Step, Unit};
use oncepaid_store::claims::{self, LEASE, Wanted};
use oncepaid_store::jobs;
use oncepaid_stripe::{Client, Error};
use tokio::time::{Instant, sleep_until, timeout};

use crate::budget::Urgency;
use crate::context::Context;
use crate::runner;
use crate::window_bounds::{self, WORTH_A_PAGE};

/// Windows at once in the whole fleet. Stripe limits concurrent requests, so one that it throttles is left out.
const SLOTS: [&str; 5] = ["list:1", "list:2", "list:3", "list:4", "list:5"];
const MOST_IN_WINDOW: usize = 5000;
/// Slower than this, and five lists at once are little better than single reads.
const SLOW_PAGE: Duration = Duration::from_secs(6);
const SLOT_POLL: Duration = Duration::from_millis(100);

enum Opening {
    NoBacklog,
    NoSlot,
    Window(String, Vec<Unit>),
}

pub async fn run(context: Arc<Context>) {
    let listing = &context.listing;
    let mut just_opened = false;
    loop {
        let paused_until = listing.paused_until.lock().expect("never poisoned").take();
        if let Some(until) = paused_until {
            listing.active.send_replace(false);
            sleep_until(until).await;
            continue;
        }
        context.membership.until_leading().await;
        let lease = Lease::default();
        let opening = open(&context, &lease, just_opened)
            .await
            .inspect_err(|error| tracing::debug!(%error, "could not open a window"));
        listing.active.send_replace(matches!(opening, Ok(Opening::NoSlot | Opening::Window(..))));
        just_opened = matches!(opening, Ok(Opening::Window(..)));
        match opening {
            Ok(Opening::Window(slot, units)) => {
                let context = context.clone();
                context.clone().in_hand.spawn(async move {
                    lease.during(&context.writer.db, clear(&context, &lease, &slot, units)).await;
                    context.listing.wake.notify_one();
                });
            }
            Ok(Opening::NoSlot) => drop(timeout(SLOT_POLL, listing.wake.notified()).await),
            Ok(Opening::NoBacklog) | Err(_) => listing.wake.notified().await,
        }
    }
}

async fn open(context: &Context, lease: &Lease, just_opened: bool) -> oncepaid_store::Result<Opening> {
    // A second's worth of single reads.
    let backlog = (context.stripe_rps as usize).clamp(WORTH_A_PAGE, window_bounds::LARGEST);
    let opening = context.writer.db.transact(async |transaction| {
        jobs::lock_listable(transaction).await?;
        let slot = claims::claim_any(transaction, &SLOTS, lease.token, LEASE).await?;
        if slot.is_none() && just_opened {
            return Ok(Opening::NoSlot);
        }
        let later = if slot.is_some() { (SLOTS.len() - 1) * window_bounds::LARGEST } else { 0 };
        let waiting = jobs::earliest_listable(transaction, window_bounds::LOOK_AHEAD, MOST_IN_WINDOW, later).await?;
        if waiting.ids.len() < backlog {
            claims::release(transaction, slot.as_slice(), lease.token, &[]).await?;
            return Ok::<_, oncepaid_store::Error>(Opening::NoBacklog);
        }
        let Some(slot) = slot else { return Ok(Opening::NoSlot) };
        let ids = &waiting.ids[..window_bounds::size(&waiting.created, waiting.later as usize, SLOTS.len())];
        let taken = claims::take(transaction, &Lane::Sessions, Wanted::Listed(ids), lease.token).await?;
        Ok(Opening::Window(slot, Unit::group(taken)))
    });
    Ok(match opening.await? {
        Opening::Window(slot, units) => {
            lease.add([slot.as_str()]);
            Opening::Window(slot, runner::begin(context, lease, units).await?)
        }
        other => other,
    })
}

async fn clear(context: &Context, lease: &Lease, slot: &str, units: Vec<Unit>) {
    let mut by_account = BTreeMap::<Option<AccountId>, HashMap<String, Unit>>::new();
    for unit in units {
        by_account.entry(unit.request.account.clone()).or_default().insert(unit.subject.id.clone(), unit);
    }
    let (pages, mut read) = tokio::sync::mpsc::channel(1);
    let reading = async {
        let mut left = Leftovers::default();
        for (account, mut waiting) in by_account {
            let stripe = context.paced(Urgency::Claimed, None).as_account(account.as_ref());
            match list(context, &stripe, &mut waiting, &mut left.singly, &pages).await {
                Ok(()) => left.singly.extend(waiting.into_values()),
                Err(error) => {
                    context.listing.back_off(&error);
                    left.rest_slot |= matches!(error, Error::Throttled);
                    left.as_they_were.extend(waiting.into_values());
                }
            }
        }
        drop(pages);
        if let Err(error) = left.give_back(context, lease, slot).await {
            tracing::debug!(%error, "left a window until its lease ends");
        }
        context.listing.wake.notify_one();
    };
    // One page is written while the next is read.
    let writing = async {
        while let Some(page) = read.recv().await {
            pipeline::finish(&context.writer, lease, page, context).await;
        }
    };
    tokio::join!(reading, writing);
}

/// Pages through the window for as long as that pays. Sessions that need further calls go to `singly`.
async fn list(
    context: &Context,
    stripe: &Client,
    waiting: &mut HashMap<String, Unit>,
    singly: &mut Vec<Unit>,
    pages: &tokio::sync::mpsc::Sender<Vec<(Unit, Step)>>,
) -> Result<(), Error> {
    // An event of the other mode is decided without a read.
    let other_mode = waiting.extract_if(|_, unit| unit.request.livemode == Some(!stripe.is_live()));
    singly.extend(other_mode.map(|(_, unit)| unit));
    let created = |waiting: &HashMap<String, Unit>| -> Vec<i64> {
        waiting.values().filter_map(|unit| unit.specs().find_map(|job| job.subject_created)).collect()
    };
    let Some(mut last) = created(waiting).into_iter().max().filter(|_| waiting.len() >= WORTH_A_PAGE) else {
        return Ok(());
    };
    let first = created(waiting).into_iter().fold(last, i64::min);
    let mut cursor: Option<OrderId> = None;
    loop {
        let asked_at = Instant::now();
        let page = stripe.sessions_created(first, last, cursor.as_deref()).await?;
        let slow = asked_at.elapsed() > SLOW_PAGE;
        let Some((newest, oldest)) = page.sessions.first().zip(page.sessions.last()) else { return Ok(()) };
        let (covered, oldest_id) = (oldest.created..=newest.created, oldest.id.clone());
        let mut ready = Vec::new();
        for session in page.sessions {
            match (waiting.remove(&*session.id), session.facts) {
                (Some(unit), Some(facts)) => ready.push((unit, facts.into())),
                (unit, _) => singly.extend(unit),
            }
        }
        let next = window_bounds::next_page(created(waiting), covered.clone(), ready.len());
        // The receiver lives as long as this window.
        let _ = pages.send(ready).await;
        if slow {
            context.listing.pause(Duration::from_mins(1), &"Stripe's list is slow");
        }
        match next.filter(|_| page.has_more && !slow) {
            Some(second) if second < *covered.start() => (last, cursor) = (second, None),
            Some(_) => cursor = Some(oldest_id),
            None => return Ok(()),
        }
    }
}

#[derive(Default)]
struct Leftovers {
    singly: Vec<Unit>,
    /// A later window may still list these.
    as_they_were: Vec<Unit>,
    /// Stripe throttled this window, so its slot stays taken until the lease ends: the fleet lists one fewer at once.
    rest_slot: bool,
}

impl Leftovers {
    async fn give_back(self, context: &Context, lease: &Lease, slot: &str) -> oncepaid_store::Result<()> {
        let units = self.singly.iter().chain(&self.as_they_were);
        let subjects: Vec<String> =
            units.map(|unit| unit.subject.id.clone()).chain((!self.rest_slot).then(|| slot.to_owned())).collect();
        subjects.iter().for_each(|subject| lease.let_go(subject));
        let singly: Vec<i64> = self.singly.iter().flat_map(Unit::job_ids).collect();
        context.writer.db.run(async |db| claims::release(db, &subjects, lease.token, &singly).await).await?;
        if !self.singly.is_empty() {
            context.sweep(&Lane::Payments);
        }
        Ok(())
    }
}
