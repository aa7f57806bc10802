//! Enums that are stored and shown by name.

/// Each variant is written in snake case, in JSON, in SQL and for people alike.
macro_rules! names {
    ($($(#[$attribute:meta])* $name:ident { $($variants:tt)+ })+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantNames, utoipa::ToSchema)]
        $(#[$attribute])*
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($variants)+ }
    )+};
}
