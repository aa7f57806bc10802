//! Planning an operator's amendment, for its preview and for the worker that makes it.

use std::collections::BTreeSet;

use oncepaid_core::wallet::{Move, Origin};
use oncepaid_core::{Amendment, Changes, Holdings, NewJob, Outbox, Recorded, Rules, Source, UserId, Wallets, amend};
use oncepaid_store::{PgConnection, Result, amendments, claims, wallets};

pub struct Amended {
    pub records: Vec<(Recorded, Changes)>,
    /// As they are afterwards, with the entries that bring them there.
    pub wallets: Wallets,
    pub moves: Vec<Move>,
}

impl Amended {
    pub async fn plan(
        db: &mut PgConnection,
        amendment: &Amendment,
        holdings: &Holdings,
        rules: &Rules,
    ) -> Result<Self> {
        let (records, moves) = amend(amendment, holdings, rules);
        let users: BTreeSet<&str> = moves.iter().map(|it| &*it.user_id).collect();
        let origins: Vec<Origin> = holdings.orders.iter().map(Origin::from).collect();
        let nobody = Origin { order_id: Default::default(), subscription_id: None };
        let reached = users.iter().map(|user| (*user, &nobody));
        let reached: Vec<_> = reached.chain(origins.iter().map(|origin| (amendment.target(), origin))).collect();
        let mut wallets = wallets::read(db, &users, &reached).await?;
        wallets.apply(&moves, rules.config.free.as_ref(), holdings.now);
        Ok(Self { records, wallets, moves })
    }

    /// Takes its records from any worker that is reading them, and plans while nobody can change them or their users.
    pub(super) async fn seize(transaction: &mut PgConnection, amendment: &Amendment, rules: &Rules) -> Result<Self> {
        let mut holdings = amendments::holdings(transaction, amendment).await?;
        loop {
            let (subjects, users) = (holdings.subjects(), holdings.users(amendment));
            claims::seize(transaction, &subjects).await?;
            amendments::reassign_links(transaction, amendment).await?;
            wallets::lock(transaction, &users.iter().map(|user| &**user).collect(), None).await?;
            holdings = amendments::holdings(transaction, amendment).await?;
            if (holdings.subjects(), holdings.users(amendment)) == (subjects.clone(), users) {
                amendments::reassign(transaction, amendment, &subjects).await?;
                return Self::plan(transaction, amendment, &holdings, rules).await;
            }
        }
    }

    /// Each user hears, even if only their credits moved.
    pub(super) fn tell_users(&self, outbox: &mut Outbox) {
        let mut users: Vec<&UserId> = self.moves.iter().map(|it| &it.user_id).collect();
        users.dedup();
        users.into_iter().filter_map(|id| self.wallets.user(id)).for_each(|user| outbox.user_changed(&user, None));
    }

    /// What was held may have lacked only its user.
    pub(super) fn retries(&self) -> impl Iterator<Item = NewJob> {
        self.records.iter().flat_map(|(_, changes)| {
            let order = changes.order.as_ref().map(|change| &change.order).filter(|order| order.is_undecided());
            let subscription = changes.subscription.as_ref().filter(|it| it.reason_code.is_some());
            order.map(|it| it.job(Source::FollowUp)).into_iter().chain(subscription.map(|it| it.job(Source::FollowUp)))
        })
    }
}
