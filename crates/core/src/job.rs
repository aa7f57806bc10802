//! Jobs: what they are about, why they exist and where they wait.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{AccountId, EventId, InvoiceId, SubscriptionId, UserId};

/// Keeps a user's claim apart from any other, whatever their ID.
pub const USER_PREFIX: &str = "user:";

/// Where a job waits. Each lane has its own runner, so a backlog in one does not hold up another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(into = "String", try_from = "String")]
#[strum(serialize_all = "snake_case")]
pub enum Lane {
    /// A buyer is waiting for a session that a webhook has named.
    Buyer,
    /// A buyer is waiting for a session that may not exist.
    Probe,
    /// Checkout Sessions whose creation time is known, so that a backlog can be read from Stripe's list.
    Sessions,
    /// Later invoices of subscriptions, whose backlog can be listed too.
    Invoices,
    /// Changes of subscriptions, and the listed ones of an import.
    Subscriptions,
    Payments,
    /// Events that need no read from Stripe.
    Events,
    /// Replays, reconciliation and rechecks, behind live work.
    Backfill,
    /// Users for whom something is due: an expiry, a free month, the end of a hold. None needs Stripe.
    Clock,
    /// One hook's deliveries.
    #[strum(to_string = "effect:{0}")]
    Effect(String),
}

/// The RabbitMQ queue that announces a lane's jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Queue {
    Buyer,
    Payments,
    Effects,
}

impl Queue {
    pub const ALL: [Self; 3] = [Self::Buyer, Self::Payments, Self::Effects];
}

impl Lane {
    /// The lanes that exist whatever the configuration.
    pub const FIXED: [Self; 9] = [
        Self::Buyer,
        Self::Probe,
        Self::Sessions,
        Self::Invoices,
        Self::Subscriptions,
        Self::Payments,
        Self::Events,
        Self::Backfill,
        Self::Clock,
    ];

    /// Those in which a job may be a buyer's new payment.
    pub const PAYING: [Self; 4] = [Self::Buyer, Self::Sessions, Self::Invoices, Self::Payments];

    /// Those whose backlog can be read from one of Stripe's lists.
    pub const LISTED: [Self; 3] = [Self::Sessions, Self::Invoices, Self::Subscriptions];

    pub fn queue(&self) -> Queue {
        match self {
            Self::Buyer | Self::Probe => Queue::Buyer,
            Self::Effect(_) => Queue::Effects,
            _ => Queue::Payments,
        }
    }
}

impl From<Lane> for String {
    fn from(lane: Lane) -> Self {
        lane.to_string()
    }
}

impl TryFrom<String> for Lane {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if let Some(hook) = name.strip_prefix("effect:") {
            return Ok(Self::Effect(hook.to_owned()));
        }
        Self::FIXED
            .into_iter()
            .find(|lane| lane.to_string() == name)
            .ok_or_else(|| format!("no lane is named {name:?}"))
    }
}

names! {
    /// What a subject is. It is stored beside the ID, which is opaque.
    #[derive(Default)]
    Kind {
        #[default]
        Session,
        Invoice,
        Subscription,
        /// An order with no payment.
        Gift,
        /// An order that stands for one imported licence key.
        License,
        /// Its subject is [`USER_PREFIX`] and the ID.
        User,
        /// An operator's change to what has been granted.
        Amendment,
        /// It is an order only if it leads to no session or invoice.
        PaymentIntent,
        // These four only lead to an order.
        Charge,
        Refund,
        Dispute,
        CreditNote,
        /// An event, for the `stripe:<type>` hooks.
        Event,
        /// One hook's effects about one subject, delivered in order.
        Stream,
        /// Another version's.
        #[serde(other)]
        Unknown,
    }
}

impl Kind {
    /// What an ID that a person typed would be at Stripe. Nothing else goes by an ID's prefix.
    pub fn of_typed(id: &str) -> Option<Self> {
        let (prefix, rest) = id.split_once('_')?;
        if rest.is_empty() || id.len() > 255 || id.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return None;
        }
        Some(match prefix {
            "cs" => Self::Session,
            "in" => Self::Invoice,
            "sub" => Self::Subscription,
            "pi" => Self::PaymentIntent,
            "ch" | "py" => Self::Charge,
            "re" | "pyr" => Self::Refund,
            "dp" | "du" => Self::Dispute,
            "cn" => Self::CreditNote,
            "evt" => Self::Event,
            _ => return None,
        })
    }

    pub fn is_order(self) -> bool {
        matches!(self, Self::Session | Self::Invoice | Self::Gift)
    }

    pub fn is_reversal(self) -> bool {
        matches!(self, Self::Refund | Self::Dispute | Self::CreditNote)
    }

    /// Whether it only carries news, and so changes no grant.
    pub fn is_notice(self) -> bool {
        matches!(self, Self::Event | Self::Stream)
    }
}

/// What gets claimed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub kind: Kind,
    #[serde(rename = "subject")]
    pub id: String,
}

impl Subject {
    pub fn new(kind: Kind, id: &str) -> Self {
        Self { kind, id: id.to_owned() }
    }
}

names! {
    /// Why a job exists. It decides what becomes of an order paid before the cutover.
    Source {
        Webhook,
        Buyer,
        /// A refund, a dispute or a credit note.
        Reversal,
        /// A replay by selector.
        Replay,
        /// A replay that names the order.
        Named,
        /// A reconcile that an operator ran.
        Reconcile,
        /// The scheduled reconcile.
        Scheduled,
        /// Work that oncepaid gave itself: a recheck, a delivery, a retry under a new catalog.
        FollowUp,
        /// Another version's.
        #[serde(other)]
        Unknown,
    }
}

/// A job to store. The field names are the columns of `oncepaid.jobs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewJob {
    pub lane: Lane,
    #[serde(flatten)]
    pub subject: Subject,
    pub source: Source,
    /// The Connect account or organisation context to read the subject as.
    pub account: Option<AccountId>,
    pub livemode: Option<bool>,
    pub event_id: Option<EventId>,
    pub event_type: Option<String>,
    pub event_created: Option<i64>,
    /// When the subject was created: a hint for finding it in a list, never a fact about it.
    pub subject_created: Option<i64>,
    /// Hints too, so that all of a subscription's order can be read at once.
    pub subscription_id: Option<SubscriptionId>,
    pub invoice_id: Option<InvoiceId>,
    /// The user that an operator gave.
    pub user_override: Option<UserId>,
    /// The hook that is to be told of the subject, changed or not.
    pub announce_to: Option<String>,
    /// Seconds until it is due.
    #[serde(default)]
    pub delay_secs: f64,
}

impl NewJob {
    pub fn new(lane: Lane, subject: Subject, source: Source) -> Self {
        Self {
            lane,
            subject,
            source,
            account: None,
            livemode: None,
            event_id: None,
            event_type: None,
            event_created: None,
            subject_created: None,
            subscription_id: None,
            invoice_id: None,
            user_override: None,
            announce_to: None,
            delay_secs: 0.0,
        }
    }

    /// A read behind live work.
    pub fn backfill(subject: Subject, source: Source, account: Option<AccountId>, livemode: Option<bool>) -> Self {
        Self { account, livemode, ..Self::new(Lane::Backfill, subject, source) }
    }

    /// The job that delivers a stream's pending effects.
    pub fn deliver(hook: &str, stream: &str) -> Self {
        Self::new(Lane::Effect(hook.to_owned()), Subject::new(Kind::Stream, stream), Source::FollowUp)
    }
}

/// A stored job.
#[derive(Clone, Debug, Deserialize)]
pub struct Job {
    pub id: i64,
    pub failures: i32,
    /// Whether a worker has put it back before.
    pub tried: bool,
    #[serde(flatten)]
    pub spec: NewJob,
}
