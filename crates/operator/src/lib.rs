//! What operators can ask and do. The command line and the web console both call these, and only present the results.

mod adjust;
mod at_stripe;
mod audit;
mod dismiss;
mod dispatch;
mod doctor;
mod endpoint_check;
mod finding;
mod go_live;
mod ids;
pub mod import;
mod lists;
mod named;
mod next_step;
mod preview;
mod redeliver;
mod replay;
mod selection;
mod status;
mod story;
mod timeline;

use anyhow::Result;
use oncepaid_core::text::storable;
use oncepaid_queue::Broker;
use oncepaid_store::operator::actions;
use oncepaid_store::{Db, PgConnection};
use serde::Serialize;

pub use adjust::{Adjusted, Adjustment};
pub use dismiss::Dismissal;
pub use dispatch::{Dispatched, Outcomes};
pub use doctor::Doctor;
pub use endpoint_check::EndpointCheck;
pub use finding::{Finding, Level};
pub use go_live::GoingLive;
pub use lists::Page;
pub use next_step::NextStep;
pub use preview::{Change, Preview, Unresolved};
pub use redeliver::{Redelivered, Redelivery};
pub use replay::{Replay, Replayed, Scope};
pub use selection::Selection;
pub use status::Status;
pub use story::Story;
pub use timeline::Moment;

/// Rows to a statement in bulk work: few round trips, and no long locks.
const BATCH: usize = 1000;

/// A person at work on one installation.
#[derive(Clone)]
pub struct Operator {
    db: Db,
    broker: Option<Broker>,
    /// Who the record of actions names.
    name: String,
}

/// A request that was turned down before anything changed. The text names the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
}

impl Operator {
    pub fn new(db: Db, broker: Option<Broker>, name: String) -> Self {
        Self { db, broker, name }
    }

    pub fn db(&self) -> &Db {
        &self.db
    }

    /// Adds to the record of actions: one row for each target, or a single row if there are none.
    pub async fn record(
        &self,
        connection: &mut PgConnection,
        action: &str,
        targets: &[String],
        note: Option<&str>,
        detail: impl Serialize,
    ) -> Result<()> {
        let mut detail = serde_json::to_value(detail)?;
        oncepaid_core::text::make_storable(&mut detail);
        Ok(actions::record(connection, &self.name, action, targets, note.map(storable).as_deref(), &detail).await?)
    }
}

/// Trims a value that is going to be stored, and refuses one that is blank, too long or not plain text.
fn required<'a>(what: &str, value: &'a str, max_chars: usize) -> Result<&'a str, Refusal> {
    let value = value.trim();
    if value.is_empty() || value.chars().count() > max_chars || value.contains('\0') {
        return Err(Refusal::Invalid(format!("the {what} must be text of 1 to {max_chars} characters")));
    }
    Ok(value)
}
