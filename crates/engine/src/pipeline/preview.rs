//! A dry run: the pipeline with no claim and no write.

use oncepaid_core::facts::Facts;
use oncepaid_core::{Changes, Code, Job, NewJob, Outcome, Reason, Recorded, Rules, Subject, likely_user, plan, wallet};
use oncepaid_store::{Db, PgConnection, orders, wallets};
use oncepaid_stripe::Client;

use super::{Observer, Step, Unit};

#[derive(Debug)]
pub struct Preview {
    /// What the job turned out to be about.
    pub subject: Subject,
    pub recorded: Recorded,
    /// Empty if there is nothing to do. SQL hooks are not called, so one may still reject the order.
    pub changes: Changes,
    /// By how much the users' balances would move.
    pub credits: i64,
}

/// What running `job` now would change, or why that cannot be known.
pub async fn preview(db: &Db, stripe: &Client, rules: &Rules, job: &NewJob) -> Result<Preview, Reason> {
    let mut spec = job.clone();
    while !spec.subject.kind.is_notice() {
        let unit = &Unit::group(vec![Job { id: 0, failures: 0, tried: false, spec: spec.clone() }])[0];
        let stripe = stripe.as_account(unit.request.account.as_ref());
        match (Observer { db, stripe, config: &rules.config, lease: None, unit }).observe().await {
            // A payment leads to an invoice at most, and an invoice to a session.
            Step::Redirect(subject) => spec.subject = subject,
            Step::Apply(facts) => {
                let foreseen = db.run(async |db| foresee(db, &facts, unit, rules).await).await;
                return foreseen.map_err(|error| Code::Database.as_in(error));
            }
            Step::End(
                Outcome::Retry(reason)
                | Outcome::RetryAfter(_, reason)
                | Outcome::Snooze(_, reason)
                | Outcome::Held(reason),
            ) => {
                return Err(reason);
            }
            Step::End(Outcome::Done) | Step::Forget | Step::Amend(_) | Step::Announce(..) => break,
        }
    }
    Ok(Preview { subject: spec.subject, recorded: Recorded::default(), changes: Changes::default(), credits: 0 })
}

async fn foresee(db: &mut PgConnection, facts: &Facts, unit: &Unit, rules: &Rules) -> oncepaid_store::Result<Preview> {
    let user = likely_user(facts, &unit.request, &rules.config);
    let recorded = orders::recorded(db, &[facts], &[user]).await?.0.remove(0);
    let changes = plan(facts, &recorded, &unit.request, rules);
    let (user_ids, reached) = wallet::needed_by(changes.moves.iter());
    let mut wallets = wallets::read(db, &user_ids, &reached).await?;
    wallets.apply(&changes.moves, rules.config.free.as_ref(), recorded.now);
    let credits = wallets.entries.iter().map(|entry| entry.amount).sum();
    Ok(Preview { subject: unit.subject.clone(), recorded, changes, credits })
}
