//! A seller's own catalog on a simulated Stripe: what `oncepaid dev` serves, and `oncepaid simulate` asks for.

mod catalog;
pub mod confine;
mod counter;
mod request;
mod shop;

pub use counter::{Counter, ask};
pub use request::{Act, Choice, Interval, Purchase, Report, Request, Target};
pub use shop::Shop;

/// A request that makes no sense for what the user has. Nothing was simulated.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);
