//! Group commit for spends: whatever is waiting shares one statement and one flush, and a lone one never waits.

use oncepaid_core::account::Spent;
use oncepaid_store::accounts::{self, Spend};
use oncepaid_store::{Db, Error};
use tokio::sync::{mpsc, oneshot};

use super::gate::Gate;
use crate::problem::Problem;

const MAX_BATCH: usize = 128;

/// It is answered with none if the spend has to be made alone.
type Waiting = (Spend, oneshot::Sender<Option<Spent>>);

/// The gate's places bound its queue.
pub struct Till(mpsc::UnboundedSender<Waiting>);

impl Till {
    pub fn start(db: Db) -> Self {
        let (queue, mut waiting) = mpsc::unbounded_channel::<Waiting>();
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while waiting.recv_many(&mut batch, MAX_BATCH).await > 0 {
                let (spends, replies): (Vec<_>, Vec<_>) =
                    batch.drain(..).filter(|(_, reply)| !reply.is_closed()).unzip();
                // One wrong spend fails them all. Each is then made alone, which its key makes safe.
                let made = db.run(async |db| accounts::spend(db, &spends, false).await).await;
                let mut made = made.unwrap_or_default().into_iter();
                for reply in replies {
                    let _ = reply.send(made.next().flatten());
                }
            }
        });
        Self(queue)
    }

    pub async fn spend(&self, gate: &Gate, spend: Spend) -> Result<Spent, Problem> {
        let (queue, (reply, made), shared) = (self.0.clone(), oneshot::channel(), spend.clone());
        let together = gate.run(async move |_| {
            let _ = queue.send((shared, reply));
            Ok::<_, Error>(made.await.ok().flatten())
        });
        if let Some(spent) = together.await? {
            return Ok(spent);
        }
        let alone =
            gate.change_user(async move |db| db.run(async |db| accounts::spend(db, &[spend], true).await).await);
        alone.await?.pop().flatten().ok_or_else(Problem::database_unavailable)
    }
}
