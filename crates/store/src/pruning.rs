//! Removing old history. What keeps a repeat out stays: event IDs, notices given, orders, the ledger, Stripe writes.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use crate::Result;

/// Small enough that no statement holds locks or writes WAL for long.
const BATCH_ROWS: i64 = 1000;

#[derive(Clone, Copy, Debug)]
pub enum History {
    EventBodies,
    EventRepeats,
    Attempts,
    Deliveries,
}

pub struct Batch {
    pub pruned: i64,
    /// Where the next batch starts, so that rows which must stay are passed only once. None at the end.
    pub reached: Option<DateTime<Utc>>,
}

/// Prunes the oldest rows that are later than `after` and older than `age_secs`.
pub async fn prune_batch(
    connection: &mut PgConnection,
    history: History,
    after: DateTime<Utc>,
    age_secs: f64,
) -> Result<Batch> {
    macro_rules! prune {
        ($sql:literal) => {
            sqlx::query_as!(Batch, $sql, after, age_secs, BATCH_ROWS).fetch_one(connection).await?
        };
    }
    Ok(match history {
        // An unfinished job may still have to give its event to a hook.
        History::EventBodies => prune!(
            r#"with old as (
                   select ctid as place, event_ids, received_at from oncepaid.event_bundles
                   where received_at > $1 and received_at < now() - make_interval(secs => $2)
                   order by received_at fetch first $3 rows with ties
               ), pruned as (
                   delete from oncepaid.event_bundles where ctid = any(array(
                       select place from old
                       except select place from old, unnest(event_ids) event_id join oncepaid.jobs using (event_id)))
                   returning 1
               )
               select (select count(*) from pruned) as "pruned!", max(received_at) as reached from old"#
        ),
        History::EventRepeats => prune!(
            r#"with pruned as (
                   delete from oncepaid.event_repeats where received_at > $1 and received_at <= (
                       select max(received_at) from (
                           select received_at from oncepaid.event_repeats
                           where received_at > $1 and received_at < now() - make_interval(secs => $2)
                           order by received_at limit $3) old)
                   returning received_at
               )
               select count(*) as "pruned!", max(received_at) as reached from pruned"#
        ),
        History::Attempts => prune!(
            r#"with pruned as (
                   delete from oncepaid.attempts where at > $1 and at <= (
                       select max(at) from (
                           select at from oncepaid.attempts
                           where at > $1 and at < now() - make_interval(secs => $2) order by at limit $3) old)
                   returning at
               )
               select count(*) as "pruned!", max(at) as reached from pruned"#
        ),
        History::Deliveries => prune!(
            r#"with old as (
                   select id, created_at from oncepaid.effects
                   where created_at > $1 and created_at < now() - make_interval(secs => $2)
                   order by created_at fetch first $3 rows with ties
               ), pruned as (
                   delete from oncepaid.effects
                   where id = any(array(select id from old)) and state <> 'pending' and transport <> 'stripe'
                     and coalesce(delivered_at, created_at) < now() - make_interval(secs => $2)
                   returning 1
               )
               select (select count(*) from pruned) as "pruned!", max(created_at) as reached from old"#
        ),
    })
}
