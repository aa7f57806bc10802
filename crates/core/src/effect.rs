//! Effects outside Postgres, and their frozen payloads.

use serde::{Deserialize, Serialize};

use crate::notice::OrderData;
use crate::order::Deliverable;
use crate::{AccountId, ChargeId, CustomerId, OrderId};

pub const EMAIL_HOOK: &str = "email";
pub const REFUND_HOOK: &str = "refund";
pub const CUSTOMER_CREDIT_HOOK: &str = "customer_credit";
pub const RESERVED_HOOKS: [&str; 3] = [EMAIL_HOOK, REFUND_HOOK, CUSTOMER_CREDIT_HOOK];

names! {
    Transport {
        /// The payload is the request's body.
        Http,
        /// The payload is a [`Mail`].
        Email,
        /// The payload is a [`StripeWrite`].
        Stripe,
    }
}

/// The fields are the columns of `oncepaid.effects`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Effect {
    pub hook: String,
    pub stream: String,
    pub transport: Transport,
    pub key: String,
    pub r#type: String,
    pub order_id: Option<OrderId>,
    pub payload: String,
}

/// The type of the effect that carries a [`Recovery`].
pub const RECOVERY: &str = "keys.recovered";

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Mail {
    Receipt(Box<Receipt>),
    Recovery(Recovery),
}

/// The keys that an address has bought.
#[derive(Debug, Serialize, Deserialize)]
pub struct Recovery {
    pub to: Option<String>,
    pub keys: Vec<RecoveredKey>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RecoveredKey {
    pub key: String,
    pub description: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub to: Option<String>,
    pub order: OrderData,
    pub deliverables: Vec<Deliverable>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "write", rename_all = "snake_case")]
pub enum StripeWrite {
    /// Refunds whatever is left of the charge.
    Refund { account: Option<AccountId>, order_id: OrderId, charge: ChargeId },
    /// A positive amount is owed to the buyer, so Stripe is sent its negative.
    CustomerCredit {
        account: Option<AccountId>,
        order_id: OrderId,
        customer: Option<CustomerId>,
        currency: Option<String>,
        amount: i64,
        /// It takes back what an earlier order gave, and so reverses nothing of this one's.
        #[serde(default)]
        for_unused_time: bool,
    },
}
