//! The buyer's email: one message for each fulfilled order, and their keys when they ask for them.

pub(super) mod server;
pub(super) mod smtp;
mod templates;

use anyhow::{Context, Result};
use lettre::Message;
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, MultiPart};
use oncepaid_core::config::Email;
use oncepaid_core::effect::Mail;
use oncepaid_core::{Code, Config};
use secrecy::SecretString;

use super::Sent;

pub(super) struct Mailer {
    from: Mailbox,
    reply_to: Option<Mailbox>,
    templates: templates::Templates,
    relay: smtp::Relay,
}

pub(super) fn mailbox(key: &str, text: &str) -> Result<Mailbox> {
    let form = "\"Shop <shop@example.com>\", with quotes around a name that has punctuation";
    text.trim().parse().ok().with_context(|| format!("{key} is not an address. Write it as {form}"))
}

pub(super) fn header(name: &'static str, value: &str) -> HeaderValue {
    HeaderValue::new(HeaderName::new_from_ascii_str(name), value.into())
}

/// `shop_name`, or else the name or the domain in `[email]`'s `from`.
pub fn shop_name(config: &Config) -> Option<String> {
    let from = || config.email.as_ref()?.from.trim().parse::<Mailbox>().ok();
    config.shop_name.clone().or_else(|| from().map(|from| from.name.unwrap_or_else(|| from.email.domain().into())))
}

impl Mailer {
    pub(super) fn new(email: &Email, shop: Option<String>, smtp_url: Option<&SecretString>) -> Result<Self> {
        let from = mailbox("[email] from", &email.from)?;
        let domain = from.email.domain();
        Ok(Self {
            reply_to: email.reply_to.as_deref().map(|text| mailbox("[email] reply_to", text)).transpose()?,
            templates: templates::Templates::new(email, &shop.unwrap_or_default())?,
            relay: smtp::Relay::new(server::Server::parse(smtp_url)?, domain),
            from,
        })
    }

    pub(super) async fn send(&self, key: &str, mail: &Mail) -> Result<Sent, Sent> {
        let (to, about) = match mail {
            Mail::Receipt(receipt) => (&receipt.to, &*receipt.order.id),
            Mail::Recovery(recovery) => (&recovery.to, "ORDER_ID"),
        };
        let to = to.as_deref().and_then(|to| to.trim().parse().ok());
        let to = to.ok_or_else(|| Sent::held(Code::NoAddress.reason().about(about)))?;
        let message = self.compose(key, to, mail).map_err(|error| Sent::held(Code::EmailTemplate.because(error)))?;
        self.relay.send(&message, about).await
    }

    fn compose(&self, key: &str, to: Mailbox, mail: &Mail) -> Result<Message> {
        let rendered = self.templates.render(mail)?;
        let mut message = Message::builder()
            .from(self.from.clone())
            .to(to)
            .subject(rendered.subject)
            // The same on each attempt, so that mailboxes drop a repeat. Postmark and Resend need the next two for that.
            .message_id(Some(format!("<{key}@{}>", self.from.email.domain())))
            .raw_header(header("X-PM-KeepID", "true"))
            .raw_header(header("Resend-Idempotency-Key", key))
            .raw_header(header("Auto-Submitted", "auto-generated"));
        if let Some(reply_to) = &self.reply_to {
            message = message.reply_to(reply_to.clone());
        }
        Ok(message.multipart(MultiPart::alternative_plain_html(rendered.text, rendered.html))?)
    }
}
