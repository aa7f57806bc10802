-- How workers write. These are functions so that a batch of orders costs one round trip, whatever it changes.

-- What a worker must know of a user to change them. The allowances are the unspent ones.
create view oncepaid.wallets with (security_invoker) as
    select id, balance, version, version as version_read,
           (select coalesce(json_object_agg(entitlement, sources), '{}') from (
                select entitlement, count(*) as sources from oncepaid.access_grants
                where user_id = u.id group by entitlement) counted) as access,
           array(select a from oncepaid.allowances a where user_id = u.id and remaining > 0
                 order by period_end, order_id) as allowances
    from oncepaid.users u;

-- Gives the jobs' IDs, in the order given.
create function oncepaid.add_jobs(jobs jsonb) returns bigint[] language plpgsql set search_path = '' as $$
declare
    ids bigint[];
begin
    with added as (
        insert into oncepaid.jobs (lane, kind, subject, source, account, livemode, event_id, event_type,
                                   event_created, subject_created, user_override, run_at)
        select lane, kind, subject, source, account, livemode, event_id, event_type,
               event_created, subject_created, user_override, now() + make_interval(secs => delay_secs)
        from jsonb_to_recordset(jobs) as job(
            lane text, kind text, subject text, source text, account text, livemode boolean, event_id text,
            event_type text, event_created bigint, subject_created bigint, user_override text, delay_secs float8)
        returning id
    )
    select array(select id from added) into ids;
    return ids;
end $$;

-- Writes users' new state, unless one has moved on from the version that was read. Their rows stay locked.
create function oncepaid.save_wallets(versions_read jsonb, wallets jsonb, entries jsonb, access jsonb, allowances jsonb)
returns boolean language plpgsql set search_path = '' as $$
declare
    written bigint;
begin
    -- In the order given, which is by ID, so that two batches cannot deadlock.
    insert into oncepaid.users as recorded select * from jsonb_populate_recordset(null::oncepaid.users, wallets)
    on conflict (id) do update set balance = excluded.balance, version = excluded.version
    where recorded.version = (versions_read -> recorded.id)::bigint;
    get diagnostics written = row_count;
    if written < jsonb_array_length(wallets) then
        return false;
    end if;

    if entries is not null then
        insert into oncepaid.ledger (user_id, order_id, amount, kind)
        select * from jsonb_to_recordset(entries) as entry(user_id text, order_id text, amount bigint, kind text);
    end if;
    if access is not null then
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
    if allowances is not null then
        insert into oncepaid.allowances select * from jsonb_populate_recordset(null::oncepaid.allowances, allowances)
        on conflict (order_id, period_end) do update
            set remaining = excluded.remaining, expired = excluded.expired, active = excluded.active;
    end if;
    return true;
end $$;

-- False if an order has been written since it was read. `twins` are never-served records of the same payments.
create function oncepaid.save_orders(orders jsonb, twins text[]) returns boolean language plpgsql set search_path = '' as $$
declare
    written bigint;
begin
    if cardinality(twins) > 0 then
        delete from oncepaid.order_records where id = any(twins) and standing is null;
    end if;
    insert into oncepaid.order_records as recorded (
        id, session_alias, invoice_id, payment_intent_id, charge_id, customer_id, subscription_id, account,
        livemode, user_id, email, status, reason_code, reason, held_under, standing, terms, imported, approved,
        refund_staged, dismissed, revision, writes, currency, amount_total, amount_refunded, metadata, items,
        paid_at, fulfilled_at)
    select
        id, session_alias, invoice_id, payment_intent_id, charge_id, customer_id, subscription_id, account,
        livemode, user_id, email, status, reason_code, reason, held_under, standing, terms, imported, approved,
        refund_staged, dismissed, revision, writes, currency, amount_total, amount_refunded, metadata, items,
        paid_at, fulfilled_at
    from jsonb_populate_recordset(null::oncepaid.order_records, orders)
    on conflict (id) do update set
        session_alias = excluded.session_alias, invoice_id = excluded.invoice_id,
        payment_intent_id = excluded.payment_intent_id, charge_id = excluded.charge_id,
        customer_id = excluded.customer_id, subscription_id = excluded.subscription_id,
        account = excluded.account, livemode = excluded.livemode, user_id = excluded.user_id,
        email = excluded.email, status = excluded.status, reason_code = excluded.reason_code,
        reason = excluded.reason, held_under = excluded.held_under, standing = excluded.standing,
        terms = excluded.terms, imported = excluded.imported, approved = excluded.approved,
        refund_staged = excluded.refund_staged, dismissed = excluded.dismissed, revision = excluded.revision,
        writes = excluded.writes, currency = excluded.currency, amount_total = excluded.amount_total,
        amount_refunded = excluded.amount_refunded, metadata = excluded.metadata, items = excluded.items,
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
    insert into oncepaid.subscriptions as recorded (
        id, account, customer_id, user_id, status, first_order_id, metadata, adopted, trial_granted, access,
        standing, reason_code, reason, held_under)
    select id, account, customer_id, user_id, status, first_order_id, metadata, adopted, trial_granted, access,
           standing, reason_code, reason, held_under
    from jsonb_populate_recordset(null::oncepaid.subscriptions, subscriptions)
    on conflict (id) do update set
        account = excluded.account, customer_id = excluded.customer_id, user_id = excluded.user_id,
        status = excluded.status, first_order_id = excluded.first_order_id, metadata = excluded.metadata,
        adopted = excluded.adopted, trial_granted = excluded.trial_granted, access = excluded.access,
        standing = excluded.standing, reason_code = excluded.reason_code, reason = excluded.reason,
        held_under = excluded.held_under, updated_at = now()
    where not recorded.adopted
       or excluded.adopted and (recorded.user_id is null or recorded.user_id = excluded.user_id);
    get diagnostics written = row_count;
    return written = jsonb_array_length(subscriptions);
end $$;

-- Releases a batch's claims, finishes its jobs and writes what was planned, all or nothing. A null part has no rows.
-- `stale` names what had changed since the plan was made, if anything: `claims`, `records` or `users`.
create function oncepaid.settle(
    holder bigint, subjects text[], done_jobs bigint[],
    versions_read jsonb, wallets jsonb, entries jsonb, access jsonb, allowances jsonb,
    orders jsonb, twins text[], subscriptions jsonb, links jsonb, lookup_keys jsonb, licenses jsonb, effects jsonb, jobs jsonb,
    out stale text, out still_held text[], out job_ids bigint[]
) language plpgsql set search_path = '' as $$
begin
    -- The fence. Nobody can take these subjects until the transaction ends.
    with released as (
        delete from oncepaid.claims where subject = any(subjects) and token = holder returning subject
    ), finished as (
        delete from oncepaid.jobs
        where id = any(done_jobs) and (select count(*) from released) = cardinality(subjects) returning *
    ), logged as (
        insert into oncepaid.attempts (job_id, kind, subject, source, account, event_id, outcome)
        select id, kind, subject, source, account, event_id, 'done' from finished
    )
    select array(select subject from released) into still_held;

    stale := case
        when cardinality(still_held) < cardinality(subjects) then 'claims'
        when orders is not null and not oncepaid.save_orders(orders, twins) then 'records'
        when subscriptions is not null and not oncepaid.save_subscriptions(subscriptions) then 'records'
    end;
    if stale is not null then
        raise sqlstate 'OPOLD';
    end if;

    if links is not null then
        insert into oncepaid.customers select * from jsonb_each_text(links) on conflict do nothing;
    end if;
    if lookup_keys is not null then
        insert into oncepaid.lookup_keys select * from jsonb_each_text(lookup_keys)
        on conflict (price_id) do update set lookup_key = excluded.lookup_key;
    end if;
    if licenses is not null then
        insert into oncepaid.license_keys (key, source_id, order_id, user_id, status, entitlements)
        select key, source_id, order_id, user_id, status, entitlements
        from jsonb_populate_recordset(null::oncepaid.license_keys, licenses)
        on conflict (key) do update set order_id = excluded.order_id, user_id = excluded.user_id,
                                        status = excluded.status, entitlements = excluded.entitlements;
    end if;

    -- Users are locked last, here and by an import, so that neither can deadlock the other.
    if wallets is not null and not oncepaid.save_wallets(versions_read, wallets, entries, access, allowances) then
        stale := 'users';
        raise sqlstate 'OPOLD';
    end if;
    -- Each stream's subject is claimed or locked by now, so its IDs rise in the order of commit.
    if effects is not null then
        insert into oncepaid.effects (hook, stream, transport, key, type, order_id, payload)
        select hook, stream, transport, key, type, order_id, payload
        from jsonb_populate_recordset(null::oncepaid.effects, effects)
        on conflict (key) do nothing;
    end if;
    if jobs is not null then
        job_ids := oncepaid.add_jobs(jobs);
    end if;
-- Undoes the writes, and keeps an ordinary race out of the server's log.
exception when sqlstate 'OPOLD' then
    return;
end $$;
