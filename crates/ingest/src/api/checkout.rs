//! The success page's call: it joins the webhook's pipeline, ahead of any backlog, and waits for the result.

use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse, http::StatusCode, web};
use oncepaid_core::{Kind, Lane, NewJob, Source, Subject, notice::OrderData, order::Status};
use oncepaid_store::{PgConnection, api, jobs, orders};

use super::{Api, waiting::Pending};
use crate::gate::Gate;
use crate::problem::Problem;

/// Unverified IDs that may stay queued after their callers have had a 202.
const MAX_ABANDONED_PROBES: i64 = 50;

pub(super) enum Progress {
    Read(Box<OrderData>),
    Pending,
    /// There is no order, and nothing is about to make one.
    Unknown,
}

/// Fulfil a Checkout Session now, and get its order
#[utoipa::path(
    post,
    path = "/v1/checkout-sessions/{id}/fulfill",
    params(("id" = String, Path, description = "The Checkout Session's ID (cs_…)")),
    responses(
        (status = 200, description = "The order, whose status may be other than `fulfilled`", body = OrderData),
        (status = 202, description = "Not read from Stripe yet; call again", body = Pending),
        (status = 404, description = "`no_such_session` at Stripe"),
    ),
    security(("token" = [])),
)]
pub async fn fulfill(
    api: web::Data<Api>,
    request: HttpRequest,
    id: web::Path<String>,
) -> Result<HttpResponse, Problem> {
    api.token.check(&request)?;
    let id = id.into_inner();
    if !is_session_id(&id) {
        return Err(no_such_session("that is not a Checkout Session's ID; pass the cs_… value from the success URL"));
    }
    match api.into_inner().sync_session(id.clone(), |api| &api.private).await? {
        Progress::Read(order) => Ok(HttpResponse::Ok().json(order)),
        Progress::Pending => Ok(Pending::answer(id)),
        Progress::Unknown => Err(no_such_session(
            "Stripe has no such Checkout Session; check that the workers' key is for the same account and mode",
        )),
    }
}

pub(super) fn is_session_id(id: &str) -> bool {
    Kind::of_typed(id) == Some(Kind::Session)
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn no_such_session(detail: &'static str) -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "no_such_session", detail)
}

impl Api {
    pub(super) async fn sync_session(
        self: Arc<Self>,
        id: String,
        gate: fn(&Self) -> &Gate,
    ) -> Result<Progress, Problem> {
        // Its own task, so that a caller who hangs up does not leave a job behind unchecked.
        let syncing = actix_web::rt::spawn(async move { self.await_order(id, gate(&self)).await });
        syncing.await.map_err(|_| Problem::overloaded())?
    }

    async fn await_order(&self, id: String, gate: &Gate) -> Result<Progress, Problem> {
        match look_at(gate, &id, None).await? {
            Progress::Read(order) if order.status != Status::AwaitingPayment => return Ok(Progress::Read(order)),
            _ => {}
        }
        let job_id = self.request_read(gate, id.clone()).await?;

        let look =
            async || Ok(Some(look_at(gate, &id, Some(job_id)).await?).filter(|it| !matches!(it, Progress::Pending)));
        if let Some(answer) = self.waiting_room.until(look).await? {
            return Ok(answer);
        }
        let withdraw = async move |db: oncepaid_store::Db| {
            db.run(async |connection| api::withdraw_surplus_job(connection, job_id, MAX_ABANDONED_PROBES).await).await
        };
        gate.run(withdraw).await?;
        Ok(Progress::Pending)
    }

    async fn request_read(&self, gate: &Gate, id: String) -> Result<i64, Problem> {
        let adding = gate.run(async move |db| db.run(async |connection| add_job(connection, id).await).await);
        let (lane, job_id) = adding.await?;
        self.publisher.offer(lane, vec![job_id]);
        Ok(job_id)
    }
}

async fn look_at(gate: &Gate, id: &str, job_id: Option<i64>) -> Result<Progress, Problem> {
    let id = id.to_owned();
    gate.run(async move |db| db.run(async |connection| progress(connection, &id, job_id).await).await).await
}

async fn progress(connection: &mut PgConnection, id: &str, job_id: Option<i64>) -> oncepaid_store::Result<Progress> {
    let seen = api::session_progress(connection, id, job_id).await?;
    // An unpaid order may have been paid since, so it counts only once our own job has read it.
    if seen.job_is_pending && seen.order_status.is_none_or(|status| status == Status::AwaitingPayment) {
        return Ok(Progress::Pending);
    }
    let Some(order_id) = seen.order_id else { return Ok(Progress::Unknown) };
    Ok(orders::data(connection, &order_id).await?.map_or(Progress::Unknown, |order| Progress::Read(order.into())))
}

/// An ID that nothing vouches for goes to the probe lane, whose share of the Stripe budget is capped.
async fn add_job(connection: &mut PgConnection, id: String) -> oncepaid_store::Result<(Lane, i64)> {
    let known = api::known_session(connection, &id).await?;
    let probe = NewJob::new(Lane::Probe, Subject::new(Kind::Session, &id), Source::Buyer);
    let job = match known {
        Some(known) => NewJob { lane: Lane::Buyer, account: known.account, livemode: known.livemode, ..probe },
        None => probe,
    };
    Ok((job.lane.clone(), jobs::add(connection, &[job]).await?[0]))
}
