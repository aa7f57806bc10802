//! What every list shares: reading its next page, and queueing what was found in it.

use std::time::Duration;

use anyhow::Result;
use oncepaid_core::{Kind, Lane, NewJob, Source, Subject};
use oncepaid_store::jobs;
use oncepaid_store::reconciling::{self, Finding};
use oncepaid_stripe::Error;
use oncepaid_stripe::listings::{Listed, Pages};

use super::Pass;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// About 8 s of an outage.
const TRIES_WHEN_UNAVAILABLE: u32 = 6;
/// About 4 minutes: live work has the budget first.
const TRIES_WHEN_THROTTLED: u32 = 35;
/// With this many sessions missing from one page, reading them as a list again is far cheaper than one by one.
const WORTH_LISTING: usize = 25;
const MAX_EXAMPLES: usize = 20;

impl Pass<'_> {
    pub(super) async fn next_page<T: Listed>(&mut self, pages: &mut Pages<T>) -> Result<Option<Vec<T>>> {
        if !pages.has_more() {
            return Ok(None);
        }
        let (mut tries, mut pause) = (0, FIRST_PAUSE);
        let rows = loop {
            tries += 1;
            match pages.next().await {
                Err(Error::Throttled) if tries < TRIES_WHEN_THROTTLED => {}
                Err(Error::Unavailable { .. }) if tries < TRIES_WHEN_UNAVAILABLE => {}
                answer => break answer,
            }
            tokio::time::sleep(pause).await;
            pause = (2 * pause).min(LONGEST_PAUSE);
        };
        self.report.stripe_reads += 1;
        let rows = rows?;
        self.report.lists.entry(self.list).or_default().listed += rows.len() as u64;
        (self.run.advance)(rows.len() as u64);
        Ok(Some(rows))
    }

    pub(super) fn job(&self, subject: Subject, source: Source) -> NewJob {
        NewJob::backfill(subject, source, self.account.cloned(), None)
    }

    /// Moves a page's sessions to the lane that lists them, if there are enough. That lane reads only its own account.
    pub(super) fn choose_lanes(&self, jobs: &mut [NewJob]) {
        let is_listable = |job: &NewJob| job.subject.kind == Kind::Session && job.subject_created.is_some();
        if self.account.is_none() && jobs.iter().filter(|job| is_listable(job)).count() >= WORTH_LISTING {
            jobs.iter_mut().filter(|job| is_listable(job)).for_each(|job| job.lane = Lane::Sessions);
        }
    }

    pub(super) fn note_found(&mut self, id: &str) {
        self.report.lists.entry(self.list).or_default().found += 1;
        if self.report.examples.len() < MAX_EXAMPLES {
            self.report.examples.push(id.to_owned());
        }
    }

    pub(super) async fn queue(&mut self, findings: Vec<Finding>) -> Result<()> {
        if findings.is_empty() {
            return Ok(());
        }
        let mut wanted = self.run.db.run(async |db| reconciling::unattended(db, findings).await).await?;
        self.choose_lanes(&mut wanted);
        if !self.run.dry_run {
            self.run.db.run(async |db| jobs::add(db, &wanted).await).await?;
        }
        wanted.iter().for_each(|job| self.note_found(&job.subject.id));
        Ok(())
    }
}
