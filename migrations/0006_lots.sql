-- Every grant of credits becomes a lot. Programs of version 1 may still be running: from here on their writes fail.

-- All at once, and giving way each time that it would wait, so that no running program can deadlock the upgrade.
do $$
begin
    perform set_config('lock_timeout', '200ms', true);
    for attempt in 1..300 loop
        begin
            lock table oncepaid.claims, oncepaid.order_records, oncepaid.users, oncepaid.ledger, oncepaid.allowances;
            perform set_config('lock_timeout', '0', true);
            return;
        exception when lock_not_available then
            perform pg_sleep(0.2);
        end;
    end loop;
    raise exception 'another session has held a lock on oncepaid''s tables for two minutes. End it, and migrate again';
end $$;

-- So that an old worker cannot claim what it can no longer write.
alter table oncepaid.claims rename yields to may_be_taken_over;
drop function oncepaid.settle, oncepaid.save_wallets, oncepaid.save_orders, oncepaid.save_subscriptions;
drop view oncepaid.wallets;

-- Closes what a migration has added, whatever default privileges the database has. What the seller has granted on the
-- public views and functions stays.
create procedure oncepaid.close(relations regclass[], routines regproc[]) language plpgsql set search_path = '' as $$
declare
    everyone text := concat_ws(', ', 'public', (
        select string_agg(quote_ident(rolname), ', ') from pg_roles where rolname in ('anon', 'authenticated')));
    relation regclass;
    routine regproc;
begin
    foreach relation in array relations loop
        execute format('revoke all on %s from %s', relation, everyone);
        if (select relkind = 'r' from pg_class where oid = relation) then
            execute format('alter table %s enable row level security', relation);
        end if;
    end loop;
    foreach routine in array routines loop
        execute format('revoke all on routine %s from %s', routine::regprocedure, everyone);
    end loop;
end $$;

-- A user's remainders add up to their balance, or to nothing while that is negative.
create table oncepaid.lots (
    user_id         text collate "C" not null,
    number          integer not null,
    -- Null for an adjustment or a free month.
    order_id        text collate "C",
    subscription_id text collate "C",
    item_id         text,
    -- Only an allowance or a free month has a period. Times are Unix seconds.
    period_start    bigint,
    period_end      bigint,
    -- Set until its month has been given.
    starts_at       bigint,
    expires_at      bigint,
    ends_at         bigint generated always as (coalesce(period_end, expires_at)) stored,
    credits         bigint not null,
    -- What its month will give; negative for unused time.
    pending         bigint not null default 0,
    remaining       bigint not null,
    expired         bigint not null default 0,
    -- Taken back with its own order.
    withheld        bigint not null default 0,
    -- Gone to cover a debt, or the spent credits of another order that was taken back.
    lent            bigint not null default 0,
    ended           boolean not null default false check (not ended or remaining = 0),
    -- Whether credits can still leave it or return to it. A column, so that a spend need not touch the index.
    is_open         boolean not null generated always as (
                        not ended and (remaining > 0 or lent > 0 or period_end is not null or starts_at is not null)) stored,
    -- As one check, since each statement prepares each anew.
    check (least(remaining, expired, withheld, lent) >= 0),
    primary key (user_id, number)
) with (fillfactor = 90);
create index lots_in_spending_order on oncepaid.lots (user_id, ends_at, number) where is_open;

alter table oncepaid.users add lots_made integer not null default 0;

-- How much each lot gave or got, by its number. The check stops a call that began under version 1, which kept no lots.
alter table oncepaid.ledger add lots jsonb,
    add constraint moves_lots check (kind not in ('spend', 'adjust') or lots is not null) not valid;

alter table oncepaid.order_records
    -- How many of its terms' credits are taken back. Null means none if it has been fulfilled, and otherwise that
    -- its terms have not been applied.
    add credits_withheld bigint,
    -- The part of `amount_refunded` that credit notes gave back without a refund.
    add amount_credited bigint not null default 0;
update oncepaid.order_records set credits_withheld = (terms ->> 'credits')::bigint
where standing <> 'active' and fulfilled_at is not null;

-- Allowances keep their remainders, less any debt that they repaid. The rest of a balance belongs to its newest grants.
with repaid as (
    select a.*, least(a.remaining, greatest(0, -coalesce((
               select sum(earlier.amount) from oncepaid.ledger own, oncepaid.ledger earlier
               where a.active and a.remaining > 0 and own.order_id = a.order_id and own.kind = 'grant'
                 and earlier.user_id = a.user_id and earlier.id < own.id), 0))) as lent
    from oncepaid.allowances a where remaining > 0 or expired > 0
), allowances as (
    select user_id, order_id, subscription_id, item_id, period_start, period_end, remaining + expired as credits,
           case when active then greatest(0, least(remaining - lent, balance - ending_later)) else 0 end as remaining,
           case when active then expired else 0 end as expired,
           case when active then 0 else remaining + expired end as withheld, lent, expired > 0 as ended
    from (select *, coalesce(sum(remaining - lent) filter (where active) over later, 0) as ending_later from repaid
          window later as (partition by user_id order by period_end desc, order_id desc
                           rows between unbounded preceding and 1 preceding)) queued
    join oncepaid.users on id = user_id
), pools as (
    select id as user_id, balance - coalesce(allowed, 0) as pool from oncepaid.users
    left join (select user_id as id, sum(remaining) as allowed from allowances group by 1) held using (id)
    where balance > coalesce(allowed, 0)
), grants as (
    select l.id, l.user_id, l.order_id, o.subscription_id, l.amount - coalesce((
               select sum((allowance ->> 'credits')::bigint) from jsonb_array_elements(o.terms -> 'allowances') allowance), 0)
               as credits
    from oncepaid.ledger l left join oncepaid.order_records o on o.id = l.order_id
    where l.kind = 'adjust' and l.amount > 0 or l.kind = 'grant' and o.standing = 'active'
    union all
    -- Takes whatever no grant accounts for.
    select 0, user_id, null, null, pool from pools
), lasting as (
    select *, least(credits, pool + credits - sum(credits) over (partition by user_id order by id desc)) as remaining
    from grants join pools using (user_id)
), lots as (
    select id as age, user_id, order_id, subscription_id, null as item_id, null::bigint as period_start,
           null::bigint as period_end, credits, remaining, 0 as expired, 0 as withheld, 0 as lent, false as ended
    from lasting where remaining > 0
    union all
    select null, * from allowances
)
insert into oncepaid.lots (number, user_id, order_id, subscription_id, item_id, period_start, period_end, credits,
                           remaining, expired, withheld, lent, ended)
select row_number() over (partition by user_id order by age, period_end, order_id), user_id, order_id,
       subscription_id, item_id, period_start, period_end, credits, remaining, expired, withheld, lent, ended
from lots;

update oncepaid.users set lots_made = made
from (select user_id, max(number) as made from oncepaid.lots group by 1) counted where id = user_id;

call oncepaid.close('{oncepaid.lots}', '{oncepaid.close}');
