//! Billing intervals, and times as operators are shown them.

use chrono::{DateTime, Datelike, Months, Utc};

const DAY_SECS: i64 = 86_400;

/// A form that the command line reads back.
pub fn stamp(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// From `since` on, and before `until`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Period {
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
}

/// The day of the month on which a period that ends at `end` is anchored. The last day of a short month may stand for
/// a later one, which the `hints` then show.
pub fn anchor_day(end: i64, hints: impl IntoIterator<Item = i64>) -> u32 {
    let Some(end) = DateTime::from_timestamp(end, 0) else { return 0 };
    let hints = hints.into_iter().filter(|_| end.day() == u32::from(end.num_days_in_month()));
    hints.filter_map(|hint| DateTime::from_timestamp(hint, 0)).map(|hint| hint.day()).fold(end.day(), u32::max)
}

/// How often a price bills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interval {
    Days(u32),
    Months(u32),
}

impl Interval {
    pub fn after(self, start: i64) -> Option<i64> {
        self.step(start, 1, 0)
    }

    /// `count` intervals on from a Unix time, or back. A month ends on the day that `start` has, or on `anchor_day` if
    /// that is later; and if it is too short, on its last day.
    pub fn step(self, start: i64, count: i32, anchor_day: u32) -> Option<i64> {
        let months = match self {
            Self::Days(days) => return start.checked_add(i64::from(days) * i64::from(count) * DAY_SECS),
            Self::Months(months) => Months::new(months.checked_mul(count.unsigned_abs())?),
        };
        let start = DateTime::from_timestamp(start, 0)?;
        let end = if count < 0 { start.checked_sub_months(months) } else { start.checked_add_months(months) }?;
        Some(end.with_day(anchor_day.clamp(end.day(), end.num_days_in_month().into()))?.timestamp())
    }

    /// For comparing intervals.
    pub fn rough_days(self) -> u64 {
        match self {
            Self::Days(days) => days.into(),
            Self::Months(months) => 30 * u64::from(months),
        }
    }

    /// How long, in seconds, a period that ends at `end` can have been, longest first. There are several only at a
    /// month's end: the period up to 28 February began on any day from 28 to 31 January.
    pub fn lengths_up_to(self, end: i64) -> Vec<i64> {
        let months = match self {
            Self::Days(days) => return vec![i64::from(days) * DAY_SECS],
            Self::Months(months) => Months::new(months),
        };
        let ends = DateTime::from_timestamp(end, 0);
        let Some((last, first)) = ends.and_then(|last| Some((last, last.checked_sub_months(months)?))) else {
            return Vec::new();
        };
        let latest_day = if last.day() == u32::from(last.num_days_in_month()) { 31 } else { first.day() };
        (first.day()..=latest_day).filter_map(|day| first.with_day(day)).map(|start| end - start.timestamp()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(date: &str) -> i64 {
        format!("{date}T09:30:00Z").parse::<DateTime<Utc>>().unwrap().timestamp()
    }

    #[test]
    fn a_period_is_counted_back_by_the_calendar() {
        for (interval, end, days) in [
            (Interval::Days(7), "2027-03-01", vec![7]),
            (Interval::Months(1), "2027-03-15", vec![28]),
            (Interval::Months(1), "2027-02-28", vec![31, 30, 29, 28]),
            (Interval::Months(1), "2027-03-31", vec![31]),
            (Interval::Months(1), "2027-04-30", vec![31, 30]),
            (Interval::Months(12), "2028-03-01", vec![366]),
            (Interval::Months(12), "2029-02-28", vec![366, 365]),
        ] {
            let found: Vec<_> = interval.lengths_up_to(at(end)).iter().map(|secs| secs / DAY_SECS).collect();
            assert_eq!(found, days, "{interval:?} up to {end}");
        }
    }

    #[test]
    fn a_short_month_ends_on_its_last_day() {
        assert_eq!(Interval::Months(1).after(at("2027-01-31")), Some(at("2027-02-28")));
        assert_eq!(Interval::Months(1).step(at("2027-01-31"), 2, 0), Some(at("2027-03-31")));
        let day = anchor_day(at("2027-02-28"), [at("2026-08-31")]);
        assert_eq!(Interval::Months(1).step(at("2027-02-28"), -2, day), Some(at("2026-12-31")));
        assert_eq!(anchor_day(at("2027-02-15"), [at("2026-08-31")]), 15);
    }
}
