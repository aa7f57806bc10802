//! The fulfilment pipeline, its effects and the operator's actions.

pub mod operator;
