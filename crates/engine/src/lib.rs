//! The fulfilment pipeline, its effects and the operator's actions.

pub mod effects;
pub mod operator;
