//! Test and live. A database serves one of them.

/// Which modes' grants a database holds. Only one that was made before this was enforced can hold both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Served {
    pub test: bool,
    pub live: bool,
}

/// Why a worker may not serve a database with its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WrongMode {
    #[error(
        "STRIPE_SECRET_KEY is a live key, and this database holds grants from test payments. \
         Run `oncepaid go-live` to end them, or use another database"
    )]
    LiveKey,
    #[error(
        "STRIPE_SECRET_KEY is a test key, and this database serves live payments. \
         Use the live key, or another database for testing"
    )]
    TestKey,
}

impl Served {
    pub fn admit(self, key_is_live: bool) -> Result<(), WrongMode> {
        match key_is_live {
            true if self.test && !self.live => Err(WrongMode::LiveKey),
            false if self.live => Err(WrongMode::TestKey),
            _ => Ok(()),
        }
    }
}

/// What the simulator's key and `oncepaid dev`'s signing secret end with, and none of Stripe's does.
pub const SIMULATED: &str = "_simulated";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_must_be_of_the_mode_that_was_served() {
        for (test, live, with_test_key, with_live_key) in [
            (false, false, Ok(()), Ok(())),
            (true, false, Ok(()), Err(WrongMode::LiveKey)),
            (false, true, Err(WrongMode::TestKey), Ok(())),
            (true, true, Err(WrongMode::TestKey), Ok(())),
        ] {
            let served = Served { test, live };
            assert_eq!((served.admit(false), served.admit(true)), (with_test_key, with_live_key), "{served:?}");
        }
    }
}
