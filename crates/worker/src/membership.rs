//! A worker's place in the fleet, which plans by one config at a time: that of its newest live worker.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use oncepaid_core::Rules;
use oncepaid_core::mode::WrongMode;
use oncepaid_service::Throttle;
use oncepaid_store::Db;
use oncepaid_store::fleet::{self, Member};
use tokio::sync::watch;

const BEAT_EVERY: Duration = Duration::from_secs(2);
/// After Postgres has been away, every worker seems dead until it has been heard from again.
const BEATS_BEFORE_TAKING_OVER: u32 = 3;

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Mode(#[from] WrongMode),
    #[error(transparent)]
    Database(#[from] oncepaid_store::Error),
}

pub struct Membership {
    member: Member,
    key_is_live: bool,
    /// None until the first heartbeat.
    leads: watch::Sender<Option<bool>>,
}

impl Membership {
    pub fn new(rules: &Rules, key_is_live: bool, lanes: Vec<String>) -> Self {
        let member = Member {
            id: rand::random(),
            name: format!("{}:{}", std::env::var("HOSTNAME").as_deref().unwrap_or("pid"), std::process::id()),
            version: env!("CARGO_PKG_VERSION"),
            config_digest: rules.digest.clone(),
            lanes,
            giftable: rules.config.giftable().map(|product| product.name().to_owned()).collect(),
            free_plan: rules.config.free.clone(),
            shop_name: oncepaid_engine::effects::shop_name(&rules.config),
            sends_email: rules.config.email.is_some(),
        };
        Self { member, key_is_live, leads: watch::Sender::new(None) }
    }

    /// Waits until the fleet plans by this worker's config, as far as it knows. Postgres checks each write.
    pub async fn until_leading(&self) {
        let _ = self.leads.subscribe().wait_for(|leads| *leads == Some(true)).await;
    }

    pub fn step_back(&self) {
        self.note(false);
    }

    fn note(&self, leads: bool) {
        match (self.leads.send_replace(Some(leads)), leads) {
            (None | Some(true), false) => {
                tracing::warn!("a newer worker has another config or key; this one waits until it has gone")
            }
            (Some(false), true) => tracing::info!("the fleet plans by this worker's config again"),
            _ => {}
        }
    }

    async fn beat(&self, db: &Db, may_take_over: bool) -> Result<(), Trouble> {
        let fleet = db.run(async |db| fleet::heartbeat(db, &self.member).await).await?;
        fleet.served.admit(self.key_is_live)?;
        let mut leads = fleet.plans_by.as_ref() == Some(&self.member.config_digest);
        if !leads && !fleet.is_outranked && may_take_over {
            leads = db.run(async |db| fleet::take_lead(db, &self.member, &fleet).await).await?;
        }
        self.note(leads);
        Ok(())
    }

    /// Ends only if the database has come to serve the other mode.
    pub async fn keep(&self, db: &Db, ready: &AtomicBool) -> Result<Infallible, WrongMode> {
        let (log, mut beats) = (Throttle::default(), BEATS_BEFORE_TAKING_OVER);
        loop {
            beats = match self.beat(db, beats >= BEATS_BEFORE_TAKING_OVER).await {
                Ok(()) => beats.saturating_add(1),
                Err(Trouble::Mode(wrong)) => return Err(wrong),
                Err(Trouble::Database(error)) => {
                    if let Some(suppressed) = log.admit() {
                        tracing::warn!(suppressed, "the heartbeat failed, and will run again: {error}");
                    }
                    0
                }
            };
            ready.store(beats > 0, Ordering::Relaxed);
            tokio::time::sleep(BEAT_EVERY).await;
        }
    }

    pub async fn leave(&self, db: &Db) {
        let db = db.within(Duration::from_secs(2));
        if let Err(error) = db.run(async |db| fleet::leave(db, self.member.id).await).await {
            tracing::debug!(%error, "could not sign off");
        }
    }
}
