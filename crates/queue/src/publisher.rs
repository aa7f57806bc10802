//! Publishes in the background, so that no reply or commit waits for the broker.

use std::{collections::HashMap, time::Duration};

use oncepaid_core::Lane;
use tokio::{sync::mpsc, time::sleep};

use crate::{
    Broker, Result,
    broker::{Link, Outage, RECONNECT_PAUSE},
};

/// Offers beyond this many are dropped, which bounds memory while the broker is away.
const MAX_WAITING_OFFERS: usize = 512;
/// This many jobs at once mean load. A pause then gathers the next ones into one message, since RabbitMQ's cost is per
/// message. A quiet system never pauses.
const BUSY_JOBS: usize = 8;
const PAUSE_A_JOB: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub type Offer = (Lane, Vec<i64>);

#[derive(Clone)]
pub struct Publisher {
    offers: Option<mpsc::Sender<Offer>>,
}

impl Publisher {
    /// The task ends with the last clone. Without a broker, offers are dropped.
    pub fn spawn(broker: Option<Broker>) -> Self {
        let offers = broker.map(|broker| {
            let (sender, receiver) = mpsc::channel(MAX_WAITING_OFFERS);
            tokio::spawn(run(broker, receiver));
            sender
        });
        Self { offers }
    }

    /// For a worker in the same process. It also hears of offers without jobs, which stand for some that are due later.
    pub fn local() -> (Self, mpsc::Receiver<Offer>) {
        let (sender, receiver) = mpsc::channel(MAX_WAITING_OFFERS);
        (Self { offers: Some(sender) }, receiver)
    }

    /// Announces committed jobs, if that can be done without waiting. The sweep finds the rest.
    pub fn offer(&self, lane: Lane, jobs: Vec<i64>) {
        if let Some(offers) = &self.offers {
            let _ = offers.try_send((lane, jobs));
        }
    }
}

async fn run(broker: Broker, mut offers: mpsc::Receiver<Offer>) {
    let mut outage = Outage::default();
    // Connecting now spares the first job the wait, and reports a wrong URL at start-up.
    let mut link = broker.connect("publisher").await.inspect_err(|error| outage.report(error)).ok();
    let mut waiting = Vec::new();
    while offers.recv_many(&mut waiting, MAX_WAITING_OFFERS).await > 0 {
        let mut by_lane: HashMap<Lane, Vec<i64>> = HashMap::new();
        for (lane, jobs) in waiting.drain(..).filter(|(_, jobs)| !jobs.is_empty()) {
            by_lane.entry(lane).or_default().extend(jobs);
        }
        // A blocked connection cannot even be closed, so replacing it would pile connections up.
        if link.as_ref().is_some_and(Link::is_blocked) {
            continue;
        }
        match publish(&broker, &mut link, &by_lane).await {
            Ok(()) => {
                outage.end();
                let jobs: usize = by_lane.values().map(Vec::len).sum();
                if jobs >= BUSY_JOBS {
                    sleep(LONGEST_PAUSE.min(PAUSE_A_JOB * jobs as u32)).await;
                }
            }
            Err(error) => {
                outage.report(&error);
                link = link.filter(Link::is_blocked);
                sleep(RECONNECT_PAUSE).await;
            }
        }
    }
}

async fn publish(broker: &Broker, link: &mut Option<Link>, by_lane: &HashMap<Lane, Vec<i64>>) -> Result<()> {
    let link = match link {
        Some(link) if link.is_open() => link,
        _ => link.insert(broker.connect("publisher").await?),
    };
    for (lane, jobs) in by_lane {
        link.publish(lane, jobs).await?;
    }
    Ok(())
}
