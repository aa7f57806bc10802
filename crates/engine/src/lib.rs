//! The fulfilment pipeline, its effects and the operator's actions.

mod budget;
pub mod chores;
pub mod effects;
mod lease;
mod metrics;
pub mod operator;
mod pipeline;
pub mod reconcile;
pub mod settings;
pub mod worker;

pub use metrics::Metrics;
pub use pipeline::{Preview, preview};
