//! Finds what the webhooks missed. It only adds jobs: the pipeline then reads and decides as it always does.

mod events;
mod objects;
mod pages;

use anyhow::{Context, Result};
use chrono::{DateTime, TimeDelta, Utc};
use oncepaid_core::{AccountId, Rules, Source};
use oncepaid_store::{Db, reconciling};
use oncepaid_stripe::{Client, Error};
use serde::Serialize;

/// One reconcile.
pub struct Reconcile<'a> {
    pub db: &'a Db,
    pub stripe: &'a Client,
    pub rules: &'a Rules,
    /// [`Source::Reconcile`] or [`Source::Scheduled`].
    pub source: Source,
    /// It looks for what happened from this time on.
    pub since: DateTime<Utc>,
    pub cutover: DateTime<Utc>,
    pub until: Option<DateTime<Utc>>,
    /// Also looks for late changes to old invoices, refunds and disputes, and at every subscription.
    pub thorough: bool,
    /// The only Connect account to look at. With none, it is the key's own account and each known one.
    pub account: Option<AccountId>,
    pub dry_run: bool,
    /// Told how many objects each page held.
    pub advance: &'a (dyn Fn(u64) + Sync),
}

/// Stripe's lists, in the order in which they are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum List {
    Events,
    Sessions,
    Invoices,
    PaymentIntents,
    Refunds,
    Disputes,
    CreditNotes,
    Subscriptions,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    pub listed: u64,
    /// Missing or out of date. Each has a job, unless this is a dry run.
    pub found: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub lists: std::collections::BTreeMap<List, Tally>,
    pub stripe_reads: u64,
    /// The lists that Stripe would not show, each with the cause.
    pub unread: Vec<String>,
    /// The first few subjects found.
    pub examples: Vec<String>,
}

impl Report {
    pub fn found(&self) -> u64 {
        self.lists.values().map(|tally| tally.found).sum()
    }
}

/// One list of one account, being compared.
struct Pass<'a> {
    run: &'a Reconcile<'a>,
    list: List,
    account: Option<&'a AccountId>,
    stripe: Client,
    report: &'a mut Report,
}

impl Reconcile<'_> {
    /// Leaves in `report` what was done, even if it fails.
    pub async fn run(&self, report: &mut Report) -> Result<()> {
        let accounts: Vec<Option<AccountId>> = match &self.account {
            Some(only) => vec![Some(only.clone())],
            None => {
                let known = self.db.run(reconciling::accounts).await?;
                std::iter::once(None).chain(known.into_iter().map(Some)).collect()
            }
        };
        for account in accounts.iter().map(Option::as_ref) {
            for &list in <List as strum::VariantArray>::VARIANTS {
                let stripe = self.stripe.as_account(account);
                let Err(error) = (Pass { run: self, list, account, stripe, report }).compare().await else {
                    continue;
                };
                let whose = account.map_or_default(|account| format!(" of {account}"));
                // A missing permission or a disconnected account must not stop the rest for ever. But without its
                // own sessions, a run has not done its job.
                let is_lasting = matches!(
                    error.downcast_ref(),
                    Some(Error::Refused { .. } | Error::Rejected { .. } | Error::NotFound)
                );
                if !is_lasting || (list == List::Sessions && account == self.account.as_ref()) {
                    return Err(error).with_context(|| format!("cannot compare the {list}{whose}"));
                }
                report.unread.push(format!("{list}{whose}: {error}"));
                if list == List::Sessions {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Nothing that was paid before this is looked for: the cutover, unless an operator asked for more.
    fn floor(&self) -> DateTime<Utc> {
        self.since.min(self.cutover)
    }

    /// The creation times of objects that may change up to `lifetime` later, going back no further than `limit`.
    fn created(&self, lifetime: TimeDelta, limit: DateTime<Utc>) -> std::ops::Range<i64> {
        (self.since - lifetime).max(limit).timestamp()..self.until.map_or(i64::MAX, |until| until.timestamp())
    }
}

impl Pass<'_> {
    async fn compare(&mut self) -> Result<()> {
        match self.list {
            List::Events => self.events().await,
            List::Sessions => self.sessions().await,
            List::Invoices => self.invoices().await,
            List::PaymentIntents if self.run.rules.config.payment_intents => self.intents().await,
            List::Refunds => self.refunds().await,
            List::Disputes => self.disputes().await,
            List::CreditNotes => self.credit_notes().await,
            List::Subscriptions if self.run.thorough => self.subscriptions().await,
            List::PaymentIntents | List::Subscriptions => Ok(()),
        }
    }
}
