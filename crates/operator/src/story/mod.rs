//! Everything that is known about an order, a buyer or any other ID.

mod at_stripe;
mod buyer_search;
mod next_step;
mod timeline;

use anyhow::Result;
use oncepaid_core::USER_PREFIX;
use oncepaid_core::text::storable;
use oncepaid_store::operator::deliveries::{self, Delivery};
use oncepaid_store::operator::grants::{self, License, User};
use oncepaid_store::operator::history::{self, Event};
use oncepaid_store::operator::jobs::{self, Job};
use oncepaid_store::operator::orders::{self, Order};
use oncepaid_store::operator::subscriptions::{self, Subscription};
use oncepaid_store::operator::{actions, look_up_by_key, overview};
use oncepaid_store::{PgConnection, events};
use oncepaid_stripe::Glance;
use oncepaid_webhook::Envelope;

pub(crate) use self::at_stripe::{PATIENCE, find};
use self::next_step::NextStep;
use self::timeline::Moment;
use crate::{Deed, Operator, ids};

const MAX_ORDERS: usize = 20;
const MAX_LEDGER_ENTRIES: i64 = 50;
/// Of attempts, deliveries, licences and the like: the newest are kept.
const MAX_ROWS: i64 = 200;

#[derive(Clone, Debug, Default)]
pub struct Story {
    pub query: String,
    /// Newest first.
    pub orders: Vec<Order>,
    /// Whether there are older orders than these.
    pub more_orders: bool,
    pub users: Vec<User>,
    pub subscriptions: Vec<Subscription>,
    pub licenses: Vec<License>,
    pub events: Vec<Event>,
    pub deliveries: Vec<Delivery>,
    /// Unfinished work.
    pub jobs: Vec<Job>,
    /// Oldest first.
    pub timeline: Vec<Moment>,
    /// Payments that Stripe has, and we have not recorded as it has them.
    pub only_at_stripe: Vec<Glance>,
    /// Why Stripe could not be asked, if it was to be.
    pub stripe_error: Option<String>,
    /// Where at Stripe a buyer's payments were looked for, and where not.
    pub searched: Option<String>,
    pub next_steps: Vec<NextStep>,
    /// Whether the query is a buyer or a subscription, and not one payment.
    is_buyer: bool,
}

impl Story {
    /// Whether nothing is known of the query at all.
    pub fn is_empty(&self) -> bool {
        self.timeline.is_empty()
            && self.users.is_empty()
            && self.subscriptions.is_empty()
            && self.jobs.is_empty()
            && self.only_at_stripe.is_empty()
    }
}

impl Operator {
    /// Looks up an email address, a user, a licence key, a job's number or a Stripe ID in our own records.
    pub async fn story(&self, query: &str) -> Result<Story> {
        self.db.transact(async |db| gather(db, storable(query.trim())).await).await
    }
}

async fn gather(db: &mut PgConnection, query: String) -> Result<Story> {
    look_up_by_key(db).await?;
    let mut subjects = leads(db, &query).await?;
    let mut story = Story { orders: orders::named(db, &subjects).await?, ..Story::default() };
    let is_buyer = story.orders.is_empty();
    if is_buyer {
        let buyer = subjects.last().unwrap_or(&query);
        story.orders = orders::of_buyer(db, buyer, MAX_ORDERS as i64 + 1).await?;
        story.more_orders = story.orders.len() > MAX_ORDERS;
        story.orders.truncate(MAX_ORDERS);
    }

    let mut user_names = subjects.clone();
    for order in &story.orders {
        subjects.extend(order.names().chain(order.subscription_id.as_deref()).map(str::to_owned));
        user_names.extend(order.user_id.clone().map(Into::into));
    }
    story.subscriptions = subscriptions::named(db, &subjects, MAX_ORDERS as i64).await?;
    for subscription in &story.subscriptions {
        subjects.push(subscription.id.to_string());
        user_names.extend(subscription.user_id.clone().map(Into::into));
    }
    story.users = grants::users(db, &user_names).await?;
    // One order's story leaves out the rest of its user's.
    let buyers: Vec<String> = story.users.iter().filter(|_| is_buyer).map(|user| user.id.to_string()).collect();
    subjects.extend(buyers.iter().flat_map(|id| [id.clone(), format!("{USER_PREFIX}{id}")]));
    let mut subjects = ids::tidy(&subjects);

    story.licenses = grants::licenses(db, &subjects, MAX_ROWS).await?;
    story.deliveries = deliveries::about(db, &subjects, MAX_ROWS).await?;
    let entries = grants::entries(db, &subjects, &buyers, None, MAX_LEDGER_ENTRIES).await?;
    let attempts = history::attempts(db, &[], &subjects, MAX_ROWS).await?;
    subjects.extend(story.deliveries.iter().map(|delivery| delivery.stream.clone()));
    let actions = actions::about(db, &subjects, MAX_ROWS).await?;
    let deeds = Deed::of_each(db, actions).await?;
    story.jobs = jobs::load(db, &[], &subjects).await?;

    let from_jobs = story.jobs.iter().map(|job| &job.event_id);
    let causes = attempts.iter().map(|attempt| &attempt.event_id).chain(from_jobs).flatten();
    let event_ids: Vec<String> = causes.map(|id| id.to_string()).chain([query.clone()]).collect();
    story.events = history::events(db, &event_ids).await?;

    story.is_buyer = is_buyer && !(story.orders.is_empty() && story.users.is_empty() && story.subscriptions.is_empty());
    story.query = query;
    story.timeline = timeline::build(&story, &attempts, &entries, &deeds);
    story.next_steps = next_step::advise(&story, !overview::live_workers(db).await?.is_empty());
    Ok(story)
}

/// The query, then whatever it stands for: an event's or job's subject, or a licence's order or subscription.
async fn leads(db: &mut PgConnection, query: &str) -> Result<Vec<String>> {
    let mut leads = vec![query.to_owned()];
    if let Some(body) = events::body(db, query).await? {
        leads.push(Envelope::parse(&body)?.job().subject.id);
    }
    leads.extend(grants::license(db, query).await?.map(|license| license.source_id));

    // A number is a job's only if it is no user's.
    let job_ids = ids::of_jobs(&leads);
    if job_ids.is_empty()
        || !grants::users(db, &leads).await?.is_empty()
        || !orders::of_buyer(db, query, 1).await?.is_empty()
    {
        return Ok(leads);
    }
    let subject = match jobs::load(db, &job_ids, &[]).await?.pop() {
        Some(job) => Some(job.spec.subject.id),
        None => history::attempts(db, &job_ids, &[], 1).await?.pop().map(|attempt| attempt.subject.id),
    };
    if let Some(subject) = subject {
        let subject = subject.trim_prefix(USER_PREFIX).to_owned();
        let about = subject.split_once('/').map(|(_hook, about)| about.to_owned());
        leads.extend([subject].into_iter().chain(about));
    }
    Ok(leads)
}
