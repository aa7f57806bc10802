//! Lists that page by key, so that a late page costs no more than the first.

use anyhow::Result;
use chrono::DateTime;
use oncepaid_store::operator::grants::{self, Entry};
use oncepaid_store::operator::jobs::{self, Job};
use oncepaid_store::operator::orders::{self, Order};
use oncepaid_store::operator::overview::{self, Activity};
use oncepaid_store::operator::subscriptions::{self, Subscription};
use oncepaid_store::operator::{Position, actions};
use oncepaid_store::{PgConnection, events};

use super::{Deed, Operator, Refusal, known_reason};

#[derive(Clone, Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `after` to get the next page. None on the last.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// `items` was read with one row to spare, which shows whether there are more.
    fn new(mut items: Vec<T>, limit: u16, cursor: impl Fn(&T) -> String) -> Self {
        let has_more = items.len() > usize::from(limit);
        items.truncate(limit.into());
        Self { next: items.last().filter(|_| has_more).map(cursor), items }
    }
}

fn read_cursor<T>(after: Option<&str>, read: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Refusal> {
    let damaged = || Refusal::Invalid("that is not a position in this list; start again from the first page".into());
    after.map(|after| read(after).ok_or_else(damaged)).transpose()
}

fn read_number(after: Option<&str>) -> Result<Option<i64>, Refusal> {
    read_cursor(after, |after| after.parse().ok())
}

impl Operator {
    /// Newest first.
    pub async fn orders(&self, filter: &orders::Filter, after: Option<&str>, limit: u16) -> Result<Page<Order>> {
        known_reason(filter.reason_code.as_deref())?;
        let last = read_cursor(after, |after| {
            let (micros, id) = after.split_once('-').filter(|_| !after.contains('\0'))?;
            Some(Position { at: DateTime::from_timestamp_micros(micros.parse().ok()?)?, id: id.to_owned() })
        })?;
        let found = self.db.run(async |db| orders::page(db, filter, last.as_ref(), i64::from(limit) + 1).await).await?;
        Ok(Page::new(found, limit, |order| format!("{}-{}", order.created_at.timestamp_micros(), order.id)))
    }

    /// Unfinished jobs, oldest first.
    pub async fn jobs(&self, filter: &jobs::Filter, after: Option<&str>, limit: u16) -> Result<Page<Job>> {
        known_reason(filter.reason_code.as_deref())?;
        let after = read_number(after)?;
        let found = self.db.run(async |db| jobs::page(db, filter, after, i64::from(limit) + 1).await).await?;
        Ok(Page::new(found, limit, |job| job.id.to_string()))
    }

    /// By ID.
    pub async fn subscriptions(
        &self,
        filter: &subscriptions::Filter,
        after: Option<&str>,
        limit: u16,
    ) -> Result<Page<Subscription>> {
        known_reason(filter.reason_code.as_deref())?;
        let after = after.unwrap_or_default();
        let found = self.db.run(async |db| subscriptions::page(db, filter, after, i64::from(limit) + 1).await).await?;
        Ok(Page::new(found, limit, |subscription| subscription.id.to_string()))
    }

    /// What operators did, newest first.
    pub async fn history(&self, after: Option<&str>, limit: u16) -> Result<Page<Deed>> {
        let before = read_number(after)?;
        let reading = async |db: &mut PgConnection| {
            let found = actions::page(db, before, i64::from(limit) + 1).await?;
            Deed::of_each(db, found).await
        };
        Ok(Page::new(self.db.run(reading).await?, limit, |deed| deed.action.id.to_string()))
    }

    /// A user's credit entries, newest first.
    pub async fn ledger(&self, user_id: &str, after: Option<&str>, limit: u16) -> Result<Page<Entry>> {
        let (before, user) = (read_number(after)?, [oncepaid_core::text::storable(user_id)]);
        let found = self.db.run(async |db| grants::entries(db, &[], &user, before, i64::from(limit) + 1).await).await?;
        Ok(Page::new(found, limit, |entry| entry.id.to_string()))
    }

    /// An event as it was received, unless it is unknown or its body has been pruned.
    pub async fn event_body(&self, id: &str) -> Result<Option<String>> {
        let body = self.db.run(async |db| events::body(db, &oncepaid_core::text::storable(id)).await).await?;
        Ok(body.map(String::from_utf8_lossy_owned))
    }

    /// For charts: the latest `stretches` stretches of `stretch_secs` each, oldest first.
    pub async fn activity(&self, stretch_secs: i32, stretches: u16) -> Result<Vec<Activity>> {
        Ok(self.db.run(async |db| overview::activity(db, stretch_secs, stretches.into()).await).await?)
    }
}
