//! Talking to the person or script at the terminal.

mod consent;
mod findings;
mod ids;
mod listing;
mod output;
mod reasons;
mod text;
pub mod time;

pub use consent::Consent;
pub use ids::with_stdin;
pub use listing::Listing;
pub use output::Output;
pub use reasons::Reasons;
pub use text::{Text, count, counts, shown};
