//! Receives job IDs from every queue, for as long as the worker runs.

use std::{convert::Infallible, time::Duration};

use futures_util::{
    StreamExt,
    future::{select_all, try_join_all},
};
use lapin::{
    Consumer,
    message::Delivery,
    options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions},
};
use oncepaid_core::{Lane, Queue};
use oncepaid_service::{Throttle, crash};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::{
    Broker, Error, Result,
    broker::{Link, Outage, RECONNECT_PAUSE, in_time},
    message,
};

/// For each queue. No acknowledgement waits for a job, so a few are enough.
const PREFETCH: u16 = 32;
/// Acknowledging at once would take the processor just when the message's jobs need it.
const ACK_DELAY: Duration = Duration::from_millis(100);

impl Broker {
    /// Hands each message to `deliver`, which must not block, then acknowledges it. Reconnects until `shutdown`.
    pub async fn consume(&self, deliver: impl Fn(Lane, Vec<i64>) + Send + Sync + 'static, shutdown: CancellationToken) {
        let mut outage = Outage::default();
        let garbage_log = Throttle::default();
        let receive = |payload: &[u8]| match message::decode(payload) {
            Some((lane, jobs)) => deliver(lane, jobs),
            None => {
                if let Some(suppressed) = garbage_log.admit() {
                    tracing::warn!(
                        suppressed,
                        "dropped a message that is not ours; does another program share the queue?"
                    );
                }
            }
        };
        let forever = async {
            loop {
                let Err(error) = self.consume_until_error(&receive, &mut outage).await;
                outage.report(&error);
                tokio::time::sleep(RECONNECT_PAUSE).await;
            }
        };
        shutdown.run_until_cancelled(forever).await;
    }

    async fn consume_until_error(&self, receive: &(dyn Fn(&[u8]) + Sync), outage: &mut Outage) -> Result<Infallible> {
        let link = self.connect("consumer").await?;
        in_time(async { Ok(link.channel.basic_qos(PREFETCH, BasicQosOptions::default()).await?) }).await?;
        outage.end();
        // When one subscription ends they all start again, which declares a deleted queue anew.
        select_all(Queue::ALL.map(|queue| Box::pin(self.subscribe(&link, queue, receive)))).await.0
    }

    async fn subscribe(&self, link: &Link, queue: Queue, receive: &(dyn Fn(&[u8]) + Sync)) -> Result<Infallible> {
        let name = self.queue_name(queue);
        let subscription =
            link.channel.basic_consume(name.clone(), name, BasicConsumeOptions::default(), Default::default());
        let mut deliveries = in_time(async { Ok(subscription.await?) }).await?;
        loop {
            let mut received = vec![receive_next(&mut deliveries, receive).await?];
            let ack_at = Instant::now() + ACK_DELAY;
            while received.len() < usize::from(PREFETCH / 2)
                && let Ok(delivery) = timeout_at(ack_at, receive_next(&mut deliveries, receive)).await
            {
                received.push(delivery?);
            }
            crash::point("queue.before_ack");
            let acks = received.iter().map(|delivery| delivery.ack(BasicAckOptions::default()));
            in_time(async { Ok(try_join_all(acks).await?) }).await?;
            crash::point("queue.after_ack");
        }
    }
}

async fn receive_next(deliveries: &mut Consumer, receive: &(dyn Fn(&[u8]) + Sync)) -> Result<Delivery> {
    let delivery = deliveries.next().await.ok_or(Error::Unsubscribed)??;
    receive(&delivery.data);
    Ok(delivery)
}
