//! Talking to the person or script at the terminal.

mod consent;
mod output;
mod text;
pub mod time;

pub use consent::Consent;
pub use output::Output;
pub use text::{Text, count};
