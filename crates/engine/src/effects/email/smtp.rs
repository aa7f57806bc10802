//! One SMTP session for each message.
//!
//! lettre's pool is not used: it would lend out a connection that a timeout left mid-reply, and it does not tell a
//! refused login from a refused message.

use std::time::Duration;

use lettre::Message;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::DEFAULT_MECHANISMS;
use lettre::transport::smtp::client::AsyncSmtpConnection;
use lettre::transport::smtp::extension::ClientId;
use oncepaid_core::{Code, Outcome};
use tokio::time::timeout;

use super::server::{Security, Server};
use crate::effects::Sent;
use crate::effects::pause::Pause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SESSION_TIMEOUT: Duration = Duration::from_secs(60);
const QUIT_TIMEOUT: Duration = Duration::from_secs(1);
/// Servers ban a client that keeps failing to log in, so a backlog tries no more often than one email would.
const LOGIN_RETRY_EVERY: Duration = Duration::from_secs(10);
/// What a server answers to a message when it wants a login, or another one.
const LOGIN_STATUSES: [u16; 4] = [530, 534, 535, 538];

pub(in crate::effects) struct Relay {
    server: Server,
    hello: ClientId,
    refused_login: Pause,
}

fn status_of(error: &Error) -> Option<u16> {
    error.status().map(u16::from)
}

fn unavailable(status: Option<u16>, cause: impl std::fmt::Display) -> Sent {
    Sent::failed(status, Outcome::Retry(Code::SmtpUnavailable.because(cause)))
}

/// Resend and Gmail say so with a 550, which otherwise means never. A full mailbox is retried too, as it may be emptied.
fn is_a_sending_limit(answer: &str) -> bool {
    let answer = answer.to_lowercase();
    ["too many requests", "rate limit", "quota", "sending limit", "5.4.5"].iter().any(|words| answer.contains(words))
}

impl Relay {
    pub(in crate::effects) fn new(server: Server, own_domain: &str) -> Self {
        Self { server, hello: ClientId::Domain(own_domain.to_owned()), refused_login: Pause::default() }
    }

    pub(in crate::effects) async fn send(&self, message: &Message, about: &str) -> Result<Sent, Sent> {
        self.refused_login.wait_out(LOGIN_RETRY_EVERY)?;
        let session = async {
            let mut connection = self.log_in().await?;
            let sent = connection.send(message.envelope(), &message.formatted()).await;
            Ok((connection, sent.map_err(|error| self.failed_message(&error, message, about))?))
        };
        let silent = |_| unavailable(None, format_args!("it did not finish within {SESSION_TIMEOUT:?}"));
        let session: Result<_, Sent> = timeout(SESSION_TIMEOUT, session).await.map_err(silent)?;
        let (mut connection, response) = session?;
        self.refused_login.end();
        // The message is accepted whatever becomes of the goodbye, so its record does not wait for that.
        tokio::spawn(async move { timeout(QUIT_TIMEOUT, connection.abort()).await });
        Ok(Sent::accepted(Some(response.code().into()), response.first_line().unwrap_or_default()))
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, Error> {
        let Server { host, port, security, .. } = &self.server;
        let wrapper = if let Security::Tls(tls) = security { Some(tls.clone()) } else { None };
        let address = (host.as_str(), *port);
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(address, Some(CONNECT_TIMEOUT), &self.hello, wrapper, None).await?;
        if let Security::StartTls(tls) = security {
            connection.starttls(tls.clone(), &self.hello).await?;
        }
        Ok(connection)
    }

    pub(in crate::effects) async fn log_in(&self) -> Result<AsyncSmtpConnection, Sent> {
        let mut connection = self.connect().await.map_err(|error| unavailable(status_of(&error), error))?;
        if let Some(credentials) = &self.server.credentials {
            connection.auth(DEFAULT_MECHANISMS, credentials).await.map_err(|error| self.failed_login(&error))?;
        }
        Ok(connection)
    }

    fn failed_login(&self, error: &Error) -> Sent {
        if !error.is_permanent() && !error.is_client() {
            return unavailable(status_of(error), error);
        }
        let reason = Code::SmtpLoginRefused.because(error);
        self.refused_login.begin(LOGIN_RETRY_EVERY, &reason);
        Sent::failed(status_of(error), Outcome::Snooze(LOGIN_RETRY_EVERY, reason))
    }

    fn failed_message(&self, error: &Error, message: &Message, about: &str) -> Sent {
        let status = status_of(error);
        if status.is_some_and(|status| LOGIN_STATUSES.contains(&status)) {
            return self.failed_login(error);
        }
        self.refused_login.end();
        // Servers quote the buyer's address, and reasons are logged.
        let recipients = message.envelope().to().iter();
        let cause = recipients.fold(error.to_string(), |text, to| text.replace(&to.to_string(), "[recipient]"));
        if !error.is_permanent() && !error.is_client() || is_a_sending_limit(&cause) {
            return unavailable(status, cause);
        }
        Sent::failed(status, Outcome::Held(Code::EmailRefused.because(cause).about(about)))
    }
}
