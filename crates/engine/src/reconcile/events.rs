//! Records the events that Stripe lists and that never arrived, as if they had.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::TimeDelta;
use oncepaid_core::{Lane, NewJob, Source};
use oncepaid_store::events::{self, NewEvent};
use oncepaid_store::{erased, reconciling};
use oncepaid_stripe::listings::{EventBody, MAX_EVENT_TYPES};
use oncepaid_webhook::{EVENT_TYPES, Envelope};

use super::Pass;

/// An event may join the list a little after its time.
const LISTING_DELAY: TimeDelta = TimeDelta::minutes(5);

impl Pass<'_> {
    pub(super) async fn events(&mut self) -> Result<()> {
        let run = self.run;
        // The list holds each thin event's twin, under another ID, so every one would seem to have been missed.
        let is_thin = run.db.run(async |db| reconciling::receives_thin_events(db, EVENT_TYPES).await).await?;
        let mut types: BTreeSet<&str> = EVENT_TYPES.iter().copied().filter(|_| !is_thin).collect();
        let hooked = run.rules.config.hooked_event_types();
        types.extend(hooked.iter().map(String::as_str));
        types.retain(|name| !name.starts_with("v1.") && !name.starts_with("v2."));
        let types = Vec::from_iter(types);

        // The previous handler had the events before the cutover, and a hook must not act on them again.
        let created = run.created(LISTING_DELAY, run.cutover);
        if created.is_empty() {
            return Ok(());
        }
        for types in types.chunks(MAX_EVENT_TYPES) {
            let mut pages = self.stripe.list_events(created.clone(), types);
            while let Some(page) = self.next_page(&mut pages).await? {
                self.record_missed(page).await?;
            }
        }
        Ok(())
    }

    async fn record_missed(&mut self, mut page: Vec<EventBody>) -> Result<()> {
        let ids: Vec<_> = page.iter().map(|event| event.id.as_str()).collect();
        let recorded = self.run.db.run(async |db| reconciling::recorded_events(db, &ids).await).await?;
        page.retain(|event| !recorded.contains(&event.id));
        if page.is_empty() {
            return Ok(());
        }

        let bodies: Vec<_> = page.iter().map(|event| event.json.get().as_bytes()).collect();
        let envelopes = bodies.iter().map(|body| Envelope::parse(body)).collect::<Result<Vec<_>, _>>()?;
        let mut jobs: Vec<_> = envelopes.iter().map(|envelope| self.behind_live_work(envelope.job())).collect();
        self.choose_lanes(&mut jobs);
        let are_erased = self.run.db.run(async |db| erased::among(db, &bodies).await).await?;
        let bodies = bodies
            .iter()
            .zip(are_erased)
            .map(|(body, is_erased)| if is_erased { erased::bare(body) } else { body.to_vec() });
        let missed: Vec<_> = (envelopes.into_iter().zip(bodies).zip(jobs))
            .map(|((envelope, body), job)| NewEvent { id: envelope.id, event_type: envelope.event_type, body, job })
            .collect();
        if !self.run.dry_run {
            self.run.db.run(async |db| events::record(db, &missed).await).await?;
        }
        missed.iter().for_each(|event| self.note_found(&event.id));
        Ok(())
    }

    fn behind_live_work(&self, job: NewJob) -> NewJob {
        NewJob {
            lane: if job.lane == Lane::Events { Lane::Events } else { Lane::Backfill },
            source: if job.source == Source::Webhook { self.run.source } else { job.source },
            // A listed event need not name the account that it was listed for.
            account: self.account.cloned(),
            ..job
        }
    }
}
