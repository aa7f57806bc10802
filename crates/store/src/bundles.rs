//! Compresses event bodies side by side, since a shop's events differ in little but their IDs.
//!
//! Doing it here takes work and most of the log's bytes off Postgres, which is the part that cannot be scaled out.

use std::cell::RefCell;
use std::io::{self, Read};
use std::ops::Range;

use zstd::bulk::Compressor;

const ZSTD_LEVEL: i32 = 1;
/// Reading one body decompresses those before it, so no more than this many bytes come before any.
const MAX_BYTES_BEFORE: usize = 256 * 1024;
/// The field names of common events, which are most of a lone one's bytes. A bundle names its dictionary by its place
/// here, from 1, and cannot be read without those exact bytes: add to this list, and change nothing in it.
const DICTIONARIES: &[&[u8]] = &[include_bytes!("event_dictionary.txt")];
pub(crate) const NEWEST_DICTIONARY: i16 = DICTIONARIES.len() as i16;

thread_local! {
    /// Making a context costs more than compressing an event with it.
    static COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::with_dictionary(ZSTD_LEVEL, DICTIONARIES[DICTIONARIES.len() - 1]).expect("the level is valid"));
}

pub(crate) struct Bundle {
    /// Which of the bodies it holds.
    pub holds: Range<usize>,
    pub bytes: Vec<u8>,
}

pub(crate) fn compress(bodies: &[u8]) -> Vec<u8> {
    COMPRESSOR
        .with_borrow_mut(|compressor| compressor.compress(bodies))
        .expect("zstd sizes the buffer for the worst case")
}

pub(crate) fn pack(bodies: &[&[u8]]) -> Vec<Bundle> {
    let mut bundles = Vec::new();
    let (mut start, mut length) = (0, 0);
    for (end, body) in (1..).zip(bodies) {
        length += body.len();
        if length > MAX_BYTES_BEFORE || end == bodies.len() {
            bundles.push(Bundle { holds: start..end, bytes: compress(&bodies[start..end].concat()) });
            (start, length) = (end, 0);
        }
    }
    bundles
}

pub(crate) fn unpack(bundle: &[u8], dictionary: i16, bytes_before: u64, length: usize) -> io::Result<Vec<u8>> {
    let dictionary =
        DICTIONARIES.get(dictionary as usize - 1).ok_or(io::Error::other("a later version stored the event"))?;
    let mut bodies = zstd::Decoder::with_dictionary(bundle, dictionary)?;
    io::copy(&mut bodies.by_ref().take(bytes_before), &mut io::sink())?;
    let mut body = vec![0; length];
    bodies.read_exact(&mut body)?;
    Ok(body)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 48, ..Default::default() })]

        #[test]
        fn every_body_comes_back_from_one_bundle(parts in vec((vec(any::<u8>(), 0..40), 1..9000_usize), 0..12)) {
            let bodies: Vec<Vec<u8>> = parts.iter().map(|(bytes, times)| bytes.repeat(*times)).collect();
            let mut unpacked = Vec::new();
            for bundle in pack(&Vec::from_iter(bodies.iter().map(Vec::as_slice))) {
                let mut before = 0;
                for body in &bodies[bundle.holds] {
                    prop_assert!(before <= MAX_BYTES_BEFORE);
                    unpacked.push(unpack(&bundle.bytes, NEWEST_DICTIONARY, before as u64, body.len()).unwrap());
                    before += body.len();
                }
            }
            prop_assert!(unpacked == bodies);
        }
    }
}
