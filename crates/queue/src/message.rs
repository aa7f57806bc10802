//! What a message holds: `{"lane":"payments","jobs":[1,2]}`.

use oncepaid_core::Lane;
use serde::{Deserialize, Serialize};

/// With the limit on a queue's length, this bounds what RabbitMQ holds for us.
const MAX_JOBS: usize = 500;
/// Well above the longest message that we write.
const MAX_BYTES: usize = 64 * 1024;

#[derive(Serialize, Deserialize)]
struct Message<Jobs> {
    lane: Lane,
    jobs: Jobs,
}

/// As many messages as the jobs need.
pub fn encode(lane: &Lane, jobs: &[i64]) -> impl Iterator<Item = Vec<u8>> {
    jobs.chunks(MAX_JOBS)
        .map(|jobs| serde_json::to_vec(&Message { lane: lane.clone(), jobs }).expect("text and numbers serialise"))
}

/// `None` for anything that `encode` could not have written.
pub fn decode(payload: &[u8]) -> Option<(Lane, Vec<i64>)> {
    if payload.len() > MAX_BYTES {
        return None;
    }
    let Message::<Vec<i64>> { lane, jobs } = serde_json::from_slice(payload).ok()?;
    (!lane.to_string().contains('\0') && (1..=MAX_JOBS).contains(&jobs.len())).then_some((lane, jobs))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

    use super::*;

    fn lanes() -> impl Strategy<Value = Lane> {
        "buyer|probe|sessions|payments|events|backfill|effect:[a-z_]{1,20}".prop_map(|name| name.try_into().unwrap())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_job_arrives_once_in_its_lane(lane in lanes(), jobs in vec(any::<i64>(), 0..1200)) {
            let mut received = Vec::new();
            for payload in encode(&lane, &jobs) {
                let (received_lane, part) = decode(&payload).unwrap();
                prop_assert_eq!(&received_lane, &lane);
                received.extend(part);
            }
            prop_assert_eq!(received, jobs);
        }

        #[test]
        fn a_damaged_message_is_dropped_or_still_well_formed(lane in lanes(), edits in vec(any::<(Index, u8)>(), 1..3)) {
            let mut payload = encode(&lane, &[1, 22, 333]).next().unwrap();
            for (place, byte) in edits {
                *place.get_mut(&mut payload) = byte;
            }
            if let Some((lane, jobs)) = decode(&payload) {
                let written_again = encode(&lane, &jobs).next().unwrap();
                prop_assert_eq!(decode(&written_again), Some((lane, jobs)));
            }
        }
    }

    #[test]
    fn garbage_is_dropped() {
        let too_many = format!(r#"{{"lane":"buyer","jobs":{:?}}}"#, [1; MAX_JOBS + 1]);
        let nested = "[".repeat(MAX_BYTES);
        let odd = [r#"{"lane":"other","jobs":[1]}"#, r#"{"lane":"effect:\u0000","jobs":[1]}"#, r#"{"lane":"buyer"}"#];
        for payload in ["", "7", &too_many, &nested].into_iter().chain(odd) {
            assert_eq!(decode(payload.as_bytes()), None, "{payload:.60}");
        }
    }
}
