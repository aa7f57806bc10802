//! What must hold of a wallet after any series of moves.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::order::{AllowanceTerms, Terms, UnusedTime};

const USER: &str = "ann";

#[derive(Clone, Debug)]
enum Step {
    Pack(i64),
    Allowance(i64),
    Spend(i64),
    UnusedTime(i64),
    /// Takes back an order, or restores it if it is taken back.
    Reverse(usize),
    Lapse,
}

#[derive(Default)]
struct Story {
    wallets: Wallets,
    /// Each order's credits, and whether they are taken back.
    orders: Vec<(i64, bool)>,
    spent: i64,
}

fn origin(order: usize) -> Origin {
    Origin { order_id: order.to_string().into(), subscription_id: Some("sub".into()) }
}

impl Story {
    fn of(steps: &[Step]) -> Self {
        let mut story = Self::default();
        steps.iter().for_each(|step| story.take(step));
        story
    }

    fn wallet(&mut self) -> &mut Wallet {
        self.wallets.users.entry(USER.into()).or_default()
    }

    fn act(&mut self, action: Action) {
        self.wallets.apply(&[Move { user_id: USER.into(), action }], None, DateTime::UNIX_EPOCH);
    }

    fn grant(&mut self, terms: Terms) {
        self.orders.push((terms.credits, false));
        self.act(Action::Grant { origin: origin(self.orders.len() - 1), terms: Box::new(terms), withheld: 0 });
    }

    fn take(&mut self, step: &Step) {
        let period_start = self.orders.len() as i64;
        match *step {
            Step::Pack(credits) => self.grant(Terms { credits, ..Terms::default() }),
            Step::Allowance(credits) => {
                let allowance = AllowanceTerms { credits, item_id: None, period_start, period_end: period_start + 1 };
                self.grant(Terms { credits, allowances: vec![allowance], ..Terms::default() });
            }
            Step::Spend(wanted) => {
                // Whichever lots a spend takes, the rules must hold.
                let wallet = self.wallet();
                let Some(lot) = wallet.lots.iter_mut().find(|lot| lot.remaining > 0) else { return };
                let spent = wanted.min(lot.remaining);
                (lot.remaining, wallet.balance) = (lot.remaining - spent, wallet.balance - spent);
                self.spent += spent;
            }
            Step::UnusedTime(credits) => {
                let unused = UnusedTime { credits, from: period_start - 1 };
                self.act(Action::Reclaim { origin: origin(usize::MAX), unused });
            }
            Step::Reverse(order) => {
                let Some((credits, is_taken)) = self.orders.get_mut(order) else { return };
                *is_taken = !*is_taken;
                let (origin, credits) = (origin(order), *credits);
                self.act(match self.orders[order].1 {
                    true => Action::TakeBack { origin, credits },
                    false => Action::Restore { origin, credits, withheld: credits },
                });
            }
            Step::Lapse => self.act(Action::Lapse(Lapse {
                subscription_id: "sub".into(),
                by_item: BTreeMap::new(),
                otherwise: i64::MAX,
                spares_withheld: false,
            })),
        }
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let credits = || 1..100i64;
    let step = prop_oneof![
        credits().prop_map(Step::Pack),
        credits().prop_map(Step::Allowance),
        credits().prop_map(Step::Spend),
        credits().prop_map(Step::UnusedTime),
        (0..4usize).prop_map(Step::Reverse),
        Just(Step::Lapse),
    ];
    prop::collection::vec(step, 0..25)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_ledger_and_the_lots_each_add_up_to_the_balance(steps in steps()) {
        let mut story = Story::of(&steps);
        let posted: i64 = story.wallets.entries.iter().map(|entry| entry.amount).sum();
        let (spent, wallet) = (story.spent, story.wallet());
        prop_assert_eq!(posted - spent, wallet.balance);
        prop_assert_eq!(wallet.lots.iter().map(|lot| lot.remaining).sum::<i64>(), wallet.balance.max(0));
        prop_assert!(wallet.lots.iter().all(|lot| lot.remaining >= 0 && !(lot.ended && lot.remaining > 0)));
    }

    #[test]
    fn every_credit_that_stands_is_in_the_balance_spent_or_expired(steps in steps()) {
        let mut story = Story::of(&steps);
        let bought: i64 = story.orders.iter().filter(|(_, is_taken)| !is_taken).map(|(credits, _)| credits).sum();
        let given_back: i64 = steps.iter().map(|step| if let Step::UnusedTime(credits) = step { *credits } else { 0 }).sum();
        let (spent, wallet) = (story.spent, story.wallet());
        let expired: i64 = wallet.lots.iter().map(|lot| lot.expired).sum();
        prop_assert_eq!(bought - given_back, wallet.balance + spent + expired);
    }

    #[test]
    fn a_reversal_that_is_undone_at_once_leaves_the_balance(steps in steps(), order in 0..4usize) {
        let mut story = Story::of(&steps);
        prop_assume!(story.orders.get(order).is_none_or(|(_, is_taken)| !is_taken));
        let before = story.wallet().balance;
        [Step::Reverse(order), Step::Reverse(order)].iter().for_each(|step| story.take(step));
        prop_assert_eq!(story.wallet().balance, before);
    }

    #[test]
    fn expiry_takes_nothing_from_a_pack_and_makes_no_debt(steps in steps()) {
        let mut story = Story::of(&steps);
        story.take(&Step::Pack(10_000));
        let bought = story.wallet().lots.last().unwrap().remaining;
        story.take(&Step::Lapse);
        prop_assert!(story.wallet().balance >= bought);
    }

    #[test]
    fn writing_off_every_order_leaves_nothing_and_no_debt(steps in steps()) {
        let steps: Vec<_> = steps.into_iter().filter(|step| !matches!(step, Step::UnusedTime(_))).collect();
        let mut story = Story::of(&steps);
        for (order, (credits, is_taken)) in story.orders.clone().into_iter().enumerate() {
            story.act(Action::WriteOff { origin: origin(order), withheld: if is_taken { credits } else { 0 } });
        }
        prop_assert_eq!(story.wallet().balance, 0);
    }
}
