//! What a batch has to tell the hooks.

use std::collections::BTreeSet;

use oncepaid_core::notice::{SUBSCRIPTION_CHANGED, USER_CHANGED};
use oncepaid_core::{Changes, Config, Outbox, Recorded, Request, StripeEvent, Wallets};
use oncepaid_store::{PgConnection, Result, hooks};

/// Of an order and its subscription, once the wallets have moved.
pub(super) fn records(changes: &Changes, recorded: &Recorded, wallets: &Wallets, outbox: &mut Outbox) {
    if let Some(change) = changes.order.as_ref().filter(|it| !it.notices.is_empty() || !it.refund_charges.is_empty()) {
        let user = change.order.user_id.as_ref().and_then(|id| wallets.user(id));
        outbox.order(change, changes.subscription.as_ref().or(recorded.subscription.as_ref()), user);
    }
    let told = recorded.subscription.as_ref().and_then(|before| before.summary.as_ref());
    if let Some(summary) =
        changes.subscription.as_ref().and_then(|it| it.summary.as_ref()).filter(|it| Some(*it) != told)
    {
        outbox.subscription_changed(summary);
    }
}

/// Of a subscription, or else of the user whose job it is.
pub(super) fn announce(
    request: &Request,
    changes: &Changes,
    recorded: &Recorded,
    wallets: &Wallets,
    outbox: &mut Outbox,
) {
    for hook in &request.announce_to {
        if let Some(subscription) = changes.subscription.as_ref().or(recorded.subscription.as_ref()) {
            subscription.summary.iter().for_each(|it| outbox.announce(hook, SUBSCRIPTION_CHANGED, &it.id, it));
        } else if let Some(user) = changes.moves.first().and_then(|it| wallets.user(&it.user_id)) {
            outbox.announce(hook, USER_CHANGED, &user.id, &user);
        }
    }
}

/// Each hook hears of an event once.
pub(super) async fn events<'a>(
    transaction: &mut PgConnection,
    config: &'a Config,
    events: &[&StripeEvent],
    outbox: &mut Outbox<'a>,
) -> Result<()> {
    let mut wanted = Vec::new();
    for &event in events {
        let hooks = config.hooks.iter().filter(|hook| hook.on.contains(&event.notice_type));
        wanted.extend(hooks.map(|hook| (outbox.event_key(hook, event), hook, event)));
    }
    if wanted.is_empty() {
        return Ok(());
    }
    let keys: Vec<String> = wanted.iter().map(|(key, ..)| key.clone()).collect();
    let mut untold = BTreeSet::from_iter(hooks::note_event_notices(transaction, &keys).await?);
    for (key, hook, event) in wanted {
        if untold.remove(&key) {
            outbox.event(hook, event);
        }
    }
    Ok(())
}
