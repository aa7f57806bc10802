//! Bar charts, in percentages, so that the SVG fills any width.

use chrono::{DateTime, Utc};
use indicatif::HumanCount;
use oncepaid_store::operator::overview::Activity;
use serde::Serialize;

/// The part of its column that a bar fills.
const BAR_WIDTH: f64 = 0.7;
/// Keeps a small value apart from none.
const MIN_HEIGHT: f64 = 2.0;

#[derive(Debug, Serialize)]
pub struct Chart {
    title: &'static str,
    figure: String,
    caption: &'static str,
    /// The top of the axis. None if there is nothing to draw.
    top: Option<String>,
    bars: Vec<Bar>,
}

#[derive(Debug, Serialize)]
struct Bar {
    start: DateTime<Utc>,
    value: String,
    x: f64,
    width: f64,
    height: f64,
}

pub fn all(stretches: &[Activity]) -> [Chart; 3] {
    let counts = |title, caption, of: fn(&Activity) -> i64| {
        let total = stretches.iter().map(of).sum::<i64>() as f64;
        Chart { title, caption, ..draw(stretches, |stretch| Some(of(stretch) as f64), Some(total), whole) }
    };
    let delay = |stretch: &Activity| stretch.median_grant_secs.map(|secs| secs.max(0.0));
    let latest = stretches.iter().rev().find_map(delay);
    [
        counts("Orders", "first seen", |stretch| stretch.orders),
        counts("Repeats absorbed", "granted nothing twice", |stretch| stretch.repeats),
        Chart { title: "Payment to grant", caption: "latest median", ..draw(stretches, delay, latest, duration) },
    ]
}

fn draw(
    stretches: &[Activity],
    value: impl Fn(&Activity) -> Option<f64>,
    figure: Option<f64>,
    show: fn(f64) -> String,
) -> Chart {
    let top = stretches.iter().filter_map(&value).fold(0.0, f64::max);
    let column = 100.0 / stretches.len() as f64;
    let shown = |value: Option<f64>| value.map_or_else(|| "–".to_owned(), show);
    let tenths = |percent: f64| (percent * 10.0).round() / 10.0;
    let bars = stretches.iter().enumerate().map(|(index, stretch)| Bar {
        start: stretch.start,
        value: shown(value(stretch)),
        x: tenths(column * (index as f64 + (1.0 - BAR_WIDTH) / 2.0)),
        width: tenths(column * BAR_WIDTH),
        height: value(stretch).filter(|value| *value > 0.0).map_or(0.0, |v| tenths(v / top * 100.0).max(MIN_HEIGHT)),
    });
    Chart { title: "", caption: "", figure: shown(figure), top: (top > 0.0).then(|| show(top)), bars: bars.collect() }
}

fn whole(count: f64) -> String {
    HumanCount(count as u64).to_string()
}

fn duration(secs: f64) -> String {
    match secs {
        ..100.0 => format!("{secs:.1} s"),
        _ => indicatif::HumanDuration(std::time::Duration::from_secs(secs as u64)).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_scale_to_the_largest_and_a_small_one_stays_visible() {
        let stretch = |orders, median_grant_secs| Activity { start: Utc::now(), orders, repeats: 0, median_grant_secs };
        let [orders, repeats, delay] = all(&[stretch(4000, Some(-1.0)), stretch(1, Some(0.42)), stretch(0, None)]);
        let heights = |chart: &Chart| chart.bars.iter().map(|bar| bar.height).collect::<Vec<_>>();
        assert_eq!((orders.figure.as_str(), heights(&orders)), ("4,001", vec![100.0, MIN_HEIGHT, 0.0]));
        assert_eq!((repeats.top.as_deref(), heights(&repeats)), (None, vec![0.0; 3]));
        assert_eq!((delay.figure.as_str(), heights(&delay)), ("0.4 s", vec![0.0, 100.0, 0.0]));
    }
}
