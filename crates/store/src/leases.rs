//! Named leases, which let one worker in the fleet do a chore.

use std::time::Duration;

use sqlx::PgConnection;

use crate::Result;

/// Takes the lease if it is free, or moves its end if `token` has it. False if another holds it.
pub async fn hold(connection: &mut PgConnection, name: &str, token: i64, term: Duration) -> Result<bool> {
    let held = sqlx::query!(
        "insert into oncepaid.claims as lease (subject, token, expires_at)
         select $1, $2, now() + make_interval(secs => $3)
         -- Spares the lock, and so the write, of a conflict that would change nothing.
         where not exists (select from oncepaid.claims where subject = $1 and token <> $2 and expires_at > now())
         on conflict (subject) do update set token = excluded.token, expires_at = excluded.expires_at
         where lease.token = excluded.token or lease.expires_at <= now()",
        name,
        token,
        term.as_secs_f64(),
    );
    Ok(held.execute(connection).await?.rows_affected() == 1)
}
