//! The `Stripe-Signature` header: HMAC-SHA256 over the timestamp, a dot and the raw body.

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

/// As in Stripe's SDKs, the limit is inclusive and applies to the past only.
const TOLERANCE_SECONDS: i64 = 300;

/// Why a request is not from Stripe. Each message names the likely cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SignatureError {
    #[error("there is no Stripe-Signature header: the sender is not Stripe, or a proxy drops the header")]
    MissingSignature,
    #[error("the Stripe-Signature header lacks a timestamp or a v1 signature: the sender is not Stripe")]
    MalformedSignature,
    #[error(
        "the signature is {age_seconds} s old and the limit is {TOLERANCE_SECONDS} s: check this machine's clock, \
         unless an old request was sent again"
    )]
    StaleSignature { age_seconds: i64 },
    #[error("the body was changed after Stripe signed it: make each proxy pass the raw bytes on")]
    ChangedBody,
    #[error(
        "no signature matches: STRIPE_WEBHOOK_SECRET is probably the wrong secret (each endpoint, mode and \
         `stripe listen` has its own), or else a proxy changed the body"
    )]
    WrongSecret,
}

/// A well-formed, recent header, which can be had before the body is read.
#[derive(Debug)]
pub struct Signature<'a> {
    timestamp: &'a str,
    candidates: Vec<[u8; 32]>,
    /// The end of the body's SHA-256 in hex, which Stripe may add as a diagnostic.
    body_hint: Option<&'a str>,
}

impl<'a> Signature<'a> {
    /// `now` is in Unix seconds.
    pub fn parse(header: Option<&'a [u8]>, now: i64) -> Result<Self, SignatureError> {
        let header = header.ok_or(SignatureError::MissingSignature)?;
        let mut signature = Signature { timestamp: "", candidates: Vec::new(), body_hint: None };
        let fields = header.split(|&byte| byte == b',').filter_map(|field| str::from_utf8(field).ok());
        for field in fields.filter_map(|field| field.trim().split_once('=')) {
            match field {
                ("t", timestamp) => signature.timestamp = timestamp,
                ("v1", digits) => signature.candidates.extend(<[u8; 32] as hex::FromHex>::from_hex(digits)),
                ("payload", hint) => signature.body_hint = Some(hint),
                _ => {}
            }
        }
        let signed_at: i64 = signature.timestamp.parse().map_err(|_| SignatureError::MalformedSignature)?;
        match now.saturating_sub(signed_at) {
            _ if signature.candidates.is_empty() => Err(SignatureError::MalformedSignature),
            age_seconds if age_seconds > TOLERANCE_SECONDS => Err(SignatureError::StaleSignature { age_seconds }),
            _ => Ok(signature),
        }
    }

    /// Passes if any `v1` matches under any secret. Comparisons take constant time.
    pub fn verify(&self, body: &[u8], secrets: &[SecretString]) -> Result<(), SignatureError> {
        let matches = |secret: &SecretString| {
            let expected = mac(secret.expose_secret(), self.timestamp, body);
            self.candidates.iter().any(|candidate| expected.clone().verify_slice(candidate).is_ok())
        };
        match self.body_hint {
            _ if secrets.iter().any(matches) => Ok(()),
            Some(hint) if !hex::encode(Sha256::digest(body)).ends_with(hint) => Err(SignatureError::ChangedBody),
            _ => Err(SignatureError::WrongSecret),
        }
    }
}

/// The `Stripe-Signature` header that Stripe would send with this body.
pub fn sign(secret: &str, timestamp: i64, body: &[u8]) -> String {
    let digest = mac(secret, &timestamp.to_string(), body).finalize().into_bytes();
    format!("t={timestamp},v1={}", hex::encode(digest))
}

fn mac(secret: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
    let keyed = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    keyed.chain_update(timestamp).chain_update(".").chain_update(body)
}
