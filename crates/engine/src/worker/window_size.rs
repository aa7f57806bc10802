//! How much of a backlog the next window takes.

/// Two pages.
pub(super) const LARGEST: usize = 200;
/// Below this, a page's fixed cost outweighs what reading it beside the others saves.
const SMALLEST: usize = 50;

/// `created` holds the waiting sessions' creation times, in order. A list is bounded by whole seconds, so the window
/// ends with one. Windows shrink as the backlog runs out, so that all `slots` finish together.
pub(super) fn next(created: &[i64], slots: usize) -> usize {
    let share = (created.len() / slots).clamp(SMALLEST, LARGEST);
    if created.len() < share + SMALLEST {
        return created.len();
    }
    let cut_second = created[share];
    match created.partition_point(|&second| second < cut_second) {
        before if before >= SMALLEST / 2 => before,
        _ => created.partition_point(|&second| second <= cut_second),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_window_is_worth_a_page_and_splits_no_second(
            mut created in (1..400_i64).prop_flat_map(|seconds| vec(0..seconds, 1..1500)),
        ) {
            created.sort();
            let size = next(&created, 5);
            prop_assert!(size >= created.len().min(SMALLEST / 2));
            prop_assert_ne!(created.get(size), created.get(size - 1));
        }
    }

    #[test]
    fn windows_fill_two_pages_until_the_backlog_runs_short() {
        let eight_a_second = |sessions: i64| Vec::from_iter((0..sessions).map(|n| n / 8));
        assert_eq!([1000, 500, 120, 90].map(|sessions| next(&eight_a_second(sessions), 5)), [200, 96, 48, 90]);
    }
}
