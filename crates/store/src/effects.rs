//! Staging effects, in the transaction that causes them.

use oncepaid_core::effect::Effect;
use sqlx::PgConnection;

use crate::Result;

/// The caller holds the claim or the row lock of each stream's subject, so IDs rise in the order of commit.
pub async fn stage(connection: &mut PgConnection, effects: &[Effect]) -> Result<()> {
    if effects.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "insert into oncepaid.effects (hook, stream, transport, key, type, order_id, payload)
         select hook, stream, transport, key, type, order_id, payload
         from json_populate_recordset(null::oncepaid.effects, $1::text::json)
         on conflict (key) do nothing",
        crate::json(&effects),
    )
    .execute(connection)
    .await?;
    Ok(())
}
