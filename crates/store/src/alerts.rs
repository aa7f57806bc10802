//! What has been told to whom, and the evidence that Stripe's webhooks are being refused.

use oncepaid_core::{AccountId, EventId};
use serde::Deserialize;
use sqlx::PgConnection;

use crate::Result;

#[derive(Clone, Debug, Deserialize)]
pub struct Raised {
    pub channel: String,
    pub cause: String,
    pub headline: String,
}

pub async fn raised(connection: &mut PgConnection) -> Result<Vec<Raised>> {
    rows!(connection, "select * from oncepaid.alerts")
}

pub async fn raise(connection: &mut PgConnection, channel: &str, cause: &str, headline: &str) -> Result<()> {
    execute!(
        connection,
        "insert into oncepaid.alerts values ($1, $2, $3) on conflict do nothing",
        channel,
        cause,
        headline
    )
}

pub async fn clear(connection: &mut PgConnection, channel: &str, cause: &str) -> Result<()> {
    execute!(connection, "delete from oncepaid.alerts where channel = $1 and cause = $2", channel, cause)
}

/// What a body with a bad signature claims to be.
#[derive(Clone, Debug, Deserialize)]
pub struct Refused {
    pub event_id: EventId,
    pub account: Option<AccountId>,
}

pub async fn note_refusal(connection: &mut PgConnection, refused: &Refused) -> Result<()> {
    execute!(
        connection,
        "insert into oncepaid.refused_webhook as noted (event_id, account) values ($1, $2) on conflict (only_row)
         do update set event_id = $1, account = $2, refused_at = now() where not noted.confirmed",
        &*refused.event_id,
        refused.account.as_deref(),
    )
}

pub async fn forget_refusal(connection: &mut PgConnection) -> Result<()> {
    execute!(connection, "delete from oncepaid.refused_webhook where only_row")
}

pub async fn unconfirmed_refusal(connection: &mut PgConnection) -> Result<Option<Refused>> {
    Ok(rows!(connection, "select event_id, account from oncepaid.refused_webhook where only_row and not confirmed")?
        .pop())
}

/// An event that we have is no evidence: anyone who has seen it could send it again. One that we lack stands for any
/// that has been refused since.
pub async fn judge_refusal(connection: &mut PgConnection, event_id: &str, is_at_stripe: bool) -> Result<()> {
    execute!(
        connection,
        "with verdict as (select $2 and (select true from oncepaid.event_log where id = $1) is null as is_real),
              confirmed as (update oncepaid.refused_webhook set confirmed = true from verdict where only_row and is_real)
         delete from oncepaid.refused_webhook using verdict where only_row and event_id = $1 and not is_real",
        event_id,
        is_at_stripe,
    )
}
