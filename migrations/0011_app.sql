-- What the app reads of a user, and how it adds users and gifts.

-- Without the credits that have run out, even if no worker has written that yet. Apps plan this anew for most
-- reads, and a filter spares the planner its estimates.
create or replace view oncepaid.credit_balances as
select id as user_id,
       case when due_at <= now then (
           select balance - coalesce(sum(remaining) filter (where ends_at <= unix and expires_at is not null), 0)::bigint
           from oncepaid.lots where user_id = u.id and is_open) else balance end as balance,
       version
from oncepaid.users u, oncepaid.clock;

-- An allowance may outlast this time, until the next one is given.
create view oncepaid.expiring_credits as
select user_id, sum(remaining)::bigint as credits, to_timestamp(ends_at) as expires_at
from oncepaid.lots, oncepaid.clock
where is_open and remaining > 0 and ends_at is not null and (lots.expires_at is null or lots.expires_at > unix)
group by user_id, ends_at;

create view oncepaid.holds as
select user_id, key, held_until,
       (select -amount from oncepaid.ledger where user_id = s.user_id and kind = 'spend' and key = s.key) as amount
from oncepaid.settlements s where cost is null;

create view oncepaid.limits as
select id as user_id, name, (select max(value::bigint) from jsonb_object_keys(counts) value) as value
from oncepaid.users, jsonb_each(plan -> 'limits') as limits(name, counts);

create view oncepaid.subscriptions as
select id, user_id, customer_id, status, standing is not distinct from 'active' as has_access,
       coalesce(summary -> 'items', '[]') as items,
       (summary ->> 'current_period_end')::timestamptz as current_period_end,
       (summary ->> 'cancel_at')::timestamptz as cancel_at, (summary ->> 'trial_end')::timestamptz as trial_end,
       coalesce((summary -> 'version')::bigint, 0) as version
from oncepaid.subscription_records where adopted;

-- Makes a user known, and links the customer to them in place of any other user. A worker then gives the free plan.
create function oncepaid.add_user(user_id text, customer_id text default null) returns void
language plpgsql security definer set search_path = '' set enable_seqscan = off as $$
#variable_conflict use_column
declare
    who alias for $1;
    customer alias for $2;
begin
    perform oncepaid.require_user(who),
            oncepaid.require(customer is null or customer ~ '^cus_[\w-]{1,250}$', 'customer_id',
                             'customer_id is the ID of a Stripe customer, which starts with cus_');
    -- Customers before users, as workers lock them.
    if customer is not null and (select user_id from oncepaid.customers where id = customer) is distinct from who then
        insert into oncepaid.customers (id, user_id) values (customer, who)
        on conflict (id) do update set user_id = excluded.user_id, linked_at = excluded.linked_at;
        insert into oncepaid.jobs (lane, kind, subject, source, account, livemode)
        select 'payments', kind, id, 'follow_up', account, livemode from oncepaid.order_records
        where customer_id = customer and reason_code = 'no_user' and dismissed is null
        union all
        select 'payments', 'subscription', id, 'follow_up', account, livemode from oncepaid.subscription_records
        where customer_id = customer and reason_code = 'no_user';
    end if;
    perform oncepaid.know_user(who);
    -- Not in the clock's lane, which may have a million users ahead of this one.
    insert into oncepaid.jobs (lane, kind, subject, source)
    select 'events', 'user', 'user:' || id, 'buyer' from oncepaid.users
    where id = who and not plan ?| '{free, subscriptions}'
      and (select free_plan is not null from oncepaid.installation where only_row)
      and (select true from oncepaid.jobs where subject = 'user:' || who and lane = 'events' limit 1) is null;
end $$;

-- Gives a user a product without a payment, once for each key. A worker then makes the order whose ID this gives.
create function oncepaid.give(user_id text, product text, key text, until timestamptz default null, out order_id text)
language plpgsql security definer set search_path = '' set enable_seqscan = off as $$
declare
    names text[] := (select giftable from oncepaid.installation where only_row);
    present timestamptz := (select now from oncepaid.clock);
    earlier oncepaid.gifts;
begin
    perform oncepaid.require_user(user_id),
            oncepaid.require(length(key) between 1 and 255, 'key', 'a key has 1 to 255 characters');
    order_id := 'gift_' || left(encode(sha256(convert_to(json_build_array(user_id, key)::text, 'utf8')), 'hex'), 32);
    insert into oncepaid.gifts values (order_id, user_id, coalesce(product, ''), present, until, until) on conflict do nothing;
    if not found then
        select * into earlier from oncepaid.gifts where id = order_id;
        if (earlier.product, earlier.until) is distinct from (product, until) then
            raise exception 'this key was already used for another gift. Use a new key for each' using errcode = 'OPKEY';
        end if;
        return;
    end if;
    perform oncepaid.require(names is not null, 'product', 'no worker has started yet, so the catalog is not known'),
            oncepaid.require(product = any(names), 'product', format(
                'the catalog has no product of that name to give. It has: %s', array_to_string(names[:20], ', '))),
            oncepaid.require(until is null or until > present, 'until', 'until is in the past'),
            oncepaid.require(until is null or until <= present + interval '10 years', 'until',
                             'until is over 10 years away. Leave it out for a gift with no end');
    insert into oncepaid.jobs (lane, kind, subject, source) values ('events', 'gift', order_id, 'buyer');
end $$;

call oncepaid.close('{oncepaid.expiring_credits, oncepaid.holds, oncepaid.limits, oncepaid.subscriptions}',
                    '{oncepaid.add_user, oncepaid.give}');
