//! Receives Stripe's webhooks and serves the app API.

fn main() {}
