//! The rules of fulfilment, free of I/O.
//!
//! [`plan`] turns what Stripe says and what is recorded into [`Changes`]; [`Wallets`] applies those to users;
//! [`Outbox`] turns the result into hook calls and effects.

#[macro_use]
mod names;

pub mod account;
mod amendment;
pub mod config;
pub mod effect;
pub mod erasure;
pub mod facts;
mod ids;
mod job;
mod keys;
pub mod license;
pub mod mode;
pub mod money;
pub mod notice;
pub mod order;
mod outbox;
mod outcome;
mod plan;
pub mod progress;
mod reason;
pub mod statuses;
pub mod subscription;
pub mod text;
pub mod time;
pub mod wallet;

pub use amendment::{Amendment, Holdings};
pub use config::Config;
pub use ids::*;
pub use job::{Job, Kind, Lane, NewJob, Queue, Source, Subject, USER_PREFIX};
pub use keys::Keys;
pub use outbox::{Outbox, StripeEvent};
pub use outcome::Outcome;
pub use plan::{Changes, OrderChange, Recorded, Refused, Request, Rules, amend, disputed, likely_user, plan};
pub use reason::{Code, Reason, Recourse};
pub use wallet::Wallets;

pub type Metadata = std::collections::BTreeMap<String, String>;
pub type Limits = std::collections::BTreeMap<String, i64>;
