//! Events for the `stripe:<type>` hooks.

use oncepaid_core::notice::STRIPE_PREFIX;
use oncepaid_core::text::make_storable;
use oncepaid_core::{Code, Config, Kind, Lane, NewJob, Outcome, StripeEvent, Subject};
use oncepaid_store::{Db, events};
use oncepaid_webhook::Envelope;

use super::{Step, Unit};
use crate::memory;

fn has_hook(config: &Config, job: &NewJob) -> bool {
    let wants = |on: &String| on.strip_prefix(STRIPE_PREFIX).is_some_and(|it| Some(it) == job.event_type.as_deref());
    config.hooks.iter().any(|hook| hook.on.iter().any(wants))
}

pub(super) fn is_wanted(config: &Config, unit: &Unit) -> bool {
    unit.specs().any(|job| has_hook(config, job))
}

/// An event that names a subject gets a second job for its hooks, so that neither can hold up the other.
/// Adding it twice is harmless.
pub fn hook_jobs(config: &Config, units: &[Unit]) -> Vec<NewJob> {
    let fresh = units.iter().flat_map(|unit| &unit.jobs).filter(|job| !job.tried).map(|job| &job.spec);
    fresh
        .filter(|job| job.subject.kind != Kind::Event && has_hook(config, job))
        .filter_map(|job| {
            Some(NewJob {
                lane: Lane::Events,
                subject: Subject::new(Kind::Event, job.event_id.as_ref()?),
                ..job.clone()
            })
        })
        .collect()
}

pub(super) async fn load(db: &Db, id: &str) -> Result<Step, Step> {
    let unreadable = |cause: &dyn std::fmt::Display| Step::End(Outcome::Held(Code::UnreadableEvent.because(cause)));
    let loading = async {
        db.run(async |db| events::body(db, id).await).await?.ok_or_else(|| unreadable(&"its body has been pruned"))
    };
    let (stored, room) = memory::FOR_READING.load(loading).await?;
    let envelope = Envelope::parse(&stored).map_err(|error| unreadable(&error))?;
    let mut body = serde_json::from_str(&String::from_utf8_lossy(&stored)).map_err(|error| unreadable(&error))?;
    make_storable(&mut body);
    let notice_type = format!("{STRIPE_PREFIX}{}", envelope.event_type);
    Ok(Step::Announce(
        Box::new(StripeEvent { id: envelope.id, notice_type, object_id: envelope.object_id, body }),
        room,
    ))
}
