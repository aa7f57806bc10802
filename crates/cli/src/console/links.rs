//! Addresses: the console's own, and those in Stripe's Dashboard.

use actix_web::http::header;
use actix_web::{HttpResponse, HttpResponseBuilder};
use oncepaid_store::operator::orders::Order;
use url::Url;
use url::form_urlencoded::Serializer;

/// Relative, so that it stays under the cookie's path. IDs go in the query, where none of their characters has a meaning.
pub fn to<'a>(path: &str, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let query = Serializer::new(String::new()).extend_pairs(fields).finish();
    if query.is_empty() { format!(".{path}") } else { format!(".{path}?{query}") }
}

pub fn redirect(address: &str) -> HttpResponseBuilder {
    let mut response = HttpResponse::SeeOther();
    response.insert_header((header::LOCATION, address));
    response
}

pub fn in_dashboard(order: &Order) -> String {
    let pages = [
        ("payments", order.payment_intent_id.as_deref()),
        ("invoices", order.invoice_id.as_deref()),
        ("subscriptions", order.subscription_id.as_deref()),
    ];
    let mut path: Vec<&str> = order.account.as_deref().into_iter().collect();
    path.extend((order.livemode == Some(false)).then_some("test"));
    let mut url = Url::parse("https://dashboard.stripe.com").expect("a valid URL");
    match pages.into_iter().find_map(|(page, id)| Some([page, id?])) {
        Some(page) => path.extend(page),
        None => {
            path.push("search");
            url.query_pairs_mut().append_pair("query", &order.id);
        }
    }
    url.path_segments_mut().expect("a URL with a path").extend(path);
    url.into()
}
