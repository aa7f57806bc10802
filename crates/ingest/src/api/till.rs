//! Concurrent spends share one statement and one flush.

use std::sync::Arc;

use oncepaid_core::account::Spent;
use oncepaid_service::Batcher;
use oncepaid_store::accounts::{self, Spend};
use oncepaid_store::{Db, Error};

use crate::{gate::Gate, problem::Problem};

const MAX_BATCH: usize = 128;

/// A spend is answered with none if it has to be made alone.
pub struct Till(Arc<Batcher<Spend, Option<Spent>, Error>>);

impl Till {
    pub fn start(db: Db) -> Self {
        Self(Arc::new(Batcher::start(MAX_BATCH, move |spends: Vec<Spend>| {
            let db = db.clone();
            async move { db.run(async |db| accounts::spend(db, &spends, false).await).await }
        })))
    }

    pub async fn spend(&self, gate: &Gate, spend: Spend) -> Result<Spent, Problem> {
        let (batcher, shared) = (self.0.clone(), spend.clone());
        // One wrong spend fails them all. Each is then made alone, which its key makes safe.
        if let Some(spent) = gate.run(async move |_| Ok(batcher.call(shared).await.ok().flatten())).await? {
            return Ok(spent);
        }
        let alone =
            gate.change_user(async move |db| db.run(async |db| accounts::spend(db, &[spend], true).await).await);
        alone.await?.pop().flatten().ok_or_else(Problem::database_unavailable)
    }
}
