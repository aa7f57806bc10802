//! What an action did, kept for the page that follows it. The URL has only a number, so no link can put words there.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::Serialize;

const KEPT: usize = 32;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Notice {
    /// None if nothing was done.
    pub text: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct Notices(Mutex<BTreeMap<u64, Notice>>);

impl Notices {
    pub fn add(&self, notice: Notice) -> u64 {
        let mut notices = self.0.lock().expect("no holder panics");
        let number = notices.last_key_value().map_or(1, |(last, _)| last + 1);
        notices.insert(number, notice);
        if notices.len() > KEPT {
            notices.pop_first();
        }
        number
    }

    pub fn get(&self, number: &str) -> Option<Notice> {
        self.0.lock().expect("no holder panics").get(&number.parse().ok()?).cloned()
    }
}
