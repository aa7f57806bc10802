//! A config whose effects stay on this machine, so that a made-up payment reaches no real app, buyer or colleague.

use anyhow::Result;
use oncepaid_core::Config;
use oncepaid_core::config::Target;
use oncepaid_service::settings::is_loopback;
use toml::Table;
use url::Url;

pub struct Bounds<'a> {
    /// Takes the deliveries of hooks that are not on this machine.
    pub sink: &'a str,
    /// Takes every hook's instead, each at its own path.
    pub hooks_to: Option<&'a Url>,
    pub smtp_url: Option<&'a str>,
}

pub struct Confined {
    pub text: String,
    /// What was changed, for the person who started it.
    pub notes: Vec<String>,
}

fn is_local(url: &Url) -> bool {
    // Only http's hosts are parsed as addresses.
    url.host_str().and_then(|host| url::Host::parse(host).ok()).is_some_and(|host| is_loopback(&host))
}

impl Bounds<'_> {
    /// `config` is what `text` says, with its templates' paths as they are from the current folder.
    pub fn confine(&self, text: &str, config: &Config) -> Result<Confined> {
        let (mut table, mut notes) = (toml::from_str::<Table>(text)?, Vec::new());
        for (place, hook) in config.hooks.iter().enumerate() {
            let Target::Http { url, .. } = &hook.target else { continue };
            table["hook"][place]["url"] = match self.hooks_to {
                Some(origin) => {
                    format!("{}{}", origin.origin().ascii_serialization(), &url[url::Position::BeforePath..])
                }
                None if is_local(url) => continue,
                None => {
                    let (name, host) = (&hook.name, url.host_str().unwrap_or_default());
                    notes.push(format!(
                        "hook {name:?} is not sent to {host}. --hooks-to http://localhost:3000 sends it to your app"
                    ));
                    self.sink.to_owned()
                }
            }
            .into();
        }
        table.remove("alerts");
        if let Some(email) = &config.email {
            for (key, path) in [("text_template", &email.text_template), ("html_template", &email.html_template)] {
                if let Some(path) = path {
                    table["email"][key] = std::path::absolute(path)?.display().to_string().into();
                }
            }
            if !self.smtp_url.and_then(|url| Url::parse(url.trim()).ok()).is_some_and(|url| is_local(&url)) {
                notes.push("no email is sent unless SMTP_URL is on this machine, such as smtp://localhost:1025".into());
                table.remove("email");
            }
        }
        Ok(Confined { text: table.to_string(), notes })
    }
}
