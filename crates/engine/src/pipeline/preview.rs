//! A dry run: the pipeline with no claim and no write.

use chrono::Utc;
use oncepaid_core::{Changes, Job, Kind, NewJob, Outcome, Reason, Recorded, Rules, Subject, likely_user, plan};
use oncepaid_store::{Db, orders};
use oncepaid_stripe::Client;

use super::{Observer, Step, Unit};

#[derive(Debug)]
pub struct Preview {
    /// What the job turned out to be about.
    pub subject: Subject,
    pub recorded: Recorded,
    /// Empty if there is nothing to do. SQL hooks are not called, so one may still reject the order.
    pub changes: Changes,
}

/// What running `job` now would change, or why that cannot be known.
pub async fn preview(db: &Db, stripe: &Client, rules: &Rules, job: &NewJob) -> Result<Preview, Reason> {
    let mut spec = job.clone();
    while !matches!(spec.subject.kind, Kind::Event | Kind::Stream) {
        let unit = &Unit::group(vec![Job { id: 0, failures: 0, tried: false, spec: spec.clone() }])[0];
        let stripe = stripe.as_account(unit.request.account.as_deref());
        match (Observer { db, stripe, config: &rules.config, lease: None, unit }).observe().await {
            // A payment leads to an invoice at most, and an invoice to a session.
            Step::Redirect(subject) => spec.subject = subject,
            Step::Apply(facts) => {
                let user = likely_user(&facts, &unit.request, &rules.config);
                let recorded = db.run(async |db| orders::recorded(db, &[&facts], &[user]).await).await;
                let recorded = recorded.map_err(|error| Reason::new("database", error))?.0.remove(0);
                let changes = plan(&facts, &recorded, &unit.request, rules, Utc::now());
                return Ok(Preview { subject: spec.subject, recorded, changes });
            }
            Step::End(Outcome::Retry(reason) | Outcome::Snooze(_, reason) | Outcome::Held(reason)) => {
                return Err(reason);
            }
            Step::End(Outcome::Done) | Step::Forget | Step::Announce(_) => break,
        }
    }
    Ok(Preview { subject: spec.subject, recorded: Recorded::default(), changes: Changes::default() })
}
