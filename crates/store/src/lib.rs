//! All of the product's SQL: a module for each concept, whose functions run on the caller's connection.

pub mod api;
mod db;
pub mod deliveries;
mod error;
pub mod events;
pub mod installation;
pub mod jobs;
pub mod leases;
pub mod operator;
mod pooler;
pub mod pruning;
pub mod reconciling;

pub use db::{Db, Purpose, Transaction};
pub use error::{Error, Result};
pub use sqlx::PgConnection;
