//! List endpoints: filters and cursor paging, newest first.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::{Answer, ApiError, Params, empty_list, owned};
use crate::events::Format;
use crate::records::{Index, Kind};
use crate::render::{self, billing};
use crate::world::{Position, Scope, Tenant, World};

const PAGING: &[&str] = &["limit", "starting_after", "ending_before"];
const EVENT_RETENTION_SECONDS: i64 = 30 * 24 * 60 * 60;
const MAX_EVENT_TYPES: usize = 20;

pub(super) struct Listing<'a> {
    pub world: &'a World,
    pub tenant: Tenant,
    pub path: &'a str,
    pub params: &'a Params,
}

impl Listing<'_> {
    pub fn records(&self, kind: Kind, filters: &[&str]) -> Answer {
        self.params.allow(&[PAGING, &["created"], filters])?;
        let types = self.params.values("types").count();
        if types > MAX_EVENT_TYPES || (types > 0 && self.params.get("type").is_some()) {
            return Err(ApiError::invalid("types", None, "Give either type or at most 20 types."));
        }
        if self.params.get("payment[payment_intent]").is_some() {
            self.params.require("payment[type]")?;
        }
        match self.scope()? {
            Some(scope) => self.scan(kind, scope),
            None => Ok(empty_list(self.path)),
        }
    }

    pub fn balance_transactions(&self, customer: &str) -> Answer {
        self.params.allow(&[PAGING, &["created"]])?;
        let index = self.world.find_customer(self.tenant, customer).ok_or_else(|| ApiError::missing(404, customer))?;
        self.scan(Kind::BalanceTransaction, Scope::Customer(index))
    }

    pub fn prices(&self) -> Answer {
        let keys: Vec<_> = self.params.values("lookup_keys").collect();
        let prices = self.world.prices.values().filter(|price| {
            (keys.is_empty() || price.lookup_key.as_deref().is_some_and(|key| keys.contains(&key)))
                && self.params.get("product").is_none_or(|product| product == price.product)
                && self.params.get("active") != Some("false")
        });
        let prices = prices.map(|price| render::price(self.world, self.tenant, price));
        self.page_of(&["lookup_keys", "product", "active"], prices)
    }

    pub fn products(&self) -> Answer {
        let products: BTreeMap<_, _> = self.world.prices.values().map(|price| (&price.product, price)).collect();
        self.page_of(&[], products.into_values().map(|price| render::product(self.world, self.tenant, price)))
    }

    pub fn customers(&self) -> Answer {
        self.params.allow(&[PAGING, &["email"]])?;
        let email = self.params.get("email");
        let after = self.params.get("starting_after").and_then(|id| self.world.find_customer(self.tenant, id));
        let older = self.world.customers[..after.unwrap_or(self.world.customers.len())].iter().rev();
        self.page(
            older.filter(|it| it.head.tenant == self.tenant && (email.is_none() || it.email.as_deref() == email)),
            |it| render::payments::customer(self.world, it),
        )
    }

    /// Pages through a short list that has an order of its own, such as an invoice's lines.
    pub fn page_of(&self, filters: &[&str], entries: impl Iterator<Item = Value>) -> Answer {
        self.params.allow(&[PAGING, filters])?;
        let mut entries: Vec<_> = entries.collect();
        let position = |entries: &[Value], id| {
            entries.iter().position(|entry| entry["id"] == id).ok_or_else(|| ApiError::missing(400, id))
        };
        if let Some(id) = self.params.get("starting_after") {
            entries.drain(..=position(&entries, id)?);
        } else if let Some(id) = self.params.get("ending_before") {
            entries.truncate(position(&entries, id)?);
        }
        self.page(entries.into_iter(), |entry| entry)
    }

    fn scan(&self, kind: Kind, scope: Scope) -> Answer {
        let newest_first = self.world.listed(kind, scope, self.positions(kind)?).rev();
        self.page(newest_first.filter(|index| self.matches(kind, *index)), |index| self.world.render(kind, index))
    }

    /// Takes a page from the end of `entries` that lies next to the cursor.
    fn page<T>(&self, mut entries: impl DoubleEndedIterator<Item = T>, render: impl Fn(T) -> Value) -> Answer {
        let limit = self.params.integer("limit")?.unwrap_or(10);
        if !(1..=100).contains(&limit) {
            return Err(ApiError::invalid("limit", None, "The limit must be between 1 and 100."));
        }
        let backwards = self.params.get("ending_before").is_some();
        if backwards && self.params.get("starting_after").is_some() {
            return Err(ApiError::invalid("ending_before", Some("parameters_exclusive"), "Give only one cursor."));
        }
        let mut next = || if backwards { entries.next_back() } else { entries.next() };
        let mut data: Vec<_> = std::iter::from_fn(&mut next).take(limit as usize).map(render).collect();
        if backwards {
            data.reverse();
        }
        Ok(render::list(self.path, data, next().is_some()))
    }

    /// None if the filter names a customer that the account does not have.
    fn scope(&self) -> Result<Option<Scope>, ApiError> {
        let parents = [
            ("payment_intent", Kind::PaymentIntent, Scope::Payment as fn(Index) -> Scope),
            ("payment[payment_intent]", Kind::PaymentIntent, Scope::Payment),
            ("charge", Kind::Charge, Scope::Payment),
            ("invoice", Kind::Invoice, Scope::Invoice),
            ("subscription", Kind::Subscription, Scope::Subscription),
        ];
        for (name, kind, scope) in parents {
            if let Some(id) = self.params.get(name) {
                return Ok(Some(scope(owned(self.world, self.tenant, kind, id, 400)?.index)));
            }
        }
        Ok(match self.params.get("customer") {
            Some(id) => self.world.find_customer(self.tenant, id).map(Scope::Customer),
            None => Some(Scope::Tenant(self.tenant)),
        })
    }

    /// The stretch of the index that `created` and the cursor leave.
    fn positions(&self, kind: Kind) -> Result<RangeInclusive<Position>, ApiError> {
        let bound = |name, shift| Ok(self.params.integer(name)?.map(|time: i64| time.saturating_add(shift)));
        let retained = (kind == Kind::Event).then(|| self.world.now() - EVENT_RETENTION_SECONDS);
        let from = [bound("created", 0)?, bound("created[gte]", 0)?, bound("created[gt]", 1)?, retained];
        let to = [bound("created", 0)?, bound("created[lte]", 0)?, bound("created[lt]", -1)?];
        let mut first = (from.into_iter().flatten().max().unwrap_or(i64::MIN), 0);
        let mut last = (to.into_iter().flatten().min().unwrap_or(i64::MAX), Index::MAX);
        let cursor = |name| self.params.get(name).map(|id| owned(self.world, self.tenant, kind, id, 400)).transpose();
        if let Some(head) = cursor("starting_after")? {
            let before =
                head.index.checked_sub(1).map_or((head.created - 1, Index::MAX), |index| (head.created, index));
            last = last.min(before);
        }
        if let Some(head) = cursor("ending_before")? {
            first = first.max((head.created, head.index + 1));
        }
        Ok(first..=last)
    }

    fn matches(&self, kind: Kind, index: Index) -> bool {
        let (world, params) = (self.world, self.params);
        let has = |name, actual: &str| params.get(name).is_none_or(|wanted| wanted == actual);
        match kind {
            Kind::Session => {
                let session = &world.sessions[index];
                has("status", session.status)
                    && has("customer_details[email]", session.spec.email.as_deref().unwrap_or_default())
            }
            Kind::Invoice => has("status", world.invoices[index].status),
            Kind::InvoicePayment => has("status", billing::invoice_payment_status(world, &world.payments[index])),
            Kind::Subscription => match (params.get("status"), &world.subscriptions[index]) {
                (None, subscription) => subscription.status != "canceled",
                (Some("all"), _) => true,
                (Some("ended"), subscription) => subscription.ended_at.is_some(),
                (Some(status), subscription) => subscription.status == status,
            },
            Kind::Event => {
                let event = &world.events[index];
                let mut types = params.values("types").peekable();
                let fits = |pattern: &str| match pattern.split_once('*') {
                    Some((start, end)) => event.kind.starts_with(start) && event.kind.ends_with(end),
                    None => event.kind == pattern,
                };
                !event.is_thin(Format::Snapshot)
                    && params.get("type").is_none_or(fits)
                    && (types.peek().is_none() || types.any(|kind| kind == event.kind))
                    && has("delivery_success", if event.delivered { "true" } else { "false" })
            }
            _ => true,
        }
    }
}
