//! Stripe's statuses. One that this version does not know is kept as `Other`, and the rules decide what that means.

macro_rules! statuses {
    ($($name:ident: $($variant:ident)|+;)+) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::Display, strum::EnumString)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name {
            $($variant,)+
            #[serde(untagged)]
            #[strum(default)]
            Other(String),
        }

        impl Default for $name {
            fn default() -> Self {
                Self::Other(String::new())
            }
        }
    )+};
}

statuses! {
    SessionMode: Payment | Subscription | Setup;
    SessionStatus: Open | Complete | Expired;
    PaymentStatus: Paid | Unpaid | NoPaymentRequired;
    InvoiceStatus: Draft | Open | Paid | Void | Uncollectible;
    IntentStatus: RequiresPaymentMethod | RequiresCapture | Succeeded | Canceled;
    RefundStatus: Pending | RequiresAction | Succeeded | Failed | Canceled;
    DisputeStatus: WarningNeedsResponse | WarningUnderReview | WarningClosed | NeedsResponse | UnderReview
        | AppealNeedsResponse | AppealUnderReview | Won | Lost | Prevented;
    SubscriptionStatus: Incomplete | IncompleteExpired | Trialing | Active | PastDue | Unpaid | Paused | Canceled;
}

impl RefundStatus {
    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Failed | Self::Canceled)
    }
}

impl SubscriptionStatus {
    /// Whether it allows access, as long as that is paid for.
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Trialing | Self::Active | Self::PastDue)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Canceled | Self::IncompleteExpired)
    }
}
