//! Compares what the buyers did with what the database and the receiver hold. It reads only the public views.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;
use oncepaid_devkit::{Call, Database, Subscriber};
use serde::{Deserialize, de::DeserializeOwned};

use super::shop::{History, Order};

/// A SQL hook with no guard of its own: it has a row for each time that it ran and committed.
pub const HOOK_SQL: &str = "
    create table public.notices (order_id text, revision int, type text);
    create function public.note(message jsonb) returns void language sql as $$
        insert into public.notices
        values (message #>> '{data,id}', (message #>> '{data,revision}')::int, message ->> 'type')
    $$";
/// Without a SQL hook a worker commits in one statement, and this keeps the same record.
pub const TRIGGER_SQL: &str = "
    create function public.note_effect() returns trigger language plpgsql
        as $$ begin perform public.note(new.payload::jsonb); return null; end $$;
    create trigger note after insert on oncepaid.effects for each row execute function public.note_effect()";
pub const HOOK_TYPES: [&str; 4] = ["order.fulfilled", "order.payment_failed", "order.revoked", "order.restored"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// Something owed is missing: a stored event, a grant or an effect.
    Lost,
    /// Something was given more often than it was paid for.
    Doubled,
    /// Any other difference from Stripe's final state, or an effect out of order or under a changed key.
    Wrong,
}

#[derive(Default)]
pub struct Findings(pub BTreeMap<Flaw, Vec<String>>);

impl Findings {
    fn add(&mut self, flaw: Flaw, what: String) {
        self.0.entry(flaw).or_default().push(what);
    }

    pub fn count(&self, flaw: Flaw) -> usize {
        self.0.get(&flaw).map_or(0, Vec::len)
    }
}

/// A revision and a hook type.
type Notice = (u32, String);

/// What the database says of one order.
#[derive(Default, Deserialize)]
pub struct Granted {
    status: String,
    user: Option<String>,
    credit_entries: Vec<i64>,
    /// The status of each key.
    licenses: BTreeMap<String, String>,
    notices: Vec<Notice>,
}

impl Granted {
    fn times_told(&self, kind: &str) -> usize {
        self.notices.iter().filter(|(_, told)| told == kind).count()
    }
}

pub struct Books {
    events: HashSet<String>,
    orders: HashMap<String, Granted>,
    balances: HashMap<String, i64>,
    entitlements: BTreeSet<(String, String)>,
    /// By key: the user, and the entries of the spend and its return.
    pub spends: HashMap<String, (String, Vec<i64>)>,
}

impl Books {
    pub async fn read(db: &Database) -> Result<Self> {
        let orders = "
            select jsonb_build_array(id, jsonb_build_object(
                'status', status, 'user', user_id, 'credit_entries', coalesce(entries, '[]'),
                'licenses', coalesce(keys, '{}'), 'notices', coalesce(notices, '[]')))
            from oncepaid.orders
            left join (select order_id id, jsonb_agg(amount) entries from oncepaid.credit_entries group by 1) e using (id)
            left join (select order_id id, jsonb_object_agg(key, status) keys from oncepaid.licenses group by 1) l using (id)
            left join (select order_id id, jsonb_agg(jsonb_build_array(revision, type) order by revision) notices
                       from public.notices group by 1) n using (id)";
        let spends = "select jsonb_build_array(key, jsonb_build_array(user_id, jsonb_agg(amount order by id)))
                      from oncepaid.credit_entries where kind in ('spend', 'return') group by user_id, key";
        Ok(Self {
            events: read(db, "select id from oncepaid.events").await?,
            orders: read::<(String, Granted), _>(db, orders).await?,
            balances: read::<(String, i64), _>(
                db,
                "select jsonb_build_array(user_id, balance) from oncepaid.credit_balances",
            )
            .await?,
            entitlements: read(db, "select jsonb_build_array(user_id, entitlement) from oncepaid.entitlements").await?,
            spends: read::<(String, (String, Vec<i64>)), _>(db, spends).await?,
        })
    }

    pub fn returns(&self) -> usize {
        self.spends.values().filter(|(_, entries)| entries.len() > 1).count()
    }
}

async fn read<T: DeserializeOwned, All: FromIterator<T>>(db: &Database, query: &str) -> Result<All> {
    Ok(db.column(query).await.into_iter().map(serde_json::from_value).collect::<Result<_, _>>()?)
}

/// The receiver's side of one order.
#[derive(Default)]
struct Heard {
    /// Each notice when it was first accepted.
    accepted: Vec<Notice>,
    keys: HashMap<Notice, HashSet<String>>,
}

pub struct Inbox {
    orders: HashMap<String, Heard>,
    pub accepted: usize,
    pub repeats: usize,
}

impl Inbox {
    pub fn read(calls: &[Call]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Message {
            r#type: String,
            data: Data,
        }
        #[derive(Deserialize)]
        struct Data {
            id: String,
            revision: u32,
        }
        let mut inbox = Self { orders: HashMap::new(), accepted: 0, repeats: 0 };
        for call in calls {
            let Message { r#type, data } = serde_json::from_slice(&call.body)?;
            let (heard, notice) = (inbox.orders.entry(data.id).or_default(), (data.revision, r#type));
            heard.keys.entry(notice.clone()).or_default().insert(call.key().to_owned());
            if call.is_accepted() && heard.accepted.contains(&notice) {
                inbox.repeats += 1;
            } else if call.is_accepted() {
                inbox.accepted += 1;
                heard.accepted.push(notice);
            }
        }
        Ok(inbox)
    }
}

pub fn check(history: &History, books: &Books, inbox: &Inbox) -> Findings {
    let mut findings = check_grants(history, books, inbox);
    for event in history.acknowledged.difference(&books.events) {
        findings.add(Flaw::Lost, format!("{event} got a 2xx but is not stored"));
    }
    for (id, heard) in &inbox.orders {
        let noted = books.orders.get(id).map_or(&[][..], |granted| &granted.notices);
        if !heard.accepted.is_sorted() || heard.accepted.iter().any(|notice| !noted.contains(notice)) {
            findings.add(Flaw::Wrong, format!("{id}: the receiver heard {:?}, not {noted:?}", heard.accepted));
        }
    }
    findings
}

/// A restore forgets deliveries, and may retell an order's story in fewer steps. Licence keys must not change.
pub fn check_after_restore(history: &History, before: &Books, books: &Books, inbox: &Inbox) -> Findings {
    let mut findings = check_grants(history, books, inbox);
    for (id, granted) in books.orders.iter().filter(|(_, granted)| granted.status == "fulfilled") {
        if before.orders.get(id).is_some_and(|before| before.licenses != granted.licenses) {
            findings.add(Flaw::Doubled, format!("{id} has other licence keys than before the restore"));
        }
    }
    findings
}

fn check_grants(history: &History, books: &Books, inbox: &Inbox) -> Findings {
    let mut findings = Findings::default();
    let (unknown, unheard) = (Granted::default(), Heard::default());
    for (id, order) in &history.orders {
        let (granted, heard) = (books.orders.get(id).unwrap_or(&unknown), inbox.orders.get(id).unwrap_or(&unheard));
        if let Some((flaw, what)) = order_flaw(order, granted).or_else(|| effect_flaw(granted, heard)) {
            let Granted { status, credit_entries, notices, .. } = granted;
            findings
                .add(flaw, format!("{id}: {what}. Owed {order:?}; found {status:?}, {credit_entries:?}, {notices:?}"));
        }
    }
    let billed: HashSet<_> = history.restless.iter().flat_map(Subscriber::orders).collect();
    for (id, granted) in books.orders.iter().filter(|(id, _)| !history.orders.contains_key(*id)) {
        if !billed.contains(id) {
            findings.add(Flaw::Doubled, format!("{id} is an order that nobody paid for"));
        } else if granted.times_told("order.fulfilled") > 1 {
            findings.add(Flaw::Doubled, format!("{id} was granted more than once"));
        } else if let Some((flaw, what)) = effect_flaw(granted, inbox.orders.get(id).unwrap_or(&unheard)) {
            findings.add(flaw, format!("{id}: {what}"));
        }
    }
    check_spends(history, books, &mut findings);
    check_users(history, books, &mut findings);
    check_restless(history, books, &mut findings);
    findings
}

fn order_flaw(order: &Order, granted: &Granted) -> Option<(Flaw, &'static str)> {
    let stands = order.status == "fulfilled";
    let (credits, licenses) = if stands { (order.credits, order.licenses) } else { (0, 0) };
    let net_credits: i64 = granted.credit_entries.iter().sum();
    let gifts = granted.credit_entries.iter().filter(|amount| **amount > 0).count();
    let active_licenses = granted.licenses.values().filter(|status| *status == "active").count();
    let told = |kind: &str| granted.times_told(kind);

    if told("order.fulfilled") > 1
        || gifts > 1 + usize::from(order.refund_failed)
        || granted.licenses.len() > order.licenses
    {
        Some((Flaw::Doubled, "granted more than once"))
    } else if net_credits < credits || active_licenses < licenses || (stands && told("order.fulfilled") == 0) {
        Some((Flaw::Lost, "paid but not granted"))
    } else if net_credits > credits || active_licenses > licenses {
        Some((Flaw::Wrong, "it grants what is not paid for"))
    } else if granted.status != order.status || (stands && granted.user.as_ref() != Some(&order.user)) {
        Some((Flaw::Wrong, "wrong status or user"))
    } else if told("order.fulfilled") + told("order.restored") > told("order.revoked") + usize::from(stands) {
        Some((Flaw::Lost, "the hooks were not told of its end"))
    } else {
        None
    }
}

fn effect_flaw(granted: &Granted, heard: &Heard) -> Option<(Flaw, &'static str)> {
    if granted.notices.iter().any(|notice| !heard.accepted.contains(notice)) {
        Some((Flaw::Lost, "an effect never reached the receiver"))
    } else if heard.keys.values().any(|keys| keys.len() > 1) {
        Some((Flaw::Doubled, "one effect came under two keys"))
    } else {
        None
    }
}

fn check_spends(history: &History, books: &Books, findings: &mut Findings) {
    for spend in &history.spends {
        let entries = books.spends.get(&spend.key).map_or(&[][..], |(_, entries)| entries);
        let charged = -entries.iter().sum::<i64>();
        let flaw = match entries {
            [] | [(..0)] | [(..0), (1..)] if spend.cost.is_none_or(|cost| cost == charged) => continue,
            [] => Flaw::Lost,
            [(..0)] | [(..0), (1..)] => Flaw::Wrong,
            _ => Flaw::Doubled,
        };
        findings.add(flaw, format!("{spend:?} has the entries {entries:?}"));
    }
}

fn check_users(history: &History, books: &Books, findings: &mut Findings) {
    let restless: HashSet<_> = history.restless.iter().map(|subscriber| &subscriber.user).collect();
    let mut balances: HashMap<_, _> = books.balances.keys().map(|user| (user, 0)).collect();
    balances.retain(|user, _| !restless.contains(user));
    let mut entitlements: BTreeSet<_> =
        history.subscribers.values().map(|user| (user.clone(), "team".into())).collect();
    for order in history.orders.values().filter(|order| order.status == "fulfilled") {
        *balances.entry(&order.user).or_default() += order.credits;
        if order.licenses > 0 {
            entitlements.insert((order.user.clone(), "pro".into()));
        }
    }
    for (user, entries) in books.spends.values() {
        *balances.entry(user).or_default() += entries.iter().sum::<i64>();
    }
    for (user, owed) in balances {
        let balance = books.balances.get(user).copied().unwrap_or(0);
        if balance != owed {
            findings.add(Flaw::Wrong, format!("{user} has {balance} credits instead of {owed}"));
        }
    }
    let differences = entitlements.symmetric_difference(&books.entitlements);
    for pair @ (user, entitlement) in differences.filter(|(user, _)| !restless.contains(user)) {
        let fault = if entitlements.contains(pair) { "lacks" } else { "should not have" };
        findings.add(Flaw::Wrong, format!("{user} {fault} {entitlement}"));
    }
}

fn check_restless(history: &History, books: &Books, findings: &mut Findings) {
    for subscriber @ Subscriber { user, .. } in &history.restless {
        let own = books.entitlements.range((user.clone(), String::new())..).take_while(|(owner, _)| owner == user);
        let entitlements: Vec<_> = own.map(|(_, entitlement)| entitlement.clone()).collect();
        if let Err(unfair) = subscriber.check(books.balances.get(user).copied().unwrap_or(0), &entitlements) {
            findings.add(Flaw::Wrong, format!("{unfair:#}"));
        }
    }
}

#[cfg(test)]
mod tests;
