//! The fleet's shared schedule of Stripe calls.

use std::time::Duration;

use sqlx::PgConnection;

use crate::Result;

/// The next `length` of the named budget's time.
#[derive(Clone, Copy)]
pub struct Booking<'a> {
    pub name: &'a str,
    pub length: Duration,
}

/// Gives how long it is until the booked time begins.
pub async fn book(connection: &mut PgConnection, Booking { name, length }: Booking<'_>) -> Result<Duration> {
    // A booking is worthless after a crash, so this one commit does not wait for the disk with the row locked.
    let booking = sqlx::query!(
        r#"select oncepaid.book_budget($1, $2) as "wait_secs!", set_config('synchronous_commit', 'off', true)"#,
        name,
        length.as_secs_f64(),
    );
    Ok(Duration::from_secs_f64(booking.fetch_one(connection).await?.wait_secs))
}
