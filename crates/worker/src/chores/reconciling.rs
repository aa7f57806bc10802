//! The scheduled reconcile: from the stored watermark, and within Stripe's monthly allowance of reads.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;
use oncepaid_core::{Rules, Source};
use oncepaid_engine::budget::Urgency;
use oncepaid_engine::reconcile::{Reconcile, Report};
use oncepaid_store::Db;
use oncepaid_store::reconciling::{self, Schedule};
use oncepaid_stripe::Client;

use super::alone::alone;
use crate::context::Context;

const LEFT_TO_WEBHOOKS: TimeDelta = TimeDelta::minutes(2);
const THOROUGH_EVERY: TimeDelta = TimeDelta::days(1);
/// How far a list that stays unread can hold the watermark back. Stripe keeps events no longer.
const LONGEST_LAG: TimeDelta = TimeDelta::days(30);

/// Stripe allows 500 reads for each payment in 30 days, and at least 10,000.
const ALLOWANCE_PERIOD: Duration = Duration::from_hours(30 * 24);
const READS_A_PAYMENT: i64 = 500;
const LEAST_READS: i64 = 10_000;
/// The rest is for fulfilment and for the seller's own code.
const OUR_SHARE: f64 = 0.5;
/// This many payments allow a read a second, which is more than any schedule needs.
const AMPLE_PAYMENTS: i64 = 10_000;

/// Reconciles if it is time to, and no other worker is doing so.
pub async fn reconcile_if_due(context: Arc<Context>) -> Result<()> {
    let (db, stripe, rules) = (&context.chore_db, context.paced(Urgency::Backfill), &context.writer.rules);
    if due(db, rules).await?.is_some() {
        alone(&context.writer.db, "chore:reconcile", Duration::ZERO, reconcile(db, &stripe, rules)).await?;
    }
    Ok(())
}

async fn due(db: &Db, rules: &Rules) -> Result<Option<Schedule>> {
    if !rules.config.reconcile.enabled {
        return Ok(None);
    }
    let schedule = db.run(reconciling::schedule).await?;
    let waited = (schedule.now - schedule.last_at).to_std().unwrap_or_default();
    if waited < rules.config.reconcile.every {
        return Ok(None);
    }
    let payments = db.run(async |db| reconciling::recent_payments(db, AMPLE_PAYMENTS).await).await?;
    Ok((waited >= time_to_earn(schedule.last_reads, payments)).then_some(schedule))
}

/// How long our share of the allowance takes to cover `reads`.
fn time_to_earn(reads: i64, recent_payments: i64) -> Duration {
    let allowance = (READS_A_PAYMENT * recent_payments).max(LEAST_READS);
    ALLOWANCE_PERIOD.mul_f64(reads as f64 / (OUR_SHARE * allowance as f64))
}

async fn reconcile(db: &Db, stripe: &Client, rules: &Rules) -> Result<()> {
    // Another worker may have finished a run since this one looked.
    let Some(schedule) = due(db, rules).await? else { return Ok(()) };
    let until = schedule.now - LEFT_TO_WEBHOOKS;
    let thorough = schedule.last_thorough_at.is_none_or(|last| schedule.now - last >= THOROUGH_EVERY);
    let run = Reconcile {
        db,
        stripe,
        rules,
        source: Source::Scheduled,
        since: schedule.up_to,
        cutover: schedule.cutover,
        until: Some(until),
        thorough,
        account: None,
        dry_run: false,
        advance: &|_| {},
    };
    let mut report = Report::default();
    let outcome = run.run(&mut report).await;
    let up_to = outcome.is_ok().then(|| if report.unread.is_empty() { until } else { until - LONGEST_LAG });
    // A failed run's reads count against the allowance too.
    let (reads, was_thorough) = (report.stripe_reads as i64, thorough && outcome.is_ok());
    db.run(async |db| reconciling::record_run(db, up_to, reads, was_thorough).await).await?;
    outcome?;
    for cause in &report.unread {
        tracing::warn!(cause, "reconcile could not read a list");
    }
    tracing::info!(found = report.found(), reads = report.stripe_reads, thorough, "reconciled");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_idle_shop_affords_hourly_runs_and_a_busy_one_the_shortest_interval() {
        const QUICK_RUN_READS: i64 = 7;
        let idle = time_to_earn(QUICK_RUN_READS, 0);
        assert!(idle < Duration::from_mins(61));
        assert!(ALLOWANCE_PERIOD.div_duration_f64(idle) * QUICK_RUN_READS as f64 <= 5001.0);
        assert!(time_to_earn(QUICK_RUN_READS, 250) < Duration::from_mins(5));
    }
}
