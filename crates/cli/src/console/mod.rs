//! The web console: server-rendered pages over the same `Operator` as the commands.

mod actions;
mod activity;
mod chart;
mod failure;
mod fields;
mod guard;
mod links;
mod notices;
mod pages;
mod remedies;
mod view;
mod visit;

use std::net::TcpListener;

use actix_web::dev::Server;
use actix_web::{App, HttpServer, middleware, web};
use anyhow::Result;
pub use guard::Guard;
use oncepaid_operator::Operator;

/// Long enough for an action that is under way.
const DRAIN_SECONDS: u64 = 5;

/// What every request shares.
pub struct Console {
    operator: Operator,
    guard: Guard,
    activity: activity::Readings,
    notices: notices::Notices,
}

impl Console {
    pub fn new(operator: Operator, guard: Guard) -> Self {
        let activity = activity::Readings::new(operator.clone());
        Self { operator, guard, activity, notices: Default::default() }
    }

    pub fn serve(self, listener: TcpListener) -> Result<Server> {
        let console = web::Data::new(self);
        let app = move || {
            App::new()
                .app_data(console.clone())
                .configure(view::assets)
                .configure(pages::routes)
                .configure(actions::routes)
                .default_service(web::to(failure::no_such_page))
                .wrap(middleware::from_fn(guard::admit))
                .wrap(guard::headers())
        };
        Ok(HttpServer::new(app).workers(1).tcp_nodelay(true).shutdown_timeout(DRAIN_SECONDS).listen(listener)?.run())
    }
}
