//! The faults. Each part of the system suffers its own, one after another, while the other parts suffer theirs.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fmt::Debug,
    sync::mpsc::Sender,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use oncepaid_devkit::{Answer, PATIENCE, Postgres, Proxy, Queues, RabbitMq, Receiver, Service, try_until};
use oncepaid_sim::{Fault, Sim};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tokio::time::sleep;

/// Longer than a worker's lease of 8 s, yet short of the 12 s after which it would discard Stripe's answer unread.
const PAST_THE_LEASE: Duration = Duration::from_millis(10_500);
const SESSION_READ: &str = "/checkout/sessions/";
const OUTAGE: Duration = Duration::from_secs(2);

/// Every connection that a service makes passes through one of these.
pub struct Links {
    pub ingest_to_postgres: Proxy,
    pub worker_to_postgres: Proxy,
    pub to_rabbitmq: Proxy,
    pub to_stripe: Proxy,
    /// What Postgres says once an order has committed.
    pub worker_commit: &'static [u8],
}

pub struct Schedule {
    seed: u64,
    started: Instant,
    is_over: Cell<bool>,
    pub counts: RefCell<BTreeMap<String, usize>>,
}

impl Schedule {
    pub fn new(seed: u64) -> Self {
        Self { seed, started: Instant::now(), is_over: Cell::new(false), counts: RefCell::default() }
    }

    /// Lets each part stop once it has had each of its faults.
    pub fn end(&self) {
        self.is_over.set(true);
    }

    /// Goes through `faults` in shuffled rounds: the first in quick succession, the rest with calm between them.
    async fn cycle<F: Copy + Debug>(
        &self,
        part: &str,
        faults: &[F],
        mut inflict: impl AsyncFnMut(F, &mut StdRng) -> Result<()>,
    ) -> Result<()> {
        let mut rng =
            StdRng::seed_from_u64(part.bytes().fold(self.seed, |seed, byte| seed.rotate_left(7) ^ u64::from(byte)));
        let mut faults = faults.to_vec();
        for round in 0.. {
            faults.shuffle(&mut rng);
            for &fault in &faults {
                let calm_ms = if round == 0 { 500..2_000 } else { 4_000..12_000 };
                let calm = Duration::from_millis(rng.random_range(calm_ms));
                if try_until(calm, "the end", async || round > 0 && self.is_over.get()).await.is_ok() {
                    return Ok(());
                }
                let name = format!("{part}: {fault:?}");
                println!("{:>6.1} s  {name}", self.started.elapsed().as_secs_f64());
                *self.counts.borrow_mut().entry(name).or_default() += 1;
                inflict(fault, &mut rng).await?;
            }
        }
        Ok(())
    }

    pub async fn kill(&self, part: &str, service: &mut Service) -> Result<()> {
        #[derive(Clone, Copy, Debug)]
        struct Sigkill;
        self.cycle(part, &[Sigkill; 8], async |_, _| {
            service.ready().await?;
            // Long enough to be busy again.
            sleep(Duration::from_millis(500)).await;
            ensure!(service.is_running(), "{} exited by itself:\n{}", service.name, service.log_tail());
            service.respawn();
            Ok(())
        })
        .await
    }

    pub async fn freeze(&self, worker: &mut Service, stripe: &Sim, refunds: &Sender<String>) -> Result<()> {
        #[derive(Clone, Copy, Debug)]
        struct SigstopPastTheLease;
        self.cycle("worker", &[SigstopPastTheLease], async |_, _| freeze(worker, stripe, refunds).await).await
    }

    pub async fn postgres(&self, postgres: &mut Postgres, links: &Links) -> Result<()> {
        #[derive(Clone, Copy, Debug)]
        enum Trouble {
            Crash,
            LostAnswerToIngestCommit,
            LostAnswerToWorkerCommit,
            Silence,
        }
        use Trouble::*;
        self.cycle(
            "postgres",
            &[Crash, LostAnswerToIngestCommit, LostAnswerToWorkerCommit, Silence],
            async |fault, _| {
                match fault {
                    Crash => {
                        postgres.crash();
                        postgres.start().await?;
                    }
                    // Ingest's one statement commits by itself, before Postgres answers it.
                    LostAnswerToIngestCommit => self.lose_reply(&links.ingest_to_postgres, b"INSERT 0 ").await?,
                    LostAnswerToWorkerCommit => self.lose_reply(&links.worker_to_postgres, links.worker_commit).await?,
                    Silence => {
                        tokio::join!(silence(&links.ingest_to_postgres), silence(&links.worker_to_postgres));
                    }
                }
                Ok(())
            },
        )
        .await
    }

    /// If the sales end first, it stays set for those that follow the backup.
    async fn lose_reply(&self, link: &Proxy, marker: &[u8]) -> Result<()> {
        link.lose_reply_with(marker);
        try_until(PATIENCE, "a commit's answer is lost", async || link.has_lost_reply() || self.is_over.get()).await
    }

    pub async fn rabbitmq(&self, rabbitmq: &mut RabbitMq, prefix: &str, links: &Links) -> Result<()> {
        #[derive(Clone, Copy, Debug)]
        enum Trouble {
            Crash,
            MemoryAlarm,
            PurgedQueues,
            DeletedQueues,
            GarbageMessages,
            Silence,
        }
        use Trouble::*;
        let url = rabbitmq.url();
        let queues = async || Queues::connect(&url, prefix).await;
        let faults = [Crash, MemoryAlarm, PurgedQueues, DeletedQueues, GarbageMessages, Silence];
        self.cycle("rabbitmq", &faults, async |fault, rng| {
            match fault {
                Crash => {
                    rabbitmq.crash();
                    rabbitmq.start().await?;
                }
                MemoryAlarm => {
                    rabbitmq.set_memory_alarm(true).await?;
                    sleep(OUTAGE).await;
                    rabbitmq.set_memory_alarm(false).await?;
                }
                PurgedQueues => {
                    let purge = async || queues().await?.purge_all().await;
                    try_until(PATIENCE, "the queues are back", async || purge().await.is_ok()).await?;
                }
                DeletedQueues => queues().await?.delete_all().await?,
                GarbageMessages => {
                    let (queues, noise) = (queues().await?, rng.random::<[u8; 32]>());
                    let strangers = br#"{"lane":"payments","jobs":[1,2,3,-1,9223372036854775807]}"#;
                    for queue in Queues::NAMES {
                        for body in [&noise[..], b"", b"{\"jobs\":null}", strangers] {
                            queues.publish(queue, body).await?;
                        }
                    }
                }
                Silence => silence(&links.to_rabbitmq).await,
            }
            Ok(())
        })
        .await
    }

    pub async fn stripe(&self, stripe: &Sim, links: &Links) -> Result<()> {
        #[derive(Clone, Copy, Debug)]
        enum Trouble {
            RateLimits,
            ServerErrors,
            TruncatedAnswers,
            RefusedKey,
            Silence,
        }
        use Trouble::*;
        self.cycle("stripe", &[RateLimits, ServerErrors, TruncatedAnswers, RefusedKey, Silence], async |trouble, _| {
            let (fault, chance) = match trouble {
                RateLimits => (Fault::Status(429), 0.5),
                ServerErrors => (Fault::Status(500), 0.5),
                TruncatedAnswers => (Fault::Truncate, 0.5),
                RefusedKey => (Fault::Status(401), 1.0),
                Silence => {
                    silence(&links.to_stripe).await;
                    return Ok(());
                }
            };
            stripe.inject(fault.on("").chance(chance));
            sleep(OUTAGE).await;
            stripe.heal();
            Ok(())
        })
        .await
    }

    pub async fn receiver(&self, receiver: &Receiver) -> Result<()> {
        #[derive(Clone, Copy, Debug)]
        enum Trouble {
            Failures,
            Hangs,
        }
        self.cycle("receiver", &[Trouble::Failures, Trouble::Hangs], async |fault, _| {
            receiver.answer(match fault {
                Trouble::Failures => Answer::status(500),
                Trouble::Hangs => Answer::hang(),
            });
            sleep(OUTAGE).await;
            receiver.answer(Answer::status(200));
            Ok(())
        })
        .await
    }
}

async fn silence(link: &Proxy) {
    link.silence();
    sleep(OUTAGE).await;
    link.restore();
}

/// Freezes a worker while Stripe's answers are on their way to it, and makes them stale by asking for `refunds`.
pub async fn freeze(worker: &mut Service, stripe: &Sim, refunds: &Sender<String>) -> Result<()> {
    stripe.take_requests();
    let gates: Vec<_> = (0..256).map(|_| stripe.gate(SESSION_READ)).collect();
    sleep(Duration::from_millis(500)).await;
    worker.freeze();
    drop(gates);
    for request in stripe.take_requests() {
        if let Some(session) = request.line.split(['/', '?']).find(|part| part.starts_with("cs_")) {
            refunds.send(session.to_owned())?;
        }
    }
    sleep(PAST_THE_LEASE).await;
    worker.thaw();
    // Time for it to act on what it read.
    sleep(Duration::from_secs(1)).await;
    Ok(())
}
