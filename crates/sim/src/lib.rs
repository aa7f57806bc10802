//! A Stripe simulator for tests, benchmarks and the first run.
