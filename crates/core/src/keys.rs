//! Keys derived from the installation's secret, so that a restored backup produces the same ones.

use std::sync::LazyLock;

use data_encoding::{Encoding, HEXLOWER, Specification};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// Crockford's alphabet, which has none of the letters that people misread.
static LEGIBLE: LazyLock<Encoding> = LazyLock::new(|| {
    let mut specification = Specification::new();
    specification.symbols.push_str("0123456789ABCDEFGHJKMNPQRSTVWXYZ");
    specification.encoding().expect("32 distinct symbols")
});

#[derive(Clone)]
pub struct Keys(Hmac<Sha256>);

impl Keys {
    pub fn new(secret: &[u8]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    fn derive(&self, parts: &[&str]) -> [u8; 32] {
        let mut mac = self.0.clone();
        for part in parts {
            mac.update(part.as_bytes());
            mac.update(&[0]);
        }
        mac.finalize().into_bytes().into()
    }

    /// `PREFIX-XXXXX-XXXXX-XXXXX-XXXXX`, which holds 100 bits.
    pub fn license(&self, prefix: &str, source_id: &str, line_id: &str, unit: i64) -> String {
        let symbols = LEGIBLE.encode(&self.derive(&["license", source_id, line_id, &unit.to_string()]));
        let groups = (0..4).map(|group| &symbols[group * 5..][..5]);
        Some(prefix).filter(|prefix| !prefix.is_empty()).into_iter().chain(groups).collect::<Vec<_>>().join("-")
    }

    /// The Ed25519 key that signs licence tokens.
    pub fn token_seed(&self) -> [u8; 32] {
        self.derive(&["license token"])
    }

    pub fn message(&self, hook: &str, subject: &str, revision: &str, notice_type: &str) -> String {
        format!("msg_{}", HEXLOWER.encode(&self.derive(&["message", hook, subject, revision, notice_type])[..16]))
    }
}
