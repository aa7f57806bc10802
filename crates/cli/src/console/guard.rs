//! Who may see a page, and who may act: the Host, the token, the Origin and the form's CSRF token.

use std::time::Duration;

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{Method, StatusCode, Uri, header};
use actix_web::middleware::{DefaultHeaders, Next};
use actix_web::{HttpRequest, HttpResponse, ResponseError, web};
use oncepaid_service::settings::is_loopback;
use rand::distr::{Alphanumeric, SampleString};
use subtle::ConstantTimeEq;
use url::{Host, Url};

use super::failure::Failure;
use super::fields::Fields;
use super::view::HEADERS;
use super::{Console, links};

/// The slowest page is a preview, which reads Stripe.
const PAGE_DEADLINE: Duration = Duration::from_secs(60);

const COOKIE: &str = "oncepaid";

pub struct Guard {
    token: String,
    pub csrf: String,
    pub read_only: bool,
    /// The first segment of every page's address. Browsers send a host's cookies to all of its ports, but only under
    /// the cookie's path, which no other server knows.
    home: String,
    hosts: Vec<Host>,
}

impl Guard {
    pub fn new(hosts: Vec<Host>, read_only: bool) -> Self {
        let random = || Alphanumeric.sample_string(&mut rand::rng(), 40);
        Self { token: random(), csrf: random(), read_only, home: format!("/{}", &random()[..20]), hosts }
    }

    pub fn link(&self, authority: &str) -> String {
        format!("http://{authority}/?token={}", self.token)
    }

    /// Stops a site that points its own name at loopback. Any port will do, since a tunnel may change it.
    fn knows(&self, authority: &str) -> bool {
        let Ok(url) = Url::parse(&format!("http://{authority}")) else { return false };
        url.host().map(|host| host.to_owned()).is_some_and(|host| is_loopback(&host) || self.hosts.contains(&host))
    }

    fn has_cookie(&self, request: &HttpRequest) -> bool {
        let headers = request.headers().get_all(header::COOKIE).map(|value| String::from_utf8_lossy(value.as_bytes()));
        headers.into_iter().any(|cookies| {
            let mut cookies = cookies.split(';').filter_map(|cookie| cookie.trim().split_once('='));
            cookies.any(|(name, value)| name == COOKIE && is_same(value, &self.token))
        })
    }

    /// Gives the answer itself to a request that brings the link's token.
    fn check(&self, request: &HttpRequest) -> Result<Option<HttpResponse>, Failure> {
        let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        if !self.knows(host) {
            let remedy = "The console answers only to loopback's names, and to those given with `--allow-host`.";
            return Err(Failure::new(StatusCode::MISDIRECTED_REQUEST, "Unknown host name", remedy));
        }
        if request.path().starts_with("/assets/") {
            return Ok(None);
        }
        if Fields::of(request).get("token").is_some_and(|token| is_same(token, &self.token)) {
            // The redirect takes the token out of the address bar.
            let cookie = format!("{COOKIE}={}; Path={}; HttpOnly; SameSite=Lax", self.token, self.home);
            return Ok(Some(
                links::redirect(&format!("{}/", self.home)).insert_header((header::SET_COOKIE, cookie)).finish(),
            ));
        }
        if !self.has_cookie(request) {
            let remedy = "Open the link that `oncepaid console` printed. It changes each time the console starts.";
            return Err(Failure::new(StatusCode::UNAUTHORIZED, "This console needs its link", remedy));
        }
        let is_ours = |origin: &str| origin.split_once("://").is_some_and(|(_, authority)| authority == host);
        if request.method() != Method::GET && !text(header::ORIGIN).is_none_or(is_ours) {
            return Err(forged());
        }
        Ok(None)
    }

    pub fn allow_actions(&self) -> Result<(), Failure> {
        if self.read_only {
            let remedy = "Start it without `--read-only` to change anything.";
            return Err(Failure::new(StatusCode::FORBIDDEN, "This console is read-only", remedy));
        }
        Ok(())
    }

    pub fn allow_form(&self, form: &Fields) -> Result<(), Failure> {
        self.allow_actions()?;
        if form.get("csrf").is_some_and(|csrf| is_same(csrf, &self.csrf)) { Ok(()) } else { Err(forged()) }
    }
}

fn is_same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

fn forged() -> Failure {
    let remedy = "It came from another site, or from an earlier run of the console. Reload its page and try again.";
    Failure::new(StatusCode::FORBIDDEN, "The form was refused", remedy)
}

/// Stands before every route.
pub async fn admit(
    console: web::Data<Console>,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let within = request.uri().path_and_query().and_then(|it| it.as_str().strip_prefix(&console.guard.home));
    if let Some(uri) = within.and_then(|rest| rest.parse::<Uri>().ok()) {
        request.match_info_mut().get_mut().update(&uri);
        request.head_mut().uri = uri;
    }
    match console.guard.check(request.request()) {
        Err(refused) => Ok(request.into_response(refused.error_response())),
        Ok(Some(welcome)) => Ok(request.into_response(welcome)),
        // A bulk action takes as long as it takes; each of its statements has its own deadline.
        Ok(None) if request.method() != Method::GET => next.call(request).await,
        Ok(None) => tokio::time::timeout(PAGE_DEADLINE, next.call(request)).await.map_err(|_| {
            let remedy = "Postgres or Stripe is slow to answer. `oncepaid doctor` checks both.";
            Failure::new(StatusCode::GATEWAY_TIMEOUT, "The page took too long", remedy)
        })?,
    }
}

pub fn headers() -> DefaultHeaders {
    HEADERS.into_iter().fold(DefaultHeaders::new(), DefaultHeaders::add)
}
