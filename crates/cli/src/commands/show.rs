//! `oncepaid show`: one story, from any ID.

use anyhow::Result;
use oncepaid_core::order::Item;
use oncepaid_operator::shapes::Shown;
use oncepaid_operator::{Refusal, Story};
use oncepaid_store::operator::grants::User;
use oncepaid_store::operator::orders::Order;

use super::orders::{amount, order_table};
use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::time::stamp;
use crate::terminal::{Output, Text, shown};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An email address, user ID, licence key, job number or Stripe ID (cs_, evt_, pi_, ch_, in_, sub_, cus_)
    id: String,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let operator = args.connect.operator().await?;
    let mut story = operator.story(&args.id).await?;
    if story.may_be_incomplete() {
        story = operator.ask_stripe(story).await?;
    }
    if story.is_empty() {
        let remedy = "Check the spelling, and that STRIPE_SECRET_KEY is of the right mode";
        let elsewhere = match (&story.stripe_error, &story.searched) {
            (Some(error), _) => format!("here, and Stripe could not be asked: {error}"),
            (None, Some(searched)) => format!("here. {searched} {remedy}"),
            (None, None) => format!("here or at Stripe. {remedy}"),
        };
        return Err(Refusal::NotFound(format!("nothing is known of {:?} {elsewhere}", story.query)).into());
    }
    if let Some(error) = &story.stripe_error {
        output.warn(format_args!("Stripe could not be asked for other payments: {error}"));
    }
    output.result(&Shown(&story), |text| describe(text, &story))?;
    Ok(Verdict::Success)
}

fn describe(text: &mut Text, story: &Story) {
    match &story.orders[..] {
        [] => {}
        [order] => describe_order(text, order),
        orders => order_table(text.section(if story.more_orders { "Latest orders" } else { "Orders" }), orders),
    }
    story.users.iter().for_each(|user| describe_user(text, user));
    for subscription in &story.subscriptions {
        let items = subscription.summary.iter().flat_map(|summary| &summary.items);
        let items =
            items.map(|it| format!("{} x {}", it.quantity, shown(&it.product.as_ref().or(it.price_id.as_ref()))));
        text.section(format_args!("Subscription {}", subscription.id)).fields([
            ("At Stripe", shown(&subscription.status)),
            ("Access", subscription.standing.map_or("none", Into::into).to_owned()),
            ("Plan", items.collect::<Vec<_>>().join(", ")),
            ("Cancels at", shown(&subscription.summary.as_ref().and_then(|it| it.cancel_at).map(stamp))),
            ("Paid until", subscription.paid_until().map_or_default(stamp)),
            ("Ends unless paid", subscription.access_until().map_or_default(stamp)),
            ("Held", subscription.reason.clone().unwrap_or_default()),
        ]);
    }
    if !story.licenses.is_empty() {
        let rows = story.licenses.iter().map(|it| {
            let devices =
                format!("{}{}", it.devices.len(), it.activations.map_or_default(|most| format!(" of {most}")));
            let ends = [("updates until", it.updates_until), ("expires", it.expires_at)];
            let ends = Vec::from_iter(ends.into_iter().filter_map(|(what, at)| Some(format!("{what} {}", stamp(at?)))));
            [it.key.clone(), it.status.to_string(), it.source_id.clone(), devices, ends.join(", ")]
        });
        text.section("Licences").table(["key", "status", "from", "devices", "terms"], rows);
    }
    if story.licenses.iter().any(|it| !it.devices.is_empty()) {
        let rows = story.licenses.iter().flat_map(|license| {
            license.devices.iter().map(|it| {
                [license.key.clone(), it.device.clone(), it.label.clone().unwrap_or_default(), stamp(it.activated_at)]
            })
        });
        text.section("Devices").table(["key", "device", "label", "activated"], rows);
    }
    if !story.timeline.is_empty() {
        let main_id = if let [only] = &story.orders[..] { &*only.id } else { &story.query };
        let rows = story.timeline.iter().map(|moment| {
            // The same ID on every line would only be noise.
            let about = Some(&moment.about).filter(|about| *about != main_id && !moment.text.contains(*about));
            let about = about.map_or_default(|about| format!(" [{about}]"));
            [stamp(moment.at), moment.kind.to_owned(), format!("{}{about}", moment.text)]
        });
        text.section("Timeline").table(["time", "kind", "what happened"], rows);
    }
    text.section("Next step");
    for step in &story.next_steps {
        text.line(format_args!(" {}", step.text));
        if let Some(command) = &step.command {
            text.line(format_args!("   {command}"));
        }
    }
    if let Some(searched) = &story.searched {
        text.section(searched);
    }
}

fn describe_user(text: &mut Text, user: &User) {
    let limits: Vec<String> = user.limits.iter().map(|(name, limit)| format!("{name} {limit}")).collect();
    text.section(format_args!("User {}{}", user.id, if user.has_free_plan { ", on the free plan" } else { "" }))
        .fields([
            ("Credits", user.credits.to_string()),
            ("Entitlements", user.entitlements.join(", ")),
            ("Limits", limits.join(", ")),
        ]);
    let lots = user.lots.iter().map(|lot| {
        let source =
            lot.order_id.as_deref().unwrap_or(if lot.ends_at.is_some() { "the free plan" } else { "an adjustment" });
        let [starts, ends] = [lot.starts_at, lot.ends_at].map(|time| shown(&time.map(stamp)));
        [format!("{} of {}", lot.remaining, lot.credits), starts, ends, source.to_owned()]
    });
    text.table(["lot", "starts", "ends", "from"], lots);
    let holds = user.holds.iter().map(|hold| [hold.amount.to_string(), stamp(hold.held_until), hold.key.clone()]);
    text.table(["on hold", "until", "key"], holds);
}

fn describe_order(text: &mut Text, order: &Order) {
    let code = order.reason_code.as_ref().map_or_default(|code| format!(" ({code})"));
    let item = |it: &Item| format!("{} x {} ({})", it.quantity, shown(&it.description), shown(&it.price_id));
    let items = order.items.iter().map(|it| ("Item", item(it)));
    let refunded = Some(order.amount_refunded).filter(|refunded| *refunded > 0);
    let fields = [
        ("Status", format!("{}{code}", order.status)),
        ("Reason", shown(&order.reason)),
        ("Dismissed", shown(&order.dismissed)),
        ("User", shown(&order.user_id)),
        ("Email", shown(&order.email)),
        ("Amount", amount(order, order.amount_total)),
        ("Refunded", amount(order, refunded)),
        ("Mode", if order.livemode == Some(false) { "test".into() } else { String::new() }),
        ("Payment", shown(&order.payment_intent_id)),
        ("Customer", shown(&order.customer_id)),
        ("Account", shown(&order.account)),
    ];
    text.section(format_args!("Order {}", order.id)).fields(fields.into_iter().chain(items));
}
