//! All of the product's SQL: a module for each concept, whose functions run on the caller's connection.

pub mod api;
pub mod budget;
mod bundles;
pub mod claims;
mod db;
pub mod deliveries;
mod error;
pub mod events;
pub mod fleet;
pub mod holds;
pub mod hooks;
pub mod installation;
pub mod jobs;
pub mod operator;
pub mod orders;
mod pool;
mod pooler;
pub mod pruning;
pub mod reconciling;
pub mod subscriptions;
pub mod wallets;
pub mod writing;

pub use db::{Db, Purpose};
pub use error::{Error, Result};
pub use sqlx::PgConnection;

/// Rows for `jsonb_populate_recordset`, whose field names are the table's columns.
fn json(rows: &impl serde::Serialize) -> String {
    serde_json::to_string(rows).expect("rows have string keys")
}

/// One field of each row, for `unnest`.
fn column<'a, Row, Field>(rows: &'a [Row], field: impl Fn(&'a Row) -> Field) -> Vec<Field> {
    rows.iter().map(field).collect()
}
