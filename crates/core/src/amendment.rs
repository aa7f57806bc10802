//! An operator's change to what has been granted. It travels as a job, so that a worker makes it and tells the hooks.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::order::Order;
use crate::subscription::Subscription;
use crate::{Kind, Lane, NewJob, OrderId, Source, Subject, UserId};

#[derive(Clone, Debug, PartialEq)]
pub enum Amendment {
    /// Of an order, or of a subscription with all of its orders.
    Transfer {
        id: String,
        to: UserId,
    },
    Merge {
        from: UserId,
        into: UserId,
    },
    Revoke(OrderId),
    RevokeKey(String),
}

/// The records that an amendment is about, with the subscriptions of those orders.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Holdings {
    pub orders: Vec<Order>,
    pub subscriptions: Vec<Subscription>,
    pub now: DateTime<Utc>,
}

impl Amendment {
    pub fn job(&self) -> NewJob {
        let subject = match self {
            Self::Transfer { id, .. } => format!("transfer:{id}"),
            Self::Merge { from, .. } => format!("merge:{from}"),
            Self::Revoke(id) => format!("revoke:{id}"),
            Self::RevokeKey(key) => format!("revoke_key:{key}"),
        };
        let job = NewJob::new(Lane::Events, Subject::new(Kind::Amendment, &subject), Source::Named);
        NewJob { user_override: self.new_owner().cloned(), ..job }
    }

    /// From its job's subject and user.
    pub fn read(subject: &str, user: Option<UserId>) -> Option<Self> {
        Some(match subject.split_once(':')? {
            ("transfer", id) => Self::Transfer { id: id.into(), to: user? },
            ("merge", from) => Self::Merge { from: from.into(), into: user? },
            ("revoke", id) => Self::Revoke(id.into()),
            ("revoke_key", key) => Self::RevokeKey(key.into()),
            _ => return None,
        })
    }

    /// The order, subscription, user or key that it names.
    pub fn target(&self) -> &str {
        match self {
            Self::Transfer { id, .. } | Self::RevokeKey(id) => id,
            Self::Merge { from, .. } => from,
            Self::Revoke(id) => id,
        }
    }

    pub fn new_owner(&self) -> Option<&UserId> {
        let (Self::Transfer { to: owner, .. } | Self::Merge { into: owner, .. }) = self else { return None };
        Some(owner)
    }
}

impl Holdings {
    /// Those who have them, and who is to.
    pub fn users(&self, amendment: &Amendment) -> BTreeSet<UserId> {
        let owners = self.orders.iter().map(|it| &it.user_id).chain(self.subscriptions.iter().map(|it| &it.user_id));
        let former = if let Amendment::Merge { from, .. } = amendment { Some(from) } else { None };
        owners.flatten().chain(former).chain(amendment.new_owner()).cloned().collect()
    }

    /// Every subject under whose claim a worker could be planning for them.
    pub fn subjects(&self) -> Vec<String> {
        let of_subscriptions = self.subscriptions.iter().map(|subscription| &*subscription.id);
        self.orders.iter().flat_map(Order::names).chain(of_subscriptions).map(str::to_owned).collect()
    }
}
