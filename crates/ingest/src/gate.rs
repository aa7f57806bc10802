//! A share of the pool, with a cap on who may wait for it.

use std::{sync::Arc, time::Duration};

use oncepaid_service::Throttle;
use oncepaid_store::{Db, Error, installation::Installation};
use tokio::{
    runtime::Handle,
    sync::{Semaphore, SetOnce},
};

use crate::problem::Problem;

const DEADLINE: Duration = Duration::from_secs(4);

/// Set once the database has passed the start-up check. Nothing may use it before.
pub type Checked = Arc<SetOnce<Installation>>;

pub struct Gate {
    db: Db,
    /// All who wait for a locked user take turns on one connection.
    for_locked_users: Db,
    checked: Checked,
    places: Arc<Semaphore>,
    /// A connection dies with the runtime that opened it, and each HTTP thread's runtime ends on its own in a drain.
    main_runtime: Handle,
    failure_log: Throttle,
}

impl Gate {
    /// `callers` are those being served and those waiting. One more gets a 503.
    pub fn new(db: Db, callers: usize, checked: Checked) -> Self {
        Self {
            for_locked_users: db.share(1).impatient(),
            db,
            checked,
            places: Arc::new(Semaphore::new(callers)),
            main_runtime: Handle::current(),
            failure_log: Throttle::default(),
        }
    }

    /// For work that locks a user, whom the app may have locked in a transaction of its own. Only that user waits.
    pub async fn change_user<T, Work>(
        &self,
        work: impl FnOnce(Db) -> Work + Clone + Send + 'static,
    ) -> Result<T, Problem>
    where
        T: Send + 'static,
        Work: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let for_locked_users = self.for_locked_users.clone();
        self.run(async move |db| {
            let mut db = db.impatient();
            loop {
                match work.clone()(db).await {
                    Err(error) if error.is_locked_out() => db = for_locked_users.clone(),
                    outcome => return outcome,
                }
            }
        })
        .await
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
