//! `SMTP_URL`. Nothing that it can say sends mail or a password in plaintext beyond this machine.

use anyhow::{Context, Result, bail, ensure};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, TlsParameters};
use lettre::transport::smtp::{SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

const FORM: &str = "Write smtps://user:password@host (TLS, port 465) or smtp://user:password@host (STARTTLS, port 587), \
                    and percent-encode any of @ : / ? # % in the user and password";

pub(in crate::effects) struct Server {
    pub host: String,
    pub port: u16,
    pub security: Security,
    pub credentials: Option<Credentials>,
}

pub(in crate::effects) enum Security {
    Tls(TlsParameters),
    StartTls(TlsParameters),
    /// Loopback only.
    Plaintext,
}

impl Server {
    /// No error quotes the URL, which holds a password.
    pub(in crate::effects) fn parse(url: Option<&SecretString>) -> Result<Self> {
        let url = url.map(|url| url.expose_secret().trim()).filter(|url| !url.is_empty());
        let url = url
            .with_context(|| format!("the config has [email] or an [alerts] email, and SMTP_URL is not set. {FORM}"))?;
        let malformed = || format!("SMTP_URL is not an SMTP URL. {FORM}");
        let url = Url::parse(url).ok().filter(|url| url.path().len() <= 1 && url.fragment().is_none());
        let url = url.filter(|url| matches!(url.scheme(), "smtp" | "smtps")).with_context(malformed)?;
        let host = url.host_str().with_context(malformed)?.trim_matches(['[', ']']).to_ascii_lowercase();

        let mut tls = TlsParameters::builder(host.clone());
        for (name, value) in url.query_pairs() {
            match (&*name, &*value) {
                ("tls", "required") => {}
                ("ca_file", path) => tls = tls.add_root_certificate(certificate(path)?),
                _ => {
                    bail!("SMTP_URL takes only the parameters tls=required and ca_file=PATH. TLS cannot be turned off")
                }
            }
        }
        let tls = || tls.build().context("cannot set up TLS for SMTP_URL; install the system's CA certificates");
        let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        let (security, default_port) = if url.scheme() == "smtps" || url.port() == Some(SUBMISSIONS_PORT) {
            (Security::Tls(tls()?), SUBMISSIONS_PORT)
        } else if is_loopback && url.query_pairs().count() == 0 {
            (Security::Plaintext, SMTP_PORT)
        } else {
            (Security::StartTls(tls()?), SUBMISSION_PORT)
        };

        ensure!(url.username().is_empty() == url.password().is_none(), "SMTP_URL needs both user and password. {FORM}");
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = url.password().map(|password| Credentials::new(decode(url.username()), decode(password)));
        Ok(Self { host, port: url.port().unwrap_or(default_port), security, credentials })
    }
}

fn certificate(path: &str) -> Result<Certificate> {
    let pem = std::fs::read(path).with_context(|| format!("cannot read {path}, the ca_file of SMTP_URL"))?;
    Certificate::from_pem(&pem).with_context(|| format!("{path}, the ca_file of SMTP_URL, is not a PEM certificate"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<(&'static str, u16)> {
        let server = Server::parse(Some(&url.into()))?;
        let security = match server.security {
            Security::Tls(_) => "tls",
            Security::StartTls(_) => "starttls",
            Security::Plaintext => "plaintext",
        };
        Ok((security, server.port))
    }

    #[test]
    fn only_loopback_may_be_plaintext() {
        for (url, expected) in [
            ("smtp://u:p@mail.example.com", ("starttls", 587)),
            ("smtp://mail.example.com:25", ("starttls", 25)),
            ("smtp://localhost.example.com", ("starttls", 587)),
            ("smtp://u:p@mail.example.com:465", ("tls", 465)),
            ("smtps://u:p@mail.example.com", ("tls", 465)),
            ("smtp://localhost?tls=required", ("starttls", 587)),
            ("smtp://localhost", ("plaintext", 25)),
            ("smtp://[::1]:1025", ("plaintext", 1025)),
        ] {
            assert_eq!(parse(url).unwrap(), expected, "{url}");
        }
    }

    #[test]
    fn a_refused_url_is_not_quoted() {
        for url in [
            "smtp://u:hunter2@mail.example.com?tls=opportunistic",
            "smtp://u:1/hunter2@mail.example.com",
            "smtp://u:1#hunter2@mail.example.com",
            "smtp://hunter2@mail.example.com",
            "https://u:hunter2@mail.example.com",
            "hunter2",
        ] {
            let message = format!("{:#}", parse(url).unwrap_err());
            assert!(message.contains("SMTP_URL") && !message.contains("hunter2"), "{message}");
        }
    }
}
