//! The client for Stripe's API. It gives out [`oncepaid_core::facts`]; Stripe's wire types stay inside.

mod client;
mod credit_notes;
mod customers;
mod error;
mod invoices;
mod list;
pub mod listings;
mod overview;
mod payments;
mod refusals;
mod rehearsal;
mod reversals;
mod sessions;
mod subscriptions;
pub mod survey;
pub mod windows;
mod wire;
mod writes;

pub use client::{API_VERSION, Client, Gate, Query};
pub use credit_notes::CreditNote;
pub use customers::Customer;
pub use error::{Error, Result};
pub use invoices::Invoice;
pub use list::List;
pub use overview::{Glance, Hints, WebhookEndpoint};
pub use writes::{Stamp, Written};
