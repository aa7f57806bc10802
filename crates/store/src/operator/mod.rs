//! The queries behind the operator's commands and console.

pub mod import;
