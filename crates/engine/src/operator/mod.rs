//! What the operator's commands and console do.

pub mod import;
