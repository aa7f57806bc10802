//! Licence tokens: JWTs that a buyer's machine can check with no network.

use std::sync::OnceLock;
use std::time::Duration;

use jsonwebtoken::jwk::{Jwk, PublicKeyUse, ThumbprintHash};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use oncepaid_core::Keys;
use oncepaid_core::license::KeyState;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::gate::Checked;
use crate::problem::Problem;

/// What precedes an Ed25519 seed in PKCS #8 (RFC 8410).
const PKCS8_HEAD: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub struct Signer {
    checked: Checked,
    life: Duration,
    keys: OnceLock<(EncodingKey, Jwk)>,
}

impl Signer {
    pub fn new(checked: Checked, life: Duration) -> Self {
        Self { checked, life, keys: OnceLock::new() }
    }

    fn keys(&self) -> Result<&(EncodingKey, Jwk), Problem> {
        let installation = self.checked.get().ok_or_else(Problem::database_unavailable)?;
        Ok(self.keys.get_or_init(|| {
            let seed = Keys::new(installation.secret.expose_secret()).token_seed();
            let private = EncodingKey::from_ed_der(&[PKCS8_HEAD, &seed].concat());
            let mut public = Jwk::from_encoding_key(&private, Algorithm::EdDSA).expect("any 32 bytes are a seed");
            public.common.key_id = public.thumbprint(ThumbprintHash::SHA256).ok();
            public.common.public_key_use = Some(PublicKeyUse::Signature);
            (private, public)
        }))
    }

    pub fn public_key(&self) -> Result<&Jwk, Problem> {
        self.keys().map(|(_, public)| public)
    }

    pub fn sign(&self, license: &KeyState, device: Option<&str>) -> Result<String, Problem> {
        let (private, public) = self.keys()?;
        let end = license.now + self.life.as_secs() as i64;
        let claims = json!({
            "sub": license.key,
            "device": device,
            "entitlements": license.entitlements,
            "updates_until": license.bounds.updates_until,
            "iat": license.now,
            "exp": license.bounds.expires_at.map_or(end, |expiry| expiry.min(end)),
        });
        let mut header = Header::new(Algorithm::EdDSA);
        header.kid.clone_from(&public.common.key_id);
        Ok(jsonwebtoken::encode(&header, &claims, private).expect("the key suits the algorithm"))
    }
}
