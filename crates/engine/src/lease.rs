//! The claims of one token, kept alive while their work runs.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use oncepaid_core::Config;
use oncepaid_core::facts::Facts;
use oncepaid_store::claims::{self, LEASE};
use oncepaid_store::{Db, Result};

struct Extra {
    subscription_id: String,
    /// The jobs of that and of the subject's invoice, each with its subject.
    jobs: Vec<(i64, String)>,
}

/// The subscription that a claimed subject belongs to, and its invoice if the subject is a session.
pub struct Belonging<'a> {
    pub subject: &'a str,
    pub subscription_id: &'a str,
    pub invoice_id: Option<&'a str>,
}

pub struct Lease {
    pub token: i64,
    /// Each subject, and what was taken for its sake.
    claimed: Mutex<HashMap<String, Option<Extra>>>,
    /// Every subject that this token has claimed or tried to.
    ever_claimed: Mutex<HashSet<String>>,
}

impl Default for Lease {
    fn default() -> Self {
        Self { token: rand::random(), claimed: Mutex::default(), ever_claimed: Mutex::default() }
    }
}

impl Lease {
    fn claimed(&self) -> std::sync::MutexGuard<'_, HashMap<String, Option<Extra>>> {
        self.claimed.lock().expect("never poisoned")
    }

    /// Notes subjects that were just claimed under this token.
    pub fn add<'a>(&self, subjects: impl IntoIterator<Item = &'a str>) {
        for subject in subjects {
            self.ever_claimed.lock().expect("never poisoned").insert(subject.to_owned());
            self.claimed().insert(subject.to_owned(), None);
        }
    }

    /// Also claims the subjects' subscriptions. Gives the subjects whose subscription was not busy.
    pub async fn extend<'a>(
        &self,
        db: &Db,
        config: &Config,
        mut wanted: Vec<Belonging<'a>>,
    ) -> Result<HashSet<&'a str>> {
        // Taking an expired claim again under the same token would make another unit's stale read look current.
        wanted.retain(|it| self.ever_claimed.lock().expect("never poisoned").insert(it.subscription_id.to_owned()));
        let subscriptions: Vec<_> = wanted.iter().map(|it| it.subscription_id).collect();
        let (invoices, hooked) =
            (Vec::from_iter(wanted.iter().filter_map(|it| it.invoice_id)), config.hooked_event_types());
        let found = db.run(async |db| claims::extend(db, &subscriptions, &invoices, &hooked, self.token).await).await?;
        wanted.retain(|it| found.iter().any(|row| row.subject == it.subscription_id));
        for it in &wanted {
            let own =
                found.iter().filter(|row| row.subject == it.subscription_id || Some(&*row.subject) == it.invoice_id);
            let jobs = own.filter_map(|row| Some((row.job_id?, row.subject.clone()))).collect();
            self.claimed()
                .insert(it.subject.to_owned(), Some(Extra { subscription_id: it.subscription_id.to_owned(), jobs }));
        }
        Ok(wanted.iter().map(|it| it.subject).collect())
    }

    /// Everything that must still be claimed for `subject` to be written.
    pub fn claims_of(&self, subject: &str) -> Vec<String> {
        let extra = self.claimed().get(subject).and_then(|extra| Some(extra.as_ref()?.subscription_id.clone()));
        std::iter::once(subject.to_owned()).chain(extra).collect()
    }

    /// The jobs of other subjects that the read of `subject` has answered too.
    pub fn answered_by(&self, subject: &str, facts: &Facts) -> Vec<i64> {
        let read = [facts.subscription_id(), facts.order.as_ref().and_then(|order| order.invoice_id.as_deref())];
        let claimed = self.claimed();
        let jobs = claimed.get(subject).into_iter().flatten().flat_map(|extra| &extra.jobs);
        jobs.filter(|(_, about)| read.contains(&Some(about))).map(|(id, _)| *id).collect()
    }

    /// Stops renewing `subject`, so that it expires if it could not be released.
    pub fn let_go(&self, subject: &str) {
        self.claimed().remove(subject);
    }

    /// Renews the claims until `work` ends.
    pub async fn during<T>(&self, db: &Db, work: impl Future<Output = T>) -> T {
        let db = db.within(LEASE / 4);
        let renewing = async {
            loop {
                tokio::time::sleep(LEASE / 4).await;
                let subjects: Vec<String> = self
                    .claimed()
                    .iter()
                    .flat_map(|(subject, extra)| {
                        std::iter::once(subject).chain(extra.as_ref().map(|it| &it.subscription_id))
                    })
                    .cloned()
                    .collect();
                // If this keeps failing the claims expire, and the fence refuses the work.
                if let Err(error) = db.run(async |db| claims::renew(db, &subjects, self.token).await).await {
                    tracing::debug!(%error, "could not renew claims");
                }
            }
        };
        tokio::select! {
            outcome = work => outcome,
            never = renewing => never,
        }
    }
}
