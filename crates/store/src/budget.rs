//! The fleet's shared schedule of Stripe calls.

use std::time::Duration;

use sqlx::PgConnection;

use crate::Result;

/// Books the next `length` of the named budget's time, and gives how long it is until that begins.
pub async fn reserve(connection: &mut PgConnection, name: &str, length: Duration) -> Result<Duration> {
    // A booking is worthless after a crash, so this one commit does not wait for the disk with the row locked.
    // The upper bound lets the fleet recover when the clock steps back.
    let booked = sqlx::query!(
        r#"insert into oncepaid.budgets as budget values ($1, clock_timestamp() + make_interval(secs => $2))
           on conflict (name) do update
               set next_at = least(greatest(budget.next_at, clock_timestamp()), clock_timestamp() + interval '1 minute')
                             + make_interval(secs => $2)
           returning extract(epoch from next_at - clock_timestamp())::float8 - $2 as "wait_secs!",
                     set_config('synchronous_commit', 'off', true)"#,
        name,
        length.as_secs_f64(),
    )
    .fetch_one(connection)
    .await?;
    Ok(Duration::try_from_secs_f64(booked.wait_secs).unwrap_or_default())
}
