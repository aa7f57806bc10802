//! Subscriptions as recorded.

use oncepaid_core::subscription::Subscription;
use sqlx::PgConnection;

use crate::Result;

pub async fn find(connection: &mut PgConnection, id: &str) -> Result<Option<Subscription>> {
    Ok(rows!(connection, "select * from oncepaid.subscription_records where id = $1", id)?.pop())
}
