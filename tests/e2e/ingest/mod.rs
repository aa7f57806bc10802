//! `oncepaid-ingest` by itself: what it stores, what it refuses, and how it starts and stops.

mod connections;
mod limits;
mod outages;
mod settings;
mod webhooks;

use oncepaid_devkit::{System, until};
use serde_json::json;
use sqlx::{Postgres, Transaction};

async fn ingest_only() -> System {
    System::builder().workers(0).start().await
}

/// An event that names no subject.
fn event(id: &str) -> String {
    json!({"id": id, "type": "customer.created"}).to_string()
}

/// Stalls every write of events until the transaction is dropped.
async fn stall_writes(system: &System) -> Transaction<'static, Postgres> {
    let mut transaction = system.db.pool.begin().await.unwrap();
    sqlx::raw_sql("lock oncepaid.event_log in share mode").execute(&mut *transaction).await.unwrap();
    transaction
}

async fn until_a_write_is_stalled(system: &System) {
    let stalled = "pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    until("a write is stalled", async || system.db.count(stalled).await > 0).await;
}
