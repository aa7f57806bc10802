//! The operator's command line and web console.

fn main() {}
