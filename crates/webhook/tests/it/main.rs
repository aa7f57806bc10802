//! Examples and seeded fuzzing for the two parsers that face the internet.

mod envelope;
mod signature;

use proptest::test_runner::{Config, RngSeed};

/// `PROPTEST_CASES` makes a run longer.
fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
