//! Licence keys as buyers' machines see them, and their devices.

use oncepaid_core::license::KeyState;
use sqlx::PgConnection;

use crate::Result;

/// Finds a key as given, or else as if it had been typed in the other case.
pub async fn find(connection: &mut PgConnection, key: &str, device: Option<&str>) -> Result<Option<KeyState>> {
    Ok(rows!(
        connection,
        "select key, status, entitlements, activations, updates_until, expires_at, (select unix from oncepaid.clock) as now,
                (select true from oncepaid.devices where key = k.key and device = $4) is true as is_on_device
         from oncepaid.license_keys k where key in ($1, $2, $3) order by key <> $1 limit 1",
        key,
        key.to_ascii_uppercase(),
        key.to_ascii_lowercase(),
        device,
    )?
    .pop())
}

/// Gives whether the device is on record now, which it is not if `most` others are.
pub async fn activate(
    transaction: &mut PgConnection,
    key: &str,
    device: &str,
    label: Option<&str>,
    most: u32,
) -> Result<bool> {
    // In a statement of its own, so that the next counts what the lock's last holder added.
    execute!(&mut *transaction, "select from pg_advisory_xact_lock(hashtext('oncepaid.devices'), hashtext($1))", key)?;
    let recorded = sqlx::query!(
        "insert into oncepaid.devices as known (key, device, label)
         select $1, $2, $3 where (select count(*) from oncepaid.devices where key = $1) < $4
                              or exists(select from oncepaid.devices where key = $1 and device = $2)
         on conflict (key, device) do update set label = coalesce($3, known.label)",
        key,
        device,
        label,
        i64::from(most),
    );
    Ok(recorded.execute(transaction).await?.rows_affected() > 0)
}

/// Gives how many of the devices were on record.
pub async fn deactivate(connection: &mut PgConnection, key: &str, devices: &[String]) -> Result<u64> {
    let freeing = sqlx::query!("delete from oncepaid.devices where key = $1 and device = any($2)", key, devices);
    Ok(freeing.execute(connection).await?.rows_affected())
}
