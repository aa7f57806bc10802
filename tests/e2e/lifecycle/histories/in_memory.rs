//! The real `plan` and `Wallets`, with maps in place of Postgres.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use oncepaid_core::facts::Facts;
use oncepaid_core::order::{License, Order, Standing};
use oncepaid_core::subscription::Subscription;
use oncepaid_core::{Config, Keys, Recorded, Request, Rules, Wallets, plan};
use oncepaid_sim::{Event, Sim};
use oncepaid_webhook::EVENT_TYPES;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::facts::{observe, subject_of};

pub fn rules(config: &str) -> Rules {
    Rules { config: Config::parse(config).unwrap(), keys: Keys::new(b"secret"), digest: String::new() }
}

pub struct InMemory<'a> {
    rules: &'a Rules,
    stripe: &'a Sim,
    now: DateTime<Utc>,
    network: StdRng,
    in_flight: Vec<Event>,
    subjects: HashMap<String, Option<String>>,
    orders: HashMap<String, Order>,
    subscriptions: HashMap<String, Subscription>,
    licenses: HashMap<String, License>,
    notices: HashMap<String, Vec<String>>,
    wallets: Wallets,
    /// Each user's entitlements according to `user.changed`.
    profiles: HashMap<String, Vec<String>>,
}

impl<'a> InMemory<'a> {
    pub fn new(rules: &'a Rules, stripe: &'a Sim, seed: u64) -> Self {
        Self {
            rules,
            stripe,
            now: Utc::now(),
            network: StdRng::seed_from_u64(!seed),
            in_flight: Vec::new(),
            subjects: HashMap::new(),
            orders: HashMap::new(),
            subscriptions: HashMap::new(),
            licenses: HashMap::new(),
            notices: HashMap::new(),
            wallets: Wallets::default(),
            profiles: HashMap::new(),
        }
    }

    /// Moves the clock, and reads the subscriptions that asked to be read by then.
    pub fn wait_until(&mut self, time: i64) {
        self.now = DateTime::from_timestamp(time, 0).unwrap();
        let due = self.subscriptions.values().filter(|it| it.review_at.is_some_and(|at| at <= self.now));
        for id in Vec::from_iter(due.map(|it| it.id.clone())) {
            self.sync(&observe(self.stripe, &id), &Request::default());
        }
    }

    /// Delivers Stripe's events, shuffled and repeated. Mostly some stay behind. Gives whether all have arrived.
    pub fn deliver(&mut self, everything: bool) -> bool {
        for event in self.stripe.take_events().into_iter().filter(|event| EVENT_TYPES.contains(&event.kind.as_str())) {
            self.in_flight.extend(std::iter::repeat_n(event, 1 + usize::from(self.network.random_bool(0.2))));
        }
        self.in_flight.shuffle(&mut self.network);
        let late = if everything || self.network.random_bool(0.15) { 0 } else { self.network.random_range(0..8) };
        let arriving = self.in_flight.split_off(late.min(self.in_flight.len()));
        self.receive(&arriving);
        self.in_flight.is_empty()
    }

    /// Syncs the subject of each event. Stripe does not change meanwhile, so each subject is read once.
    fn receive(&mut self, events: &[Event]) {
        let mut read = HashMap::new();
        for event in events {
            let object = event.object_id.clone().expect("an event about an object");
            let subject = self.subjects.entry(object).or_insert_with_key(|id| subject_of(self.stripe, id));
            let Some(subject) = subject.clone() else { continue };
            let facts = read.entry(subject).or_insert_with_key(|id| observe(self.stripe, id));
            let direct = !["charge.", "refund.", "credit_note."].iter().any(|kind| event.kind.starts_with(kind));
            self.sync(facts, &Request { direct, ..Request::default() });
        }
    }

    fn sync(&mut self, facts: &Facts, request: &Request) {
        let recorded = Recorded {
            order: facts.order_id().and_then(|id| self.orders.get(id)).cloned(),
            subscription: facts.subscription.as_ref().and_then(|it| self.subscriptions.get(&*it.id)).cloned(),
            now: self.now,
            ..Recorded::default()
        };
        let changes = plan(facts, &recorded, request, self.rules);
        if let Some(change) = changes.order {
            let names = change.notices.iter().map(|notice| <&str>::from(notice).trim_start_matches("order."));
            let about_grants = names.filter(|name| *name != "payment_failed").map(String::from);
            self.notices.entry(change.order.id.to_string()).or_default().extend(about_grants);
            self.orders.insert(change.order.id.to_string(), change.order);
        }
        self.subscriptions.extend(changes.subscription.map(|subscription| (subscription.id.to_string(), subscription)));
        self.licenses.extend(changes.licenses.into_iter().map(|license| (license.key.clone(), license)));
        self.profiles.extend(
            self.wallets
                .apply(&changes.moves, None, self.now)
                .into_iter()
                .map(|user| (user.id.into(), user.entitlements)),
        );
    }

    pub fn credits_and_entitlements(&self, user: &str) -> (i64, Vec<String>) {
        let wallet = self.wallets.users.get(user).cloned().unwrap_or_default();
        let entries = self.wallets.entries.iter().filter(|entry| &*entry.user_id == user);
        assert_eq!(entries.map(|entry| entry.amount).sum::<i64>(), wallet.balance, "the ledger of {user}");
        let in_lots = wallet.lots.iter().map(|lot| lot.remaining).sum::<i64>();
        assert_eq!(in_lots, wallet.balance.max(0), "the lots of {user}");
        let entitlements = Vec::from_iter(wallet.access.into_keys());
        assert_eq!(self.profiles.get(user).cloned().unwrap_or_default(), entitlements, "the profile of {user}");
        (wallet.balance, entitlements)
    }

    pub fn holdings(&self, user: &str) -> String {
        let (credits, entitlements) = self.credits_and_entitlements(user);
        let own =
            self.licenses.values().filter(|it| it.user_id.as_deref() == Some(user) && it.status != Standing::Revoked);
        let mut licenses: Vec<_> = own.map(|license| license.status.to_string()).collect();
        licenses.sort_unstable();
        format!("{credits} [{}] [{}]", entitlements.join(" "), licenses.join(" "))
    }

    /// An order's status and notices.
    pub fn story(&self, order: &str) -> (String, Vec<String>) {
        let status = self.orders.get(order).map(|order| order.status.to_string());
        (status.unwrap_or_default(), self.notices.get(order).cloned().unwrap_or_default())
    }
}
