//! `oncepaid-ingest` by itself: what it stores, what it refuses, and how it starts and stops.

mod connections;
mod limits;
mod outages;
mod settings;
mod webhooks;

use oncepaid_devkit::System;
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
