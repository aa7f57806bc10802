//! Tells a person once of each cause, and once when it has cleared. One worker speaks for the fleet.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use oncepaid_core::notice::{ATTENTION_CHANGED, AttentionData};
use oncepaid_engine::budget::Urgency;
use oncepaid_engine::effects::Channel;
use oncepaid_engine::pipeline::{self, Witness};
use oncepaid_service::Throttle;
use oncepaid_store::alerts::{self, Raised};
use oncepaid_store::verdict::{Cause, Verdict};
use oncepaid_store::{PgConnection, claims};
use serde::de::IgnoredAny;

use super::alone::alone;
use crate::context::Context;

const EVERY: Duration = Duration::from_secs(10);
/// Outlasts a pause and one send.
const SPEAKERS_TERM: Duration = Duration::from_secs(30);
/// A restart of Postgres is over sooner.
const OUTAGE_AFTER: Duration = Duration::from_secs(15);
/// Anyone can cause a refusal, and each check is a read from Stripe's allowance.
const REST_BETWEEN_CONFIRMATIONS: Duration = Duration::from_mins(10);
const HOOKS: &str = "hooks";

struct Speaker {
    context: Arc<Context>,
    token: i64,
    /// As of the last answer from Postgres, so that one worker tells of an outage.
    speaks: bool,
    told_of_outage: HashSet<Channel>,
    log: Throttle,
}

pub async fn run(context: Arc<Context>) {
    // None stands for the hooks.
    let hooks = context.writer.rules.config.hooks_on(ATTENTION_CHANGED).next().map(|_| None);
    let channels: Vec<Option<Channel>> = context.alarm.channels().into_iter().map(Some).chain(hooks).collect();
    if channels.is_empty() {
        return std::future::pending().await;
    }
    let mut speaker = Speaker {
        context,
        token: rand::random(),
        speaks: false,
        told_of_outage: HashSet::new(),
        log: Throttle::default(),
    };
    let mut failing_since = None;
    loop {
        speaker.context.membership.until_leading().await;
        failing_since = match speaker.tell_changes(&channels).await {
            Err(error) => {
                tracing::debug!(%error, "could not look for what needs attention");
                failing_since.or(Some(Instant::now()))
            }
            Ok(()) => None,
        };
        if failing_since.is_none_or(|since| since.elapsed() >= OUTAGE_AFTER) {
            speaker.tell_outage(failing_since.is_some()).await;
        }
        tokio::time::sleep(EVERY).await;
    }
}

fn raised(Cause { key, headline, remedy, buyers, .. }: Cause) -> AttentionData {
    AttentionData { cause: key, needs_attention: true, headline, buyers, remedy: Some(remedy) }
}

fn cleared(cause: String, headline: String) -> AttentionData {
    AttentionData { cause, needs_attention: false, headline, buyers: None, remedy: None }
}

/// What is news to someone who has been `told` this much.
fn news(causes: &[Cause], told: &[&Raised]) -> Vec<AttentionData> {
    let new = causes.iter().filter(|cause| !cause.may_pass && told.iter().all(|it| it.cause != cause.key));
    let over = told.iter().filter(|it| causes.iter().all(|cause| cause.key != it.cause));
    new.cloned().map(raised).chain(over.map(|it| cleared(it.cause.clone(), it.headline.clone()))).collect()
}

async fn remember(db: &mut PgConnection, channel: &str, alert: &AttentionData) -> oncepaid_store::Result<()> {
    match alert.needs_attention {
        true => alerts::raise(db, channel, &alert.cause, &alert.headline).await,
        false => alerts::clear(db, channel, &alert.cause).await,
    }
}

impl Speaker {
    async fn take_the_floor(&mut self) -> oncepaid_store::Result<bool> {
        let claiming =
            async |db: &mut PgConnection| claims::claim_any(db, &["chore:alerts"], self.token, SPEAKERS_TERM).await;
        self.speaks = self.context.writer.db.run(claiming).await?.is_some();
        Ok(self.speaks)
    }

    /// Fails only if Postgres does. A channel that fails is tried again, and keeps no other waiting.
    async fn tell_changes(&mut self, channels: &[Option<Channel>]) -> oncepaid_store::Result<()> {
        if !self.take_the_floor().await? {
            return Ok(());
        }
        let reading = async |db: &mut PgConnection| Ok((Verdict::read(db).await?.causes(), alerts::raised(db).await?));
        let (causes, told) = self.context.chore_db.run::<_, oncepaid_store::Error>(reading).await?;
        for &channel in channels {
            let name = channel.map_or(HOOKS, Into::into);
            for alert in news(&causes, &Vec::from_iter(told.iter().filter(|it| it.channel == name))) {
                if !self.take_the_floor().await? {
                    return Ok(());
                }
                if let Err(error) = self.tell(channel, name, &alert).await {
                    self.complain(name, &error);
                    break;
                }
            }
        }
        Ok(())
    }

    async fn tell(&self, channel: Option<Channel>, name: &str, alert: &AttentionData) -> Result<()> {
        let writer = &self.context.writer;
        if let Some(channel) = channel {
            self.context.alarm.send(channel, alert).await?;
            return Ok(writer.db.run(async |db| remember(db, name, alert).await).await?);
        }
        let telling = writer.writing_db.transact(async |db| {
            remember(db, name, alert).await?;
            pipeline::tell_attention(writer, db, alert).await
        });
        telling.await.map(|jobs| self.context.added(jobs))
    }

    async fn tell_outage(&mut self, is_out: bool) {
        let cause = Cause::new(
            "postgres",
            "Postgres is unreachable or read-only, so no buyer is being served",
            "Check the database, its disk and its connection limit. Stripe sends refused webhooks again",
        );
        let alert = if is_out { raised(cause) } else { cleared(cause.key, cause.headline) };
        for channel in self.context.alarm.channels() {
            if is_out == self.told_of_outage.contains(&channel) || is_out && !self.speaks {
                continue;
            }
            match self.context.alarm.send(channel, &alert).await {
                Ok(()) if is_out => _ = self.told_of_outage.insert(channel),
                Ok(()) => _ = self.told_of_outage.remove(&channel),
                Err(error) => self.complain(channel.into(), &error),
            }
        }
    }

    fn complain(&self, channel: &str, error: &anyhow::Error) {
        if let Some(suppressed) = self.log.admit() {
            tracing::error!(channel, suppressed, "an alert could not be sent, and will be tried again: {error:#}");
        }
    }
}

/// Asks Stripe whether the event that ingest refused exists. A stranger cannot name one that does.
pub async fn confirm_refusal(context: Arc<Context>) -> Result<()> {
    let db = &context.writer.db;
    let Some(refused) = db.run(alerts::unconfirmed_refusal).await? else { return Ok(()) };
    let confirming = async {
        let stripe = context.paced(Urgency::Backfill).as_account(refused.account.as_ref());
        let found = stripe.get::<IgnoredAny>("v1/events/{id}", &refused.event_id, &[]).await;
        Ok(db.run(async |db| alerts::judge_refusal(db, &refused.event_id, found.is_ok()).await).await?)
    };
    alone(db, "chore:refusal", REST_BETWEEN_CONFIRMATIONS, confirming).await
}
