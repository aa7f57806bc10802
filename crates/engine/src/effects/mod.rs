//! Delivers a stream's effects in order: send one, record its answer, and stop at the first failure.

mod alarm;
mod email;
mod http;
mod pause;
mod register;
mod writes;

use std::time::Duration;

pub use alarm::{Alarm, Channel};
pub use email::shop_name;
use oncepaid_core::effect::{CUSTOMER_CREDIT_HOOK, EMAIL_HOOK, REFUND_HOOK};
use oncepaid_core::{Code, Config, Outcome, Reason};
use oncepaid_service::crash;
use oncepaid_store::deliveries::{Answer, Answered, Claimed, Pending};
pub use register::Register;
use secrecy::SecretString;
use serde::de::DeserializeOwned;

/// The transports that the configuration asks for.
pub struct Courier {
    hooks: http::Hooks,
    mailer: Option<email::Mailer>,
    stripe: oncepaid_stripe::Client,
}

/// What came of sending one effect.
struct Sent {
    outcome: Outcome,
    answer: Answer,
}

impl Sent {
    fn accepted(status: Option<u16>, detail: impl Into<String>) -> Self {
        Self {
            outcome: Outcome::Done,
            answer: Answer { accepted: true, status, detail: detail.into(), key_spent: false },
        }
    }

    fn failed(status: Option<u16>, outcome: Outcome) -> Self {
        let detail = outcome.reason().map_or_default(|reason| reason.text.clone());
        Self { outcome, answer: Answer { accepted: false, status, detail, key_spent: false } }
    }

    fn held(reason: Reason) -> Self {
        Self::failed(None, Outcome::Held(reason))
    }
}

async fn parse<T: DeserializeOwned>(register: &Register, effect: &Pending) -> Result<T, Sent> {
    let payload = register.payload(effect).await?;
    serde_json::from_str(&payload).map_err(|error| Sent::held(Code::UnreadableEffect.because(error)))
}

impl From<oncepaid_store::Error> for Sent {
    fn from(error: oncepaid_store::Error) -> Self {
        Self::failed(None, Outcome::Retry(Code::Database.as_in(error)))
    }
}

impl Courier {
    /// Checks every secret, address and template, without connecting anywhere.
    pub fn new(
        config: &Config,
        smtp_url: Option<&SecretString>,
        stripe: oncepaid_stripe::Client,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            hooks: http::Hooks::new(&config.hooks)?,
            mailer: config
                .email
                .as_ref()
                .map(|email| email::Mailer::new(email, shop_name(config), smtp_url))
                .transpose()?,
            stripe,
        })
    }

    /// The caller holds the stream's claim, and renews it meanwhile.
    pub async fn deliver(&self, register: &Register, hook: &str, claimed: Claimed) -> Outcome {
        let drained = self.drain(register, hook, claimed).await;
        drained.unwrap_or_else(|error| Outcome::Retry(Code::Database.as_in(error)))
    }

    async fn drain(&self, register: &Register, hook: &str, claimed: Claimed) -> register::Result<Outcome> {
        let claim_lost = || Outcome::Snooze(Duration::ZERO, Code::ClaimLost.reason());
        loop {
            let Some(effects) = register.pending(&claimed).await? else { return Ok(claim_lost()) };
            for effect in &effects {
                crash::point("effect.before_send");
                let Sent { outcome, answer } =
                    self.send(register, hook, effect).await.unwrap_or_else(|failure| failure);
                crash::point("effect.after_send");
                // A wait can last for days, so only its job tells of it.
                if matches!(outcome, Outcome::Snooze(..)) {
                    return Ok(outcome);
                }
                crash::point("effect.before_record");
                let (effect_id, key, generation) = (effect.id, effect.key.clone(), effect.generation);
                let answered = Answered { claimed: claimed.clone(), effect_id, key, generation, answer };
                let still_claimed = register.record(answered).await?;
                crash::point("effect.after_record");
                if !still_claimed {
                    return Ok(claim_lost());
                }
                if outcome != Outcome::Done {
                    return Ok(outcome);
                }
            }
            // Whatever was staged after the read has a job of its own.
            if effects.len() < register::READ_AT_ONCE {
                return Ok(Outcome::Done);
            }
        }
    }

    async fn send(&self, register: &Register, hook: &str, effect: &Pending) -> Result<Sent, Sent> {
        let unconfigured = || Sent::held(Code::HookMissing.because(hook));
        match hook {
            EMAIL_HOOK => {
                self.mailer.as_ref().ok_or_else(unconfigured)?.send(&effect.key, &parse(register, effect).await?).await
            }
            REFUND_HOOK | CUSTOMER_CREDIT_HOOK => {
                writes::send(&self.stripe, effect, parse(register, effect).await?).await
            }
            _ => self.hooks.named(hook).ok_or_else(unconfigured)?.send(effect, register.payload(effect)).await,
        }
    }
}
