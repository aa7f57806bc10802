//! Announces, logs, counts and traces what a batch came to, once it has committed.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::Utc;
use oncepaid_core::notice::OrderNotice;
use oncepaid_core::order::Status;
use oncepaid_core::{Changes, Lane, Outcome, Recourse};
use oncepaid_engine::pipeline::{Ended, Step, Unit, Witness};
use oncepaid_service::traces;

use crate::context::Context;

impl Witness for Context {
    fn added(&self, jobs: Vec<(Lane, i64)>) {
        let mut by_lane = BTreeMap::<Lane, Vec<i64>>::new();
        jobs.into_iter().for_each(|(lane, id)| by_lane.entry(lane).or_default().push(id));
        for (lane, ids) in by_lane {
            if self.has_broker { self.publisher.offer(lane, ids) } else { self.receive(&lane, ids) }
        }
    }

    fn superseded(&self) {
        self.membership.step_back();
    }

    fn ended(&self, unit: &Unit, step: &Step, ended: Ended) {
        let outcome = match ended {
            Ended::Done => "done",
            Ended::Snoozed => "snooze",
            Ended::Retrying => "retry",
            Ended::Held => "held",
            Ended::Moved(lanes) => return lanes.iter().for_each(|lane| self.sweep(lane)),
        };
        let (subject, event_id) = (unit.subject.id.as_str(), unit.event_id());
        match step {
            Step::End(Outcome::Snooze(_, reason)) if reason.code.recourse() != Recourse::MendSettings => {
                tracing::debug!(subject, event_id, reason = reason.text, "job snoozed");
            }
            Step::End(Outcome::Snooze(_, reason)) => {
                if let Some(suppressed) = self.refusal_log.admit() {
                    tracing::error!(subject, event_id, suppressed, reason = reason.text, "jobs are waiting");
                }
            }
            Step::End(Outcome::Retry(reason) | Outcome::RetryAfter(_, reason) | Outcome::Held(reason)) => {
                tracing::warn!(
                    subject,
                    event_id,
                    outcome,
                    reason_code = %reason.code,
                    reason = reason.text,
                    "job failed"
                );
            }
            _ => tracing::debug!(subject, event_id, "job done"),
        }
        for job in unit.specs() {
            self.metrics.jobs_ended(&job.lane, outcome, 1);
            if let Some(event_id) = &job.event_id {
                traces::step("sync", event_id, unit.taken_at.elapsed(), &[("subject", subject), ("outcome", outcome)]);
            }
        }
    }

    fn changed(&self, unit: &Unit, changes: &Changes) {
        let event_id = unit.event_id();
        if let Some(change) = &changes.order {
            let (order_id, status, reason) = (&*change.order.id, change.order.status, change.order.reason.as_deref());
            if matches!(status, Status::Held | Status::Rejected) {
                tracing::warn!(order_id, event_id, reason, "order {status}");
            } else {
                tracing::info!(order_id, event_id, reason, "order {status}");
            }
            if let Some(told_at) =
                unit.request.event_created.filter(|_| change.notices.contains(&OrderNotice::Fulfilled))
            {
                let millis = Utc::now().timestamp_millis().saturating_sub(told_at.saturating_mul(1000));
                self.metrics.granted_after(Duration::from_millis(millis.max(0) as u64));
            }
        }
        if let Some(subscription) = &changes.subscription {
            let (subscription_id, status) =
                (&*subscription.id, subscription.status.as_ref().map(tracing::field::display));
            match &subscription.reason {
                Some(reason) => tracing::warn!(subscription_id, event_id, reason, "subscription held"),
                None => tracing::info!(subscription_id, event_id, status, "subscription synced"),
            }
        }
    }
}
