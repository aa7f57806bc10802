//! Which workers are alive.

use sqlx::PgConnection;

use crate::Result;

pub async fn heartbeat(connection: &mut PgConnection, id: i64, name: &str, version: &str) -> Result<()> {
    sqlx::query!(
        "insert into oncepaid.workers (id, name, version) values ($1, $2, $3)
         on conflict (id) do update set seen_at = now()",
        id,
        name,
        version,
    )
    .execute(connection)
    .await?;
    Ok(())
}

pub async fn leave(connection: &mut PgConnection, id: i64) -> Result<()> {
    sqlx::query!("delete from oncepaid.workers where id = $1", id).execute(connection).await?;
    Ok(())
}

/// Clears away what killed workers left: their own rows, and claims on subjects that have no job to take them over.
pub async fn forget_dead(connection: &mut PgConnection) -> Result<()> {
    sqlx::query!(
        "with workers as (delete from oncepaid.workers where seen_at < now() - interval '1 hour')
         delete from oncepaid.claims where expires_at < now() - interval '1 hour'",
    )
    .execute(connection)
    .await?;
    Ok(())
}
