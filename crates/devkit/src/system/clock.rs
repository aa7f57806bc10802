//! Moving a [`System`]'s time. The product reads it from one view, which this replaces, so no binary has a way to.

use std::time::Duration;

use super::System;
use crate::{PATIENCE, try_until};

impl System {
    /// Moves the clock on to a Unix time, at Stripe and in Postgres. It runs on from there.
    pub async fn move_clock_to(&self, time: i64) {
        self.stripe.advance(Duration::from_secs((time - self.stripe.now()).try_into().expect("a time to come")));
        let ahead = self.stripe.now() - std::time::UNIX_EPOCH.elapsed().expect("a clock after 1970").as_secs() as i64;
        let view = format!(
            "create or replace view oncepaid.clock as select now, floor(extract(epoch from now))::bigint as unix
             from (select statement_timestamp() + interval '{ahead} seconds' as now) moved"
        );
        self.db.execute(&view).await;
    }

    /// Waits until the workers have done all that is due by the clock, and are idle.
    pub async fn until_caught_up(&self) {
        let outstanding = "(select due_at from oncepaid.users union all select due_at from oncepaid.gifts
                            union all select review_at from oncepaid.subscription_records
                            union all select '-infinity' from oncepaid.jobs where run_at < now() + interval '5 seconds'
                           ) work where due_at <= (select now from oncepaid.clock)";
        if let Err(error) = try_until(PATIENCE, "nothing is due", async || self.db.count(outstanding).await == 0).await
        {
            panic!("{error}\njobs: {:#}", serde_json::Value::from(self.jobs().await));
        }
    }
}
