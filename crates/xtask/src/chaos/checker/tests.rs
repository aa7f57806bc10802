//! Each kind of damage to a sound set of books is noticed.

use serde_json::json;

use super::*;
use crate::chaos::spenders::Spend;

/// A purchase of 100 credits that was refunded, and whose refund then failed. A job reserved 30 and cost 10.
struct Case {
    history: History,
    books: Books,
    calls: Vec<Call>,
}

impl Case {
    fn sound() -> Self {
        let order = Order { user: "u_1".into(), credits: 100, status: "fulfilled", refund_failed: true, licenses: 0 };
        let notices = [(1, "order.fulfilled"), (2, "order.revoked"), (3, "order.restored")];
        let granted = json!({
            "status": "fulfilled", "user": "u_1", "credit_entries": [100, -100, 100], "licenses": {}, "notices": notices,
        });
        let call = |(revision, kind)| Call {
            path: "/hook".into(),
            headers: [("webhook-id".into(), format!("msg_{revision}"))].into(),
            body: json!({"type": kind, "data": {"id": "cs_1", "revision": revision}}).to_string().into(),
            status: 200,
        };
        Self {
            history: History {
                orders: [("cs_1".into(), order)].into(),
                acknowledged: ["evt_1".into()].into(),
                spends: vec![Spend { key: "job".into(), cost: Some(10) }],
                ..History::default()
            },
            books: Books {
                events: ["evt_1".into()].into(),
                orders: [("cs_1".into(), serde_json::from_value(granted).unwrap())].into(),
                balances: [("u_1".into(), 90)].into(),
                spends: [("job".into(), ("u_1".into(), vec![-30, 20]))].into(),
                entitlements: BTreeSet::new(),
            },
            calls: notices.map(call).into(),
        }
    }

    fn granted(&mut self) -> &mut Granted {
        self.books.orders.get_mut("cs_1").unwrap()
    }
}

fn flaws_after<T>(damage: impl FnOnce(&mut Case) -> T) -> Vec<Flaw> {
    let mut case = Case::sound();
    damage(&mut case);
    check(&case.history, &case.books, &Inbox::read(&case.calls).unwrap()).0.into_keys().collect()
}

#[test]
fn a_repeat_under_the_same_key_is_no_flaw() {
    assert_eq!(flaws_after(|case| case.calls.push(case.calls[2].clone())), []);
}

#[test]
fn losses_are_noticed() {
    assert_eq!(flaws_after(|case| case.books.events.clear()), [Flaw::Lost]);
    assert_eq!(flaws_after(|case| case.granted().credit_entries.pop()), [Flaw::Lost]);
    assert_eq!(flaws_after(|case| case.calls[2].status = 500), [Flaw::Lost]);
    assert!(flaws_after(|case| case.books.orders.clear()).contains(&Flaw::Lost));
}

#[test]
fn doubles_are_noticed() {
    assert_eq!(flaws_after(|case| case.granted().credit_entries.push(100)), [Flaw::Doubled]);
    assert_eq!(flaws_after(|case| case.granted().notices.push((4, "order.fulfilled".into()))), [Flaw::Doubled]);
    assert_eq!(flaws_after(|case| case.books.orders.insert("in_1".into(), Granted::default())), [Flaw::Doubled]);
    let under_another_key = |case: &mut Case| {
        case.calls.push(Call { headers: [("webhook-id".into(), "msg_new".into())].into(), ..case.calls[2].clone() });
    };
    assert_eq!(flaws_after(under_another_key), [Flaw::Doubled]);
}

#[test]
fn other_differences_are_noticed() {
    assert_eq!(flaws_after(|case| case.calls.swap(1, 2)), [Flaw::Wrong]);
    assert_eq!(flaws_after(|case| case.granted().status = "held".into()), [Flaw::Wrong]);
    assert_eq!(flaws_after(|case| case.books.balances.insert("u_1".into(), 200)), [Flaw::Wrong]);
    assert_eq!(flaws_after(|case| case.books.entitlements.insert(("u_1".into(), "pro".into()))), [Flaw::Wrong]);
    assert_eq!(flaws_after(|case| case.history.orders.get_mut("cs_1").unwrap().status = "revoked"), [Flaw::Wrong]);
}

#[test]
fn a_spend_that_is_lost_doubled_or_not_returned_is_noticed() {
    let cases = [
        (vec![], Flaw::Lost),
        (vec![-30, -30, 20], Flaw::Doubled),
        (vec![-30, 20, 20], Flaw::Doubled),
        (vec![-30], Flaw::Wrong),
    ];
    for (entries, flaw) in cases {
        let damage = |case: &mut Case| {
            case.books.balances.insert("u_1".into(), 100 + entries.iter().sum::<i64>());
            case.books.spends.insert("job".into(), ("u_1".into(), entries))
        };
        assert_eq!(flaws_after(damage), [flaw]);
    }
}
