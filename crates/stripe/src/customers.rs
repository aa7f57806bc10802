//! Customers, in whose metadata many apps keep their user.

use oncepaid_core::Metadata;
use oncepaid_core::facts::Buyer;
use serde::Deserialize;

use crate::wire::Expandable;
use crate::{Client, Result};

/// A deleted one has only its ID.
#[derive(Clone, Debug, Deserialize)]
pub struct Customer {
    pub id: String,
    email: Option<String>,
    pub metadata: Option<Metadata>,
}

/// As much of a buyer as their customer tells.
pub(crate) fn buyer(customer: Option<Expandable<Customer>>) -> Buyer {
    match customer {
        None => Buyer::default(),
        Some(Expandable::Id(id)) => Buyer { customer_id: Some(id.into()), ..Buyer::default() },
        Some(Expandable::Object(Customer { id, email, metadata })) => Buyer {
            customer_id: Some(id.into()),
            customer_metadata: Some(metadata.unwrap_or_default()),
            email,
            ..Buyer::default()
        },
    }
}

impl Client {
    pub async fn customer(&self, id: &str) -> Result<Customer> {
        self.get("v1/customers/{id}", id, &[]).await
    }
}
