//! Periodic work that one worker does for the whole fleet. Each function returns at once unless its chore is due.

mod lease;
mod pruning;
mod reconciling;

pub use pruning::prune_if_due;
pub use reconciling::reconcile_if_due;
