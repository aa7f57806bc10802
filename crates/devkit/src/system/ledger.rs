//! What a [`System`] has granted, read through the public views.

use serde_json::Value;

use super::System;
use crate::{PATIENCE, quote, try_until, until};

impl System {
    /// The order's row in `oncepaid.orders`, or null.
    pub async fn order(&self, id: &str) -> Value {
        self.db.value(&format!("select o from oncepaid.orders o where id = {}", quote(id))).await
    }

    /// Waits until the order has `status`, and returns its row.
    pub async fn wait_for_status(&self, id: &str, status: &str) -> Value {
        let mut order = Value::Null;
        let what = format!("{id} is {status}");
        let waited = try_until(PATIENCE, &what, async || {
            order = self.order(id).await;
            order["status"] == status
        });
        if let Err(error) = waited.await {
            panic!("{error}\nthe order: {order:#}\njobs: {:#}", Value::from(self.jobs().await));
        }
        order
    }

    /// The user's credits; 0 for an unknown user.
    pub async fn balance(&self, user_id: &str) -> i64 {
        let query = format!("select balance from oncepaid.credit_balances where user_id = {}", quote(user_id));
        self.db.value(&query).await.as_i64().unwrap_or(0)
    }

    /// The user's live entitlements, sorted.
    pub async fn entitlements(&self, user_id: &str) -> Vec<String> {
        let query =
            format!("select entitlement from oncepaid.entitlements where user_id = {} order by 1", quote(user_id));
        serde_json::from_value(self.db.column(&query).await.into()).expect("names")
    }

    /// The amounts of the order's credit entries, oldest first.
    pub async fn credit_entries(&self, order_id: &str) -> Vec<i64> {
        let query =
            format!("select amount from oncepaid.credit_entries where order_id = {} order by id", quote(order_id));
        serde_json::from_value(self.db.column(&query).await.into()).expect("amounts")
    }

    /// The first unfinished jobs, for a failure's message.
    pub async fn jobs(&self) -> Vec<Value> {
        self.db.rows("select * from oncepaid.jobs order by id limit 10").await
    }

    /// Waits for a job that meets an SQL condition, and returns its row.
    pub async fn wait_for_job(&self, condition: &str) -> Value {
        let (query, mut job) = (format!("select j from oncepaid.jobs j where {condition}"), Value::Null);
        let waited = try_until(PATIENCE, &query, async || {
            job = self.db.value(&query).await;
            !job.is_null()
        });
        if let Err(error) = waited.await {
            panic!("{error}\njobs: {:#}", Value::from(self.jobs().await));
        }
        job
    }

    /// Makes a failing subject's failures four days old, and waits until its jobs are held.
    pub async fn fail_for_days(&self, subject: &str) {
        let unheld = format!("subject = {} and run_at is not null", quote(subject));
        let age = format!(
            "update oncepaid.jobs set failing_since = now() - interval '4 days', run_at = now()
             where {unheld} and failures > 0 and failing_since > now() - interval '1 day'"
        );
        until(&format!("{subject} is held"), async || {
            self.db.execute(&age).await;
            self.db.count(&format!("oncepaid.jobs where {unheld}")).await == 0
        })
        .await;
    }

    /// Waits until no job is running or due within five seconds. Held jobs and slow schedules do not count.
    pub async fn until_idle(&self) {
        let is_idle = async || self.db.count("oncepaid.jobs where run_at < now() + interval '5 seconds'").await == 0;
        if let Err(error) = try_until(PATIENCE, "no job is due", is_idle).await {
            panic!("{error}\njobs: {:#}", Value::from(self.jobs().await));
        }
    }
}
