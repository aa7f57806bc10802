//! All of the product's SQL: a module for each concept, whose functions run on the caller's connection.

#[macro_use]
mod rows;

pub mod accounts;
mod address;
pub mod alerts;
pub mod amendments;
pub mod api;
pub mod budget;
mod bundles;
pub mod claims;
mod db;
pub mod deliveries;
pub mod due;
pub mod erased;
mod error;
pub mod events;
pub mod fleet;
pub mod holds;
pub mod hooks;
pub mod installation;
pub mod jobs;
pub mod licenses;
pub mod operator;
pub mod orders;
pub mod pages;
mod pool;
mod pooler;
pub mod pruning;
pub mod reconciling;
pub mod simulation;
pub mod subscriptions;
pub mod verdict;
pub mod wakeups;
pub mod wallets;
pub mod writing;

pub use db::{Db, Purpose};
pub use error::{Error, Objection, Result};
pub use sqlx::PgConnection;
