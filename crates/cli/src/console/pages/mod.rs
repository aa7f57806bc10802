//! The pages that only read.

mod lists;
mod overview;
mod stories;

use actix_web::web::{ServiceConfig, get};

pub fn routes(routes: &mut ServiceConfig) {
    routes
        .route("/", get().to(overview::overview))
        .route("/attention", get().to(overview::attention))
        .route("/orders", get().to(lists::orders))
        .route("/subscriptions", get().to(lists::subscriptions))
        .route("/jobs", get().to(lists::jobs))
        .route("/history", get().to(lists::history))
        .route("/search", get().to(stories::search))
        .route("/order", get().to(stories::order))
        .route("/user", get().to(stories::user))
        .route("/event", get().to(stories::event));
}
