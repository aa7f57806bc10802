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

/// How often a price bills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interval {
    Days(u32),
    Months(u32),
}

impl Interval {
    /// One interval on from a Unix time. A month that is too short ends on its last day.
    pub fn after(self, start: i64) -> Option<i64> {
        match self {
            Self::Days(days) => start.checked_add(i64::from(days) * DAY_SECS),
            Self::Months(months) => {
                Some(DateTime::from_timestamp(start, 0)?.checked_add_months(Months::new(months))?.timestamp())
            }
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
    }
}
