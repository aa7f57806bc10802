//! The places in a payment where a user's ID can be.

use serde::Deserialize;

use crate::Metadata;

/// What apps call the owner of a payment, most likely first, and what else they keep beside it.
const OWNERS: [&str; 12] = [
    "user",
    "uid",
    "supabase",
    "clerk",
    "firebase",
    "profile",
    "member",
    "owner",
    "account",
    "team",
    "org",
    "workspace",
];
const ATTRIBUTES: [&str; 10] = ["email", "name", "plan", "price", "product", "type", "role", "agent", "count", "seats"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display)]
#[serde(try_from = "String")]
#[strum(serialize_all = "snake_case")]
pub enum UserSource {
    #[strum(to_string = "metadata.{0}")]
    Metadata(String),
    ClientReferenceId,
    /// The user that the Stripe customer is linked to.
    Customer,
    #[strum(to_string = "customer.metadata.{0}")]
    CustomerMetadata(String),
    Email,
}

impl TryFrom<String> for UserSource {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let key = |prefix: &str| name.strip_prefix(prefix).filter(|key| !key.is_empty()).map(str::to_owned);
        match name.as_str() {
            "client_reference_id" => Ok(Self::ClientReferenceId),
            "customer" => Ok(Self::Customer),
            "email" => Ok(Self::Email),
            _ if let Some(key) = key("metadata.") => Ok(Self::Metadata(key)),
            _ if let Some(key) = key("customer.metadata.") => Ok(Self::CustomerMetadata(key)),
            _ => Err(format!(
                "unknown user source {name:?}; use metadata.KEY, customer.metadata.KEY, client_reference_id, customer or email"
            )),
        }
    }
}

impl UserSource {
    /// Each source that has a value in a payment, with that value.
    pub fn found_in<'a>(
        metadata: &'a Metadata,
        client_reference_id: Option<&'a str>,
        of_customer: Option<&'a Metadata>,
    ) -> impl Iterator<Item = (Self, &'a str)> {
        let own = metadata.iter().map(|(key, value)| (Self::Metadata(key.clone()), value.as_str()));
        let theirs =
            of_customer.into_iter().flatten().map(|(key, value)| (Self::CustomerMetadata(key.clone()), &**value));
        let all = own.chain(client_reference_id.map(|id| (Self::ClientReferenceId, id))).chain(theirs);
        all.filter(|(_, value)| !value.trim().is_empty())
    }

    /// How much its name sounds like a user's ID; lower is likelier. None if it does not.
    pub fn likeness(&self) -> Option<usize> {
        let (Self::Metadata(key) | Self::CustomerMetadata(key)) = self else { return Some(0) };
        let key = key.to_lowercase();
        let is_attribute = ATTRIBUTES.iter().any(|word| key.replace("account", "").contains(word));
        OWNERS.iter().position(|word| key.contains(word)).filter(|_| !is_attribute)
    }

    /// The config's line for these sources.
    pub fn line<'a>(sources: impl IntoIterator<Item = &'a Self>) -> String {
        let names: Vec<_> = sources.into_iter().map(|source| quoted(&source.to_string())).collect();
        format!("user_from = [{}]", names.join(", "))
    }
}

/// Any text as a TOML string on one line.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}
