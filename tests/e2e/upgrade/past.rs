//! What happened at Stripe while version 1 ran. The dump's maker and the tests both play it, and get the same IDs.

use oncepaid_sim::{Checkout, Event, Price, Sale, Sim};

pub const CATALOG: &str = "
    [[product]]
    price = 'price_pack'
    credits = 100

    [[product]]
    price = 'price_lifetime'
    entitlements = ['lifetime']
    license = { prefix = 'LIFE' }

    [[product]]
    price = 'price_plan'
    credits = 100
    trial_credits = 10
    rollover = false
    entitlements = ['pro']
    license = { prefix = 'PRO' }
";

/// In 2090, so that the paid time is not over whenever the tests run.
const SUBSCRIBED_AT: i64 = 3_786_912_000;

pub const HOOK_TYPES: [&str; 2] = ["order.fulfilled", "order.revoked"];

#[allow(dead_code, reason = "only the dump's maker takes the steps")]
pub enum Step {
    Deliver(Vec<Event>),
    Spend(&'static str, i64),
    BreakReceiver,
    StopWorker,
}

pub struct Past {
    /// Ann has a pack, and 60 left of her second allowance.
    pub anns_pack: Sale,
    pub anns_plan: Sale,
    /// Bob's allowance has repaid a debt of 80.
    pub bobs_plan: Sale,
    /// Of Cy's lifetime licence.
    pub dispute: String,
    /// Di's, for a price that the catalog lacks.
    pub held: Sale,
    /// Ed's.
    pub trial: Sale,
    /// Gus has a debt of 50. The hook has not yet accepted his refund's notice.
    pub refunded: Sale,
    /// Hal's pack and Ivy's renewal, which no worker has seen.
    pub queued: [String; 2],
}

impl Past {
    /// `take` gets each step before the next thing happens at Stripe.
    pub async fn play(stripe: &Sim, mut take: impl AsyncFnMut(Step)) -> Self {
        stripe.fix_ids();
        stripe.price(Price::monthly("price_plan", 1000));
        let buy = |price, user| stripe.checkout(Checkout::of(price).user(user));
        let plan = |user| Checkout::subscription("price_plan").user(user).paid_at(SUBSCRIBED_AT);
        let deliver = || Step::Deliver(stripe.take_events());

        let (anns_pack, anns_plan) = (buy("price_pack", "ann"), stripe.checkout(plan("ann")));
        let (bobs_pack, refunded) = (buy("price_pack", "bob"), buy("price_pack", "gus"));
        let (lifetime, held) = (buy("price_lifetime", "cy"), buy("price_new", "di"));
        let (trial, fays_plan, ivys_plan) =
            (stripe.checkout(plan("ed").trial()), stripe.checkout(plan("fay")), stripe.checkout(plan("ivy")));
        take(deliver()).await;
        for (user, amount) in [("ann", 30), ("bob", 80), ("gus", 50)] {
            take(Step::Spend(user, amount)).await;
        }

        stripe.renew(anns_plan.subscription_id());
        stripe.refund(&bobs_pack.id);
        stripe.fail_renewal(fays_plan.subscription_id());
        let dispute = stripe.dispute(&lifetime.id, "needs_response").id;
        take(deliver()).await;
        take(Step::Spend("ann", 40)).await;
        let bobs_plan = stripe.checkout(plan("bob"));
        take(deliver()).await;

        take(Step::BreakReceiver).await;
        stripe.refund(&refunded.id);
        take(deliver()).await;

        take(Step::StopWorker).await;
        let queued = [buy("price_pack", "hal").id, stripe.renew(ivys_plan.subscription_id()).id];
        take(deliver()).await;
        Self { anns_pack, anns_plan, bobs_plan, dispute, held, trial, refunded, queued }
    }
}
