-- Whose an order is: other ways to pay, transfers, merges, revocations and erasure.

-- A database that had served under an earlier version left one-off invoices and PaymentIntents to the seller.
alter table oncepaid.installation add one_offs_since timestamptz;
update oncepaid.installation set one_offs_since = date_trunc('second', now());

alter table oncepaid.order_records
    -- An operator revoked it, whatever becomes of its payment.
    add withdrawn   boolean not null default false,
    add transferred boolean not null default false,
    -- Set once its buyer is erased: what stands in for a user ID that is an email address.
    add erased_as   text;
alter table oncepaid.subscription_records add erased_as text;

-- Finds a payment's order, and allows it one that is fulfilled.
drop index oncepaid.orders_by_payment_intent;
create unique index orders_by_payment_intent
    on oncepaid.order_records (payment_intent_id, (nullif(fulfilled_at is not null, false))) where payment_intent_id is not null;

alter table oncepaid.jobs add subscription_id text collate "C", add invoice_id text collate "C", add announce_to text;
drop index oncepaid.jobs_listable;
create index jobs_listable on oncepaid.jobs (lane, subject_created) with (deduplicate_items = off) where subject_created is not null;

-- Gives the jobs' IDs, in the order given.
create or replace function oncepaid.add_jobs(jobs jsonb) returns bigint[] language plpgsql set search_path = '' as $$
declare
    ids bigint[];
begin
    with added as (
        insert into oncepaid.jobs (lane, kind, subject, source, account, livemode, event_id, event_type, event_created,
                                   subject_created, subscription_id, invoice_id, user_override, announce_to, run_at)
        select lane, kind, subject, source, account, livemode, event_id, event_type, event_created, subject_created,
               subscription_id, invoice_id, user_override, announce_to, now() + make_interval(secs => delay_secs)
        from jsonb_to_recordset(jobs) as job(
            lane text, kind text, subject text, source text, account text, livemode boolean, event_id text,
            event_type text, event_created bigint, subject_created bigint, subscription_id text, invoice_id text,
            user_override text, announce_to text, delay_secs float8)
        returning id
    )
    select array(select id from added) into ids;
    return ids;
end $$;

-- A later payment that names one of these users is the other's.
create table oncepaid.merged_users (
    id      text collate "C" primary key,
    into_id text collate "C" not null
);
create index merged_users_by_heir on oncepaid.merged_users (into_id);

-- Keyed digests of erased buyers' addresses and IDs, so that what Stripe shows of their past is not stored again.
create table oncepaid.erasures (
    digest    bytea primary key,
    stand_in  text not null,
    erased_at timestamptz not null default now()
);

create function oncepaid.erasure_digest(name text) returns bytea language sql stable
return sha256((select secret from oncepaid.installation where only_row) || convert_to(lower(name), 'utf8'));

-- The stand-in, if a buyer with one of these names has been erased since the Unix time `made`.
create function oncepaid.erased_as(names text[], made bigint) returns text language plpgsql stable set search_path = '' as $$
begin
    return (select stand_in from oncepaid.erasures
            where digest = any(array(select oncepaid.erasure_digest(name) from unnest(names) name))
              and erased_at >= to_timestamp(made) limit 1);
end $$;

-- An erasure changes words and names in the ledger, and never an amount.
create or replace function oncepaid.refuse_ledger_change() returns trigger language plpgsql set search_path = '' as $$
begin
    if tg_op = 'UPDATE' and current_setting('oncepaid.erasing', true) = 'on' then
        return null;
    end if;
    raise exception 'the credit ledger is append-only' using hint = 'Correct a balance with oncepaid.adjust_credits.';
end $$;

call oncepaid.close('{oncepaid.merged_users, oncepaid.erasures}', '{oncepaid.erasure_digest, oncepaid.erased_as}');
