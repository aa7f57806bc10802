//! What a lane's runner has been told: job IDs from messages, or that the lane needs sweeping.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use tokio::sync::Notify;

/// Beyond this there is a backlog, which Postgres keeps in order better than we could.
const MAX_IDS: usize = 256;

#[derive(Default)]
struct State {
    ids: VecDeque<i64>,
    sweep: bool,
    /// Whether the last take was by ID.
    took_named: bool,
}

#[derive(Default)]
pub struct Inbox {
    state: Mutex<State>,
    changed: Notify,
}

impl Inbox {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("never poisoned")
    }

    pub fn add(&self, ids: Vec<i64>) {
        let mut state = self.state();
        state.ids.extend(ids);
        let surplus = state.ids.len().saturating_sub(MAX_IDS);
        state.ids.drain(..surplus);
        state.sweep |= surplus > 0;
        self.changed.notify_one();
    }

    pub fn request_sweep(&self) {
        self.state().sweep = true;
        self.changed.notify_one();
    }

    pub async fn wait(&self) {
        while {
            let state = self.state();
            state.ids.is_empty() && !state.sweep
        } {
            self.changed.notified().await;
        }
    }

    /// Ends when a message has named a job.
    pub async fn wait_for_news(&self) {
        while self.state().ids.is_empty() {
            self.changed.notified().await;
        }
    }

    /// The newest `most` IDs, or none if the lane should be swept, oldest first. Under a backlog the two take turns,
    /// so that a new buyer waits for neither the backlog nor the backlog for ever.
    pub fn next(&self, most: usize) -> Option<Vec<i64>> {
        let mut state = self.state();
        state.took_named = !state.ids.is_empty() && !(state.sweep && state.took_named);
        if !state.took_named {
            state.sweep = false;
            return None;
        }
        let older = state.ids.len().saturating_sub(most);
        state.sweep |= older > 0;
        Some(state.ids.drain(..).skip(older).collect())
    }

    /// The latest ID, whose caller is the likeliest to be waiting still, or none if there is only the sweep to do.
    pub fn newest(&self) -> Option<Vec<i64>> {
        let mut state = self.state();
        let newest = state.ids.pop_back();
        state.sweep &= newest.is_some();
        newest.map(|id| vec![id])
    }
}
