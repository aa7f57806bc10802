//! Bounds how much of Stripe's events a worker has in memory, however many large ones wait.

use tokio::sync::{Semaphore, SemaphorePermit};

/// The largest event that ingest takes.
const LARGEST: usize = 4 << 20;

/// Bytes of events' text. Parsed, an event takes many times as much.
pub(crate) struct Allowance(Semaphore);

pub(crate) static FOR_READING: Allowance = Allowance(Semaphore::const_new(2 * LARGEST));

impl Allowance {
    /// For one hook's deliveries, so that a receiver which hangs keeps no other waiting.
    pub fn for_sending() -> Self {
        Self(Semaphore::new(4 * LARGEST))
    }

    /// Waits for room for the largest, and keeps only what the text turns out to need.
    pub async fn load<Text: AsRef<[u8]>, E>(
        &self,
        loading: impl Future<Output = Result<Text, E>>,
    ) -> Result<(Text, SemaphorePermit<'_>), E> {
        let mut room = self.0.acquire_many(LARGEST as u32).await.expect("never closed");
        let text = loading.await?;
        drop(room.split(LARGEST.saturating_sub(text.as_ref().len())));
        Ok((text, room))
    }
}
