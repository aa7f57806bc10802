//! The fulfilment pipeline, its effects, and reconcile.

pub mod budget;
pub mod effects;
pub mod lease;
mod memory;
pub mod pipeline;
pub mod reconcile;
pub mod settings;
