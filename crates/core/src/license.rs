//! Whether a licence key works, on a device or at all.

use serde::Deserialize;

use crate::order::{LicenseBounds, Standing};

names! {
    Validity { Active, Suspended, Revoked, Expired, NotActivated, Unknown }
}

/// A key as stored, seen from one device.
#[derive(Clone, Debug, Deserialize)]
pub struct KeyState {
    pub key: String,
    pub status: Standing,
    pub entitlements: Vec<String>,
    #[serde(flatten)]
    pub bounds: LicenseBounds,
    pub is_on_device: bool,
    /// In Unix seconds, by the database's clock.
    pub now: i64,
}

impl KeyState {
    pub fn validity(&self) -> Validity {
        match self.status {
            Standing::Revoked => Validity::Revoked,
            Standing::Suspended => Validity::Suspended,
            Standing::Active if self.bounds.expires_at.is_some_and(|end| end <= self.now) => Validity::Expired,
            Standing::Active if self.bounds.activations.is_some() && !self.is_on_device => Validity::NotActivated,
            Standing::Active => Validity::Active,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_activated_device_never_outranks_the_end_of_its_key() {
        for (status, expires_at, is_on_device, expected) in [
            (Standing::Active, 101, true, Validity::Active),
            (Standing::Active, 101, false, Validity::NotActivated),
            (Standing::Active, 100, true, Validity::Expired),
            (Standing::Suspended, 101, true, Validity::Suspended),
            (Standing::Revoked, 100, true, Validity::Revoked),
        ] {
            let bounds = LicenseBounds { activations: Some(1), updates_until: Some(0), expires_at: Some(expires_at) };
            let state = KeyState { key: "K".into(), status, entitlements: Vec::new(), bounds, is_on_device, now: 100 };
            assert_eq!(state.validity(), expected);
        }
    }
}
