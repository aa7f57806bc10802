//! Stripe's webhook signature and event envelope.
