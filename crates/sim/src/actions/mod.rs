//! What buyers, sellers and banks do to a Stripe account.

mod checkout;
mod credit_notes;
mod invoices;
mod plan_changes;
mod renewals;
mod reversals;
mod subscriptions;

pub use checkout::Sale;
pub use credit_notes::Repayment;
pub use plan_changes::Proration;

use crate::Sim;
use crate::events::Event;
use crate::records::{Index, Kind};
use crate::world::World;

const DAY: i64 = 24 * 60 * 60;

/// What an action did.
#[derive(Clone, Debug)]
pub struct Change {
    /// The object that it made or, if it made none, changed.
    pub id: String,
    /// Oldest first.
    pub events: Vec<Event>,
}

impl Sim {
    /// Runs an action at the present time and collects its events.
    fn act(&self, action: impl FnOnce(&mut World, i64) -> (Kind, Index)) -> Change {
        let mut world = self.shared.write();
        let (first, now) = (world.events.len(), world.now());
        let (kind, index) = action(&mut world, now);
        Change { id: world.id(kind, index), events: world.events_from(first) }
    }

    /// Runs an action on an existing object.
    fn act_on(&self, kind: Kind, id: &str, action: impl FnOnce(&mut World, Index, i64)) -> Change {
        self.act(|world, now| {
            let index = world.expect(kind, id);
            action(world, index, now);
            (kind, index)
        })
    }
}
