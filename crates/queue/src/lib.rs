//! Job dispatch over RabbitMQ.
//!
//! A message only points at job rows, and workers also sweep Postgres. Losing or repeating a message is therefore
//! harmless, and nothing here retries one.

mod broker;
mod consumer;
mod message;
mod publisher;

pub use broker::Broker;
pub use publisher::{Offer, Publisher};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("AMQP_URL is not valid ({0}); write it as amqp://user:password@host:5672/%2f")]
    Url(String),
    #[error("ONCEPAID_QUEUE_PREFIX must be 1 to 100 letters, digits, dots, - or _, and RabbitMQ reserves `amq`")]
    Prefix,
    #[error("RabbitMQ at AMQP_URL: {0}")]
    Amqp(lapin::Error),
    #[error("RabbitMQ at AMQP_URL did not answer in time; check the network and its memory and disk alarms")]
    Timeout,
    #[error("RabbitMQ did not take the message; its queue was deleted, or a policy rejects it")]
    Refused,
    #[error("RabbitMQ ended the subscription; its queue was deleted, or the connection closed")]
    Unsubscribed,
}

// Not a source: lapin's message already holds its own causes.
impl From<lapin::Error> for Error {
    fn from(error: lapin::Error) -> Self {
        Self::Amqp(error)
    }
}
