//! Waiting a little for a worker, so that a caller usually gets the result and not a promise.

use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::http::header;
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};
use utoipa::ToSchema;

use crate::problem::Problem;

/// Beyond this many, a caller's job is still stored, but the answer is a 202 at once.
const PLACES: usize = 512;
/// Short enough for a serverless function's time limit.
const PATIENCE: Duration = Duration::from_secs(4);
const FIRST_PAUSE: Duration = Duration::from_millis(3);
const LONGEST_PAUSE: Duration = Duration::from_millis(150);

pub struct WaitingRoom(Semaphore);

impl Default for WaitingRoom {
    fn default() -> Self {
        Self(Semaphore::new(PLACES))
    }
}

impl WaitingRoom {
    /// None if there is no place, or `look` finds nothing in time.
    pub async fn until<T>(&self, look: impl AsyncFn() -> Result<Option<T>, Problem>) -> Result<Option<T>, Problem> {
        let Ok(_place) = self.0.try_acquire() else { return Ok(None) };
        let (give_up_at, mut pause) = (Instant::now() + PATIENCE, FIRST_PAUSE);
        while Instant::now() < give_up_at {
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
            if let found @ Some(_) = look().await? {
                return Ok(found);
            }
        }
        Ok(None)
    }
}

#[derive(Serialize, ToSchema)]
pub struct Pending {
    /// The order's.
    id: String,
    #[schema(inline)]
    status: PendingStatus,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum PendingStatus {
    Pending,
}

impl Pending {
    pub fn answer(id: String) -> HttpResponse {
        HttpResponse::Accepted()
            .insert_header((header::RETRY_AFTER, 1))
            .json(Self { id, status: PendingStatus::Pending })
    }
}
