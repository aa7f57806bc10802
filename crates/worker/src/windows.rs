//! Clears a lane's backlog from Stripe's list, 100 to a call, a window of creation times at a time.
//!
//! Subjects are claimed before they are listed, and go through the same pipeline as those read singly.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use oncepaid_core::{AccountId, Kind, Lane};
use oncepaid_engine::budget::Urgency;
use oncepaid_engine::lease::{Belonging, Lease};
use oncepaid_engine::pipeline::{self, Step, Unit};
use oncepaid_store::claims::{self, LEASE, Wanted};
use oncepaid_store::{jobs, subscriptions};
use oncepaid_stripe::{Client, Error};
use tokio::time::{Instant, sleep_until, timeout};

use crate::context::Context;
use crate::listing::Listing;
use crate::runner;
use crate::window_bounds::{self, LOOK_AHEAD, WORTH_A_PAGE};

/// Windows at once in the whole fleet. Stripe limits concurrent requests, so one that it throttles is left out.
const SLOTS: [&str; 5] = ["list:1", "list:2", "list:3", "list:4", "list:5"];
const MOST_IN_WINDOW: usize = 5000;
/// Slower than this, and five lists at once are little better than single reads.
const SLOW_PAGE: Duration = Duration::from_secs(6);
const SLOT_POLL: Duration = Duration::from_millis(100);

/// A search resumes after the last window, to pass fewer claimed jobs. This often it starts over, for what was left.
const SEARCH_ANEW_EVERY: Duration = Duration::from_secs(1);
const THE_START: i64 = i64::MIN;

enum Opening {
    NoBacklog,
    NoSlot,
    Window(String, Vec<Unit>),
}

pub async fn run(context: Arc<Context>, lane: Lane) {
    let listing = &context.listings[&lane];
    let (mut just_opened, mut reached, mut searched_at) = (false, THE_START, Instant::now());
    loop {
        let paused_until = listing.paused_until.lock().expect("never poisoned").take();
        if let Some(until) = paused_until {
            listing.active.send_replace(false);
            sleep_until(until).await;
            continue;
        }
        context.membership.until_leading().await;
        let lease = Lease::default();
        if searched_at.elapsed() > SEARCH_ANEW_EVERY {
            (reached, searched_at) = (THE_START, Instant::now());
        }
        let opening = open(&context, &lane, &lease, reached, just_opened)
            .await
            .inspect_err(|error| tracing::debug!(%error, "could not open a window"));
        listing.active.send_replace(matches!(opening, Ok(Opening::NoSlot | Opening::Window(..))));
        just_opened = matches!(opening, Ok(Opening::Window(..)));
        match opening {
            Ok(Opening::Window(slot, units)) => {
                reached = units.iter().filter_map(Unit::subject_created).max().unwrap_or(THE_START);
                let (context, lane) = (context.clone(), lane.clone());
                context.clone().in_hand.spawn(async move {
                    lease.during(&context.writer.db, clear(&context, &lane, &lease, &slot, units)).await;
                    context.listings[&lane].wake.notify_one();
                });
            }
            Ok(Opening::NoSlot) => drop(timeout(SLOT_POLL, listing.wake.notified()).await),
            Ok(Opening::NoBacklog) | Err(_) => listing.wake.notified().await,
        }
    }
}

async fn open(
    context: &Context,
    lane: &Lane,
    lease: &Lease,
    reached: i64,
    just_opened: bool,
) -> oncepaid_store::Result<Opening> {
    // A second's worth of single reads.
    let backlog = (context.budget.endpoint_rps as usize).clamp(WORTH_A_PAGE, window_bounds::LARGEST);
    let opening = context.writer.db.transact(async |transaction| {
        jobs::lock_listable(transaction).await?;
        let slot = claims::claim_any(transaction, &SLOTS, lease.token, LEASE).await?;
        if slot.is_none() && just_opened {
            return Ok(Opening::NoSlot);
        }
        let later = if slot.is_some() { (SLOTS.len() - 1) * window_bounds::LARGEST } else { 0 };
        let mut waiting =
            jobs::earliest_listable(transaction, lane, reached, LOOK_AHEAD, MOST_IN_WINDOW, later).await?;
        if waiting.ids.len() < LOOK_AHEAD && reached != THE_START {
            waiting = jobs::earliest_listable(transaction, lane, THE_START, LOOK_AHEAD, MOST_IN_WINDOW, later).await?;
        }
        if waiting.ids.len() < backlog {
            claims::release(transaction, slot.as_slice(), lease.token, &[]).await?;
            return Ok::<_, oncepaid_store::Error>(Opening::NoBacklog);
        }
        let Some(slot) = slot else { return Ok(Opening::NoSlot) };
        let ids = &waiting.ids[..window_bounds::size(&waiting.created, waiting.later as usize, SLOTS.len())];
        let taken = claims::take(transaction, lane, Wanted::Listed(ids), lease.token, None).await?.jobs;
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

/// Sets aside the invoices whose subscription is busy, or whose Checkout Session would have to be looked for.
async fn claim_subscriptions(
    context: &Context,
    lease: &Lease,
    units: &mut Vec<Unit>,
) -> oncepaid_store::Result<Vec<Unit>> {
    let (db, config) = (&context.writer.db, &context.writer.rules.config);
    let ids: Vec<&str> = units.iter().filter_map(|unit| Some(&**unit.subscription_id()?)).collect();
    let recorded = db.run(async |db| subscriptions::find(db, &ids).await).await?;
    let known: HashSet<_> = recorded.iter().filter(|it| it.knows_origin()).map(|it| &it.id).collect();
    let wanted = units.iter().filter_map(|unit| {
        let subscription_id = unit.subscription_id().filter(|id| known.contains(id))?;
        Some(Belonging { subject: &unit.subject.id, subscription_id, invoice_id: None })
    });
    let ready: HashSet<String> =
        lease.extend(db, config, wanted.collect()).await?.into_iter().map(Into::into).collect();
    Ok(units.extract_if(.., |unit| !ready.contains(&unit.subject.id)).collect())
}

async fn clear(context: &Context, lane: &Lane, lease: &Lease, slot: &str, mut units: Vec<Unit>) {
    let (listing, mut left) = (&context.listings[lane], Leftovers::default());
    if *lane == Lane::Invoices {
        match claim_subscriptions(context, lease, &mut units).await {
            Ok(aside) => left.singly = aside,
            Err(_) => left.as_they_were = std::mem::take(&mut units),
        }
    }
    let mut by_account = BTreeMap::<Option<AccountId>, HashMap<String, Unit>>::new();
    for unit in units {
        by_account.entry(unit.request.account.clone()).or_default().insert(unit.subject.id.clone(), unit);
    }
    let (pages, mut read) = tokio::sync::mpsc::channel(1);
    let reading = async {
        for (account, mut waiting) in by_account {
            let stripe = context.paced(Urgency::Fresh).as_account(account.as_ref());
            match list(listing, &stripe, &mut waiting, &mut left.singly, &pages).await {
                Ok(()) => left.singly.extend(waiting.into_values()),
                Err(error) => {
                    listing.back_off(&error);
                    left.rest_slot |= matches!(error, Error::Throttled);
                    left.as_they_were.extend(waiting.into_values());
                }
            }
        }
        drop(pages);
        if let Err(error) = left.give_back(context, lane, lease, slot).await {
            tracing::debug!(%error, "left a window until its lease ends");
        }
        listing.wake.notify_one();
    };
    // One page is written while the next is read.
    let writing = async {
        while let Some(page) = read.recv().await {
            pipeline::finish(&context.writer, lease, page, context).await;
        }
    };
    tokio::join!(reading, writing);
}

/// Pages through the window for as long as that pays. Subjects that need further calls go to `singly`.
async fn list(
    listing: &Listing,
    stripe: &Client,
    waiting: &mut HashMap<String, Unit>,
    singly: &mut Vec<Unit>,
    pages: &tokio::sync::mpsc::Sender<Vec<(Unit, Step)>>,
) -> Result<(), Error> {
    // An event of the other mode is decided without a read.
    let other_mode = waiting.extract_if(|_, unit| unit.request.livemode == Some(!stripe.is_live()));
    singly.extend(other_mode.map(|(_, unit)| unit));
    let created =
        |waiting: &HashMap<String, Unit>| -> Vec<i64> { waiting.values().filter_map(Unit::subject_created).collect() };
    let Some(mut last) = created(waiting).into_iter().max().filter(|_| waiting.len() >= WORTH_A_PAGE) else {
        return Ok(());
    };
    let first = created(waiting).into_iter().fold(last, i64::min);
    let kind = waiting.values().next().map_or_default(|unit| unit.subject.kind);
    let (window, mut cursor) = (stripe.window(kind, first, Utc::now().timestamp()).await?, None::<String>);
    loop {
        let asked_at = Instant::now();
        let page = window.page(last, cursor.as_deref()).await?;
        let slow = asked_at.elapsed() > SLOW_PAGE;
        let Some((newest, oldest)) = page.data.first().zip(page.data.last()) else { return Ok(()) };
        let (covered, oldest_id) = (oldest.created..=newest.created, oldest.id.clone());
        let mut ready = Vec::new();
        for row in page.data {
            match (waiting.remove(&row.id), row.facts) {
                (Some(unit), Some(facts))
                    if kind != Kind::Invoice || facts.subscription_id() == unit.subscription_id().map(|id| &**id) =>
                {
                    ready.push((unit, facts.into()))
                }
                (unit, _) => singly.extend(unit),
            }
        }
        let next = window_bounds::next_page(created(waiting), covered.clone(), ready.len());
        // The receiver lives as long as this window.
        let _ = pages.send(ready).await;
        if slow {
            listing.pause(Duration::from_mins(1), &"Stripe's list is slow");
        }
        match next.filter(|_| page.has_more && !slow) {
            Some(second) if second < *covered.start() => (last, cursor) = (second, None),
            Some(_) if cursor.as_ref() != Some(&oldest_id) => cursor = Some(oldest_id),
            _ => return Ok(()),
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
    async fn give_back(self, context: &Context, lane: &Lane, lease: &Lease, slot: &str) -> oncepaid_store::Result<()> {
        let units = self.singly.iter().chain(&self.as_they_were);
        let subjects: Vec<String> = units
            .flat_map(|unit| lease.claims_of(&unit.subject.id))
            .chain((!self.rest_slot).then(|| slot.to_owned()))
            .collect();
        subjects.iter().for_each(|subject| lease.let_go(subject));
        let singly: Vec<i64> = self.singly.iter().flat_map(Unit::job_ids).collect();
        context.writer.db.run(async |db| claims::release(db, &subjects, lease.token, &singly).await).await?;
        if !self.singly.is_empty() {
            context.sweep(if *lane == Lane::Sessions { &Lane::Payments } else { lane });
        }
        Ok(())
    }
}
