//! Notes an event that was refused for its signature, so that a worker can ask Stripe whether it was real.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use oncepaid_store::Db;
use oncepaid_store::alerts::{self, Refused};
use oncepaid_webhook::Envelope;
use tokio::sync::watch;

use crate::gate::Checked;

/// Anyone can cause a refusal, so it must cost little: at most one write in this time, and no large body is parsed.
const PAUSE: Duration = Duration::from_secs(1);
const MAX_BODY_BYTES: usize = 64 * 1024;

pub struct Refusals {
    /// None once a webhook has been accepted.
    latest: watch::Sender<Option<Refused>>,
    may_be_noted: AtomicBool,
}

impl Refusals {
    pub fn start(db: Db, checked: Checked) -> Self {
        let (latest, mut changes) = watch::channel(None);
        tokio::spawn(async move {
            checked.wait().await;
            while changes.changed().await.is_ok() {
                let latest = changes.borrow_and_update().clone();
                let written = db.run(async |db| match &latest {
                    Some(refused) => alerts::note_refusal(db, refused).await,
                    None => alerts::forget_refusal(db).await,
                });
                if written.await.is_err() {
                    changes.mark_changed();
                }
                tokio::time::sleep(PAUSE).await;
            }
        });
        Self { latest, may_be_noted: AtomicBool::new(true) }
    }

    pub fn refused(&self, body: &[u8]) {
        if body.len() <= MAX_BODY_BYTES
            && let Ok(envelope) = Envelope::parse(body)
        {
            self.may_be_noted.store(true, Ordering::Relaxed);
            self.latest.send_replace(Some(Refused { account: envelope.job().account, event_id: envelope.id }));
        }
    }

    pub fn accepted(&self) {
        if self.may_be_noted.swap(false, Ordering::Relaxed) {
            self.latest.send_replace(None);
        }
    }
}
