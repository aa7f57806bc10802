//! Erasing a buyer. Amounts and Stripe's IDs stay, so that the ledger adds up and nothing is granted again.

use aho_corasick::AhoCorasick;
use anyhow::{Result, bail, ensure};
use oncepaid_core::order::Order;
use oncepaid_core::statuses::SubscriptionStatus;
use oncepaid_core::{Holdings, USER_PREFIX, UserId, erasure};
use oncepaid_store::operator::erasing::{self, Buyer, Traces};
use oncepaid_store::operator::orders;
use oncepaid_store::{PgConnection, claims, erased};
use serde::Serialize;
use serde_json::{Value, json};

use crate::run::{Action, Record, Run, Work};
use crate::{Operator, Refusal, ids, new_key, required};

#[derive(Serialize)]
pub struct Erasure {
    pub orders: usize,
    pub subscriptions: usize,
    /// None until it has run.
    pub events: Option<u64>,
    /// What replaces a user ID that is an email address.
    pub new_user_id: Option<UserId>,
    #[serde(skip)]
    who: String,
    #[serde(skip)]
    stand_in: UserId,
    /// For the history, which must not name an address.
    #[serde(skip)]
    subjects: Vec<String>,
}

impl Action for Erasure {
    const NAME: &str = "erase";
    /// A user's ID or an email address.
    type Request = String;

    async fn prepare(who: String, operator: &Operator) -> Result<Self> {
        let who = required("user ID or email address", &who, 500)?.to_owned();
        let Buyer { users, orders, subscriptions, .. } = operator.db.run(async |db| find(db, &who).await).await?;
        let stand_in = UserId::from(format!("erased_{}", new_key()));
        let named = users.iter().filter(|user| !erasure::is_address(user)).map(ToString::to_string);
        Ok(Self {
            new_user_id: users.iter().any(|user| erasure::is_address(user)).then(|| stand_in.clone()),
            subjects: named.chain(orders.iter().map(|order| order.id.to_string())).take(20).collect(),
            orders: orders.len(),
            subscriptions: subscriptions.len(),
            events: None,
            who,
            stand_in,
        })
    }

    fn record(&self) -> Record {
        Record { subjects: self.subjects.clone(), note: None, detail: json!({ "orders": self.orders }) }
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        run.commit(self, async |plan, db| plan.apply(db).await.map(|()| Work::default())).await
    }
}

async fn find(db: &mut PgConnection, who: &str) -> Result<Buyer> {
    let buyer = erasing::find(db, who).await?;
    let problem = "no user, and no order's email address, is on record as that. It may have been erased already";
    ensure!(!buyer.users.is_empty() || !buyer.orders.is_empty(), Refusal::NotFound(problem.into()));
    if let Some(live) =
        buyer.subscriptions.iter().find(|it| !it.status.as_ref().is_some_and(SubscriptionStatus::has_ended))
    {
        let remedy = "Cancel it in Stripe, and erase again";
        bail!(Refusal::Invalid(format!(
            "{} is still live, and its next payment would need the buyer. {remedy}",
            live.id
        )));
    }
    Ok(buyer)
}

fn stripe_ids(Buyer { orders, subscriptions, customers, .. }: &Buyer) -> Vec<String> {
    let holdings = Holdings { orders: orders.clone(), subscriptions: subscriptions.clone(), ..Holdings::default() };
    [holdings.subjects(), customers.clone()].concat()
}

impl Erasure {
    async fn apply(&mut self, db: &mut PgConnection) -> Result<()> {
        // First, since it is slow, and what follows makes workers wait.
        let buyer = find(db, &self.who).await?;
        let users = buyer.users.iter().map(|user| &**user);
        let written = users.chain(buyer.orders.iter().filter_map(|it| it.email.as_deref())).chain([&*self.who]);
        let addresses = ids::tidy(&Vec::from_iter(written.filter(|it| erasure::is_address(it)).map(str::to_lowercase)));
        let marks: Vec<String> =
            stripe_ids(&buyer).iter().chain(&addresses).map(|name| json!(name).to_string()).collect();
        let finder = AhoCorasick::builder().ascii_case_insensitive(true).build(&marks)?;
        self.events = Some(erased::strip_events(db, |body| finder.is_match(body)).await?);

        let of_users = buyer.users.iter().map(|user| format!("{USER_PREFIX}{user}"));
        claims::seize(db, &Vec::from_iter(stripe_ids(&buyer).into_iter().chain(of_users))).await?;
        let mut buyer = find(db, &self.who).await?;
        let known_as =
            [stripe_ids(&buyer), addresses.clone(), buyer.users.iter().map(ToString::to_string).collect()].concat();
        erasing::remember(db, &known_as, &self.stand_in).await?;
        erasing::unlock_ledger(db).await?;
        let renamed = self.rename(db, &mut buyer).await?;
        buyer.orders.iter_mut().for_each(|order: &mut Order| {
            order.erase(&self.stand_in);
            order.writes += 1;
        });
        ensure!(orders::save(db, &buyer.orders).await?, Refusal::Stale);
        buyer.subscriptions.iter_mut().for_each(|subscription| subscription.erase(&self.stand_in));
        erasing::save_subscriptions(db, &buyer.subscriptions).await?;

        let users: Vec<String> = buyer.users.iter().map(ToString::to_string).collect();
        let traces = Traces { subjects: [stripe_ids(&buyer), users.clone()].concat(), users, addresses };
        let mut payloads = erasing::payloads(db, &traces, &marks).await?;
        for stored in &mut payloads {
            let mut payload: Value = serde_json::from_str(&stored.payload)?;
            match stored.is_event {
                true => payload["data"] = erasure::event(&payload["data"]),
                false => erasure::payload(&mut payload, &renamed),
            }
            stored.payload = payload.to_string();
        }
        erasing::save_payloads(db, &payloads).await?;
        Ok(erasing::clear_words(db, &traces, &self.stand_in).await?)
    }

    /// Replaces each user ID that is an address, in the tables and in `buyer`. Gives the old and the new.
    async fn rename(&self, db: &mut PgConnection, buyer: &mut Buyer) -> Result<Vec<(UserId, UserId)>> {
        let mut renamed = Vec::new();
        for user in buyer.users.iter_mut().filter(|user| erasure::is_address(user)) {
            let new = UserId::from(format!("{}{}", self.stand_in, "_".repeat(renamed.len())));
            let streams = erasing::rename_user(db, user, &new).await?;
            claims::seize(db, &streams).await?;
            let owners = buyer
                .orders
                .iter_mut()
                .map(|it| &mut it.user_id)
                .chain(buyer.subscriptions.iter_mut().map(|it| &mut it.user_id));
            owners.flatten().filter(|owner| *owner == user).for_each(|owner| *owner = new.clone());
            renamed.push((std::mem::replace(user, new.clone()), new));
        }
        Ok(renamed)
    }
}
