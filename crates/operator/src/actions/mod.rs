//! What operators can do. Each is an [`Action`](crate::Action), named for its plan, with the request that leads to it.

pub mod adjust;
pub mod adopt;
pub mod amend;
pub mod announce;
pub mod deactivate;
pub mod dismiss;
pub mod erase;
pub mod give;
pub mod go_live;
pub mod import;
pub mod link;
pub mod reconcile;
pub mod redeliver;
pub mod replay;
