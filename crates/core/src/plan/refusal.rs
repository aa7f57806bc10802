//! Orders that will not be served: what an operator's dismissal does, and what that means to later plans.

use crate::Code;
use crate::order::{Order, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refused {
    Rejected,
    Dismissed,
}

impl Refused {
    pub fn of(status: Status, is_dismissed: bool) -> Option<Self> {
        match status {
            Status::Rejected => Some(Self::Rejected),
            Status::Skipped if is_dismissed => Some(Self::Dismissed),
            _ => None,
        }
    }
}

impl Order {
    /// Whether a later read could still give it its first grants.
    pub fn is_undecided(&self) -> bool {
        self.standing.is_none() && matches!(self.status, Status::Held | Status::AwaitingPayment)
    }

    /// It needs no more attention. One that is undecided is skipped, so that no later event fulfils it.
    pub fn dismiss(&mut self, note: &str) {
        if self.is_undecided() {
            self.set(Status::Skipped, Some(Code::Dismissed.because(note)));
        }
        self.dismissed = Some(note.to_owned());
        self.writes += 1;
    }

    /// Whether only a replay that names it may change it. The operator may have served it by hand.
    pub(super) fn is_left_alone(&self) -> bool {
        self.dismissed.is_some() && !self.was_served()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::order::Standing;

    #[test]
    fn a_dismissal_skips_only_what_could_still_be_granted() {
        for (status, standing, expected, refused) in [
            (Status::Held, None, Status::Skipped, Some(Refused::Dismissed)),
            (Status::AwaitingPayment, None, Status::Skipped, Some(Refused::Dismissed)),
            (Status::Held, Some(Standing::Active), Status::Held, None),
            (Status::Rejected, None, Status::Rejected, Some(Refused::Rejected)),
        ] {
            let mut order = Order { status, standing, imported: standing.is_some(), ..Order::default() };
            order.dismiss("why");
            assert_eq!((order.status, Refused::of(order.status, true)), (expected, refused), "{status}");
            assert_eq!(order.is_left_alone(), standing.is_none(), "{status}");
        }
    }
}
