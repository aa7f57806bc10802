//! A pool with a cap on who may wait for it.

use std::{sync::Arc, time::Duration};

use oncepaid_service::{Throttle, settings::DatabaseArgs};
use oncepaid_store::{Db, Error, Purpose};
use tokio::{runtime::Handle, sync::Semaphore};

use crate::{health::Checked, problem::Problem};

const DEADLINE: Duration = Duration::from_secs(4);

pub struct Size {
    pub connections: u32,
    /// Those being served and those waiting. One more gets a 503.
    pub callers: usize,
}

pub struct Gate {
    db: Db,
    checked: Checked,
    places: Arc<Semaphore>,
    /// A connection dies with the runtime that opened it, and each HTTP thread's runtime ends on its own in a drain.
    main_runtime: Handle,
    failure_log: Throttle,
}

impl Gate {
    pub fn new(database: &DatabaseArgs, name: &str, size: Size, checked: Checked) -> Result<Self, Error> {
        Ok(Self {
            db: Db::new(&database.database_url, name, Purpose::Service, size.connections)?,
            checked,
            places: Arc::new(Semaphore::new(size.callers)),
            main_runtime: Handle::current(),
            failure_log: Throttle::default(),
        })
    }

    /// Runs `work` to its end or its deadline, even if the caller hangs up.
    pub async fn run<T, Work>(&self, work: impl FnOnce(Db) -> Work) -> Result<T, Problem>
    where
        T: Send + 'static,
        Work: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let place = self.places.clone().try_acquire_owned().map_err(|_| Problem::overloaded())?;
        let (checked, work) = (self.checked.clone(), work(self.db.clone()));
        let task = self.main_runtime.spawn(async move {
            let _place = place;
            let when_checked = async {
                checked.wait().await;
                work.await
            };
            tokio::time::timeout(DEADLINE, when_checked).await.map_err(|_| Error::Deadline(DEADLINE))?
        });
        task.await.map_err(|_| Problem::database_unavailable())?.map_err(|error| {
            if let Some((objection, text)) = error.objection() {
                return Problem::of_objection(objection, text.to_owned());
            }
            if let Some(suppressed) = self.failure_log.admit() {
                tracing::error!(%error, suppressed, "could not serve an API request");
            }
            Problem::database_unavailable()
        })
    }
}
