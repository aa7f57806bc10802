//! Postgres and RabbitMQ for a task. Tests use those named in the environment, if any.

use std::env;

use anyhow::Result;
use oncepaid_devkit::{
    Postgres, RabbitMq, TEST_AMQP_URL, TEST_DATABASE_URL,
    install::{self, POSTGRES, RABBITMQ},
};

pub async fn private(rabbitmq: impl Future<Output = Result<RabbitMq>>) -> Result<(Postgres, RabbitMq)> {
    install::ensure_installed(&[POSTGRES, RABBITMQ])?;
    tokio::try_join!(Postgres::launch(), rabbitmq)
}

/// The server's URL, and the private instance to keep while it is used.
pub async fn test_postgres() -> Result<(String, Option<Postgres>)> {
    if let Ok(url) = env::var(TEST_DATABASE_URL) {
        return Ok((url, None));
    }
    install::ensure_installed(&[POSTGRES])?;
    let mut postgres = Postgres::create().await?;
    // Nothing crashes this instance, and most of its writes are to create and drop databases.
    postgres.configure("fsync = off")?;
    postgres.start().await?;
    Ok((postgres.url(), Some(postgres)))
}

pub async fn test_rabbitmq() -> Result<(String, Option<RabbitMq>)> {
    if let Ok(url) = env::var(TEST_AMQP_URL) {
        return Ok((url, None));
    }
    let rabbitmq = RabbitMq::launch().await?;
    Ok((rabbitmq.url(), Some(rabbitmq)))
}
