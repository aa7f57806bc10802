//! All of the simulated Stripe's state, its IDs, and the index behind its lists.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use crate::api::StoredAnswer;
use crate::events::EventRecord;
use crate::records::*;
use crate::spec::{Item, Price};

/// One mode of one account.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Tenant(usize);

#[derive(PartialEq)]
pub(crate) struct Owner {
    pub account: Option<String>,
    pub livemode: bool,
}

/// What a list is narrowed to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Tenant(Tenant),
    Customer(Index),
    Payment(Index),
    Subscription(Index),
    Invoice(Index),
}

/// An object's place in a list.
pub(crate) type Position = (i64, Index);

// Multiplying by these scrambles and unscrambles a position, so that IDs do not sort by age.
const SCRAMBLE: u32 = 0x9e37_79b1;
const UNSCRAMBLE: u32 = 0x0e8b_2f51;
const _: () = assert!(SCRAMBLE.wrapping_mul(UNSCRAMBLE) == 1);

#[derive(Default)]
pub(crate) struct World {
    /// Part of every ID, so that two simulators never make the same one.
    pub salt: u64,
    owners: Vec<Owner>,
    lists: BTreeSet<(Kind, Scope, Position)>,
    customer_ids: HashMap<(Tenant, String), Index>,
    pub clock_offset: i64,
    pub checkout_url: Option<String>,
    pub prices: BTreeMap<String, Price>,
    pub customers: Vec<Customer>,
    pub sessions: Vec<Session>,
    pub payments: Vec<Payment>,
    pub refunds: Vec<Refund>,
    pub disputes: Vec<Dispute>,
    pub subscriptions: Vec<Subscription>,
    pub invoices: Vec<Invoice>,
    pub credit_notes: Vec<CreditNote>,
    pub balance_transactions: Vec<BalanceTransaction>,
    pub events: Vec<EventRecord>,
    pub events_taken: usize,
    pub webhook_endpoints: Vec<(Tenant, Value)>,
    pub patches: HashMap<String, Map<String, Value>>,
    pub idempotency: HashMap<(Tenant, String), StoredAnswer>,
}

impl World {
    pub fn new(salt: u64) -> Self {
        Self { salt, ..Self::default() }
    }

    pub fn now(&self) -> i64 {
        chrono::Utc::now().timestamp() + self.clock_offset
    }

    /// Finds or opens an account. Both modes open together.
    pub fn tenant(&mut self, account: Option<&str>, livemode: bool) -> Tenant {
        self.find_tenant(account, livemode).unwrap_or_else(|| {
            self.owners
                .extend([!livemode, livemode].map(|livemode| Owner { account: account.map(Into::into), livemode }));
            Tenant(self.owners.len() - 1)
        })
    }

    pub fn find_tenant(&self, account: Option<&str>, livemode: bool) -> Option<Tenant> {
        self.owners
            .iter()
            .position(|owner| owner.account.as_deref() == account && owner.livemode == livemode)
            .map(Tenant)
    }

    pub fn owner(&self, tenant: Tenant) -> &Owner {
        &self.owners[tenant.0]
    }

    pub fn mode_name(&self, tenant: Tenant) -> &'static str {
        if self.owner(tenant).livemode { "live" } else { "test" }
    }

    /// The part of an ID after its prefix.
    pub fn token(&self, index: Index) -> String {
        format!("{:08x}{:016X}", (index as u32 + 1).wrapping_mul(SCRAMBLE), self.salt)
    }

    pub fn id(&self, kind: Kind, index: Index) -> String {
        match kind {
            Kind::Session => format!("cs_{}_{}", self.mode_name(self.sessions[index].head.tenant), self.token(index)),
            _ => format!("{}_{}", kind.prefix(), self.token(index)),
        }
    }

    pub fn head(&self, kind: Kind, index: Index) -> Option<Head> {
        match kind {
            Kind::Session => self.sessions.get(index).map(|it| it.head),
            Kind::PaymentIntent | Kind::Charge => self.payments.get(index).map(|it| it.head),
            Kind::InvoicePayment => self.payments.get(index).filter(|it| it.invoice.is_some()).map(|it| it.head),
            Kind::Refund => self.refunds.get(index).map(|it| it.head),
            Kind::Dispute => self.disputes.get(index).map(|it| it.head),
            Kind::Subscription => self.subscriptions.get(index).map(|it| it.head),
            Kind::Invoice => self.invoices.get(index).map(|it| it.head),
            Kind::CreditNote => self.credit_notes.get(index).map(|it| it.head),
            Kind::BalanceTransaction => self.balance_transactions.get(index).map(|it| it.head),
            Kind::Event => self.events.get(index).map(|it| it.head),
        }
    }

    pub fn find(&self, kind: Kind, id: &str) -> Option<Head> {
        let scrambled = u32::from_str_radix(id.rsplit('_').next()?.get(..8)?, 16).ok()?;
        let index = scrambled.wrapping_mul(UNSCRAMBLE).checked_sub(1)? as Index;
        self.head(kind, index).filter(|_| self.id(kind, index) == id)
    }

    /// The position of an object that an action names.
    pub fn expect(&self, kind: Kind, id: &str) -> Index {
        self.find(kind, id).unwrap_or_else(|| panic!("the simulator has no {kind:?} {id}")).index
    }

    pub fn enlist(&mut self, kind: Kind, head: Head, scopes: impl IntoIterator<Item = Option<Scope>>) {
        for scope in scopes.into_iter().flatten().chain([Scope::Tenant(head.tenant)]) {
            self.lists.insert((kind, scope, (head.created, head.index)));
        }
    }

    /// Oldest first.
    pub fn all_listed(&self, kind: Kind, scope: Scope) -> impl DoubleEndedIterator<Item = Index> {
        self.listed(kind, scope, (i64::MIN, 0)..=(i64::MAX, 0))
    }

    /// Oldest first.
    pub fn listed(
        &self,
        kind: Kind,
        scope: Scope,
        positions: RangeInclusive<Position>,
    ) -> impl DoubleEndedIterator<Item = Index> {
        let range = (kind, scope, *positions.start())..=(kind, scope, *positions.end());
        (!positions.is_empty()).then(|| self.lists.range(range)).into_iter().flatten().map(|(_, _, (_, index))| *index)
    }

    pub fn find_customer(&self, tenant: Tenant, id: &str) -> Option<Index> {
        self.customer_ids.get(&(tenant, id.to_owned())).copied()
    }

    /// Finds or makes a customer.
    pub fn customer(&mut self, tenant: Tenant, id: Option<&str>, email: Option<&str>) -> Index {
        let head = Head { index: self.customers.len(), tenant, created: self.now() };
        let id = id.map_or_else(|| format!("cus_{}", self.token(head.index)), Into::into);
        *self.customer_ids.entry((tenant, id.clone())).or_insert_with(|| {
            self.customers.push(Customer { id, head, email: email.map(Into::into), balance: 0, metadata: Vec::new() });
            head.index
        })
    }

    /// Gives a default price to each item whose price was never declared.
    pub fn stock(&mut self, items: &[Item], recurring: bool) {
        for item in items {
            if !self.prices.contains_key(&item.price) {
                let price = if recurring { Price::monthly } else { Price::one_time };
                self.prices.insert(item.price.clone(), price(&item.price, 1000));
            }
        }
    }

    /// What it costs in advance, which for a metered item is nothing.
    pub fn cost(&self, item: &Item) -> i64 {
        let price = &self.prices[&item.price];
        let units = if price.metered { 0 } else { item.quantity.unwrap_or(1) };
        price.charges(units).into_iter().map(|(_, amount)| amount).sum()
    }

    pub fn currency(&self, item: Option<&Item>) -> &str {
        item.map_or("usd", |item| &self.prices[&item.price].currency)
    }
}
