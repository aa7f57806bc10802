//! A running console whose link has been opened.

use reqwest::header::{COOKIE, LOCATION, SET_COOKIE};
use reqwest::{Client, Method, RequestBuilder};

use crate::{Process, System, http_client};

pub struct OpenConsole {
    pub origin: String,
    /// The path under which its pages are.
    pub home: String,
    pub link: String,
    pub cookie: String,
    http: Client,
    _console: Process,
}

impl OpenConsole {
    pub async fn start(system: &System, arguments: &[&str]) -> Self {
        let ((_console, link), http) = (system.start_console(arguments).await.expect("a console"), http_client());
        let welcome = http.get(&link).send().await.expect("an answer");
        let header = |name| welcome.headers()[name].to_str().expect("text");
        let cookie = header(SET_COOKIE).split(';').next().expect("a value").to_owned();
        let home = header(LOCATION).trim_end_matches('/').to_owned();
        let origin = link.split_once("/?").expect("a token").0.to_owned();
        Self { origin, home, link, cookie, http, _console }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}{}{}", self.origin, self.home, path.trim_prefix('.'));
        self.http.request(method, url).header(COOKIE, &self.cookie)
    }
}
