//! How much of a backlog a window takes, and which stretches of it are worth a page.

use std::ops::RangeInclusive;

/// A list costs Stripe far more than a retrieve, so it has to serve at least this many to be worth a call.
pub const WORTH_A_PAGE: usize = 20;
const PAGE: usize = 100;
pub const LARGEST: usize = 2 * PAGE;
/// Below this, a page's fixed cost outweighs what reading it beside the others saves.
const SMALLEST: usize = 50;
/// No window is made of so few, or leaves so few behind.
const SLIVER: usize = SMALLEST / 2;
pub const LOOK_AHEAD: usize = LARGEST + SLIVER;

/// `created` holds the creation times of the first [`LOOK_AHEAD`] sessions, and `later` counts the rest. A list is
/// bounded by whole seconds, so a window is too. Windows shrink as a backlog runs out, so that `slots` end together.
pub fn size(created: &[i64], later: usize, slots: usize) -> usize {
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

/// The second at which the next page should start, if one is worth reading. Lists run from newest to oldest. The last
/// page covered the seconds in `page` and served `served` sessions; `created` holds the times of those still waiting.
pub fn next_page(mut created: Vec<i64>, page: RangeInclusive<i64>, served: usize) -> Option<i64> {
    let (reached, length) = (*page.start(), page.end() - page.start());
    created.sort_by_key(|&second| std::cmp::Reverse(second));
    if served >= WORTH_A_PAGE {
        return created.into_iter().find(|&second| second <= reached);
    }
    // It may have run into what is already fulfilled, with more of ours beyond.
    let mut runs = created.windows(WORTH_A_PAGE);
    runs.find(|run| run[0] < reached && run[0] - run[WORTH_A_PAGE - 1] <= length).map(|run| run[0])
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_window_is_worth_a_page_and_splits_no_second(
            mut created in (1..400_i64).prop_flat_map(|seconds| vec(0..seconds, 1..1500)),
        ) {
            created.sort();
            let size = size(&created, 0, 5);
            prop_assert!(size >= created.len().min(SLIVER));
            prop_assert_ne!(created.get(size), created.get(size - 1));
        }
    }

    #[test]
    fn windows_fill_two_pages_until_the_backlog_runs_short() {
        let eight_a_second = Vec::from_iter((0..LOOK_AHEAD as i64).map(|n| n / 8));
        let size_of = |(seen, later): (usize, usize)| size(&eight_a_second[..seen], later, 5);
        assert_eq!([(225, 800), (225, 500), (120, 0), (70, 0)].map(size_of), [200, 96, 48, 70]);
    }

    #[test]
    fn a_page_that_does_not_pay_is_followed_only_by_a_stretch_that_should() {
        let (dense, sparse) = (Vec::from_iter(100..130), Vec::from_iter((0..30).map(|n| n * 10)));
        assert_eq!(next_page([&dense[..], &[300, 900]].concat(), 500..=520, 3), Some(129));
        assert_eq!(next_page(sparse.clone(), 500..=520, 3), None);
        assert_eq!(next_page(sparse, 500..=520, 90), Some(290));
        assert_eq!(next_page(vec![500; 40], 500..=500, 3), None, "the rest of its second may all be other people's");
        assert_eq!(next_page(vec![500; 40], 500..=500, 90), Some(500));
        assert_eq!(next_page(vec![510], 500..=520, 90), None, "the list has passed it by");
    }
}
