//! Reads request bodies within limits on size, time and memory.

use std::{sync::Arc, time::Duration};

use actix_web::{
    HttpRequest,
    http::{StatusCode, header},
    web::Payload,
};
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::problem::Problem;

const DEADLINE: Duration = Duration::from_secs(5);
/// A body this small needs no share of the budget, so a flood of large ones cannot keep ordinary events out.
const SMALL_BYTES: usize = 32 * 1024;
/// For all larger bodies together, from their first byte to their commit.
const BUDGET_BYTES: usize = 24 * 1024 * 1024;

pub struct Body {
    pub bytes: Vec<u8>,
    /// Keep this for as long as the bytes, or a copy of them, are in memory.
    pub share: Option<OwnedSemaphorePermit>,
}

pub struct Reader {
    max_bytes: usize,
    budget: Arc<Semaphore>,
}

impl Reader {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, budget: Arc::new(Semaphore::new(BUDGET_BYTES)) }
    }

    /// Refuses what the headers alone rule out.
    pub fn screen(&self, request: &HttpRequest) -> Result<(), Problem> {
        let text = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        let declared = text(header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
        self.check_size(declared.unwrap_or(0))?;
        match text(header::CONTENT_ENCODING) {
            Some(encoding) if !encoding.eq_ignore_ascii_case("identity") => {
                Err(Problem::bad_request("compressed_body", "send the body without a Content-Encoding"))
            }
            _ => Ok(()),
        }
    }

    pub async fn read(&self, payload: Payload) -> Result<Body, Problem> {
        tokio::time::timeout(DEADLINE, self.collect(payload)).await.map_err(|_| {
            Problem::new(
                StatusCode::REQUEST_TIMEOUT,
                "slow_body",
                format!("the body did not arrive within {DEADLINE:?}"),
            )
        })?
    }

    async fn collect(&self, mut payload: Payload) -> Result<Body, Problem> {
        let mut bytes = Vec::new();
        let mut share: Option<OwnedSemaphorePermit> = None;
        while let Some(chunk) = payload.next().await {
            let chunk =
                chunk.map_err(|_| Problem::bad_request("broken_body", "the body was cut short or misframed"))?;
            let size = bytes.len() + chunk.len();
            self.check_size(size)?;
            // Only bytes that have arrived count, so that a declared length reserves nothing.
            if size > SMALL_BYTES {
                let wanted = size - share.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
                let more =
                    self.budget.clone().try_acquire_many_owned(wanted as u32).map_err(|_| Problem::overloaded())?;
                match &mut share {
                    Some(share) => share.merge(more),
                    None => share = Some(more),
                }
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Body { bytes, share })
    }

    fn check_size(&self, bytes: usize) -> Result<(), Problem> {
        if bytes > self.max_bytes {
            let detail = format!("the body is over the limit of {} KiB", self.max_bytes / 1024);
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", detail));
        }
        Ok(())
    }
}
