//! Taking over the subscribers and customers that Stripe has, a page at a time. A second run finishes a first.

use std::collections::HashMap;

use anyhow::Result;
use oncepaid_core::config::UserSource;
use oncepaid_core::facts::{Facts, Origin, SubscriptionFacts};
use oncepaid_core::{CustomerId, Request, Rules, SubscriptionId, likely_user, plan};
use oncepaid_store::operator::import::{self, Listed, Row};
use oncepaid_store::{PgConnection, installation, jobs, orders};
use oncepaid_stripe::listings::{Pages, SessionSummary};
use oncepaid_stripe::{Client, Customer, Error};
use serde::Serialize;
use serde_json::json;

use crate::Operator;
use crate::run::{Action, Record, Run, Work};

/// A session is completed within a day of being made.
const SESSION_LIFETIME_SECS: i64 = 25 * 3600;

#[derive(Serialize)]
pub struct Adoption {
    /// Those that began before the cutover, are not cancelled, and are this shop's.
    pub subscriptions: u64,
    pub new_subscriptions: u64,
    pub new_customer_links: u64,
    pub without_user: Vec<Ownerless>,
    #[serde(skip)]
    reading: (Client, Rules),
}

#[derive(Serialize)]
pub struct Ownerless {
    pub subscription_id: SubscriptionId,
    pub customer_id: Option<CustomerId>,
}

impl Action for Adoption {
    const NAME: &str = "import";
    type Request = ();

    async fn prepare((): (), operator: &Operator) -> Result<Self> {
        let reading = operator.planning.load(&operator.db).await?;
        Ok(Self { subscriptions: 0, new_subscriptions: 0, new_customer_links: 0, without_user: Vec::new(), reading })
    }

    fn record(&self) -> Record {
        Record { detail: json!({ "from_stripe": true }), ..Record::default() }
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        let (stripe, cutover) =
            (self.reading.0.clone(), run.operator.db.run(installation::current).await?.cutover.timestamp());
        let (mut pages, mut origins) = (stripe.list_subscribers(0..cutover), Origins::new(&stripe, cutover));
        while pages.has_more() {
            let mut page: Vec<_> = pages.next().await?.into_iter().map(|row| row.facts).collect();
            (run.advance)(page.len() as u64);
            page.retain(|subscription| !subscription.status.has_ended());
            origins.fill(&mut page).await?;
            run.commit(self, async |plan, db| plan.adopt(db, page).await).await?;
        }
        let mut pages = stripe.list_customers();
        while pages.has_more() && self.reading.1.config.reads_customers() {
            let page = match pages.next().await {
                Err(error @ Error::Refused { status: 403, .. }) => {
                    run.dispatched.warnings.push(format!("no customer's metadata was read: {error}"));
                    break;
                }
                page => page?,
            };
            (run.advance)(page.len() as u64);
            run.commit(self, async |plan, db| plan.link(db, page).await).await?;
        }
        Ok(())
    }

    async fn rehearse(&mut self, run: &mut Run<'_>) -> Result<()> {
        self.execute(run).await
    }
}

impl Adoption {
    /// The pipeline's own plan says whose each is. Workers then read it again, and give the access.
    async fn adopt(&mut self, db: &mut PgConnection, page: Vec<SubscriptionFacts>) -> Result<Work> {
        let (rules, request) = (&self.reading.1, Request { named: true, ..Request::default() });
        let facts: Vec<Facts> = page.into_iter().map(Facts::from).collect();
        let users: Vec<_> = facts.iter().map(|facts| likely_user(facts, &request, &rules.config)).collect();
        import::begin(db).await?;
        let (recorded, _) = orders::recorded(db, &Vec::from_iter(&facts), &users).await?;
        let mut rows = Vec::new();
        for (facts, recorded) in facts.iter().zip(recorded) {
            let planned = plan(facts, &recorded, &request, rules).subscription.or(recorded.subscription);
            let Some((planned, read)) = planned.filter(|it| it.adopted).zip(facts.subscription.as_ref()) else {
                continue;
            };
            if planned.user_id.is_none() {
                self.without_user
                    .push(Ownerless { subscription_id: planned.id.clone(), customer_id: planned.customer_id.clone() });
            }
            let session_id = read.origin.as_ref().map(|origin| origin.session_id.to_string());
            rows.push(Row {
                line: rows.len() as u64,
                subscription_id: Some(planned.id.into()),
                customer_id: planned.customer_id.map(Into::into),
                user_id: planned.user_id.map(Into::into),
                listed: Some(Listed { created: read.created, session_id, metadata: planned.metadata }),
                ..Row::default()
            });
        }
        let syncs = import::adopt_subscriptions(db, &Vec::from_iter(&rows)).await?;
        self.subscriptions += rows.len() as u64;
        self.new_subscriptions += jobs::add(db, &syncs).await?.len() as u64;
        self.new_customer_links +=
            import::link_customers(db, &Vec::from_iter(rows.iter().filter(|row| row.is_link()))).await?;
        Ok(Work::default())
    }

    async fn link(&mut self, db: &mut PgConnection, page: Vec<Customer>) -> Result<Work> {
        let row = |Customer { id, metadata, .. }: Customer| {
            let named = |source: &UserSource| match source {
                UserSource::CustomerMetadata(key) => {
                    metadata.as_ref()?.get(key).filter(|user| !user.trim().is_empty()).cloned()
                }
                _ => None,
            };
            Some(Row {
                user_id: Some(self.reading.1.config.user_from.iter().find_map(named)?),
                customer_id: Some(id),
                ..Row::default()
            })
        };
        let rows: Vec<Row> = page.into_iter().filter_map(row).collect();
        self.new_customer_links += import::link_customers(db, &Vec::from_iter(&rows)).await?;
        Ok(Work::default())
    }
}

/// Finds the sessions that began subscriptions, by walking back through all sessions as the subscriptions get older.
struct Origins<'a> {
    stripe: &'a Client,
    sessions: Pages<SessionSummary>,
    /// The creation time that the walk has reached.
    reached: i64,
    found: HashMap<SubscriptionId, Origin>,
}

impl<'a> Origins<'a> {
    fn new(stripe: &'a Client, cutover: i64) -> Self {
        Self {
            stripe,
            sessions: stripe.list_completed_sessions(0..cutover + SESSION_LIFETIME_SECS),
            reached: i64::MAX,
            found: HashMap::new(),
        }
    }

    fn is_unsettled(&self, subscription: &SubscriptionFacts) -> bool {
        self.sessions.has_more()
            && self.reached >= subscription.created - SESSION_LIFETIME_SECS
            && !self.found.contains_key(&subscription.id)
    }

    /// Where other sessions are so many that asking for each subscription's is cheaper, it asks.
    async fn fill(&mut self, page: &mut [SubscriptionFacts]) -> Result<()> {
        let mut pages_read = 0;
        while page.iter().filter(|it| self.is_unsettled(it)).count() > pages_read {
            pages_read += 1;
            for SessionSummary(session) in self.sessions.next().await? {
                self.reached = session.created;
                self.found.extend(
                    session.subscription_id.map(|id| (id, Origin { session_id: session.id, buyer: session.buyer })),
                );
            }
        }
        for subscription in page {
            subscription.origin = match self.is_unsettled(subscription) {
                true => self.stripe.origin(&subscription.id).await?,
                false => self.found.remove(&subscription.id),
            };
        }
        Ok(())
    }
}
