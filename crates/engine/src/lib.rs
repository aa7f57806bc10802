//! The fulfilment pipeline, its effects and the operator's actions.

pub mod chores;
pub mod effects;
pub mod operator;
pub mod reconcile;
