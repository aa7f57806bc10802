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
pub struct Token([u8; 32]);

impl Token {
    pub fn new(token: &SecretString) -> Self {
        Self(Sha256::digest(token.expose_secret()).into())
    }

    pub fn check(&self, request: &HttpRequest) -> Result<(), Problem> {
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
        Sha256::digest(token)[..].ct_eq(&self.0).into()
    }
}
