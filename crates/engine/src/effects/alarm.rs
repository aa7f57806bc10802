//! Sends `[alerts]`. It needs no database, since that may be what is wrong.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use lettre::Message;
use lettre::message::header::ContentType;
use lettre::message::{Mailbox, MessageBuilder};
use oncepaid_core::Config;
use oncepaid_core::notice::AttentionData;
use secrecy::SecretString;
use tokio::time::timeout;
use url::Url;

use super::email::server::Server;
use super::email::smtp::Relay;
use super::email::{header, mailbox};
use super::{Sent, http};

const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    Email,
    Url,
}

pub struct Alarm {
    email: Option<(Relay, MessageBuilder)>,
    url: Option<(reqwest::Client, Url)>,
}

impl Alarm {
    /// Checks the settings, without connecting anywhere.
    pub fn new(config: &Config, smtp_url: Option<&SecretString>) -> Result<Self> {
        let email = |to: &String| {
            let to = mailbox("[alerts] email", to)?;
            let from: Mailbox = config.email.as_ref().map_or(Ok(to.clone()), |it| mailbox("[email] from", &it.from))?;
            let relay = Relay::new(Server::parse(smtp_url)?, from.email.domain());
            anyhow::Ok((relay, Message::builder().from(from).to(to).header(ContentType::TEXT_PLAIN)))
        };
        let url = |name: &String| {
            let url = std::env::var(name).ok().and_then(|text| Url::parse(text.trim()).ok());
            let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
            let unset = || format!("{name}, the url_env of [alerts], must hold a URL that starts with https://");
            anyhow::Ok((http::client()?, url.with_context(unset)?))
        };
        let alerts = &config.alerts;
        Ok(Self {
            email: alerts.email.as_ref().map(email).transpose()?,
            url: alerts.url_env.as_ref().map(url).transpose()?,
        })
    }

    pub fn channels(&self) -> Vec<Channel> {
        self.email.iter().map(|_| Channel::Email).chain(self.url.iter().map(|_| Channel::Url)).collect()
    }

    pub async fn send(&self, channel: Channel, alert: &AttentionData) -> Result<()> {
        let subject = format!("oncepaid: {}{}", if alert.needs_attention { "" } else { "cleared: " }, alert.headline);
        let buyers = alert.buyers.map_or_default(|buyers| format!(" Buyers affected: {buyers}."));
        let remedy = alert.remedy.as_ref().map_or_default(|remedy| format!("\n{}.", remedy.trim_end_matches('.')));
        let text = format!("{subject}.{buyers}{remedy}");
        match channel {
            Channel::Email => {
                let (relay, message) = self.email.as_ref().context("[alerts] has no email")?;
                let message = message.clone().message_id(None).raw_header(header("Auto-Submitted", "auto-generated"));
                in_time(relay.send(&message.subject(subject).body(text)?, "the alert")).await
            }
            Channel::Url => {
                let (client, url) = self.url.as_ref().context("[alerts] has no url_env")?;
                // Slack reads these as mentions and links, and a reason may quote a buyer.
                let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                let body = serde_json::json!({ "text": text }).to_string();
                let request = client.post(url.clone()).header("content-type", "application/json").body(body);
                // The URL is the secret.
                let status = request.timeout(TIMEOUT).send().await.map_err(reqwest::Error::without_url)?.status();
                status.is_success().ok_or_else(|| anyhow!("the URL of [alerts] answered {status}"))
            }
        }
    }

    /// Logs in to the mail server, and sends nothing.
    pub async fn try_login(smtp_url: Option<&SecretString>) -> Result<()> {
        in_time(Relay::new(Server::parse(smtp_url)?, "localhost").log_in()).await
    }
}

async fn in_time<T>(session: impl Future<Output = Result<T, Sent>>) -> Result<()> {
    let ended =
        timeout(TIMEOUT, session).await.map_err(|_| anyhow!("the mail server did not answer within {TIMEOUT:?}"))?;
    ended.map(drop).map_err(|refused| anyhow!(refused.answer.detail))
}
