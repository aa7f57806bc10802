//! The operator's reports and changes. Look-ups are keyed, and whatever can be long is read a page at a time.

pub mod actions;
pub mod audit;
pub mod deliveries;
pub mod diagnosis;
pub mod erasing;
pub mod going_live;
pub mod grants;
pub mod history;
pub mod import;
pub mod import_keys;
pub mod jobs;
pub mod orders;
pub mod overview;
pub mod subscriptions;

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use crate::Result;

/// For the rest of the transaction. The statistics of a table that has just filled up would have it scanned.
pub async fn look_up_by_key(transaction: &mut PgConnection) -> Result<()> {
    sqlx::raw_sql("set local enable_seqscan = off").execute(transaction).await?;
    Ok(())
}

/// The last row of a page that is sorted by time and ID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub at: DateTime<Utc>,
    pub id: String,
}

impl Position {
    /// Where to continue: at `last`, or on the first page just short of `edge`.
    fn bound(last: Option<&Self>, edge: Option<DateTime<Utc>>) -> (Option<DateTime<Utc>>, &str) {
        last.map_or((edge, ""), |last| (Some(last.at), &last.id))
    }
}
