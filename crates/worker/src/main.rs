//! Fulfils the payments that ingest records.

fn main() {}
