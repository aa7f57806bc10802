//! Finding, listing and dismissing subscriptions.

use chrono::{DateTime, Utc};
use oncepaid_core::subscription;
use oncepaid_core::time::Period;
use serde::Deserialize;
use sqlx::PgConnection;

use crate::Result;

#[derive(Clone, Debug, Deserialize, derive_more::Deref)]
pub struct Subscription {
    #[deref]
    #[serde(flatten)]
    pub record: subscription::Subscription,
    pub updated_at: DateTime<Utc>,
}

/// The subscriptions whose own ID, user or customer is among `names`.
pub async fn named(connection: &mut PgConnection, names: &[String], limit: i64) -> Result<Vec<Subscription>> {
    rows!(
        connection,
        "select * from oncepaid.subscription_records where id = any($1) or user_id = any($1) or customer_id = any($1)
         order by updated_at desc limit $2",
        names,
        limit,
    )
}

/// Which subscriptions to list. The period is of their last change.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub held: bool,
    pub reason_code: Option<String>,
    /// The price that the reason is about.
    pub cause: Option<String>,
    pub period: Period,
}

/// By ID.
pub async fn page(
    connection: &mut PgConnection,
    filter: &Filter,
    after: &str,
    limit: i64,
) -> Result<Vec<Subscription>> {
    rows!(
        connection,
        "select * from oncepaid.subscription_records
         where id > $5 and (not $1 or reason_code is not null) and ($2::text is null or reason_code = $2)
           and ($7::text is null or oncepaid.cause_of(reason_code, reason) = $7) and updated_at <@ tstzrange($3, $4)
         order by id limit $6",
        filter.held,
        filter.reason_code,
        filter.period.since,
        filter.period.until,
        after,
        limit,
        filter.cause,
    )
}

/// Those whose only claim to access is that one of `order_ids` began them.
pub async fn begun_by(connection: &mut PgConnection, order_ids: &[String]) -> Result<Vec<Subscription>> {
    rows!(
        connection,
        "select * from oncepaid.subscription_records where first_order_id = any($1) and adopted and not served",
        order_ids,
    )
}

/// Clears the holds until the next sync.
pub async fn dismiss(connection: &mut PgConnection, ids: &[String]) -> Result<()> {
    execute!(
        connection,
        "update oncepaid.subscription_records set reason_code = null, reason = null where id = any($1)",
        ids
    )
}
