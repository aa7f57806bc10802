//! Direct access to one system's RabbitMQ queues.

use anyhow::Result;
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties, options::QueueDeclareOptions};

pub struct Queues {
    channel: Channel,
    prefix: String,
    _connection: Connection,
}

impl Queues {
    pub const NAMES: [&str; 3] = ["buyer", "payments", "effects"];

    pub async fn connect(amqp_url: &str, prefix: &str) -> Result<Self> {
        let connection = Connection::connect(amqp_url, ConnectionProperties::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        Ok(Self { channel, prefix: prefix.to_owned(), _connection: connection })
    }

    pub async fn publish(&self, name: &str, body: &[u8]) -> Result<()> {
        let properties = BasicProperties::default();
        self.channel.basic_publish("".into(), self.queue(name), Default::default(), body, properties).await?.await?;
        Ok(())
    }

    /// The queue's counts of messages and consumers. If it does not exist, this fails and closes the channel.
    pub async fn inspect(&self, name: &str) -> Result<lapin::Queue> {
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        Ok(self.channel.queue_declare(self.queue(name), passive, Default::default()).await?)
    }

    pub async fn purge_all(&self) -> Result<()> {
        for name in Self::NAMES {
            self.channel.queue_purge(self.queue(name), Default::default()).await?;
        }
        Ok(())
    }

    pub async fn delete_all(&self) -> Result<()> {
        for name in Self::NAMES {
            self.channel.queue_delete(self.queue(name), Default::default()).await?;
        }
        Ok(())
    }

    fn queue(&self, name: &str) -> lapin::types::ShortString {
        format!("{}.{name}", self.prefix).into()
    }
}
