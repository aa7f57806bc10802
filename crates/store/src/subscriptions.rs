//! Subscriptions as recorded.

use oncepaid_core::subscription::Subscription;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::Result;

pub async fn find(connection: &mut PgConnection, id: &str) -> Result<Option<Subscription>> {
    let found = sqlx::query_scalar!(
        r#"select to_json(s) as "subscription!: Json<Subscription>" from oncepaid.subscriptions s where id = $1"#,
        id,
    );
    Ok(found.fetch_optional(connection).await?.map(|json| json.0))
}
