//! The rules of fulfilment, free of I/O.

mod job;
pub mod text;

pub use job::{Job, Kind, Lane, NewJob, Queue, Source, Subject};
