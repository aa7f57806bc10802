//! The bearer token.

use actix_web::{
    HttpRequest,
    http::{StatusCode, header},
};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::problem::Problem;

/// Only the digest is kept and compared, so that timing shows neither the token nor its length.
pub struct Token(Option<[u8; 32]>);

impl Token {
    pub fn new(token: Option<&SecretString>) -> Self {
        Self(token.map(|token| Sha256::digest(token.expose_secret()).into()))
    }

    pub fn check(&self, request: &HttpRequest) -> Result<(), Problem> {
        if self.0.is_none() {
            let detail = "the app API is off; set ONCEPAID_API_TOKEN to turn it on";
            return Err(Problem::new(StatusCode::NOT_FOUND, "api_is_off", detail));
        }
        let credentials = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        match credentials.and_then(|text| text.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") && self.matches(token.trim()) => Ok(()),
            _ => Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                "send the header `Authorization: Bearer` with the value of ONCEPAID_API_TOKEN",
            )),
        }
    }

    fn matches(&self, token: &str) -> bool {
        self.0.is_some_and(|own| Sha256::digest(token)[..].ct_eq(&own).into())
    }
}
