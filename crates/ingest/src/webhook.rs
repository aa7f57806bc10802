//! `POST /webhooks/stripe`: verify the raw bytes, store the event and its job, and only then answer.

use std::{collections::HashMap, sync::Mutex, time::Instant};

use actix_web::{HttpRequest, HttpResponse, ResponseError, http::header::ContentType, web};
use oncepaid_service::{Throttle, traces};
use oncepaid_store::events::{NewEvent, Recorded};
use oncepaid_webhook::{Envelope, Signature, SignatureError};
use secrecy::SecretString;

use crate::{
    body,
    metrics::{Metrics, Outcome},
    problem::{self, Problem},
    recorder::Recorder,
    refusals::Refusals,
};

const MAX_BODY_BYTES: usize = 4 * 1024 * 1024;

pub struct Intake {
    secrets: Vec<SecretString>,
    bodies: body::Reader,
    recorder: Recorder,
    refusals: Refusals,
    metrics: Metrics,
    /// One for each reason, so that a flood of unsigned requests cannot hide a wrong secret.
    refusal_logs: Mutex<HashMap<&'static str, Throttle>>,
}

pub fn routes(routes: &mut web::ServiceConfig, intake: web::Data<Intake>) {
    routes.app_data(intake);
    // Stripe follows no redirect. One resource with both paths would run a regex on every request.
    for path in ["/webhooks/stripe", "/webhooks/stripe/"] {
        routes.service(problem::resource(path, "POST").post(receive));
    }
}

async fn receive(intake: web::Data<Intake>, request: HttpRequest, payload: web::Payload) -> HttpResponse {
    let started = Instant::now();
    let received = |json| HttpResponse::Ok().insert_header(ContentType::json()).body::<&str>(json);
    let (outcome, response) = match intake.store(&request, payload, started).await {
        Ok(Recorded::New { .. }) => (Outcome::New, received(r#"{"received":true,"repeat":false}"#)),
        Ok(Recorded::Repeat) => (Outcome::Repeat, received(r#"{"received":true,"repeat":true}"#)),
        Err(problem) => {
            intake.note_refusal(&problem);
            let is_our_fault = problem.status_code().is_server_error();
            (if is_our_fault { Outcome::Unavailable } else { Outcome::Rejected }, problem.error_response())
        }
    };
    intake.metrics.webhook_answered(outcome, started.elapsed());
    response
}

impl Intake {
    pub fn new(secrets: Vec<SecretString>, recorder: Recorder, refusals: Refusals, metrics: Metrics) -> Self {
        Self {
            secrets,
            bodies: body::Reader::new(MAX_BODY_BYTES),
            recorder,
            refusals,
            metrics,
            refusal_logs: Mutex::default(),
        }
    }

    async fn store(&self, request: &HttpRequest, payload: web::Payload, started: Instant) -> Result<Recorded, Problem> {
        self.bodies.screen(request)?;
        let header = request.headers().get("stripe-signature").map(|value| value.as_bytes());
        let signature = Signature::parse(header, chrono::Utc::now().timestamp());
        // With a wrong clock, real events are stale, and the body names one.
        if let Err(error @ (SignatureError::MissingSignature | SignatureError::MalformedSignature)) = signature {
            return Err(error.into());
        }
        let body::Body { bytes, share } = self.bodies.read(payload).await?;
        signature.and_then(|it| it.verify(&bytes, &self.secrets)).inspect_err(|_| self.refusals.refused(&bytes))?;
        self.refusals.accepted();

        let envelope =
            Envelope::parse(&bytes).map_err(|error| Problem::bad_request("not_an_event", error.to_string()))?;
        let job = envelope.job();
        let event = NewEvent { id: envelope.id.clone(), event_type: envelope.event_type.clone(), body: bytes, job };
        let recorded = self.recorder.record(event, share).await?;
        if recorded != Recorded::Repeat {
            traces::webhook(&envelope.id, started.elapsed(), &[("event_type", &envelope.event_type)]);
        }
        Ok(recorded)
    }

    fn note_refusal(&self, problem: &Problem) {
        self.metrics.webhook_refused(problem.code);
        let admitted = self.refusal_logs.lock().expect("no holder panics").entry(problem.code).or_default().admit();
        if let Some(suppressed) = admitted {
            tracing::warn!(reason = problem.code, suppressed, "refused a webhook: {problem}");
        }
    }
}

impl From<SignatureError> for Problem {
    fn from(error: SignatureError) -> Self {
        Self::bad_request(error.into(), error.to_string())
    }
}
