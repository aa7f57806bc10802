//! A subscription as recorded.

use serde::{Deserialize, Serialize};

use crate::Metadata;
use crate::order::{Access, Standing};

/// The fields are the columns of `oncepaid.subscriptions`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    pub id: String,
    pub account: Option<String>,
    pub customer_id: Option<String>,
    pub user_id: Option<String>,
    pub status: Option<String>,
    pub first_order_id: Option<String>,
    pub metadata: Metadata,
    pub adopted: bool,
    pub trial_granted: bool,
    pub access: Access,
    pub standing: Option<Standing>,
    pub reason_code: Option<String>,
    pub reason: Option<String>,
    pub held_under: Option<String>,
}

impl Subscription {
    /// Whether reading the Checkout Session that began it could add anything.
    pub fn knows_origin(&self) -> bool {
        self.first_order_id.is_some() && self.user_id.is_some()
    }
}
