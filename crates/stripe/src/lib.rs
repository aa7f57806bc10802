//! The client for Stripe's API.
