//! `DATABASE_URL`, in the spellings that hosts hand out. No error quotes it, since it holds a password.

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use url::Url;

use crate::{Error, Result};

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

pub(crate) fn parse(text: &str) -> Result<PgConnectOptions> {
    let malformed = || {
        Error::Setup(
            "DATABASE_URL is not a Postgres URL. Write postgres://user:password@host:5432/database, \
             and percent-encode any of @ : / ? # % in the password"
                .into(),
        )
    };
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
    let mut url = url.ok_or_else(malformed)?;
    // The last mention of a parameter counts, so those that only imply a mode go first.
    let (mut implied, mut given) = (Vec::new(), Vec::new());
    for (name, value) in url.query_pairs().into_owned() {
        match (&*name, &*value) {
            ("sslrootcert", "system") => implied.push(("sslmode", "verify-full")),
            ("ssl", "true" | "1") => implied.insert(0, ("sslmode", "require")),
            ("sslmode", "no-verify") => given.push((name, "require".into())),
            ("sslmode", mode) if !MODES.contains(&&*mode.to_ascii_lowercase()) => {
                return Err(Error::Setup(format!("the sslmode in DATABASE_URL is none of {}", MODES.join(", "))));
            }
            ("sslrootcert", path) if let Err(error) = std::fs::File::open(path) => {
                return Err(Error::Setup(format!(
                    "cannot read the sslrootcert file that DATABASE_URL names: {error}. On a host without files, \
                     leave it out, and put the certificate's text in PGSSLROOTCERT"
                )));
            }
            _ => given.push((name, value)),
        }
    }
    url.query_pairs_mut().clear().extend_pairs(implied).extend_pairs(given);
    PgConnectOptions::from_url(&url).map_err(|_| malformed())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_spelling_gives_the_mode_that_it_means() {
        for (query, mode) in [
            ("sslmode=no-verify", "Require"),
            ("ssl=true", "Require"),
            ("sslmode=require&channel_binding=require", "Require"),
            ("sslrootcert=system", "VerifyFull"),
            ("sslrootcert=system&ssl=true", "VerifyFull"),
            ("sslmode=verify-ca&sslrootcert=system", "VerifyCa"),
        ] {
            let options = super::parse(&format!("postgres://u:p@db.example.com/shop?{query}")).unwrap();
            assert_eq!(format!("{:?}", options.get_ssl_mode()), mode, "{query}");
        }
        for (query, cause) in [("sslmode=on", "none of disable"), ("sslrootcert=/no/such.crt", "PGSSLROOTCERT")] {
            let error = super::parse(&format!("postgres://u:hunter2@host/shop?{query}")).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
