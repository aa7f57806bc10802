//! The signature header.

use oncepaid_webhook::{Signature, SignatureError, SignatureError::*, sign};
use proptest::{collection::vec, prelude::*, sample::Index};

const NOW: i64 = 1_700_000_000;
const BODY: &[u8] = br#"{"id":"evt_1"}"#;
/// From `openssl dgst -sha256 -hmac whsec_one`.
const V1: &str = "401fbbceeb3818dc562ff77127ba1c62e47e24c9c6cde4d7a6eba85e32dbd058";
const BODY_HINT: &str = "bc158dfa";

fn check(header: impl AsRef<[u8]>, body: &[u8]) -> Result<(), SignatureError> {
    Signature::parse(Some(header.as_ref()), NOW)?.verify(body, &["whsec_two".into(), "whsec_one".into()])
}

#[test]
fn agrees_with_openssl() {
    assert_eq!(sign("whsec_one", NOW, BODY), format!("t={NOW},v1={V1}"));
}

#[test]
fn any_v1_may_match_among_unknown_keys() {
    let other = "0".repeat(64);
    assert_eq!(check(format!("v1={other},v1=zz,v0={other},x, t={NOW}, v1={V1},secret=whsec_…"), BODY), Ok(()));
    assert_eq!(check(format!("t={NOW},v0={V1},v1={other}"), BODY), Err(WrongSecret));
}

#[test]
fn tolerance_is_inclusive_and_past_only() {
    let signed_at = |time| check(sign("whsec_one", time, BODY), BODY);
    assert_eq!(signed_at(NOW - 300), Ok(()));
    assert_eq!(signed_at(NOW + 3600), Ok(()));
    assert_eq!(signed_at(NOW - 301), Err(StaleSignature { age_seconds: 301 }));
    assert_eq!(signed_at(i64::MIN), Err(StaleSignature { age_seconds: i64::MAX }));
}

#[test]
fn a_second_timestamp_cannot_refresh_an_old_signature() {
    let old = sign("whsec_one", NOW - 1000, BODY);
    assert!(check(format!("t={NOW},{old}"), BODY).is_err());
    assert!(check(format!("{old},t={NOW}"), BODY).is_err());
}

#[test]
fn a_rejection_names_its_cause() {
    assert_eq!(Signature::parse(None, NOW).unwrap_err(), MissingSignature);
    for header in ["", "t=,v1=", &format!("t={NOW}"), &format!("v1={V1}"), &format!("t={NOW},v1={}", &V1[..32])] {
        assert_eq!(check(header, BODY), Err(MalformedSignature), "{header}");
    }
    let with_hint = |secret| format!("{},payload={BODY_HINT}", sign(secret, NOW, BODY));
    assert_eq!(check(with_hint("whsec_other"), BODY), Err(WrongSecret));
    assert_eq!(check(with_hint("whsec_one"), br#"{"id": "evt_1"}"#), Err(ChangedBody));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn only_the_signed_body_passes(mut body in vec(any::<u8>(), 1..300), place: Index, flip in 1..=u8::MAX) {
        let header = sign("whsec_one", NOW, &body);
        prop_assert_eq!(check(&header, &body), Ok(()));
        *place.get_mut(&mut body) ^= flip;
        prop_assert_eq!(check(&header, &body), Err(WrongSecret));
    }

    #[test]
    fn a_header_made_without_the_secret_fails(
        fields in "((t|v1|v0|payload|)=?(-?[0-9]{0,22}|1700000000|[0-9a-f]{64}|\\PC{0,9}),?){0,8}",
        noise in vec(any::<u8>(), 0..20),
    ) {
        prop_assert!(check([fields.as_bytes(), &noise].concat(), BODY).is_err());
    }

    #[test]
    fn a_damaged_header_passes_only_if_it_says_the_same(place: Index, byte: u8) {
        let original = sign("whsec_one", NOW, BODY).into_bytes();
        let mut header = original.clone();
        *place.get_mut(&mut header) = byte;
        prop_assert!(check(&header, BODY).is_err() || header.eq_ignore_ascii_case(&original));
    }
}
