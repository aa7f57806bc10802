//! What can be simulated, as the command line takes it and the shop is sent it, and what comes back.

use oncepaid_core::account::UserGrants;
use oncepaid_core::order::Status;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, clap::Args, Serialize, Deserialize)]
pub struct Request {
    #[command(subcommand)]
    pub act: Act,
    /// Deliver each webhook this many times, all at once
    #[arg(long, global = true, value_name = "TIMES", num_args = 0..=1, require_equals = true, default_value_t = 1,
          default_missing_value = "5", value_parser = clap::value_parser!(u8).range(1..=100))]
    pub repeat: u8,
    /// Deliver the webhooks in a random order
    #[arg(long, global = true)]
    pub shuffle: bool,
}

impl From<Act> for Request {
    fn from(act: Act) -> Self {
        Self { act, repeat: 1, shuffle: false }
    }
}

#[derive(Clone, Debug, clap::Subcommand, Serialize, Deserialize)]
pub enum Act {
    /// Pay once for a product
    Buy(Purchase),
    /// Start a subscription to a product
    Subscribe {
        #[command(flatten)]
        purchase: Purchase,
        /// Begin with a free trial, which `renew` ends
        #[arg(long)]
        trial: bool,
    },
    /// Move the user's latest subscription to a product, and bill the difference at once
    Change {
        #[command(flatten)]
        choice: Choice,
        /// How much of a whole period passes first, in percent
        #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = clap::value_parser!(u8).range(0..100))]
        after: u8,
    },
    /// Pay for the next period, or pay the invoice that was declined
    Renew(Target),
    /// Have the card declined for the next period
    Decline(Target),
    /// Refund the latest payment
    Refund {
        #[command(flatten)]
        target: Target,
        /// How much of what is left of it
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u8).range(1..=100))]
        percent: u8,
    },
    /// Dispute the latest payment, or end its dispute
    Dispute {
        #[command(flatten)]
        target: Target,
        /// How it ends, for the seller
        #[arg(long, value_parser = ["won", "lost"])]
        outcome: Option<String>,
    },
    /// End a subscription
    Cancel {
        #[command(flatten)]
        target: Target,
        /// Let it run until `renew` would have renewed it
        #[arg(long)]
        at_period_end: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Interval {
    Month,
    Year,
}

#[derive(Clone, Debug, clap::Args, Serialize, Deserialize)]
pub struct Choice {
    /// The user, as your app knows them
    pub user: String,
    /// The product's name in the catalog
    pub product: String,
    /// [default: 1, or what the subscription has]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub quantity: Option<u16>,
    /// How often a subscription to it is billed [default: by its name and its `every`]
    #[arg(long)]
    pub interval: Option<Interval>,
}

#[derive(Clone, Debug, clap::Args, Serialize, Deserialize)]
pub struct Purchase {
    #[command(flatten)]
    pub choice: Choice,
    /// Metadata for the Checkout Session, as `credits_from` or a hook may need
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub metadata: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

#[derive(Clone, Debug, clap::Args, Serialize, Deserialize)]
pub struct Target {
    /// The user, as your app knows them
    pub user: String,
    /// Only a purchase of this product
    pub product: Option<String>,
}

impl Act {
    pub fn user(&self) -> &str {
        match self {
            Self::Buy(Purchase { choice, .. })
            | Self::Subscribe { purchase: Purchase { choice, .. }, .. }
            | Self::Change { choice, .. } => &choice.user,
            Self::Renew(target)
            | Self::Decline(target)
            | Self::Refund { target, .. }
            | Self::Dispute { target, .. }
            | Self::Cancel { target, .. } => &target.user,
        }
    }
}

/// It is also the command's JSON.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    /// The session, invoice, order or subscription that it was about.
    pub id: String,
    /// If that is an order.
    pub status: Option<Status>,
    pub reason: Option<String>,
    /// The types of Stripe's events, oldest first.
    pub events: Vec<String>,
    /// The webhooks that were answered with a 2xx.
    pub deliveries: usize,
    /// As the API gives it.
    pub user: UserGrants,
    /// What needs a person now, about this user or any other.
    pub attention: Vec<String>,
}
