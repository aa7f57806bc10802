-- The views and functions that users may rely on.

create view oncepaid.events as
    select id, type, received_at from oncepaid.event_log;

create view oncepaid.orders as
    select id, user_id, status, reason_code, reason, email, currency, amount_total, amount_refunded,
           customer_id, subscription_id, livemode, metadata, items, paid_at, fulfilled_at, created_at
    from oncepaid.order_records;

create view oncepaid.credit_balances as
    select id as user_id, balance, version from oncepaid.users;

create view oncepaid.credit_entries as
    select id, user_id, order_id, amount, kind, key, reason, created_at from oncepaid.ledger;

create view oncepaid.entitlements as
    select distinct user_id, entitlement from oncepaid.access_grants;

create view oncepaid.licenses as
    select key, order_id, user_id, status, entitlements, created_at from oncepaid.license_keys;

-- Moves a user's balance once for each key. `moved` is false only for a spend that the balance cannot cover.
create function oncepaid.move_credits(
    who text, change bigint, entry_kind text, entry_key text, why text, out moved boolean, out new_balance bigint
) language plpgsql set search_path = '' set enable_seqscan = off as $$
declare
    earlier bigint;
begin
    if coalesce(who, '') = '' or coalesce(entry_key, '') = '' or length(entry_key) > 255 then
        raise exception 'a user ID and a key of 1 to 255 characters are required'
            using errcode = 'invalid_parameter_value', hint = 'Use the ID of the request or task as the key.';
    end if;
    if entry_kind = 'adjust' then
        insert into oncepaid.users (id) values (who) on conflict do nothing;
    end if;
    select u.balance into new_balance from oncepaid.users u where u.id = who for no key update;
    new_balance := coalesce(new_balance, 0);

    select l.amount into earlier from oncepaid.ledger l
    where l.user_id = who and l.kind = entry_kind and l.key = entry_key;
    if earlier <> change then
        raise exception 'this key was already used with another amount'
            using errcode = 'OPKEY', hint = 'Use a new key for each distinct operation.';
    end if;
    moved := earlier is not null or entry_kind = 'adjust' or new_balance + change >= 0;
    if earlier is not null or not moved then
        return;
    end if;

    insert into oncepaid.ledger (user_id, amount, kind, key, reason) values (who, change, entry_kind, entry_key, why);
    update oncepaid.users u set balance = u.balance + change, version = u.version + 1 where u.id = who
    returning u.balance into new_balance;

    -- Credits that will expire go first, the soonest first.
    if change < 0 then
        update oncepaid.allowances a set remaining = a.remaining - least(a.remaining, -change - queue.ahead)
        from (
            select order_id, period_end, sum(remaining) over (order by period_end, order_id) - remaining as ahead
            from oncepaid.allowances where user_id = who and remaining > 0 and active
        ) queue
        where (a.order_id, a.period_end) = (queue.order_id, queue.period_end) and queue.ahead < -change;
    end if;
end $$;

create function oncepaid.spend_credits(user_id text, amount bigint, key text, out spent boolean, out balance bigint)
language plpgsql security definer set search_path = '' as $$
begin
    if amount is null or amount <= 0 then
        raise exception 'the amount to spend must be positive'
            using errcode = 'invalid_parameter_value', hint = 'Give credits with oncepaid.adjust_credits.';
    end if;
    select m.moved, m.new_balance into spent, balance from oncepaid.move_credits(user_id, -amount, 'spend', key, null) m;
end $$;

-- Gives the new balance.
create function oncepaid.adjust_credits(user_id text, amount bigint, key text, reason text, out balance bigint)
language plpgsql security definer set search_path = '' as $$
begin
    if amount is null or amount = 0 then
        raise exception 'the amount must not be zero'
            using errcode = 'invalid_parameter_value', hint = 'A positive amount gives credits; a negative one takes them.';
    end if;
    select m.new_balance into balance from oncepaid.move_credits(user_id, amount, 'adjust', key, reason) m;
end $$;

-- Closes the schema, whatever default privileges the database has. With no policy, row security denies every
-- role but the owner, so a stray grant on a table still shows nothing.
do $$
declare
    grantee text;
    private regclass;
begin
    for grantee in
        select 'public' union all select quote_ident(rolname) from pg_roles where rolname in ('anon', 'authenticated')
    loop
        execute format('revoke all on schema oncepaid from %s', grantee);
        execute format('revoke all on all tables in schema oncepaid from %s', grantee);
        execute format('revoke all on all sequences in schema oncepaid from %s', grantee);
        execute format('revoke all on all functions in schema oncepaid from %s', grantee);
    end loop;
    for private in select oid from pg_class where relnamespace = 'oncepaid'::regnamespace and relkind = 'r' loop
        execute format('alter table %s enable row level security', private);
    end loop;
end $$;
