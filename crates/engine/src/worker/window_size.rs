//! How much of a backlog the next window takes.

const PAGE: usize = 100;
pub(super) const LARGEST: usize = 2 * PAGE;
/// Below this, a page's fixed cost outweighs what reading it beside the others saves.
const SMALLEST: usize = 50;
/// No window is made of so few, or leaves so few behind.
const SLIVER: usize = SMALLEST / 2;
pub(super) const LOOK_AHEAD: usize = LARGEST + SLIVER;

/// `created` holds the creation times of the first [`LOOK_AHEAD`] sessions, and `later` counts the rest. A list is
/// bounded by whole seconds, so a window is too. Windows shrink as a backlog runs out, so that `slots` end together.
pub(super) fn next(created: &[i64], later: usize, slots: usize) -> usize {
    let share = match (created.len() + later) / slots {
        LARGEST.. => LARGEST,
        share => share.clamp(SMALLEST, PAGE),
    };
    if created.len() < share + SLIVER {
        return created.len();
    }
    let cut_second = created[share];
    match created.partition_point(|&second| second < cut_second) {
        before if before >= SLIVER => before,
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
            let size = next(&created, 0, 5);
            prop_assert!(size >= created.len().min(SLIVER));
            prop_assert_ne!(created.get(size), created.get(size - 1));
        }
    }

    #[test]
    fn windows_fill_two_pages_until_the_backlog_runs_short() {
        let eight_a_second = Vec::from_iter((0..LOOK_AHEAD as i64).map(|n| n / 8));
        let size = |(seen, later): (usize, usize)| next(&eight_a_second[..seen], later, 5);
        assert_eq!([(225, 800), (225, 500), (120, 0), (70, 0)].map(size), [200, 96, 48, 70]);
    }
}
