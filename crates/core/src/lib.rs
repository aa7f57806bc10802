//! The rules of fulfilment, free of I/O.
//!
//! [`plan`] turns what Stripe says and what is recorded into [`Changes`]; [`Wallets`] applies those to users;
//! [`Outbox`] turns the result into hook calls and effects.

pub mod config;
pub mod effect;
pub mod facts;
mod job;
mod keys;
pub mod mode;
pub mod money;
pub mod notice;
pub mod order;
mod outbox;
mod outcome;
mod plan;
pub mod subscription;
pub mod text;
pub mod time;
pub mod wallet;

pub use config::Config;
pub use job::{Job, Kind, Lane, NewJob, Queue, Source, Subject};
pub use keys::Keys;
pub use outbox::{Outbox, StripeEvent};
pub use outcome::{Outcome, Reason};
pub use plan::{Changes, OrderChange, Recorded, Refused, Request, Rules, disputed, likely_user, plan};
pub use wallet::Wallets;

pub type Metadata = std::collections::BTreeMap<String, String>;
