//! The web console, over HTTP and in a browser.

mod actions;
mod attention;
pub mod browser;
mod guards;
mod journey;
mod pages;
mod screens;
mod support;

use oncepaid_devkit::{OpenConsole, System};
use oncepaid_sim::Checkout;
use reqwest::header::LOCATION;
use reqwest::{Method, RequestBuilder, Response};

const PACK: &str = "[[product]]\nprice = 'price_pack'\ncredits = 100\n";

/// Buys a pack that names no user, and waits until it is held for that.
async fn held_order(system: &System, email: &str) -> String {
    let sale = system.buy(Checkout::of("price_pack").email(email)).await;
    system.wait_for_status(&sale.id, "held").await;
    sale.id
}

#[derive(derive_more::Deref)]
struct Console(OpenConsole);

impl Console {
    async fn open(system: &System, arguments: &[&str]) -> Self {
        Self(OpenConsole::start(system, arguments).await)
    }

    async fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().await.unwrap()
    }

    /// The page at `path`, or at the end of its redirects, with its attributes' escapes undone.
    async fn page(&self, path: &str) -> String {
        self.follow(self.get(path).await).await
    }

    async fn follow(&self, response: Response) -> String {
        self.follow_to(200, response).await
    }

    async fn follow_to(&self, expected: u16, mut response: Response) -> String {
        while let Some(next) = response.headers().get(LOCATION) {
            response = self.get(next.to_str().unwrap()).await;
        }
        let (status, page) = (response.status(), response.text().await.unwrap());
        assert_eq!(status, expected, "{page}");
        page.replace("&#x2f;", "/").replace("&amp;", "&")
    }

    /// The request that the form of the action page at `path` would send, with `typed` added.
    async fn form(&self, path: &str, typed: &[(&str, &str)]) -> RequestBuilder {
        let page = self.page(path).await;
        let hidden = between(&page, r#"<input type="hidden" name=""#, r#"">"#)
            .filter_map(|field| field.split_once(r#"" value=""#));
        let fields: Vec<_> = typed.iter().copied().chain(hidden).collect();
        self.request(Method::POST, path.split('?').next().unwrap()).form(&fields)
    }

    /// Sends that form, and gives the page that follows.
    async fn submit(&self, path: &str, typed: &[(&str, &str)]) -> String {
        self.follow(self.form(path, typed).await.send().await.unwrap()).await
    }
}

/// Each piece of `text` that lies between `start` and `end`.
fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| Some(rest.split_once(end)?.0))
}
