//! One SMTP session for each message.
//!
//! lettre's pool is not used: it would lend out a connection that a timeout left mid-reply, and it does not tell a
//! refused login from a refused message.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use lettre::Message;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::DEFAULT_MECHANISMS;
use lettre::transport::smtp::client::AsyncSmtpConnection;
use lettre::transport::smtp::extension::ClientId;
use oncepaid_core::{Code, OrderId, Outcome, Reason};
use tokio::time::timeout;

use super::server::{Security, Server};
use crate::effects::Sent;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SESSION_TIMEOUT: Duration = Duration::from_secs(60);
const QUIT_TIMEOUT: Duration = Duration::from_secs(1);
/// Servers ban a client that keeps failing to log in, so a backlog tries no more often than one email would.
const LOGIN_RETRY_EVERY: Duration = Duration::from_secs(10);
/// What a server answers to a message when it wants a login, or another one.
const LOGIN_STATUSES: [u16; 4] = [530, 534, 535, 538];

pub(super) struct Relay {
    server: Server,
    hello: ClientId,
    refused_login: Mutex<Option<(Instant, Reason)>>,
}

fn status_of(error: &Error) -> Option<u16> {
    error.status().map(u16::from)
}

fn unavailable(status: Option<u16>, cause: impl std::fmt::Display) -> Sent {
    Sent::failed(status, Outcome::Retry(Code::SmtpUnavailable.because(cause)))
}

impl Relay {
    pub(super) fn new(server: Server, own_domain: &str) -> Self {
        Self { server, hello: ClientId::Domain(own_domain.to_owned()), refused_login: Mutex::default() }
    }

    pub(super) async fn send(&self, message: &Message, order_id: &OrderId) -> Result<Sent, Sent> {
        self.wait_out_refused_login()?;
        let session = async {
            let mut connection = self.connect().await.map_err(|error| unavailable(status_of(&error), error))?;
            if let Some(credentials) = &self.server.credentials {
                connection.auth(DEFAULT_MECHANISMS, credentials).await.map_err(|error| self.failed_login(&error))?;
            }
            let sent = connection.send(message.envelope(), &message.formatted()).await;
            Ok((connection, sent.map_err(|error| self.failed_message(&error, message, order_id))?))
        };
        let silent = |_| unavailable(None, format_args!("it did not finish within {SESSION_TIMEOUT:?}"));
        let session: Result<_, Sent> = timeout(SESSION_TIMEOUT, session).await.map_err(silent)?;
        let (mut connection, response) = session?;
        *self.refused_login.lock().expect("never poisoned") = None;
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

    /// Gives the last refusal again, except to one caller in each interval, who tries again.
    fn wait_out_refused_login(&self) -> Result<(), Sent> {
        if let Some((since, reason)) = &mut *self.refused_login.lock().expect("never poisoned") {
            if let Some(left) = LOGIN_RETRY_EVERY.checked_sub(since.elapsed()) {
                return Err(Sent::failed(None, Outcome::Snooze(left, reason.clone())));
            }
            *since = Instant::now();
        }
        Ok(())
    }

    fn failed_login(&self, error: &Error) -> Sent {
        if !error.is_permanent() && !error.is_client() {
            return unavailable(status_of(error), error);
        }
        let reason = Code::SmtpLoginRefused.because(error);
        *self.refused_login.lock().expect("never poisoned") = Some((Instant::now(), reason.clone()));
        Sent::failed(status_of(error), Outcome::Snooze(LOGIN_RETRY_EVERY, reason))
    }

    fn failed_message(&self, error: &Error, message: &Message, order_id: &OrderId) -> Sent {
        let status = status_of(error);
        if status.is_some_and(|status| LOGIN_STATUSES.contains(&status)) {
            return self.failed_login(error);
        }
        *self.refused_login.lock().expect("never poisoned") = None;
        // Servers quote the buyer's address, and reasons are logged.
        let recipients = message.envelope().to().iter();
        let cause = recipients.fold(error.to_string(), |text, to| text.replace(&to.to_string(), "[recipient]"));
        if !error.is_permanent() && !error.is_client() {
            return unavailable(status, cause);
        }
        Sent::failed(status, Outcome::Held(Code::EmailRefused.because(cause).about(order_id)))
    }
}
