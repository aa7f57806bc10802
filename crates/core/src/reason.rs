//! Why something is held, skipped or waiting. A new reason is one row of the table here.

use std::fmt::Display;

use crate::text::excerpt;

names! {
    /// What ends a reason.
    Recourse {
        /// Mending the cause, then a replay.
        Replay,
        /// A replay that gives the order its user.
        NameUser,
        /// A replay or a dismissal, order by order.
        Decide,
        GoLive,
        /// Mending a setting. The work waits without limit, and resumes by itself.
        MendSettings,
        /// Time: the work is tried again.
        Retried,
        /// It only explains a status.
        Nothing,
    }
}

macro_rules! codes {
    ($($recourse:ident { $($code:ident: $meaning:literal $(=> $remedy:literal)?;)+ })+) => {
        names! {
            /// A stable name to group by.
            #[derive(strum::VariantArray)]
            Code { $($($code,)+)+ #[serde(other)] Unknown }
        }

        impl Code {
            /// Its recourse, its meaning, and its remedy if it has one.
            fn entry(self) -> (Recourse, &'static str, &'static str) {
                match self {
                    $($(Self::$code => (Recourse::$recourse, $meaning, concat!($($remedy)?)),)+)+
                    Self::Unknown => (Recourse::Replay, "A later version gave the reason", "Upgrade oncepaid"),
                }
            }
        }
    };
}

codes! {
    Replay {
        UnknownPrice: "No [[product]] matches an item" => "Add one to the config (it may grant nothing) and restart a worker";
        EmptyConfig: "The config has no [[product]] and no [[hook]]"
            => "Add a [[product]] for each price and restart a worker";
        NotOurs: "Its metadata does not match only_metadata";
        Unmatched: "No item matches the catalog, and unmatched = \"skip\" or it was paid outside Checkout";
        Rejected: "A SQL hook rejected it" => "Refund it in Stripe, or replay it once it can be served";
        InvalidCredits: "The metadata that credits_from names is not a whole number from 1 to 4294967295"
            => "Correct it in Stripe and replay it, or serve it by hand and dismiss it";
        EveryTooLong: "The product's `every` is longer than its price's interval"
            => "Shorten or remove it, and restart a worker";
        TooManyLicenses: "It needs more than 10,000 licence keys" => "Serve it by hand and dismiss it";
        UnknownStatus: "Stripe gave a status that this version does not know"
            => "Check it in Stripe, and upgrade oncepaid or dismiss it";
        LiveEvent: "A live event, and STRIPE_SECRET_KEY is a test key"
            => "Run `oncepaid go-live`, and restart the workers with the live key";
        NotFound: "Stripe has no such object"
            => "Check that STRIPE_SECRET_KEY belongs to the account that sent the event, then replay it";
        StripeRejected: "Stripe rejected the request" => "Mend the cause, then replay it";
        StripeWriteRefused: "Stripe refused the write"
            => "Let STRIPE_SECRET_KEY write refunds and customers, then replay this job";
        RefundFailed: "The refund failed" => "Repay the buyer another way, and dismiss this job";
        NoCustomer: "The order has no Stripe customer to credit" => "Credit the buyer in Stripe and dismiss this job; \
            for later orders, give Checkout a customer or customer_creation = always";
        NoAddress: "The order has no usable email address"
            => "Run `oncepaid redeliver ORDER_ID --to ADDRESS`, or dismiss this job";
        EmailRefused: "The mail server refused the email" => "If the address is wrong, run \
            `oncepaid redeliver ORDER_ID --to ADDRESS`; otherwise mend the cause and replay this job";
        EmailTemplate: "The email could not be written" => "Mend the template, restart the workers and replay this job";
        HookMissing: "The config lacks the hook" => "Put it back and restart a worker, or dismiss the job";
        HookGone: "The receiver answered 410 Gone, so the hook sends nothing"
            => "Mend the receiver or the hook's url, then run `oncepaid replay --held --reason hook_gone`";
        UnknownJob: "This version does not know the job" => "Run the version that made it, or dismiss it";
        UnreadableEffect: "This worker cannot read the stored payload"
            => "Run the same version on every worker, then replay it";
        UnreadableEvent: "The event cannot go to a hook" => "Dismiss the job";
    }
    NameUser {
        NoUser: "It grants credits or entitlements, and names no user" => "Run `oncepaid replay ORDER_ID --user USER`, \
            or `oncepaid link` for its customer, or correct user_from";
    }
    Decide {
        BeforeCutover: "Paid before the cutover, so the previous handler may have served it"
            => "If it did not, run `oncepaid replay ORDER_ID`; if it did, import or dismiss it";
    }
    GoLive {
        TestGrants: "It holds grants from test payments beside live ones" => "Run `oncepaid go-live` to end them";
    }
    MendSettings {
        StripeKeyRefused: "Stripe refused the key" => "Check STRIPE_SECRET_KEY and its permissions";
        SmtpLoginRefused: "The mail server refused the login"
            => "Check the user and password in SMTP_URL; emails resume by themselves";
    }
    Retried {
        HookFailed: "A SQL hook raised an error, or a receiver did not answer with a 2xx";
        HookTimeout: "The receiver did not answer in time" => "If its work is slow, raise the hook's timeout";
        HookUnreachable: "No answer from the receiver" => "Check the receiver and the hook's url";
        SmtpUnavailable: "The mail server did not take the email" => "Check SMTP_URL if this lasts";
        StripeUnavailable: "Stripe is unavailable";
        StripeThrottled: "Stripe is throttling requests";
        Database: "Postgres failed";
        Panic: "oncepaid failed on this job; the worker's log has the panic" => "Please report it";
        Busy: "Another job is reading its subscription";
        Waiting: "Waiting to see whether a Checkout Session began its subscription";
        ClaimLost: "The worker's lease ran out";
    }
    Nothing {
        Refunded: "Refunded in full";
        Disputed: "A dispute is open; winning it restores the order";
        DisputeLost: "The dispute ended with the buyer repaid";
        Withdrawn: "An operator revoked it";
        GiftEnded: "The gift's time is over";
        Dismissed: "An operator dismissed it";
        SetupMode: "It saved a payment method and sold nothing";
        TestEvent: "A test event, and STRIPE_SECRET_KEY is a live key";
        TestMode: "A test payment, ended by `oncepaid go-live`";
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub code: Code,
    /// The cause and the remedy, for people.
    pub text: String,
}

impl Code {
    pub fn recourse(self) -> Recourse {
        self.entry().0
    }

    pub fn reason(self) -> Reason {
        self.as_in(self.entry().1)
    }

    /// With the particulars after its meaning.
    pub fn because(self, cause: impl Display) -> Reason {
        self.as_in(format_args!("{}: {cause}", self.entry().1))
    }

    /// With a sentence in place of its meaning.
    pub fn as_in(self, sentence: impl Display) -> Reason {
        let sentences =
            [&excerpt(&sentence.to_string(), 800), self.entry().2].map(|it| it.trim_end_matches('.').to_owned());
        self.saying(format!("{}.", sentences.join(". ").trim_end_matches(". ")))
    }

    /// Where neither its meaning nor its remedy fits the case.
    pub fn saying(self, text: impl Display) -> Reason {
        Reason { code: self, text: excerpt(&text.to_string(), 1000) }
    }
}

impl Reason {
    /// Makes the remedy's command one that can be pasted.
    pub fn about(self, id: &str) -> Self {
        Self { text: self.text.replace("ORDER_ID", id), ..self }
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn a_reason_gives_the_cause_and_then_the_remedy() {
        for (reason, text) in [
            (Code::Refunded.reason(), "Refunded in full."),
            (
                Code::RefundFailed.because("re_1."),
                "The refund failed: re_1. Repay the buyer another way, and dismiss this job.",
            ),
            (Code::UnreadableEvent.as_in("It is\0gone"), "It is\u{fffd}gone. Dismiss the job."),
        ] {
            assert_eq!(reason.text, text);
        }
        assert!(Code::NoUser.reason().about("cs_1").text.contains("`oncepaid replay cs_1 --user USER`"));
    }

    /// `UPDATE_EXPECT=1` rewrites the page.
    #[test]
    fn the_manual_lists_every_reason() {
        let mut page =
            "# Reasons\n\nThe codes that `status`, `show`, the console, `--reason` and hooks' payloads use.\n"
                .to_owned();
        for group in Code::VARIANTS.split_last().unwrap().1.chunk_by(|a, b| a.recourse() == b.recourse()) {
            let heading = match group[0].recourse() {
                Recourse::Replay => {
                    "Held or skipped until a replay\n\nA worker with a changed config retries held orders itself."
                }
                Recourse::NameUser => "Held until it has a user",
                Recourse::Decide => "Held for your decision",
                Recourse::GoLive => "The database",
                Recourse::MendSettings => "Waiting for a setting\n\nThese are tried every few seconds, without limit.",
                Recourse::Retried => "Retried\n\nWhat still fails after three days is held.",
                Recourse::Nothing => "Nothing to do",
            };
            page += &format!("\n## {heading}\n\n| Code | Meaning | Remedy |\n|---|---|---|\n");
            for code in group {
                let (_, meaning, remedy) = code.entry();
                page += &format!("| `{code}` | {meaning} | {remedy} |\n");
            }
        }
        expect_test::expect_file!["../../../docs/reasons.md"].assert_eq(&page);
    }
}
