//! Plays a buyer at the simulated Stripe, delivers the webhooks, and waits to see what the user has.

mod afterwards;
mod selling;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use oncepaid_core::Config;
use oncepaid_sim::{Delivery, Endpoint, Sim};
use oncepaid_store::operator::orders;
use oncepaid_store::verdict::Verdict;
use oncepaid_store::{Db, PgConnection, Purpose, accounts, simulation};
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::{Act, Report, Request, catalog};

const POLL_EVERY: Duration = Duration::from_millis(20);
/// Beyond a SQL hook's longest timeout.
const PATIENCE: Duration = Duration::from_secs(45);

pub struct Shop {
    pub stripe: Sim,
    config: Config,
    db: Db,
    endpoint: Endpoint,
    /// One act at a time, so that each has its own events and finds Stripe as it checked it.
    pub(crate) turn: Mutex<()>,
}

impl Shop {
    /// Gives each product its price at `stripe`.
    pub fn open(stripe: Sim, config: Config, database_url: &str, endpoint: Endpoint) -> Result<Self> {
        // Backwards, so that a price which two products name is the first one's.
        catalog::offers(&config).rev().for_each(|offer| offer.stock(&stripe, offer.likely_interval()));
        let db = Db::new(&database_url.into(), "oncepaid-dev", Purpose::Operator, 2)?;
        Ok(Self { stripe, config, db, endpoint, turn: Mutex::default() })
    }

    pub async fn perform(&self, Request { act, repeat, shuffle }: Request) -> Result<Report> {
        let _turn = self.turn.lock().await;
        self.settle().await?;
        let user = self.user_id(act.user())?;
        let id = match &act {
            Act::Buy(purchase) => self.buy(&user, purchase).await?,
            Act::Subscribe { purchase, trial } => self.subscribe(&user, purchase, *trial).await?,
            Act::Change { choice, after } => self.change(&user, choice, *after).await?,
            Act::Renew(target) => self.renew(&user, target).await?,
            Act::Decline(target) => self.decline(&user, target).await?,
            Act::Refund { target, percent } => self.refund(&user, target, *percent).await?,
            Act::Dispute { target, outcome } => self.dispute(&user, target, outcome.as_deref()).await?,
            Act::Cancel { target, at_period_end } => self.cancel(&user, target, *at_period_end).await?,
        };
        let (events, copies) = (self.stripe.take_events(), usize::from(repeat));
        let delivery = Delivery { copies, concurrency: copies, shuffle, seed: rand::random(), ..Delivery::default() };
        let sent = self.stripe.deliver_with(&self.endpoint, &events, delivery).await;
        ensure!(sent.failed.is_empty(), "oncepaid did not take the webhooks; its log says why");
        self.settle().await?;

        let reading = async |db: &mut PgConnection| {
            let order = orders::named(db, std::slice::from_ref(&id)).await?.pop();
            let causes = Verdict::read(db).await?.causes();
            Ok(Report {
                id: id.clone(),
                status: order.as_ref().map(|order| order.status),
                reason: order.and_then(|order| order.record.reason),
                events: events.into_iter().map(|event| event.kind).collect(),
                deliveries: sent.acknowledged.len(),
                user: accounts::user(db, &user).await?,
                attention: causes.iter().map(|cause| format!("{}. {}", cause.headline, cause.remedy)).collect(),
            })
        };
        self.db.run(reading).await
    }

    /// Delivers what the app and the workers have caused at Stripe, for as long as it runs.
    pub async fn keep_delivering(&self) -> ! {
        loop {
            sleep(POLL_EVERY).await;
            let _turn = self.turn.lock().await;
            self.deliver_rest().await;
        }
    }

    /// Gives whether there was any.
    async fn deliver_rest(&self) -> bool {
        let events = self.stripe.take_events();
        self.stripe.deliver_with(&self.endpoint, &events, Delivery::default()).await;
        // Or its log would grow for ever.
        self.stripe.take_requests();
        !events.is_empty()
    }

    async fn settle(&self) -> Result<()> {
        let began = Instant::now();
        while self.db.run(simulation::is_busy).await? || self.deliver_rest().await {
            ensure!(
                began.elapsed() < PATIENCE,
                "the workers are still busy after {PATIENCE:?}; the console says with what"
            );
            sleep(POLL_EVERY).await;
        }
        Ok(())
    }
}
