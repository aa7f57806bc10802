//! Subscriptions as recorded.

use oncepaid_core::subscription::Subscription;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::{Error, Result};

pub async fn find(connection: &mut PgConnection, id: &str) -> Result<Option<Subscription>> {
    let found = sqlx::query_scalar!(
        r#"select to_json(s) as "subscription!: Json<Subscription>" from oncepaid.subscriptions s where id = $1"#,
        id,
    );
    Ok(found.fetch_optional(connection).await?.map(|json| json.0))
}

/// The caller holds each one's claim. An import holds none, so this fails with [`Error::Conflict`] rather than undo
/// what one has just set.
pub async fn save(connection: &mut PgConnection, subscriptions: &[&Subscription]) -> Result<()> {
    if subscriptions.is_empty() {
        return Ok(());
    }
    let written = sqlx::query!(
        "insert into oncepaid.subscriptions as recorded (
             id, account, customer_id, user_id, status, first_order_id, metadata, adopted, trial_granted, access,
             standing, reason_code, reason, held_under)
         select id, account, customer_id, user_id, status, first_order_id, metadata, adopted, trial_granted, access,
                standing, reason_code, reason, held_under
         from json_populate_recordset(null::oncepaid.subscriptions, $1::text::json)
         on conflict (id) do update set
             account = excluded.account, customer_id = excluded.customer_id, user_id = excluded.user_id,
             status = excluded.status, first_order_id = excluded.first_order_id, metadata = excluded.metadata,
             adopted = excluded.adopted, trial_granted = excluded.trial_granted, access = excluded.access,
             standing = excluded.standing, reason_code = excluded.reason_code, reason = excluded.reason,
             held_under = excluded.held_under, updated_at = now()
         where not recorded.adopted
            or excluded.adopted and (recorded.user_id is null or recorded.user_id = excluded.user_id)",
        crate::json(&subscriptions),
    )
    .execute(connection)
    .await?;
    if written.rows_affected() == subscriptions.len() as u64 { Ok(()) } else { Err(Error::Conflict) }
}
