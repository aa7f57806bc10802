//! Finding a buyer's payments at Stripe, which can list them by customer or by exact address, and by nothing else.

use std::collections::{BTreeSet, HashSet};

use futures_util::future::try_join_all;
use futures_util::try_join;
use oncepaid_core::config::UserSource;
use oncepaid_stripe::{Client, Error, Glance};

use super::Story;

/// Of customers, and of spellings of addresses. Each costs a read or two.
const MOST_NAMES: usize = 3;

pub struct Search<'a> {
    customers: BTreeSet<&'a str>,
    addresses: BTreeSet<String>,
    users: BTreeSet<&'a str>,
    user_from: &'a [UserSource],
}

impl<'a> Search<'a> {
    /// By the query, and by every name under which the story knows the same buyer.
    pub fn new(story: &'a Story, user_from: &'a [UserSource]) -> Self {
        let query = story.query.as_str();
        let of_orders = story.orders.iter().filter_map(|it| it.customer_id.as_deref());
        let of_subscriptions = story.subscriptions.iter().filter_map(|it| it.customer_id.as_deref());
        let linked = story.users.iter().flat_map(|user| user.customers.iter().map(String::as_str));
        let customers = Some(query).filter(|it| it.starts_with("cus_")).into_iter().chain(of_subscriptions);
        let typed = Some(query).filter(|it| it.contains('@')).into_iter();
        let addresses = typed.chain(story.orders.iter().filter_map(|it| it.email.as_deref()));
        Self {
            customers: customers.chain(linked).chain(of_orders).collect(),
            addresses: addresses.flat_map(|it| [it.to_owned(), it.to_lowercase()]).collect(),
            users: story.users.iter().map(|user| &*user.id).chain([query]).collect(),
            user_from,
        }
    }

    fn is_theirs(&self, Glance { buyer, .. }: &Glance) -> bool {
        let metadata = buyer.metadata.clone().unwrap_or_default();
        let mut named = UserSource::found_in(&metadata, buyer.client_reference_id.as_deref(), None);
        buyer.customer_id().is_some_and(|id| self.customers.contains(id.as_str()))
            || buyer.email().is_some_and(|email| self.addresses.contains(&email.to_lowercase()))
            || named.any(|(source, user)| self.user_from.contains(&source) && self.users.contains(user.trim()))
    }

    /// Gives their payments, and says where it looked and where not. Invoices count from the Unix time `cutover`.
    pub async fn run(&self, stripe: &Client, cutover: i64) -> Result<(Vec<Glance>, String), Error> {
        let customers = Vec::from_iter(self.customers.iter().take(MOST_NAMES).map(|id| [("customer", *id)]));
        let addresses =
            Vec::from_iter(self.addresses.iter().take(MOST_NAMES).map(|it| [("customer_details[email]", it.as_str())]));
        // Stripe refuses to list by a customer that it does not have.
        let tolerant = |found| match found {
            Err(Error::NotFound | Error::Rejected { .. }) => Ok(Default::default()),
            found => found,
        };
        let by_name = customers.iter().chain(&addresses);
        let (sessions, invoices, own_sessions, own_invoices) = try_join!(
            stripe.latest_sessions(&[]),
            stripe.latest_invoices(&[], cutover),
            try_join_all(by_name.map(async |filter| tolerant(stripe.latest_sessions(filter).await))),
            try_join_all(customers.iter().map(async |filter| tolerant(stripe.latest_invoices(filter, cutover).await))),
        )?;
        let searched = if sessions.has_more || invoices.has_more {
            let names = Vec::from_iter(customers.iter().chain(&addresses).map(|[(_, name)]| *name)).join(", ");
            let also = if names.is_empty() { String::new() } else { format!(", and those of {names}") };
            format!(
                "Searched at Stripe: the latest 100 Checkout payments and 100 paid invoices{also}. Not searched: older \
                 ones under any other customer or spelling, payments outside Checkout and invoices, and connected \
                 accounts. `oncepaid reconcile` compares all that is recent."
            )
        } else {
            "Searched at Stripe: every Checkout payment, and every paid invoice since oncepaid took over. Not searched: \
             other payments, a user named only on a customer or subscription, and connected accounts."
                .to_owned()
        };

        // Sessions first, since each stands for its invoice too.
        let lists = [sessions].into_iter().chain(own_sessions).chain([invoices]).chain(own_invoices);
        let (mut found, mut seen) = (Vec::from_iter(lists.flat_map(|list| list.data)), HashSet::new());
        found.retain(|it| self.is_theirs(it) && it.names().filter(|name| !seen.insert(name.clone())).count() == 0);
        Ok((found, searched))
    }
}
