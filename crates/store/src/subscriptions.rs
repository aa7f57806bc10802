//! Subscriptions as recorded.

use oncepaid_core::subscription::Subscription;
use sqlx::PgConnection;

use crate::Result;

pub async fn find(connection: &mut PgConnection, ids: &[&str]) -> Result<Vec<Subscription>> {
    rows!(connection, "select * from oncepaid.subscription_records where id = any($1)", ids as _)
}
