//! The email's subject, text and HTML, from the built-in templates or the seller's.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use oncepaid_core::config::Email;
use oncepaid_core::effect::{Mail, Receipt};
use oncepaid_core::notice::{LicenseData, OrderData, UserData};
use oncepaid_core::order::{Deliverable, Item, Standing, Status};
use oncepaid_core::{Metadata, money};

// Errors quote these names, and the suffix decides what is escaped.
const SUBJECT: &str = "subject";
const TEXT: &str = "text_template";
const HTML: &str = "html_template.html";
const RECOVERY: [&str; 3] = ["recovery_subject", "recovery.txt", "recovery.html"];

pub(super) struct Templates(Environment<'static>);

pub(super) struct Rendered {
    pub subject: String,
    pub text: String,
    pub html: String,
}

fn source(key: &str, path: Option<&Path>, built_in: &str) -> Result<String> {
    let Some(path) = path else { return Ok(built_in.to_owned()) };
    std::fs::read_to_string(path).with_context(|| {
        format!("[email] {key}: cannot read {}. Give a UTF-8 file's path, relative to the config", path.display())
    })
}

impl Templates {
    /// Renders a sample, so that a mistyped name stops start-up and not a buyer's email.
    pub(super) fn new(email: &Email, shop: &str) -> Result<Self> {
        let sources = [
            (SUBJECT, email.subject.clone().unwrap_or_else(|| "Your order from {{ shop }}".into())),
            (TEXT, source("text_template", email.text_template.as_deref(), include_str!("receipt.txt"))?),
            (HTML, source("html_template", email.html_template.as_deref(), include_str!("receipt.html"))?),
            (RECOVERY[0], "Your license keys from {{ shop }}".into()),
            (RECOVERY[1], include_str!("recovery.txt").into()),
            (RECOVERY[2], include_str!("recovery.html").into()),
        ];
        // A template may read any metadata key, so the sample has one for each of its words.
        let words = sources.iter().flat_map(|(_, source)| source.split(|c: char| "{}[]()|.,'\" \r\n\t".contains(c)));
        let sample = sample(words.map(|word| (word.to_owned(), "1".to_owned())).collect());

        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment.add_global("shop", shop.to_owned());
        environment.add_filter("money", |amount: Option<i64>, currency: Option<&str>| {
            amount.zip(currency).map(|(amount, currency)| money::format(amount, currency)).unwrap_or_default()
        });
        let mistake = |error| anyhow!("[email]: {error}. Mend the template; docs/hooks.md lists what it may use");
        for (name, source) in sources {
            environment.add_template_owned(name, source).map_err(mistake)?;
        }
        let templates = Self(environment);
        templates.render(&Mail::Receipt(sample.into())).map_err(mistake)?;
        Ok(templates)
    }

    pub(super) fn render(&self, mail: &Mail) -> Result<Rendered, minijinja::Error> {
        let ([subject, text, html], values) = match mail {
            Mail::Receipt(it) => {
                ([SUBJECT, TEXT, HTML], context! { order => Serde(&it.order), deliverables => Serde(&it.deliverables) })
            }
            Mail::Recovery(it) => (RECOVERY, context! { keys => Serde(&it.keys) }),
        };
        let render = |name| self.0.get_template(name)?.render(values.clone());
        // A buyer's text may hold line breaks, and a header has one line.
        let subject = render(subject)?.replace(char::is_control, " ").split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Rendered { subject, text: render(text)?, html: render(html)? })
    }
}

fn sample(metadata: Metadata) -> Receipt {
    let text = || Some("sample".to_owned());
    let entitlements = vec!["sample".to_owned()];
    let limits = metadata.keys().map(|name| (name.clone(), 1)).collect();
    let item = Item {
        price_id: text(),
        product_id: text(),
        lookup_key: text(),
        description: text(),
        quantity: 2,
        amount_total: 2000,
        metadata: metadata.clone(),
    };
    let order = OrderData {
        id: "cs_sample".into(),
        revision: 1,
        status: Status::Fulfilled,
        reason_code: None,
        user_id: Some("sample".into()),
        email: text(),
        customer_id: Some("sample".into()),
        subscription_id: Some("sample".into()),
        livemode: Some(true),
        currency: Some("usd".into()),
        amount_total: Some(2000),
        amount_refunded: 0,
        metadata,
        items: vec![item],
        credits_granted: 100,
        entitlements: entitlements.clone(),
        licenses: vec![LicenseData { key: "SAMPLE".into(), status: Standing::Active }],
        user: Some(UserData { id: "sample".into(), version: 1, entitlements, limits }),
    };
    let deliverable = Deliverable { description: text(), download_url: text(), message: text() };
    Receipt { to: text(), order, deliverables: vec![deliverable] }
}
