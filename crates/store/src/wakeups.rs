//! Hearing of jobs that the app or an operator added.

use std::time::Duration;

use sqlx::postgres::{PgListener, PgPoolOptions};

use crate::db::{CONNECT_TIMEOUT, NOTICE_DEAD_CLIENTS};
use crate::{Db, Result};

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

/// Calls `wake` for each notification, and whenever some may have been missed. It has a connection beside the pool's.
pub async fn listen(db: &Db, wake: impl Fn()) -> ! {
    let options = PgPoolOptions::new().max_connections(1).acquire_timeout(CONNECT_TIMEOUT);
    let own = options.connect_lazy_with(db.options().clone());
    loop {
        let listening = async {
            let mut listener = PgListener::connect_with(&own).await?;
            sqlx::raw_sql(NOTICE_DEAD_CLIENTS).execute(&mut listener).await?;
            listener.listen("oncepaid_jobs").await?;
            wake();
            while listener.try_recv().await?.is_some() {
                wake();
            }
            Ok(())
        };
        let ended: Result<()> = listening.await;
        tracing::debug!(?ended, "lost the connection for notifications");
        tokio::time::sleep(PAUSE_AFTER_ERROR).await;
    }
}
