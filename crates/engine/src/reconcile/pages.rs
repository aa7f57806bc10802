//! What every list shares: reading its next page, and queueing what was found in it.

use anyhow::Result;
use oncepaid_core::{Kind, Lane, NewJob, Source, Subject};
use oncepaid_store::jobs;
use oncepaid_store::reconciling::{self, Finding};
use oncepaid_stripe::listings::{Listed, Pages};

use super::Pass;

/// With this many sessions missing from one page, reading them as a list again is far cheaper than one by one.
const WORTH_LISTING: usize = 25;
const MAX_EXAMPLES: usize = 20;

impl Pass<'_> {
    pub(super) async fn next_page<T: Listed>(&mut self, pages: &mut Pages<T>) -> Result<Option<Vec<T>>> {
        if !pages.has_more() {
            return Ok(None);
        }
        self.report.stripe_reads += 1;
        let rows = pages.next().await?;
        self.report.lists.entry(self.list).or_default().listed += rows.len() as u64;
        (self.run.advance)(rows.len() as u64);
        Ok(Some(rows))
    }

    pub(super) fn job(&self, subject: Subject, source: Source) -> NewJob {
        NewJob::backfill(subject, source, self.account.cloned(), None)
    }

    /// Moves a page's sessions or renewals to the lane that lists them, if there are enough.
    pub(super) fn choose_lanes(&self, jobs: &mut [NewJob]) {
        for (kind, lane) in [(Kind::Session, Lane::Sessions), (Kind::Invoice, Lane::Invoices)] {
            let is_listable = |job: &NewJob| job.subject.kind == kind && job.subject_created.is_some();
            if self.account.is_none() && jobs.iter().filter(|job| is_listable(job)).count() >= WORTH_LISTING {
                jobs.iter_mut().filter(|job| is_listable(job)).for_each(|job| job.lane = lane.clone());
            }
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
