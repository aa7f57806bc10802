-- How workers write. These are functions so that a batch of orders costs one round trip, whatever it changes.

-- Books the next `secs` of a Stripe budget's time, and gives the seconds until they begin.
-- The upper bound lets the fleet recover when the clock steps back.
create function oncepaid.book_budget(budget_name text, secs float8, out wait_secs float8)
language plpgsql strict set search_path = '' as $$
begin
    insert into oncepaid.budgets as budget values (budget_name, clock_timestamp() + make_interval(secs => secs))
    on conflict (name) do update
        set next_at = least(greatest(budget.next_at, clock_timestamp()), clock_timestamp() + interval '1 minute')
                      + make_interval(secs => secs)
    returning greatest(date_part('epoch', next_at - clock_timestamp()) - secs, 0) into wait_secs;
end $$;

-- What a worker must know of a user to grant them something. The lots are the open ones that time can change.
create view oncepaid.wallet_states with (security_invoker) as
    select id, balance, version, version as version_read, lots_made, added_at, due_at, plan,
           (select coalesce(json_object_agg(entitlement, sources), '{}') from (
                select entitlement, count(*) as sources from oncepaid.access_grants
                where user_id = u.id group by entitlement) counted) as access,
           array(select l from oncepaid.lots l where user_id = u.id and is_open and coalesce(ends_at, starts_at) is not null) as lots
    from oncepaid.users u;

-- Writes users' new state, unless one has moved on from the version that was read. Their rows stay locked.
create function oncepaid.save_wallets(versions_read jsonb, wallets jsonb, entries jsonb, access jsonb, lots jsonb)
returns boolean language plpgsql set search_path = '' as $$
declare
    written bigint;
    holder text;
begin
    -- In the order given, which is by ID, so that two batches cannot deadlock.
    insert into oncepaid.users as recorded select * from jsonb_populate_recordset(null::oncepaid.users, wallets)
    on conflict (id) do update
    set balance = excluded.balance, version = excluded.version, lots_made = excluded.lots_made,
        due_at = excluded.due_at, plan = excluded.plan
    where recorded.version = (versions_read -> recorded.id)::bigint;
    get diagnostics written = row_count;
    if written < jsonb_array_length(wallets) then
        return false;
    end if;

    if entries <> '[]' then
        insert into oncepaid.ledger (user_id, order_id, amount, kind, key)
        select * from jsonb_to_recordset(entries) as entry(user_id text, order_id text, amount bigint, kind text, key text);
    end if;
    if access <> '[]' then
        with change as (
            select * from jsonb_to_recordset(access) as change(user_id text, entitlement text, source_id text, live boolean)
        ), lost as (
            delete from oncepaid.access_grants where ctid = any(array(
                select (select ctid from oncepaid.access_grants
                        where user_id = change.user_id and entitlement = change.entitlement
                          and source_id = change.source_id)
                from change where not live))
        )
        insert into oncepaid.access_grants select user_id, entitlement, source_id from change where live
        on conflict do nothing;
    end if;
    if lots <> '[]' then
        insert into oncepaid.lots (user_id, number, order_id, subscription_id, item_id, period_start, period_end,
                                   starts_at, expires_at, credits, pending, remaining, expired, withheld, lent, ended)
        select user_id, number, order_id, subscription_id, item_id, period_start, period_end,
               starts_at, expires_at, credits, pending, remaining, expired, withheld, lent, ended
        from jsonb_populate_recordset(null::oncepaid.lots, lots)
        on conflict (user_id, number) do update set remaining = excluded.remaining, expired = excluded.expired,
            order_id = excluded.order_id, subscription_id = excluded.subscription_id, starts_at = excluded.starts_at,
            pending = excluded.pending, withheld = excluded.withheld,
            lent = excluded.lent, ended = excluded.ended;
    end if;

    -- Holds end in SQL alone, since the app settles them in its own transactions.
    for holder in
        select id from jsonb_object_keys(versions_read) id
        where (select true from oncepaid.settlements where user_id = id and cost is null limit 1)
    loop
        perform oncepaid.catch_up(holder);
        update oncepaid.users set due_at = least(due_at, (
            select min(held_until) from oncepaid.settlements where user_id = holder and cost is null))
        where id = holder;
    end loop;
    return true;
end $$;

-- False if an order has been written since it was read. `twins` are never-served records of the same payments.
create function oncepaid.save_orders(orders jsonb, twins jsonb) returns boolean language plpgsql set search_path = '' as $$
declare
    written bigint;
begin
    if twins <> '[]' then
        delete from oncepaid.order_records where id = any(array(select jsonb_array_elements_text(twins))) and standing is null;
    end if;
    insert into oncepaid.order_records as recorded select * from jsonb_populate_recordset(
        jsonb_populate_record(null::oncepaid.order_records, '{"created_at": "now", "updated_at": "now"}'), orders) order by id collate "C"
    on conflict (id) do update set
        kind = excluded.kind, session_alias = excluded.session_alias, invoice_id = excluded.invoice_id,
        payment_intent_id = excluded.payment_intent_id, charge_id = excluded.charge_id,
        customer_id = excluded.customer_id, subscription_id = excluded.subscription_id,
        account = excluded.account, livemode = excluded.livemode, user_id = excluded.user_id,
        email = excluded.email, status = excluded.status, reason_code = excluded.reason_code,
        reason = excluded.reason, held_under = excluded.held_under, standing = excluded.standing,
        terms = excluded.terms, imported = excluded.imported, approved = excluded.approved,
        refund_staged = excluded.refund_staged, dismissed = excluded.dismissed, revision = excluded.revision,
        writes = excluded.writes, currency = excluded.currency, amount_total = excluded.amount_total,
        amount_refunded = excluded.amount_refunded, amount_credited = excluded.amount_credited,
        credits_withheld = excluded.credits_withheld, metadata = excluded.metadata, items = excluded.items,
        withdrawn = excluded.withdrawn, transferred = excluded.transferred, erased_as = excluded.erased_as,
        paid_at = excluded.paid_at, fulfilled_at = excluded.fulfilled_at, updated_at = now()
    where recorded.writes = excluded.writes - 1;
    get diagnostics written = row_count;
    return written = jsonb_array_length(orders);
end $$;

-- False if an import, which holds no claim, has just set something that this would undo.
create function oncepaid.save_subscriptions(subscriptions jsonb) returns boolean language plpgsql set search_path = '' as $$
declare
    written bigint;
begin
    insert into oncepaid.subscription_records as recorded select * from jsonb_populate_recordset(
        jsonb_populate_record(null::oncepaid.subscription_records, '{"updated_at": "now"}'), subscriptions) order by id collate "C"
    on conflict (id) do update set
        account = excluded.account, livemode = excluded.livemode, customer_id = excluded.customer_id,
        user_id = excluded.user_id, status = excluded.status, first_order_id = excluded.first_order_id,
        metadata = excluded.metadata, adopted = excluded.adopted, served = excluded.served,
        trial_granted = excluded.trial_granted, billing = excluded.billing, summary = excluded.summary,
        review_at = excluded.review_at, erased_as = excluded.erased_as,
        access = excluded.access, standing = excluded.standing, reason_code = excluded.reason_code,
        reason = excluded.reason, held_under = excluded.held_under, updated_at = now()
    where not recorded.adopted
       or excluded.adopted and (recorded.user_id is null or recorded.user_id = excluded.user_id);
    get diagnostics written = row_count;
    return written = jsonb_array_length(subscriptions);
end $$;

-- False if another order has just given one of the users their trial credits.
create function oncepaid.save_trials(trials jsonb) returns boolean language plpgsql set search_path = '' as $$
declare
    written bigint;
begin
    insert into oncepaid.trials select value, key from jsonb_each_text(trials) order by value
    on conflict do nothing;
    get diagnostics written = row_count;
    return written = (select count(*) from jsonb_object_keys(trials));
end $$;

-- Releases a batch's claims, finishes its jobs and writes what was planned, all or nothing.
-- `stale` names what had changed since the plan was made, if anything: `claims`, `config`, `records` or `users`.
create function oncepaid.write_batch(batch jsonb, out stale text, out still_claimed text[], out job_ids bigint[])
language plpgsql set search_path = '' as $$
declare
    claim_count integer := jsonb_array_length(batch -> 'subjects');
    holder bigint := batch -> 'token';
    -- The mode of the key, if the batch has served anything.
    serves_live boolean := batch ->> 'serves_live';
    fleet record;
begin
    -- The fence. Nobody can take these subjects until the transaction ends.
    with released as (
        delete from oncepaid.claims
        where subject = any(array(select jsonb_array_elements_text(batch -> 'subjects'))) and token = holder
        returning subject
    ), finished as (
        delete from oncepaid.jobs
        where id = any(array(select jsonb_array_elements(batch -> 'done_jobs')::bigint))
          and (select count(*) from released) = claim_count
        returning *
    ), logged as (
        insert into oncepaid.attempts (job_id, kind, subject, source, account, event_id, outcome)
        select id, kind, subject, source, account, event_id, 'done' from finished
    )
    select array(select subject from released) into still_claimed;
    -- After the fence, at which a write waits for `go-live`.
    select plans_by, served_test, served_live into fleet from oncepaid.installation where only_row;

    stale := case
        when cardinality(still_claimed) < claim_count then 'claims'
        when fleet.plans_by is distinct from batch ->> 'config_digest' then 'config'
        when batch -> 'orders' <> '[]' and not oncepaid.save_orders(batch -> 'orders', batch -> 'twins') then 'records'
        when batch -> 'subscriptions' <> '[]' and not oncepaid.save_subscriptions(batch -> 'subscriptions') then 'records'
        when batch -> 'trials' <> '{}' and not oncepaid.save_trials(batch -> 'trials') then 'users'
    end;
    if stale is not null then
        raise sqlstate 'OPOLD';
    end if;

    if serves_live and not fleet.served_live or not serves_live and not fleet.served_test then
        update oncepaid.installation set served_live = served_live or serves_live, served_test = served_test or not serves_live
        where only_row;
    end if;
    if batch -> 'links' <> '{}' then
        insert into oncepaid.customers (id, user_id) select * from jsonb_each_text(batch -> 'links') order by key collate "C"
        on conflict do nothing;
    end if;
    if batch -> 'lookup_keys' <> '{}' then
        insert into oncepaid.lookup_keys select * from jsonb_each_text(batch -> 'lookup_keys')
        on conflict (price_id) do update set lookup_key = excluded.lookup_key;
    end if;
    if batch -> 'licenses' <> '[]' then
        insert into oncepaid.license_keys (key, source_id, order_id, user_id, status, entitlements, activations,
                                           updates_until, expires_at)
        select key, source_id, order_id, user_id, status, entitlements, activations, updates_until, expires_at
        from jsonb_populate_recordset(null::oncepaid.license_keys, batch -> 'licenses')
        on conflict (key) do update set order_id = excluded.order_id, user_id = excluded.user_id,
                                        status = excluded.status, entitlements = excluded.entitlements,
                                        activations = excluded.activations, updates_until = excluded.updates_until;
    end if;

    -- Each table's rows are locked by ID, and users last, here and by an import, so that neither can deadlock the other.
    if batch -> 'wallets' <> '[]' and not oncepaid.save_wallets(
        batch -> 'versions_read', batch -> 'wallets', batch -> 'entries', batch -> 'access', batch -> 'lots'
    ) then
        stale := 'users';
        raise sqlstate 'OPOLD';
    end if;
    -- Each stream's subject is claimed or locked by now, so its IDs rise in the order of commit.
    if batch -> 'effects' <> '[]' then
        insert into oncepaid.effects (hook, stream, transport, key, type, order_id, payload)
        select hook, stream, transport, key, type, order_id, payload
        from jsonb_populate_recordset(null::oncepaid.effects, batch -> 'effects')
        on conflict (key) do nothing;
    end if;
    if batch -> 'jobs' <> '[]' then
        job_ids := oncepaid.add_jobs(batch -> 'jobs');
    end if;
-- Undoes the writes, and keeps an ordinary race out of the server's log.
exception when sqlstate 'OPOLD' then
    return;
end $$;

call oncepaid.close('{oncepaid.wallet_states}', '{oncepaid.book_budget, oncepaid.save_wallets, oncepaid.save_orders,
    oncepaid.save_subscriptions, oncepaid.save_trials, oncepaid.write_batch}');
