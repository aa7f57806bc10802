//! Transfers, merges and revocations. Each is previewed here, and made by a worker in one transaction.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use anyhow::{Result, bail, ensure};
use oncepaid_core::order::{Order, Standing, Status};
use oncepaid_core::wallet::Action::Access;
use oncepaid_core::wallet::EntryKind;
use oncepaid_core::{Amendment, Code, Config, OrderId, SubscriptionId, UserId};
use oncepaid_engine::pipeline::Amended;
use oncepaid_engine::settings::rules;
use oncepaid_store::operator::{grants, orders, subscriptions};
use oncepaid_store::{PgConnection, amendments, installation};
use serde::Serialize;
use serde_json::json;

use crate::run::{Action, Record, Run, Work};
use crate::{Operator, Refusal, required};

pub struct Request {
    /// An order, a subscription, a licence key or a user.
    pub id: String,
    /// The new owner. A revocation has none.
    pub to: Option<String>,
    pub note: Option<String>,
}

#[expect(async_fn_in_trait, reason = "as for `Action`")]
pub trait Verb: 'static {
    const NAME: &str;
    const HAS_NEW_OWNER: bool = true;

    /// Refuses what cannot be done, with the cause.
    async fn resolve(db: &mut PgConnection, id: &str, to: Option<&str>) -> Result<Amendment>;
}

pub struct Transfer;
pub struct Merge;
pub struct Revoke;

#[derive(Serialize)]
pub struct Amending<V> {
    /// What was named, as it is recorded.
    pub id: String,
    pub from: Option<UserId>,
    pub to: Option<UserId>,
    /// Whether we had never heard of the new owner, as happens with a mistyped ID.
    pub new_user: bool,
    pub orders: Vec<OrderId>,
    pub subscriptions: Vec<SubscriptionId>,
    /// These three leave `from`.
    pub credits: i64,
    pub entitlements: BTreeSet<String>,
    pub licenses: usize,
    /// A subscription whose access a revocation leaves.
    pub continuing: Option<SubscriptionId>,
    #[serde(skip)]
    amendment: (Amendment, PhantomData<V>),
    #[serde(skip)]
    note: Option<String>,
}

impl<V: Verb> Action for Amending<V> {
    const NAME: &str = V::NAME;
    type Request = Request;

    async fn prepare(Request { id, to, note }: Request, operator: &Operator) -> Result<Self> {
        let foresee = async |db: &mut PgConnection| {
            let amendment = V::resolve(db, required("ID", &id, 500)?, to.as_deref()).await?;
            let holdings = amendments::holdings(db, &amendment).await?;
            // No product or hook has a bearing on what moves.
            let rules = rules(Config::default(), &installation::current(db).await?, &operator.planning.stripe);
            let Amended { records, wallets, moves } = Amended::plan(db, &amendment, &holdings, &rules).await?;
            let to = amendment.new_owner().cloned();
            let from = holdings.users(&amendment).into_iter().find(|user| Some(user) != to.as_ref());
            let changes = || records.iter().map(|(_, changes)| changes);
            let given_up = wallets.entries.iter().filter(|it| {
                Some(&it.user_id) == from.as_ref() && [EntryKind::Transfer, EntryKind::TakeBack].contains(&it.kind)
            });
            let lost = moves.iter().filter_map(|it| {
                if let Access { had, has, .. } = &it.action {
                    Some(&had.entitlements - &has.entitlements)
                } else {
                    None
                }
            });
            let is_revocation = matches!(amendment, Amendment::Revoke(_));
            Ok(Self {
                id: amendment.target().to_owned(),
                new_user: to.as_ref().is_some_and(|to| wallets.users.get(to).is_some_and(|it| it.version_read == 0)),
                orders: changes().filter_map(|it| Some(it.order.as_ref()?.order.id.clone())).collect(),
                subscriptions: changes().filter_map(|it| Some(it.subscription.as_ref()?.id.clone())).collect(),
                credits: -given_up.map(|entry| entry.amount).sum::<i64>(),
                entitlements: lost.flatten().collect(),
                licenses: if let Amendment::RevokeKey(_) = amendment {
                    1
                } else {
                    changes().map(|it| it.licenses.len()).sum()
                },
                continuing: holdings
                    .subscriptions
                    .iter()
                    .find(|it| is_revocation && it.standing == Some(Standing::Active))
                    .map(|it| it.id.clone()),
                amendment: (amendment, PhantomData),
                from,
                to,
                note,
            })
        };
        operator.db.run(foresee).await
    }

    fn record(&self) -> Record {
        let subjects = std::iter::once(self.id.clone()).chain(self.to.clone().map(Into::into)).collect();
        Record {
            subjects,
            note: self.note.clone(),
            detail: json!({ "from": self.from, "to": self.to, "credits": self.credits }),
        }
    }

    fn changes_nothing(&self) -> bool {
        self.orders.is_empty() && self.subscriptions.is_empty() && !matches!(self.amendment.0, Amendment::Merge { .. })
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        run.commit(self, async |plan, _| Ok(Work { add: vec![plan.amendment.0.job()], ..Work::default() })).await
    }
}

/// `former` is a user who may be merged back into one who was merged into them.
async fn new_owner(db: &mut PgConnection, to: Option<&str>, former: Option<&str>) -> Result<UserId> {
    let to = required("new owner's user ID", to.unwrap_or_default(), 500)?;
    if let Some(heir) = amendments::heir_of(db, to).await?.filter(|heir| Some(&**heir) != former) {
        bail!(Refusal::Invalid(format!("{to} was merged into {heir}. Name that user")));
    }
    Ok(to.into())
}

async fn order_named(db: &mut PgConnection, id: &str) -> Result<Option<Order>> {
    Ok(orders::named(db, &[id.to_owned()]).await?.pop().map(|order| order.record))
}

fn unknown(id: &str, wanted: &str) -> Refusal {
    Refusal::NotFound(format!("{id} is not {wanted} on record. `oncepaid show` finds a buyer's"))
}

impl Verb for Transfer {
    const NAME: &str = "transfer";

    async fn resolve(db: &mut PgConnection, id: &str, to: Option<&str>) -> Result<Amendment> {
        let (to, order) = (new_owner(db, to, None).await?, order_named(db, id).await?);
        let subscription_id = order.as_ref().and_then(|order| order.subscription_id.as_deref()).unwrap_or(id);
        let found = subscriptions::named(db, &[subscription_id.to_owned()], i64::MAX).await?;
        let id = match (found.iter().find(|it| *it.id == *subscription_id), &order) {
            (Some(whole), Some(order)) if whole.first_order_id.as_ref() != Some(&order.id) => {
                bail!(Refusal::Invalid(format!(
                    "{id} is one invoice of {0}, which moves as a whole. Transfer {0}",
                    whole.id
                )))
            }
            (Some(whole), _) => whole.id.to_string(),
            (None, Some(order)) => {
                let is_open = order.is_undecided() && order.reason_code != Some(Code::BeforeCutover);
                let problem =
                    format!("{id} is {} and has granted nothing, so there is nothing to transfer", order.status);
                ensure!(order.standing.is_some() || is_open, Refusal::Invalid(problem));
                order.id.to_string()
            }
            (None, None) => bail!(unknown(id, "an order or a subscription")),
        };
        Ok(Amendment::Transfer { id, to })
    }
}

impl Verb for Merge {
    const NAME: &str = "merge";

    async fn resolve(db: &mut PgConnection, from: &str, into: Option<&str>) -> Result<Amendment> {
        let into = new_owner(db, into, Some(from)).await?;
        ensure!(
            *into != *from,
            Refusal::Invalid(format!("{from} cannot be merged into itself. Name two different users"))
        );
        if let Some(heir) = amendments::heir_of(db, from).await?.filter(|heir| **heir != *into) {
            bail!(Refusal::Invalid(format!("{from} was already merged into {heir}")));
        }
        let merge = Amendment::Merge { from: from.into(), into };
        let is_known = grants::users(db, &[from.to_owned()]).await?.iter().any(|user| *user.id == *from);
        ensure!(is_known || !amendments::holdings(db, &merge).await?.subjects().is_empty(), unknown(from, "a user"));
        Ok(merge)
    }
}

impl Verb for Revoke {
    const NAME: &str = "revoke";
    const HAS_NEW_OWNER: bool = false;

    async fn resolve(db: &mut PgConnection, id: &str, _: Option<&str>) -> Result<Amendment> {
        if let Some(order) = order_named(db, id).await? {
            let remedy = if order.status == Status::Held { ". `oncepaid dismiss` keeps it so" } else { "" };
            ensure!(order.standing.is_some(), Refusal::Invalid(format!("{id} has granted nothing{remedy}")));
            return Ok(Amendment::Revoke(order.id));
        }
        match grants::license(db, id).await? {
            Some(license) => Ok(Amendment::RevokeKey(license.key)),
            None if id.starts_with("sub_") => {
                bail!(Refusal::Invalid(
                    "a subscription is ended by cancelling it in Stripe, which also stops its payments".into()
                ))
            }
            None => bail!(unknown(id, "an order or a licence key")),
        }
    }
}
