//! The claims of one token, kept alive while their work runs.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use oncepaid_store::claims::{self, LEASE};
use oncepaid_store::{Db, Result};

pub struct Lease {
    pub token: i64,
    /// Each subject, and the subscription that was claimed for its sake.
    claimed: Mutex<HashMap<String, Option<String>>>,
    /// Every subject that this token has claimed or tried to.
    ever_claimed: Mutex<HashSet<String>>,
}

impl Default for Lease {
    fn default() -> Self {
        Self { token: rand::random(), claimed: Mutex::default(), ever_claimed: Mutex::default() }
    }
}

impl Lease {
    fn claimed(&self) -> std::sync::MutexGuard<'_, HashMap<String, Option<String>>> {
        self.claimed.lock().expect("never poisoned")
    }

    /// Notes subjects that were just claimed under this token.
    pub fn add<'a>(&self, subjects: impl IntoIterator<Item = &'a str>) {
        for subject in subjects {
            self.ever_claimed.lock().expect("never poisoned").insert(subject.to_owned());
            self.claimed().insert(subject.to_owned(), None);
        }
    }

    /// Also claims the subscription that `subject` belongs to. False if it is busy.
    pub async fn extend(&self, db: &Db, subject: &str, subscription_id: &str) -> Result<bool> {
        // Taking an expired claim again under the same token would make another unit's stale read look current.
        if !self.ever_claimed.lock().expect("never poisoned").insert(subscription_id.to_owned()) {
            return Ok(false);
        }
        let is_ours =
            db.run(async |db| claims::claim_any(db, &[subscription_id], self.token, LEASE).await).await?.is_some();
        if is_ours {
            self.claimed().insert(subject.to_owned(), Some(subscription_id.to_owned()));
        }
        Ok(is_ours)
    }

    /// Everything that must still be claimed for `subject` to be written.
    pub fn claims_of(&self, subject: &str) -> Vec<String> {
        std::iter::once(subject.to_owned()).chain(self.claimed().get(subject).cloned().flatten()).collect()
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
                    .flat_map(|(subject, extra)| std::iter::once(subject).chain(extra))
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
