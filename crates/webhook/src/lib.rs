//! Stripe's webhook signature and event envelope.

mod envelope;
mod routing;
mod signature;

pub use envelope::{Envelope, EnvelopeError};
pub use routing::EVENT_TYPES;
pub use signature::{Signature, SignatureError, sign};
