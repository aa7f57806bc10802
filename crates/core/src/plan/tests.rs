//! The rules for a subscription's credits and access, one row a case.

use super::*;
use crate::facts::*;
use crate::time::Interval;

const DAY: i64 = 86_400;
/// Prices bill every 30 days, so that shares are easy to read.
const MONTH: i64 = 30;

const CATALOG: &str = "
    [[product]]
    price = 'basic'
    credits = 100
    trial_credits = 7
    entitlements = ['basic']
    [[product]]
    price = 'pro'
    credits = 300
    entitlements = ['pro']
";

/// A whole period, from a day on.
fn whole(price: &str, quantity: i64, from: i64) -> Line {
    let unit_amount = if price == "pro" { 3000 } else { 1000 };
    let period =
        Period { item_id: Some("si".into()), start: from * DAY, end: (from + MONTH) * DAY, ..Period::default() };
    Line {
        id: "si".into(),
        price: Some(Price {
            id: price.into(),
            unit_amount: Some(unit_amount),
            interval: Some(Interval::Days(30)),
            ..Price::default()
        }),
        quantity,
        amount: unit_amount * quantity,
        recurring: true,
        period: Some(period),
        ..Line::default()
    }
}

/// The rest of a period, from a day on. A negative quantity gives it back.
fn rest(price: &str, quantity: i64, from: i64) -> Line {
    let (line, days) = (whole(price, quantity.abs(), from - from % MONTH), MONTH - from % MONTH);
    let period = Period { start: from * DAY, prorated: true, ..line.period.clone().unwrap() };
    Line { amount: quantity.signum() * line.amount * days / MONTH, period: Some(period), ..line }
}

fn metered(line: Line) -> Line {
    Line { price: line.price.clone().map(|price| Price { metered: true, ..price }), ..line }
}

fn extra(price: &str) -> Line {
    Line { recurring: false, period: None, ..whole(price, 1, 0) }
}

fn invoice(cause: Cause, status: &str, lines: &[Line]) -> InvoiceFacts {
    let (total, lines) = (lines.iter().map(|line| line.amount).sum(), lines.to_vec());
    InvoiceFacts {
        id: format!("in_{cause:?}").into(),
        status: status.into(),
        cause,
        total,
        lines,
        ..Default::default()
    }
}

/// `invoices` are oldest first.
fn subscription(item: Line, invoices: &[InvoiceFacts]) -> SubscriptionFacts {
    SubscriptionFacts {
        id: "sub".into(),
        status: "active".into(),
        metadata: [("user_id".into(), "ann".into())].into(),
        items: vec![item],
        invoices: Some(invoices.iter().rev().cloned().collect()),
        ..SubscriptionFacts::default()
    }
}

fn plan_on(day: i64, facts: Facts, recorded: &Recorded) -> Changes {
    let rules = Rules { config: Config::parse(CATALOG).unwrap(), keys: Keys::new(b"secret"), digest: String::new() };
    let recorded = Recorded { now: DateTime::from_timestamp(day * DAY, 0).unwrap(), ..recorded.clone() };
    plan(&facts, &recorded, &Request::default(), &rules)
}

fn renewal(invoice: InvoiceFacts) -> OrderFacts {
    OrderFacts { id: "in".into(), subscription_id: Some("sub".into()), invoice: Some(invoice), ..OrderFacts::default() }
}

fn order_for(lines: &[Line], trial_end: Option<i64>, recorded: &Recorded) -> Order {
    let invoice = invoice(Cause::Renewal, "paid", lines);
    let subscription =
        SubscriptionFacts { trial_end, ..subscription(whole("basic", 1, 0), std::slice::from_ref(&invoice)) };
    let order = OrderFacts { items: lines.to_vec(), ..renewal(invoice) };
    let facts = Facts { order: Some(order), subscription: Some(subscription), ..Facts::default() };
    plan_on(0, facts, recorded).order.unwrap().order
}

#[test]
fn an_invoices_credits_come_from_its_own_lines() {
    let flat_fee = Line { amount: 500, ..whole("basic", 0, 0) };
    for (case, lines, credits) in [
        ("seats", vec![whole("basic", 5, 0)], Some(500)),
        ("a coupon", vec![Line { amount: 0, ..whole("pro", 1, 0) }], Some(300)),
        ("tiers", vec![whole("basic", 10, 0), whole("basic", 5, 0), flat_fee], Some(1500)),
        ("metered use", vec![metered(whole("basic", 5000, 0)), whole("basic", 1, 30)], Some(100)),
        ("unlisted metered use", vec![metered(whole("calls", 5000, 0)), whole("basic", 1, 30)], Some(100)),
        ("an overage item", vec![extra("overage"), whole("pro", 1, 0)], Some(300)),
        ("a listed item", vec![extra("basic"), whole("pro", 1, 0)], Some(400)),
        ("an upgrade", vec![rest("basic", -1, 15), rest("pro", 1, 15)], Some(100)),
        ("a downgrade", vec![rest("pro", -1, 15), rest("basic", 1, 15)], Some(-100)),
        ("a gain rounds down", vec![rest("basic", -1, 20), rest("pro", 1, 20)], Some(66)),
        ("a loss rounds down", vec![rest("pro", -1, 20), rest("basic", 1, 20)], Some(-67)),
        ("thirds add up", vec![rest("basic", 1, 20), rest("basic", 1, 10)], Some(100)),
        ("with a renewal", vec![rest("basic", -1, 15), rest("pro", 1, 15), whole("pro", 1, 30)], Some(400)),
        ("unlisted unused time", vec![rest("old", -1, 15), rest("pro", 1, 15)], Some(150)),
        ("an unlisted plan is held", vec![rest("basic", -1, 15), rest("new", 1, 15)], None),
    ] {
        assert_eq!(order_for(&lines, None, &Recorded::default()).terms.map(|it| it.credits), credits, "{case}");
    }
}

#[test]
fn trial_credits_go_to_a_user_who_has_had_none() {
    let trial = [Line { amount: 0, ..whole("basic", 2, 0) }];
    for (had_trial, credits) in [("bob", 14), ("ann", 0)] {
        let recorded = Recorded { had_trial: [had_trial.into()].into(), ..Recorded::default() };
        assert_eq!(order_for(&trial, Some(MONTH * DAY), &recorded).terms.unwrap().credits, credits);
    }
}

#[test]
fn access_follows_paid_time() {
    let start = |status| invoice(Cause::Start, status, &[whole("basic", 1, 0)]);
    let renewal = |status| invoice(Cause::Renewal, status, &[whole("basic", 1, 30)]);
    let upgrade = |status| invoice(Cause::Change, status, &[rest("basic", -1, 15), rest("pro", 1, 15)]);
    let sent = InvoiceFacts { due_at: Some(10 * DAY), ..start("open") };
    let free_change = invoice(Cause::Change, "paid", &[rest("basic", -2, 35), rest("basic", 1, 35)]);
    let (first, second, pro) = (whole("basic", 1, 0), whole("basic", 1, 30), whole("pro", 1, 0));
    // The day, the item, the invoices; then the plan that it gives, and the day on which that ends.
    for (case, day, item, invoices, expected) in [
        ("paid", 1, &first, vec![start("paid")], Some(("basic", 51))),
        ("a debit on its way", 1, &first, vec![start("open")], None),
        ("a failed debit", 5, &first, vec![start("void")], None),
        ("a later anchor", 1, &first, vec![], Some(("basic", 51))),
        ("sent", 9, &first, vec![sent.clone()], Some(("basic", 10))),
        ("sent and overdue", 10, &first, vec![sent], None),
        ("a draft", 30, &second, vec![start("paid"), renewal("draft")], Some(("basic", 51))),
        ("in grace", 50, &second, vec![start("paid"), renewal("open")], Some(("basic", 51))),
        ("after grace", 51, &second, vec![start("paid"), renewal("open")], None),
        ("collection paused", 51, &second, vec![start("paid"), renewal("void")], None),
        ("paid late", 55, &second, vec![start("paid"), renewal("paid")], Some(("basic", 81))),
        ("paid after a failed start", 31, &second, vec![start("void"), renewal("paid")], Some(("basic", 81))),
        ("a free change pays for nothing", 51, &second, vec![start("paid"), renewal("open"), free_change], None),
        ("a test clock", 0, &whole("basic", 1, 60), vec![start("paid"), renewal("open")], None),
        ("an upgrade", 16, &pro, vec![start("paid"), upgrade("paid")], Some(("pro", 51))),
        ("a declined upgrade", 16, &pro, vec![start("paid"), upgrade("open")], Some(("basic", 51))),
    ] {
        let facts = Facts { subscription: Some(subscription(item.clone(), &invoices)), ..Facts::default() };
        let next = plan_on(day, facts, &Recorded::default()).subscription.unwrap();
        let found = (next.standing == Some(crate::order::Standing::Active))
            .then(|| (next.access.entitlements.first().unwrap().as_str(), next.review_at.unwrap().timestamp() / DAY));
        assert_eq!(found, expected, "{case}");
    }
}

#[test]
fn money_that_goes_back_takes_its_share_of_the_credits() {
    let lines = [whole("pro", 1, 0)];
    // What the card paid of 3000, what was refunded of that, what credit notes gave back; then the credits left.
    for (case, charged, refunded, credited, credits) in [
        ("a partial refund", 3000, 1500, 0, Some(300)),
        ("a full refund", 3000, 3000, 0, None),
        ("a refund of what the balance left to pay", 1000, 1000, 0, Some(200)),
        ("a refund and a credit note", 3000, 1000, 2000, None),
        ("a credit note for a payment outside Stripe", 0, 0, 3000, None),
    ] {
        let charge = Charge { paid: true, amount: charged, amount_refunded: refunded, ..Charge::default() };
        let invoice = invoice(Cause::Renewal, "paid", &lines);
        let subscription = Some(subscription(lines[0].clone(), std::slice::from_ref(&invoice)));
        let order = OrderFacts {
            payments: Vec::from_iter((charged > 0).then(|| Payment { charge: Some(charge), ..Payment::default() })),
            amount_credited: Some(credited),
            ..renewal(invoice)
        };
        let changes = plan_on(0, Facts { order: Some(order), subscription, ..Facts::default() }, &Recorded::default());
        assert_eq!(changes.order.unwrap().order.credits_given(), credits, "{case}");
    }
}
