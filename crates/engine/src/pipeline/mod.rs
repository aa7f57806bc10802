//! The one way in which anything is granted: claim, observe, plan, apply.

mod amend;
mod apply;
mod events;
mod finish;
mod observe;
mod preview;
mod telling;
mod unit;

pub use amend::Amended;
pub use apply::{BRIEF, Writer};
pub use events::hook_jobs;
pub use finish::{Ended, Witness, finish, tell_attention};
pub use observe::Observer;
pub use preview::{Preview, preview};
pub use unit::{Step, Unit};
