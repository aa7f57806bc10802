//! What operators can do. Each is an [`Action`](crate::Action), named for its plan, with the request that leads to it.

pub mod adjust;
pub mod dismiss;
pub mod give;
pub mod go_live;
pub mod import;
pub mod reconcile;
pub mod redeliver;
pub mod replay;
