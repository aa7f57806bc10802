//! IDs, each of its own type, so that none can be given for another. All are opaque.

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),+ $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[derive(derive_more::Deref, derive_more::Display, derive_more::From, derive_more::Into)]
        #[deref(forward)]
        #[from(String, &String, &str)]
        #[into(owned(String))]
        #[serde(transparent)]
        pub struct $name(String);

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self
            }
        }
    )+};
}

ids! {
    /// A Connect account, or an organisation's context.
    AccountId,
    ChargeId,
    CustomerId,
    EventId,
    /// A PaymentIntent.
    IntentId,
    InvoiceId,
    /// The ID of the Checkout Session or invoice that the order is.
    OrderId,
    SubscriptionId,
    /// The seller's own ID for a user.
    UserId,
}
