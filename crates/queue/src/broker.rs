//! Connections to RabbitMQ, and the queues that each one declares.

use std::{sync::Arc, time::Duration};

use lapin::{
    BasicProperties, Channel, Confirmation, Connection, ConnectionProperties,
    options::{BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable, ShortString},
    uri::AMQPUri,
};
use oncepaid_core::{Lane, Queue};
use oncepaid_service::{crash, settings::BrokerArgs};
use secrecy::{ExposeSecret, SecretString};

use crate::{Error, Result, message};

const DEADLINE: Duration = Duration::from_secs(5);
/// Two missed heartbeats end a connection that has gone silent.
const HEARTBEAT_SECONDS: u16 = 5;
/// With no worker running, the oldest messages are dropped; their jobs are left to the sweep.
const MAX_QUEUED_MESSAGES: i32 = 10_000;
pub(crate) const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

/// Where the queues are. It holds no connection.
#[derive(Clone)]
pub struct Broker {
    uri: Arc<AMQPUri>,
    prefix: Arc<str>,
}

impl Broker {
    /// None without `AMQP_URL`.
    pub fn of(args: &BrokerArgs) -> Result<Option<Self>> {
        args.amqp_url.as_ref().map(|url| Self::new(url, &args.queue_prefix)).transpose()
    }

    pub fn new(url: &SecretString, prefix: &str) -> Result<Self> {
        let mut uri: AMQPUri = url.expose_secret().parse().map_err(Error::Url)?;
        // A URL that ends in a slash names the empty virtual host, which nobody means.
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        uri.query.connection_timeout.get_or_insert(DEADLINE.as_millis() as u64);

        let is_plain = prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        if !is_plain || !(1..=100).contains(&prefix.len()) || prefix.split('.').next() == Some("amq") {
            return Err(Error::Prefix);
        }
        Ok(Self { uri: Arc::new(uri), prefix: prefix.into() })
    }

    /// Logs in and declares the queues.
    pub async fn check(&self) -> Result<()> {
        self.connect("check").await?.close().await;
        Ok(())
    }

    /// Publishes on a connection of its own, and returns once RabbitMQ has confirmed.
    pub async fn publish(&self, lane: Lane, jobs: &[i64]) -> Result<()> {
        let link = self.connect("publisher").await?;
        link.ask_for_confirms().await?;
        link.publish(&lane, jobs).await?;
        link.close().await;
        Ok(())
    }

    pub(crate) fn queue_name(&self, queue: Queue) -> ShortString {
        format!("{}.{queue}", self.prefix).into()
    }

    pub(crate) async fn connect(&self, role: &str) -> Result<Link> {
        in_time(async {
            let properties = ConnectionProperties::default().with_connection_name(format!("oncepaid {role}").into());
            let connection = Connection::connect_uri(AMQPUri::clone(&self.uri), properties).await?;
            let channel = connection.create_channel().await?;
            let mut arguments = FieldTable::default();
            arguments.insert("x-queue-type".into(), AMQPValue::LongString("classic".into()));
            arguments.insert("x-max-length".into(), AMQPValue::LongInt(MAX_QUEUED_MESSAGES));
            for queue in Queue::ALL {
                channel
                    .queue_declare(self.queue_name(queue), QueueDeclareOptions::durable(), arguments.clone())
                    .await?;
            }
            Ok(Link { broker: self.clone(), connection, channel })
        })
        .await
    }
}

/// An open connection. Dropping it closes it.
pub(crate) struct Link {
    broker: Broker,
    connection: Connection,
    pub channel: Channel,
}

impl Link {
    /// The services do without: a confirm could only tell of a loss that the sweep mends, and it delays the message.
    async fn ask_for_confirms(&self) -> Result<()> {
        in_time(async { Ok(self.channel.confirm_select(ConfirmSelectOptions::default()).await?) }).await
    }

    pub async fn publish(&self, lane: &Lane, jobs: &[i64]) -> Result<()> {
        let queue = self.broker.queue_name(lane.queue());
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
        for payload in message::encode(lane, jobs) {
            crash::point("queue.before_publish");
            let confirmation = in_time(async {
                let sent =
                    self.channel.basic_publish("".into(), queue.clone(), options, &payload, BasicProperties::default());
                Ok(sent.await?.await?)
            });
            // An unroutable message is acknowledged too, but comes back with the acknowledgement.
            let (Confirmation::Ack(None) | Confirmation::NotRequested) = confirmation.await? else {
                return Err(Error::Refused);
            };
            crash::point("queue.after_publish");
        }
        // Without confirms this does not wait, and gives the earlier messages that have come back since.
        self.channel.wait_for_confirms().await?.is_empty().ok_or(Error::Refused)
    }

    pub fn is_open(&self) -> bool {
        self.channel.status().connected()
    }

    /// Whether a memory or disk alarm has stopped RabbitMQ reading from this connection.
    pub fn is_blocked(&self) -> bool {
        self.connection.status().connected() && self.connection.status().blocked()
    }

    /// Says goodbye, so that RabbitMQ logs no warning. The work is done whether or not it answers.
    pub async fn close(self) {
        let _ = tokio::time::timeout(RECONNECT_PAUSE, self.connection.close(200, "done".into())).await;
    }
}

pub(crate) async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(DEADLINE, work).await.map_err(|_| Error::Timeout)?
}

/// Logs an outage when it starts and when it ends, not at every attempt.
#[derive(Default)]
pub(crate) struct Outage {
    ongoing: bool,
}

impl Outage {
    pub fn report(&mut self, error: &Error) {
        if !std::mem::replace(&mut self.ongoing, true) {
            tracing::warn!(%error, "RabbitMQ is unavailable; until it is back, workers find jobs in Postgres");
        }
    }

    pub fn end(&mut self) {
        if std::mem::take(&mut self.ongoing) {
            tracing::info!("RabbitMQ is back");
        }
    }
}
