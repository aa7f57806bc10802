//! Times as operators type and read them. A time without a zone is UTC.

use anyhow::{Result, bail};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use oncepaid_core::time::Period;
pub use oncepaid_core::time::stamp;
use oncepaid_operator::Refusal;

const DATE: &str = "%Y-%m-%d";

/// `--since` and `--until`.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Range {
    /// From this time on: a date, an RFC 3339 time, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse)]
    pub since: Option<DateTime<Utc>>,
    /// Before this time, or to the end of this date
    #[arg(long, value_name = "TIME", value_parser = parse_end)]
    pub until: Option<DateTime<Utc>>,
}

impl Range {
    /// Refuses a range that nothing can fall in.
    pub fn period(self) -> Result<Period> {
        if let Some(since) = self.since
            && since >= self.until.unwrap_or_else(Utc::now)
        {
            let end = self.until.map_or_else(|| "now".to_owned(), |until| format!("until ({})", stamp(until)));
            bail!(Refusal::Invalid(format!("since ({}) must be earlier than {end}", stamp(since))));
        }
        Ok(Period { since: self.since, until: self.until })
    }
}

/// The value parser of every time flag.
pub fn parse(text: &str) -> Result<DateTime<Utc>, String> {
    parse_at(text.trim(), Utc::now()).ok_or_else(|| {
        "expected a date (2027-01-02), a time (2027-01-02T10:00:00Z), an age (90m, 2h, 7d) or `now`".to_owned()
    })
}

/// The same for the end of a stretch, which takes a date's whole day in.
pub fn parse_end(text: &str) -> Result<DateTime<Utc>, String> {
    let day = NaiveDate::parse_from_str(text.trim(), DATE).map_or(TimeDelta::zero(), |_| TimeDelta::days(1));
    parse(text).map(|time| time.checked_add_signed(day).unwrap_or(time))
}

/// The same for an end to come, where a length counts forward.
pub fn parse_ahead(text: &str) -> Result<DateTime<Utc>, String> {
    let length = humantime::parse_duration(text.trim()).ok().and_then(|length| TimeDelta::from_std(length).ok());
    let time = length.map_or_else(|| parse_end(text).ok(), |length| Utc::now().checked_add_signed(length));
    time.ok_or_else(|| "expected a date (2030-01-31), a time (2030-01-31T10:00:00Z) or a length (30d)".to_owned())
}

fn parse_at(text: &str, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    if text == "now" {
        return Some(now);
    }
    if let Ok(time) = text.parse::<DateTime<Utc>>() {
        return Some(time);
    }
    if let Ok(date) = NaiveDate::parse_from_str(text, DATE) {
        return Some(date.and_time(NaiveTime::MIN).and_utc());
    }
    let spaced = text.trim_end_matches('Z').replacen('T', " ", 1);
    for format in ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"] {
        if let Ok(time) = NaiveDateTime::parse_from_str(&spaced, format) {
            return Some(time.and_utc());
        }
    }
    let age = humantime::parse_duration(text.trim_end_matches(" ago")).ok()?;
    now.checked_sub_signed(TimeDelta::from_std(age).ok()?).filter(|time| *time >= DateTime::UNIX_EPOCH)
}

/// `5m ago` or `in 2h`, to the largest unit.
pub fn relative(time: DateTime<Utc>) -> String {
    let age = Utc::now() - time;
    let span = indicatif::HumanDuration(age.abs().to_std().unwrap_or_default());
    if age < TimeDelta::seconds(-1) { format!("in {span:#}") } else { format!("{span:#} ago") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_dates_times_and_ages() {
        let now = "2027-01-02T12:00:00Z".parse().unwrap();
        for text in [
            "2027-01-02T00:00:00Z",
            "2027-01-02T02:00:00.000+02:00",
            "2027-01-02 00:00:00+00:00",
            "2027-01-02T00:00:00",
            "2027-01-02 00:00",
            "2027-01-02",
            "12h",
            "11h 60m",
            "12 hours ago",
        ] {
            assert_eq!(parse_at(text, now).map(stamp).as_deref(), Some("2027-01-02T00:00:00Z"), "{text}");
        }
    }

    #[test]
    fn refuses_what_it_would_have_to_guess() {
        for text in ["", "12", "01/02/2027", "2027-02-30", "yesterday", "99999years"] {
            assert_eq!(parse_at(text, Utc::now()), None, "{text}");
        }
    }
}
