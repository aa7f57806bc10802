//! Database failures, shaped by what the caller does next.

use std::time::Duration;

use sqlx::postgres::PgDatabaseError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Postgres: {0}")]
    Sql(sqlx::Error),
    #[error("Postgres did not answer within {0:?}")]
    Deadline(Duration),
    #[error("Postgres is read-only, as in a failover or with a full disk")]
    ReadOnly,
    #[error("Postgres has no connection to spare; lower ONCEPAID_DB_CONNECTIONS, or run fewer processes")]
    Full,
    /// A row changed between planning and writing. Planning again resolves it.
    #[error("the order was changed by an operator during the sync")]
    Conflict,
    /// Only a person can mend this; the text names the remedy.
    #[error("{0}")]
    Setup(String),
}

#[derive(Clone, Copy, Debug)]
pub enum Objection<'a> {
    Invalid {
        argument: &'a str,
    },
    KeyReused,
    NoSuchSpend,
    AlreadySettled,
    /// It was settled at nothing, or its hold ran out.
    SpendClosed,
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error)
    }
}

impl Error {
    /// The SQLSTATE and message, if the server itself refused.
    pub fn refusal(&self) -> Option<(String, &str)> {
        let Self::Sql(sqlx::Error::Database(error)) = self else { return None };
        Some((error.code()?.into_owned(), error.message()))
    }

    /// Why one of our public functions turned the call down, if it did, and its sentence for people.
    pub fn objection(&self) -> Option<(Objection<'_>, &str)> {
        let Self::Sql(sqlx::Error::Database(error)) = self else { return None };
        let objection = match &*error.code()? {
            "22023" => Objection::Invalid { argument: error.try_downcast_ref::<PgDatabaseError>()?.column()? },
            "OPKEY" => Objection::KeyReused,
            "OPNIL" => Objection::NoSuchSpend,
            "OPSET" => Objection::AlreadySettled,
            "OPEND" => Objection::SpendClosed,
            _ => return None,
        };
        Some((objection, error.message()))
    }

    pub fn has_sqlstate(&self, state: &str) -> bool {
        self.refusal().is_some_and(|(code, _)| code == state)
    }

    /// Whether another transaction kept a row for longer than the statement may wait.
    pub fn is_locked_out(&self) -> bool {
        self.has_sqlstate("55P03")
    }

    /// Supabase's pooler says so with an internal error.
    pub(crate) fn is_full(&self) -> bool {
        let says_full = |text: &str| text.contains("EMAXCONN") || text.to_lowercase().contains("max client");
        matches!(self, Self::Full)
            || self.refusal().is_some_and(|(code, text)| code == "53300" || code == "XX000" && says_full(text))
    }

    /// Whether the server is away, starting or full, so that waiting may help.
    pub fn is_unreachable(&self) -> bool {
        match self {
            Self::Deadline(_) | Self::ReadOnly | Self::Sql(sqlx::Error::Protocol(_)) => true,
            _ if self.is_full() => true,
            // rustls reports a refused certificate as invalid data.
            Self::Sql(sqlx::Error::Io(error)) => error.kind() != std::io::ErrorKind::InvalidData,
            _ => self
                .refusal()
                .is_some_and(|(code, _)| ["08", "25006", "53", "57P"].iter().any(|class| code.starts_with(class))),
        }
    }
}
