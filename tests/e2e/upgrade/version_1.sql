-- PostgreSQL database dump
-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA oncepaid;
CREATE FUNCTION oncepaid.add_jobs(jobs jsonb) RETURNS bigint[]
    LANGUAGE plpgsql
    SET search_path TO ''
    AS $$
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
CREATE FUNCTION oncepaid.adjust_credits(user_id text, amount bigint, key text, reason text, OUT balance bigint) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO ''
    AS $$
begin
    if amount is null or amount = 0 then
        raise exception 'the amount must not be zero'
            using errcode = 'invalid_parameter_value', hint = 'A positive amount gives credits; a negative one takes them.';
    end if;
    select m.new_balance into balance from oncepaid.move_credits(user_id, amount, 'adjust', key, reason) m;
end $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE oncepaid.jobs (
    id bigint NOT NULL,
    lane text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    subject text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL,
    account text,
    livemode boolean,
    event_id text COLLATE pg_catalog."C",
    event_type text,
    event_created bigint,
    subject_created bigint,
    user_override text,
    run_at timestamp with time zone DEFAULT now(),
    failures integer DEFAULT 0 NOT NULL,
    failing_since timestamp with time zone,
    reason_code text,
    reason text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT jobs_check CHECK (((run_at IS NOT NULL) OR (reason_code IS NOT NULL)))
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', vacuum_truncate='false');
CREATE FUNCTION oncepaid.is_failing(j oncepaid.jobs) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (((j).run_at IS NOT NULL) AND (((j).failures > 0) OR (NOT ((j).reason_code IS DISTINCT FROM 'stripe_key_refused'::text))));
CREATE FUNCTION oncepaid.is_invoice(id text, invoice_id text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((NOT (id IS DISTINCT FROM invoice_id)) OR starts_with(id, 'in_'::text));
CREATE FUNCTION oncepaid.move_credits(who text, change bigint, entry_kind text, entry_key text, why text, OUT moved boolean, OUT new_balance bigint) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO ''
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE TABLE oncepaid.order_records (
    id text NOT NULL COLLATE pg_catalog."C",
    session_alias text COLLATE pg_catalog."C",
    invoice_id text COLLATE pg_catalog."C",
    payment_intent_id text COLLATE pg_catalog."C",
    charge_id text COLLATE pg_catalog."C",
    customer_id text COLLATE pg_catalog."C",
    subscription_id text COLLATE pg_catalog."C",
    account text,
    livemode boolean,
    user_id text COLLATE pg_catalog."C",
    email text,
    status text NOT NULL,
    reason_code text,
    reason text,
    held_under text,
    standing text,
    terms jsonb,
    imported boolean DEFAULT false NOT NULL,
    approved boolean DEFAULT false NOT NULL,
    refund_staged boolean DEFAULT false NOT NULL,
    dismissed text,
    revision integer DEFAULT 0 NOT NULL,
    writes integer DEFAULT 1 NOT NULL,
    currency text,
    amount_total bigint,
    amount_refunded bigint DEFAULT 0 NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    items jsonb DEFAULT '[]'::jsonb NOT NULL,
    paid_at timestamp with time zone,
    fulfilled_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT order_records_check CHECK (((status <> 'fulfilled'::text) OR ((standing = 'active'::text) AND (terms IS NOT NULL) AND (fulfilled_at IS NOT NULL)))),
    CONSTRAINT order_records_standing_check CHECK ((standing = ANY (ARRAY['active'::text, 'suspended'::text, 'revoked'::text]))),
    CONSTRAINT order_records_status_check CHECK ((status = ANY (ARRAY['fulfilled'::text, 'awaiting_payment'::text, 'payment_failed'::text, 'expired'::text, 'skipped'::text, 'held'::text, 'revoked'::text, 'suspended'::text, 'rejected'::text, 'imported'::text])))
);
CREATE FUNCTION oncepaid.needs_attention(o oncepaid.order_records) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (((o).status = ANY (ARRAY['held'::text, 'rejected'::text])) AND ((o).dismissed IS NULL) AND (NOT (o).refund_staged));
CREATE FUNCTION oncepaid.refuse_ledger_change() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO ''
    AS $$
begin
    raise exception 'the credit ledger is append-only' using hint = 'Correct a balance with oncepaid.adjust_credits.';
end $$;
CREATE FUNCTION oncepaid.save_orders(orders jsonb, twins text[]) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO ''
    AS $$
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
CREATE FUNCTION oncepaid.save_subscriptions(subscriptions jsonb) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO ''
    AS $$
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
CREATE FUNCTION oncepaid.save_wallets(versions_read jsonb, wallets jsonb, entries jsonb, access jsonb, allowances jsonb) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO ''
    AS $$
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
CREATE FUNCTION oncepaid.settle(holder bigint, subjects text[], done_jobs bigint[], versions_read jsonb, wallets jsonb, entries jsonb, access jsonb, allowances jsonb, orders jsonb, twins text[], subscriptions jsonb, links jsonb, lookup_keys jsonb, licenses jsonb, effects jsonb, jobs jsonb, OUT stale text, OUT still_held text[], OUT job_ids bigint[]) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO ''
    AS $$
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
CREATE FUNCTION oncepaid.spend_credits(user_id text, amount bigint, key text, OUT spent boolean, OUT balance bigint) RETURNS record
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO ''
    AS $$
begin
    if amount is null or amount <= 0 then
        raise exception 'the amount to spend must be positive'
            using errcode = 'invalid_parameter_value', hint = 'Give credits with oncepaid.adjust_credits.';
    end if;
    select m.moved, m.new_balance into spent, balance from oncepaid.move_credits(user_id, -amount, 'spend', key, null) m;
end $$;
CREATE TABLE oncepaid.access_grants (
    user_id text NOT NULL COLLATE pg_catalog."C",
    entitlement text NOT NULL COLLATE pg_catalog."C",
    source_id text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE oncepaid.allowances (
    order_id text NOT NULL COLLATE pg_catalog."C",
    period_end bigint NOT NULL,
    period_start bigint NOT NULL,
    item_id text,
    subscription_id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    remaining bigint NOT NULL,
    expired bigint DEFAULT 0 NOT NULL,
    active boolean NOT NULL,
    CONSTRAINT allowances_remaining_check CHECK ((remaining >= 0))
);
CREATE TABLE oncepaid.attempts (
    job_id bigint NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL,
    account text,
    event_id text COLLATE pg_catalog."C",
    outcome text NOT NULL,
    detail text,
    at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT attempts_outcome_check CHECK ((outcome = ANY (ARRAY['done'::text, 'retry'::text, 'held'::text, 'dismissed'::text])))
);
CREATE TABLE oncepaid.budgets (
    name text NOT NULL,
    next_at timestamp with time zone NOT NULL
);
CREATE TABLE oncepaid.claims (
    subject text NOT NULL COLLATE pg_catalog."C",
    token bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    yields boolean DEFAULT false NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', vacuum_truncate='false');
CREATE TABLE oncepaid.users (
    id text NOT NULL COLLATE pg_catalog."C",
    balance bigint DEFAULT 0 NOT NULL,
    version bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='80');
CREATE VIEW oncepaid.credit_balances AS
 SELECT users.id AS user_id,
    users.balance,
    users.version
   FROM oncepaid.users;
CREATE TABLE oncepaid.ledger (
    id bigint NOT NULL,
    user_id text NOT NULL COLLATE pg_catalog."C",
    order_id text COLLATE pg_catalog."C",
    amount bigint NOT NULL,
    kind text NOT NULL,
    key text COLLATE pg_catalog."C",
    reason text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT ledger_key_check CHECK ((octet_length(key) <= 1024)),
    CONSTRAINT ledger_kind_check CHECK ((kind = ANY (ARRAY['grant'::text, 'take_back'::text, 'restore'::text, 'expire'::text, 'spend'::text, 'adjust'::text])))
);
CREATE VIEW oncepaid.credit_entries AS
 SELECT ledger.id,
    ledger.user_id,
    ledger.order_id,
    ledger.amount,
    ledger.kind,
    ledger.key,
    ledger.reason,
    ledger.created_at
   FROM oncepaid.ledger;
CREATE TABLE oncepaid.customers (
    id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE oncepaid.effect_answers (
    effect_id bigint NOT NULL,
    accepted boolean NOT NULL,
    status integer,
    detail text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE oncepaid.effects (
    id bigint NOT NULL,
    hook text NOT NULL COLLATE pg_catalog."C",
    stream text NOT NULL COLLATE pg_catalog."C",
    transport text NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    order_id text COLLATE pg_catalog."C",
    payload text NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    generation integer DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    delivered_at timestamp with time zone,
    CONSTRAINT effects_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'delivered'::text, 'dismissed'::text]))),
    CONSTRAINT effects_transport_check CHECK ((transport = ANY (ARRAY['http'::text, 'email'::text, 'stripe'::text])))
);
ALTER TABLE oncepaid.effects ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME oncepaid.effects_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW oncepaid.entitlements AS
 SELECT DISTINCT access_grants.user_id,
    access_grants.entitlement
   FROM oncepaid.access_grants;
CREATE TABLE oncepaid.event_bundles (
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    event_ids text[] NOT NULL COLLATE pg_catalog."C",
    lengths integer[] NOT NULL,
    bodies bytea NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY oncepaid.event_bundles ALTER COLUMN bodies SET STORAGE EXTERNAL;
CREATE TABLE oncepaid.event_log (
    id text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    received_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE oncepaid.event_notices (
    key text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE oncepaid.event_repeats (
    event_id text NOT NULL COLLATE pg_catalog."C",
    received_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE VIEW oncepaid.events AS
 SELECT event_log.id,
    event_log.type,
    event_log.received_at
   FROM oncepaid.event_log;
CREATE TABLE oncepaid.installation (
    only_row boolean DEFAULT true NOT NULL,
    cutover timestamp with time zone NOT NULL,
    secret bytea NOT NULL,
    installed_at timestamp with time zone DEFAULT now() NOT NULL,
    config_digest text,
    reconciled_up_to timestamp with time zone,
    reconciled_at timestamp with time zone,
    reconcile_reads bigint DEFAULT 0 NOT NULL,
    reconciled_thoroughly_at timestamp with time zone,
    CONSTRAINT installation_only_row_check CHECK (only_row)
);
ALTER TABLE oncepaid.jobs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME oncepaid.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW oncepaid.kept_events WITH (security_invoker='true') AS
 SELECT e.id,
    e.type,
    b.received_at
   FROM oncepaid.event_bundles b,
    LATERAL ( SELECT event_log.id,
            event_log.type
           FROM oncepaid.event_log
          WHERE ((event_log.id = ANY (b.event_ids)) AND (event_log.received_at = b.received_at))
         OFFSET 0) e;
ALTER TABLE oncepaid.ledger ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME oncepaid.ledger_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE oncepaid.license_keys (
    key text NOT NULL COLLATE pg_catalog."C",
    source_id text NOT NULL COLLATE pg_catalog."C",
    order_id text COLLATE pg_catalog."C",
    user_id text COLLATE pg_catalog."C",
    status text NOT NULL,
    entitlements text[] NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT license_keys_status_check CHECK ((status = ANY (ARRAY['active'::text, 'suspended'::text, 'revoked'::text])))
);
CREATE VIEW oncepaid.licenses AS
 SELECT license_keys.key,
    license_keys.order_id,
    license_keys.user_id,
    license_keys.status,
    license_keys.entitlements,
    license_keys.created_at
   FROM oncepaid.license_keys;
CREATE TABLE oncepaid.lookup_keys (
    price_id text NOT NULL COLLATE pg_catalog."C",
    lookup_key text NOT NULL
);
CREATE TABLE oncepaid.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE oncepaid.operator_actions (
    id bigint NOT NULL,
    operator text NOT NULL,
    action text NOT NULL,
    target text COLLATE pg_catalog."C",
    note text,
    detail jsonb DEFAULT '{}'::jsonb NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE oncepaid.operator_actions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME oncepaid.operator_actions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW oncepaid.orders AS
 SELECT order_records.id,
    order_records.user_id,
    order_records.status,
    order_records.reason_code,
    order_records.reason,
    order_records.email,
    order_records.currency,
    order_records.amount_total,
    order_records.amount_refunded,
    order_records.customer_id,
    order_records.subscription_id,
    order_records.livemode,
    order_records.metadata,
    order_records.items,
    order_records.paid_at,
    order_records.fulfilled_at,
    order_records.created_at
   FROM oncepaid.order_records;
CREATE TABLE oncepaid.subscriptions (
    id text NOT NULL COLLATE pg_catalog."C",
    account text,
    customer_id text COLLATE pg_catalog."C",
    user_id text COLLATE pg_catalog."C",
    status text,
    first_order_id text COLLATE pg_catalog."C",
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    adopted boolean DEFAULT false NOT NULL,
    trial_granted boolean DEFAULT false NOT NULL,
    access jsonb DEFAULT '{}'::jsonb NOT NULL,
    standing text,
    reason_code text,
    reason text,
    held_under text,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT subscriptions_standing_check CHECK ((standing = ANY (ARRAY['active'::text, 'suspended'::text, 'revoked'::text])))
);
CREATE VIEW oncepaid.wallets WITH (security_invoker='true') AS
 SELECT u.id,
    u.balance,
    u.version,
    u.version AS version_read,
    ( SELECT COALESCE(json_object_agg(counted.entitlement, counted.sources), '{}'::json) AS "coalesce"
           FROM ( SELECT access_grants.entitlement,
                    count(*) AS sources
                   FROM oncepaid.access_grants
                  WHERE (access_grants.user_id = u.id)
                  GROUP BY access_grants.entitlement) counted) AS access,
    ARRAY( SELECT a.*::oncepaid.allowances AS a
           FROM oncepaid.allowances a
          WHERE ((a.user_id = u.id) AND (a.remaining > 0))
          ORDER BY a.period_end, a.order_id) AS allowances
   FROM oncepaid.users u;
CREATE TABLE oncepaid.workers (
    id bigint NOT NULL,
    name text NOT NULL,
    version text NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
-- Data for Name: access_grants; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.access_grants VALUES ('ann', 'pro', 'sub_9e3779b10000000000000000');
INSERT INTO oncepaid.access_grants VALUES ('ed', 'pro', 'sub_3c6ef3620000000000000000');
INSERT INTO oncepaid.access_grants VALUES ('fay', 'pro', 'sub_daa66d130000000000000000');
INSERT INTO oncepaid.access_grants VALUES ('ivy', 'pro', 'sub_78dde6c40000000000000000');
INSERT INTO oncepaid.access_grants VALUES ('bob', 'pro', 'sub_171560750000000000000000');
-- Data for Name: allowances; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.allowances VALUES ('cs_test_538453d70000000000000000', 3788121600, 3786912000, 'si_3c6ef3620000000000000000x0', 'sub_3c6ef3620000000000000000', 'ed', 10, 0, true);
INSERT INTO oncepaid.allowances VALUES ('cs_test_8ff347390000000000000000', 3789590400, 3786912000, 'si_78dde6c40000000000000000x0', 'sub_78dde6c40000000000000000', 'ivy', 100, 0, true);
INSERT INTO oncepaid.allowances VALUES ('cs_test_3c6ef3620000000000000000', 3789590400, 3786912000, 'si_9e3779b10000000000000000x0', 'sub_9e3779b10000000000000000', 'ann', 0, 70, true);
INSERT INTO oncepaid.allowances VALUES ('cs_test_f1bbcd880000000000000000', 3789590400, 3786912000, 'si_daa66d130000000000000000x0', 'sub_daa66d130000000000000000', 'fay', 0, 100, true);
INSERT INTO oncepaid.allowances VALUES ('in_171560750000000000000000', 3792009600, 3789590400, 'si_9e3779b10000000000000000x0', 'sub_9e3779b10000000000000000', 'ann', 60, 0, true);
INSERT INTO oncepaid.allowances VALUES ('cs_test_2e2ac0ea0000000000000000', 3789590400, 3786912000, 'si_171560750000000000000000x0', 'sub_171560750000000000000000', 'bob', 100, 0, true);
-- Data for Name: attempts; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.attempts VALUES (1, 'session', 'cs_test_9e3779b10000000000000000', 'webhook', NULL, 'evt_9e3779b10000000000000000', 'done', NULL, '2027-01-05 19:32:35.640787+00');
INSERT INTO oncepaid.attempts VALUES (5, 'session', 'cs_test_daa66d130000000000000000', 'webhook', NULL, 'evt_171560750000000000000000', 'done', NULL, '2027-01-05 19:32:35.684284+00');
INSERT INTO oncepaid.attempts VALUES (6, 'session', 'cs_test_78dde6c40000000000000000', 'webhook', NULL, 'evt_b54cda260000000000000000', 'done', NULL, '2027-01-05 19:32:35.684284+00');
INSERT INTO oncepaid.attempts VALUES (7, 'session', 'cs_test_171560750000000000000000', 'webhook', NULL, 'evt_538453d70000000000000000', 'done', NULL, '2027-01-05 19:32:35.705751+00');
INSERT INTO oncepaid.attempts VALUES (2, 'subscription', 'sub_9e3779b10000000000000000', 'webhook', NULL, 'evt_3c6ef3620000000000000000', 'done', NULL, '2027-01-05 19:32:35.712866+00');
INSERT INTO oncepaid.attempts VALUES (10, 'subscription', 'sub_3c6ef3620000000000000000', 'webhook', NULL, 'evt_8ff347390000000000000000', 'done', NULL, '2027-01-05 19:32:35.789032+00');
INSERT INTO oncepaid.attempts VALUES (9, 'session', 'cs_test_b54cda260000000000000000', 'webhook', NULL, 'evt_f1bbcd880000000000000000', 'done', NULL, '2027-01-05 19:32:35.799903+00');
INSERT INTO oncepaid.attempts VALUES (8, 'stream', 'app/cs_test_9e3779b10000000000000000', 'follow_up', NULL, NULL, 'done', NULL, '2027-01-05 19:32:35.814136+00');
INSERT INTO oncepaid.attempts VALUES (13, 'stream', 'app/cs_test_78dde6c40000000000000000', 'follow_up', NULL, NULL, 'done', NULL, '2027-01-05 19:32:35.816069+00');
INSERT INTO oncepaid.attempts VALUES (14, 'stream', 'app/cs_test_daa66d130000000000000000', 'follow_up', NULL, NULL, 'done', NULL, '2027-01-05 19:32:35.816069+00');
INSERT INTO oncepaid.attempts VALUES (18, 'stream', 'app/cs_test_171560750000000000000000', 'follow_up', NULL, NULL, 'done', NULL, '2027-01-05 19:32:35.816184+00');
INSERT INTO oncepaid.attempts VALUES (15, 'subscription', 'sub_daa66d130000000000000000', 'webhook', NULL, 'evt_6a99b44c0000000000000000', 'done', NULL, '2027-01-05 19:32:35.820532+00');
INSERT INTO oncepaid.attempts VALUES (19, 'subscription', 'sub_78dde6c40000000000000000', 'webhook', NULL, 'evt_4540215f0000000000000000', 'done', NULL, '2027-01-05 19:32:35.820532+00');
INSERT INTO oncepaid.attempts VALUES (11, 'session', 'cs_test_538453d70000000000000000', 'webhook', NULL, 'evt_2e2ac0ea0000000000000000', 'done', NULL, '2027-01-05 19:32:35.830593+00');
INSERT INTO oncepaid.attempts VALUES (12, 'session', 'cs_test_538453d70000000000000000', 'webhook', NULL, 'evt_cc623a9b0000000000000000', 'done', NULL, '2027-01-05 19:32:35.830593+00');
INSERT INTO oncepaid.attempts VALUES (3, 'session', 'cs_test_3c6ef3620000000000000000', 'webhook', NULL, 'evt_daa66d130000000000000000', 'done', NULL, '2027-01-05 19:32:35.842521+00');
INSERT INTO oncepaid.attempts VALUES (4, 'session', 'cs_test_3c6ef3620000000000000000', 'webhook', NULL, 'evt_78dde6c40000000000000000', 'done', NULL, '2027-01-05 19:32:35.842521+00');
INSERT INTO oncepaid.attempts VALUES (22, 'stream', 'app/cs_test_538453d70000000000000000', 'follow_up', NULL, NULL, 'done', NULL, '2027-01-05 19:32:35.856212+00');
INSERT INTO oncepaid.attempts VALUES (20, 'session', 'cs_test_8ff347390000000000000000', 'webhook', NULL, 'evt_e3779b100000000000000000', 'done', NULL, '2027-01-05 19:32:35.858125+00');
INSERT INTO oncepaid.attempts VALUES (21, 'session', 'cs_test_8ff347390000000000000000', 'webhook', NULL, 'evt_81af14c10000000000000000', 'done', NULL, '2027-01-05 19:32:35.858125+00');
INSERT INTO oncepaid.attempts VALUES (16, 'session', 'cs_test_f1bbcd880000000000000000', 'webhook', NULL, 'evt_08d12dfd0000000000000000', 'done', NULL, '2027-01-05 19:32:35.865456+00');
INSERT INTO oncepaid.attempts VALUES (17, 'session', 'cs_test_f1bbcd880000000000000000', 'webhook', NULL, 'evt_a708a7ae0000000000000000', 'done', NULL, '2027-01-05 19:32:35.865456+00');
INSERT INTO oncepaid.attempts VALUES (23, 'stream', 'app/cs_test_3c6ef3620000000000000000', 'follow_up', NULL, NULL, 'done', NULL, '2027-01-05 19:32:35.878655+00');
INSERT INTO oncepaid.attempts VALUES (24, 'stream', 'app/cs_test_8ff347390000000000000000', 'follow_up', NULL, NULL, 'done', NULL, '2027-01-05 19:32:35.879571+00');
INSERT INTO oncepaid.attempts VALUES (25, 'stream', 'app/cs_test_f1bbcd880000000000000000', 'follow_up', NULL, NULL, 'done', NULL, '2027-01-05 19:32:35.880363+00');
INSERT INTO oncepaid.attempts VALUES (30, 'event', 'evt_98c475360000000000000000', 'webhook', NULL, 'evt_98c475360000000000000000', 'done', NULL, '2027-01-05 19:32:35.953958+00');
INSERT INTO oncepaid.attempts VALUES (26, 'invoice', 'in_171560750000000000000000', 'webhook', NULL, 'evt_1fe68e720000000000000000', 'done', NULL, '2027-01-05 19:32:35.970762+00');
INSERT INTO oncepaid.attempts VALUES (31, 'subscription', 'sub_daa66d130000000000000000', 'webhook', NULL, 'evt_36fbeee70000000000000000', 'done', NULL, '2027-01-05 19:32:35.983374+00');
INSERT INTO oncepaid.attempts VALUES (28, 'session', 'cs_test_daa66d130000000000000000', 'reversal', NULL, 'evt_5c5581d40000000000000000', 'done', NULL, '2027-01-05 19:32:35.995333+00');
INSERT INTO oncepaid.attempts VALUES (29, 'session', 'cs_test_daa66d130000000000000000', 'reversal', NULL, 'evt_fa8cfb850000000000000000', 'done', NULL, '2027-01-05 19:32:35.995333+00');
INSERT INTO oncepaid.attempts VALUES (32, 'session', 'cs_test_171560750000000000000000', 'reversal', NULL, 'evt_d53368980000000000000000', 'done', NULL, '2027-01-05 19:32:36.004439+00');
INSERT INTO oncepaid.attempts VALUES (33, 'stream', 'app/in_171560750000000000000000', 'follow_up', NULL, NULL, 'done', NULL, '2027-01-05 19:32:36.006796+00');
INSERT INTO oncepaid.attempts VALUES (34, 'stream', 'app/cs_test_daa66d130000000000000000', 'follow_up', NULL, NULL, 'done', NULL, '2027-01-05 19:32:36.017218+00');
INSERT INTO oncepaid.attempts VALUES (27, 'subscription', 'sub_9e3779b10000000000000000', 'webhook', NULL, 'evt_be1e08230000000000000000', 'done', NULL, '2027-01-05 19:32:36.185481+00');
INSERT INTO oncepaid.attempts VALUES (35, 'subscription', 'sub_171560750000000000000000', 'webhook', NULL, 'evt_736ae2490000000000000000', 'done', NULL, '2027-01-05 19:32:36.256719+00');
INSERT INTO oncepaid.attempts VALUES (37, 'session', 'cs_test_2e2ac0ea0000000000000000', 'webhook', NULL, 'evt_afd9d5ab0000000000000000', 'done', NULL, '2027-01-05 19:32:36.272768+00');
INSERT INTO oncepaid.attempts VALUES (38, 'stream', 'app/cs_test_2e2ac0ea0000000000000000', 'follow_up', NULL, NULL, 'done', NULL, '2027-01-05 19:32:36.28235+00');
INSERT INTO oncepaid.attempts VALUES (36, 'session', 'cs_test_2e2ac0ea0000000000000000', 'webhook', NULL, 'evt_11a25bfa0000000000000000', 'done', NULL, '2027-01-05 19:32:36.397856+00');
INSERT INTO oncepaid.attempts VALUES (39, 'session', 'cs_test_78dde6c40000000000000000', 'reversal', NULL, 'evt_4e114f5c0000000000000000', 'done', NULL, '2027-01-05 19:32:36.453855+00');
INSERT INTO oncepaid.attempts VALUES (41, 'stream', 'app/cs_test_78dde6c40000000000000000', 'follow_up', NULL, NULL, 'retry', 'The receiver answered 503 Service Unavailable. `oncepaid show` has the start of its answer.', '2027-01-05 19:32:36.46257+00');
INSERT INTO oncepaid.attempts VALUES (40, 'session', 'cs_test_78dde6c40000000000000000', 'reversal', NULL, 'evt_ec48c90d0000000000000000', 'done', NULL, '2027-01-05 19:32:36.591698+00');
-- Data for Name: budgets; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.budgets VALUES ('stripe', '2027-01-05 19:32:36.590102+00');
-- Data for Name: claims; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.claims VALUES ('chore:prune', -4751523096363766008, '2027-01-05 20:32:35.575272+00', false);
-- Data for Name: customers; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.customers VALUES ('cus_9e3779b10000000000000000', 'ann');
INSERT INTO oncepaid.customers VALUES ('cus_3c6ef3620000000000000000', 'ed');
INSERT INTO oncepaid.customers VALUES ('cus_78dde6c40000000000000000', 'ivy');
INSERT INTO oncepaid.customers VALUES ('cus_daa66d130000000000000000', 'fay');
INSERT INTO oncepaid.customers VALUES ('cus_171560750000000000000000', 'bob');
-- Data for Name: effect_answers; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.effect_answers VALUES (1, true, 200, '', '2027-01-05 19:32:35.807821+00');
INSERT INTO oncepaid.effect_answers VALUES (2, true, 200, '', '2027-01-05 19:32:35.813009+00');
INSERT INTO oncepaid.effect_answers VALUES (3, true, 200, '', '2027-01-05 19:32:35.813009+00');
INSERT INTO oncepaid.effect_answers VALUES (4, true, 200, '', '2027-01-05 19:32:35.813009+00');
INSERT INTO oncepaid.effect_answers VALUES (5, true, 200, '', '2027-01-05 19:32:35.852463+00');
INSERT INTO oncepaid.effect_answers VALUES (6, true, 200, '', '2027-01-05 19:32:35.875332+00');
INSERT INTO oncepaid.effect_answers VALUES (7, true, 200, '', '2027-01-05 19:32:35.878218+00');
INSERT INTO oncepaid.effect_answers VALUES (8, true, 200, '', '2027-01-05 19:32:35.878218+00');
INSERT INTO oncepaid.effect_answers VALUES (9, true, 200, '', '2027-01-05 19:32:36.002761+00');
INSERT INTO oncepaid.effect_answers VALUES (10, true, 200, '', '2027-01-05 19:32:36.015359+00');
INSERT INTO oncepaid.effect_answers VALUES (11, true, 200, '', '2027-01-05 19:32:36.280766+00');
INSERT INTO oncepaid.effect_answers VALUES (12, false, 503, '', '2027-01-05 19:32:36.461553+00');
-- Data for Name: effects; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (1, 'app', 'app/cs_test_9e3779b10000000000000000', 'http', 'msg_bae975912b002c55eabf597a2c4fa656', 'order.fulfilled', 'cs_test_9e3779b10000000000000000', '{"id":"msg_bae975912b002c55eabf597a2c4fa656","type":"order.fulfilled","timestamp":"2027-01-05T19:32:35Z","data":{"id":"cs_test_9e3779b10000000000000000","revision":1,"status":"fulfilled","reason_code":null,"user_id":"ann","email":null,"customer_id":null,"subscription_id":null,"livemode":false,"currency":"usd","amount_total":1000,"amount_refunded":0,"metadata":{"user_id":"ann"},"items":[{"price_id":"price_pack","product_id":"prod_pack","lookup_key":null,"description":"pack","quantity":1,"amount_total":1000,"metadata":{}}],"credits_granted":100,"entitlements":[],"licenses":[],"user":{"id":"ann","version":1,"entitlements":[]}}}', 'delivered', 0, '2027-01-05 19:32:35.640787+00', '2027-01-05 19:32:35.807821+00');
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (2, 'app', 'app/cs_test_78dde6c40000000000000000', 'http', 'msg_30599ec09178cd85196e315a3bace8a4', 'order.fulfilled', 'cs_test_78dde6c40000000000000000', '{"id":"msg_30599ec09178cd85196e315a3bace8a4","type":"order.fulfilled","timestamp":"2027-01-05T19:32:35Z","data":{"id":"cs_test_78dde6c40000000000000000","revision":1,"status":"fulfilled","reason_code":null,"user_id":"gus","email":null,"customer_id":null,"subscription_id":null,"livemode":false,"currency":"usd","amount_total":1000,"amount_refunded":0,"metadata":{"user_id":"gus"},"items":[{"price_id":"price_pack","product_id":"prod_pack","lookup_key":null,"description":"pack","quantity":1,"amount_total":1000,"metadata":{}}],"credits_granted":100,"entitlements":[],"licenses":[],"user":{"id":"gus","version":1,"entitlements":[]}}}', 'delivered', 0, '2027-01-05 19:32:35.684284+00', '2027-01-05 19:32:35.813009+00');
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (3, 'app', 'app/cs_test_daa66d130000000000000000', 'http', 'msg_206fecab15a67a5dd5ebfc537935f4d3', 'order.fulfilled', 'cs_test_daa66d130000000000000000', '{"id":"msg_206fecab15a67a5dd5ebfc537935f4d3","type":"order.fulfilled","timestamp":"2027-01-05T19:32:35Z","data":{"id":"cs_test_daa66d130000000000000000","revision":1,"status":"fulfilled","reason_code":null,"user_id":"bob","email":null,"customer_id":null,"subscription_id":null,"livemode":false,"currency":"usd","amount_total":1000,"amount_refunded":0,"metadata":{"user_id":"bob"},"items":[{"price_id":"price_pack","product_id":"prod_pack","lookup_key":null,"description":"pack","quantity":1,"amount_total":1000,"metadata":{}}],"credits_granted":100,"entitlements":[],"licenses":[],"user":{"id":"bob","version":1,"entitlements":[]}}}', 'delivered', 0, '2027-01-05 19:32:35.684284+00', '2027-01-05 19:32:35.813009+00');
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (4, 'app', 'app/cs_test_171560750000000000000000', 'http', 'msg_66d4c98d330aea89bd29823dfe683a8b', 'order.fulfilled', 'cs_test_171560750000000000000000', '{"id":"msg_66d4c98d330aea89bd29823dfe683a8b","type":"order.fulfilled","timestamp":"2027-01-05T19:32:35Z","data":{"id":"cs_test_171560750000000000000000","revision":1,"status":"fulfilled","reason_code":null,"user_id":"cy","email":null,"customer_id":null,"subscription_id":null,"livemode":false,"currency":"usd","amount_total":1000,"amount_refunded":0,"metadata":{"user_id":"cy"},"items":[{"price_id":"price_lifetime","product_id":"prod_lifetime","lookup_key":null,"description":"lifetime","quantity":1,"amount_total":1000,"metadata":{}}],"credits_granted":0,"entitlements":["lifetime"],"licenses":[{"key":"LIFE-MNB11-2YW4J-DHRXZ-MQANA","status":"active"}],"user":{"id":"cy","version":1,"entitlements":["lifetime"]}}}', 'delivered', 0, '2027-01-05 19:32:35.705751+00', '2027-01-05 19:32:35.813009+00');
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (5, 'app', 'app/cs_test_538453d70000000000000000', 'http', 'msg_eb9139086d7f06357e175475e0e22e67', 'order.fulfilled', 'cs_test_538453d70000000000000000', '{"id":"msg_eb9139086d7f06357e175475e0e22e67","type":"order.fulfilled","timestamp":"2027-01-05T19:32:35Z","data":{"id":"cs_test_538453d70000000000000000","revision":1,"status":"fulfilled","reason_code":null,"user_id":"ed","email":null,"customer_id":"cus_3c6ef3620000000000000000","subscription_id":"sub_3c6ef3620000000000000000","livemode":false,"currency":"usd","amount_total":0,"amount_refunded":0,"metadata":{"user_id":"ed"},"items":[{"price_id":"price_plan","product_id":"prod_plan","lookup_key":null,"description":"plan","quantity":1,"amount_total":0,"metadata":{}}],"credits_granted":10,"entitlements":["pro"],"licenses":[{"key":"PRO-T01MN-51PD6-EF7Q0-F5QET","status":"active"}],"user":{"id":"ed","version":2,"entitlements":["pro"]}}}', 'delivered', 0, '2027-01-05 19:32:35.830593+00', '2027-01-05 19:32:35.852463+00');
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (6, 'app', 'app/cs_test_3c6ef3620000000000000000', 'http', 'msg_1db5bc4c0e805630f0b212b134f7a9aa', 'order.fulfilled', 'cs_test_3c6ef3620000000000000000', '{"id":"msg_1db5bc4c0e805630f0b212b134f7a9aa","type":"order.fulfilled","timestamp":"2027-01-05T19:32:35Z","data":{"id":"cs_test_3c6ef3620000000000000000","revision":1,"status":"fulfilled","reason_code":null,"user_id":"ann","email":null,"customer_id":"cus_9e3779b10000000000000000","subscription_id":"sub_9e3779b10000000000000000","livemode":false,"currency":"usd","amount_total":1000,"amount_refunded":0,"metadata":{"user_id":"ann"},"items":[{"price_id":"price_plan","product_id":"prod_plan","lookup_key":null,"description":"plan","quantity":1,"amount_total":1000,"metadata":{}}],"credits_granted":100,"entitlements":["pro"],"licenses":[{"key":"PRO-SH7Z6-M7B1M-8K0KW-D4N5N","status":"active"}],"user":{"id":"ann","version":3,"entitlements":["pro"]}}}', 'delivered', 0, '2027-01-05 19:32:35.842521+00', '2027-01-05 19:32:35.875332+00');
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (7, 'app', 'app/cs_test_8ff347390000000000000000', 'http', 'msg_ab1497a9a9d27630b268c7aa1e5607fc', 'order.fulfilled', 'cs_test_8ff347390000000000000000', '{"id":"msg_ab1497a9a9d27630b268c7aa1e5607fc","type":"order.fulfilled","timestamp":"2027-01-05T19:32:35Z","data":{"id":"cs_test_8ff347390000000000000000","revision":1,"status":"fulfilled","reason_code":null,"user_id":"ivy","email":null,"customer_id":"cus_78dde6c40000000000000000","subscription_id":"sub_78dde6c40000000000000000","livemode":false,"currency":"usd","amount_total":1000,"amount_refunded":0,"metadata":{"user_id":"ivy"},"items":[{"price_id":"price_plan","product_id":"prod_plan","lookup_key":null,"description":"plan","quantity":1,"amount_total":1000,"metadata":{}}],"credits_granted":100,"entitlements":["pro"],"licenses":[{"key":"PRO-6PKQ4-17J5Q-NGAFP-BCBDT","status":"active"}],"user":{"id":"ivy","version":2,"entitlements":["pro"]}}}', 'delivered', 0, '2027-01-05 19:32:35.858125+00', '2027-01-05 19:32:35.878218+00');
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (8, 'app', 'app/cs_test_f1bbcd880000000000000000', 'http', 'msg_e030609ba37c63996e90c75542ae44f5', 'order.fulfilled', 'cs_test_f1bbcd880000000000000000', '{"id":"msg_e030609ba37c63996e90c75542ae44f5","type":"order.fulfilled","timestamp":"2027-01-05T19:32:35Z","data":{"id":"cs_test_f1bbcd880000000000000000","revision":1,"status":"fulfilled","reason_code":null,"user_id":"fay","email":null,"customer_id":"cus_daa66d130000000000000000","subscription_id":"sub_daa66d130000000000000000","livemode":false,"currency":"usd","amount_total":1000,"amount_refunded":0,"metadata":{"user_id":"fay"},"items":[{"price_id":"price_plan","product_id":"prod_plan","lookup_key":null,"description":"plan","quantity":1,"amount_total":1000,"metadata":{}}],"credits_granted":100,"entitlements":["pro"],"licenses":[{"key":"PRO-K2WSX-5W0CT-GE6SQ-XQK0Y","status":"active"}],"user":{"id":"fay","version":2,"entitlements":["pro"]}}}', 'delivered', 0, '2027-01-05 19:32:35.865456+00', '2027-01-05 19:32:35.878218+00');
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (9, 'app', 'app/in_171560750000000000000000', 'http', 'msg_e181936798e1f5938dfbfc209c6b9d14', 'order.fulfilled', 'in_171560750000000000000000', '{"id":"msg_e181936798e1f5938dfbfc209c6b9d14","type":"order.fulfilled","timestamp":"2027-01-05T19:32:35Z","data":{"id":"in_171560750000000000000000","revision":1,"status":"fulfilled","reason_code":null,"user_id":"ann","email":null,"customer_id":"cus_9e3779b10000000000000000","subscription_id":"sub_9e3779b10000000000000000","livemode":false,"currency":"usd","amount_total":1000,"amount_refunded":0,"metadata":{"user_id":"ann"},"items":[{"price_id":"price_plan","product_id":"prod_plan","lookup_key":null,"description":"plan","quantity":1,"amount_total":1000,"metadata":{}}],"credits_granted":100,"entitlements":["pro"],"licenses":[{"key":"PRO-SH7Z6-M7B1M-8K0KW-D4N5N","status":"active"}],"user":{"id":"ann","version":5,"entitlements":["pro"]}}}', 'delivered', 0, '2027-01-05 19:32:35.970762+00', '2027-01-05 19:32:36.002761+00');
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (10, 'app', 'app/cs_test_daa66d130000000000000000', 'http', 'msg_c6d6e4ffc825121a51a07a24f066b1ca', 'order.revoked', 'cs_test_daa66d130000000000000000', '{"id":"msg_c6d6e4ffc825121a51a07a24f066b1ca","type":"order.revoked","timestamp":"2027-01-05T19:32:35Z","data":{"id":"cs_test_daa66d130000000000000000","revision":2,"status":"revoked","reason_code":"refunded","user_id":"bob","email":null,"customer_id":null,"subscription_id":null,"livemode":false,"currency":"usd","amount_total":1000,"amount_refunded":1000,"metadata":{"user_id":"bob"},"items":[{"price_id":"price_pack","product_id":"prod_pack","lookup_key":null,"description":"pack","quantity":1,"amount_total":1000,"metadata":{}}],"credits_granted":100,"entitlements":[],"licenses":[],"user":{"id":"bob","version":3,"entitlements":[]}}}', 'delivered', 0, '2027-01-05 19:32:35.995333+00', '2027-01-05 19:32:36.015359+00');
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (11, 'app', 'app/cs_test_2e2ac0ea0000000000000000', 'http', 'msg_a5e681d249b4388909cc872d7f7187e8', 'order.fulfilled', 'cs_test_2e2ac0ea0000000000000000', '{"id":"msg_a5e681d249b4388909cc872d7f7187e8","type":"order.fulfilled","timestamp":"2027-01-05T19:32:36Z","data":{"id":"cs_test_2e2ac0ea0000000000000000","revision":1,"status":"fulfilled","reason_code":null,"user_id":"bob","email":null,"customer_id":"cus_171560750000000000000000","subscription_id":"sub_171560750000000000000000","livemode":false,"currency":"usd","amount_total":1000,"amount_refunded":0,"metadata":{"user_id":"bob"},"items":[{"price_id":"price_plan","product_id":"prod_plan","lookup_key":null,"description":"plan","quantity":1,"amount_total":1000,"metadata":{}}],"credits_granted":100,"entitlements":["pro"],"licenses":[{"key":"PRO-KA0Q2-N91E1-JVRFT-MHWHS","status":"active"}],"user":{"id":"bob","version":5,"entitlements":["pro"]}}}', 'delivered', 0, '2027-01-05 19:32:36.272768+00', '2027-01-05 19:32:36.280766+00');
INSERT INTO oncepaid.effects OVERRIDING SYSTEM VALUE VALUES (12, 'app', 'app/cs_test_78dde6c40000000000000000', 'http', 'msg_d52f5d63ae62291701fc4f37fa03ead7', 'order.revoked', 'cs_test_78dde6c40000000000000000', '{"id":"msg_d52f5d63ae62291701fc4f37fa03ead7","type":"order.revoked","timestamp":"2027-01-05T19:32:36Z","data":{"id":"cs_test_78dde6c40000000000000000","revision":2,"status":"revoked","reason_code":"refunded","user_id":"gus","email":null,"customer_id":null,"subscription_id":null,"livemode":false,"currency":"usd","amount_total":1000,"amount_refunded":1000,"metadata":{"user_id":"gus"},"items":[{"price_id":"price_pack","product_id":"prod_pack","lookup_key":null,"description":"pack","quantity":1,"amount_total":1000,"metadata":{}}],"credits_granted":100,"entitlements":[],"licenses":[],"user":{"id":"gus","version":3,"entitlements":[]}}}', 'pending', 0, '2027-01-05 19:32:36.453855+00', NULL);
-- Data for Name: event_bundles; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.58704+00', '{evt_9e3779b10000000000000000}', '{1967}', '\x28b52ffd60af066d0c00b246191e506d750437216b1c1f66bd93f1920dc9622f88c90bc132c5d090a8aaaa2112f8cac1698ac761ac616d013d09a641309482613aa28b220da931ba2fa39917d86d3eed6520e8e6d5fdbf0a20a8324821ee05a4e929f890929b4025a768fedfb516f376f3066ea8614b5a92648f0330022220860c91190f1228c32c0d94a441c6104304121891404844262e2daca4037bf62b8fa338596e71df396c01443dc56ddd87baeee480f1761fe4638c042ecb28d4fd6262e3d5c02b0b3f58bf4ab5b6929b7bdc68c66bf07a938d3f0bc345de6a56eae2442042fc92230d00df2bc2e9a91a312ad4f6f64bd024ad1b340cdf96e2a2822817c9dfc487951a9230a1a0fa205bc9e3ed47846dd085c78667f884454fd8a9327d8dd11a0cd5d7db84f28a5727d6708a595aa4862fb631423aef16568fa113e3a2876f973d0969ded62e3c6ca874e3ef36120632bb13b0f84a6923a29d0751056af93b250ddc3a9baa88235c0b592510292b2d0273738ece80fe3a6d083b1bb66ba86224bce5ca5951d6a5c202ad7b5a617bef52d817b3');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.59587+00', '{evt_3c6ef3620000000000000000}', '{2326}', '\x28b52ffd601608050e0002c51117a0a50ed8f3f97c3c4ff90dfea15952d29a10d7e4afcd116f10def40cd82318fc1b98998a2a1058acc061375cb6d52986437a71d38b1a4b45debdef8735e57e25cc24ea6c7a038094a89015a420690d30022310223464d5031260607998034912720821838c60668291999809a3a0b05807c13e7111962be0fe8b90405f241db216955dc0f27717ea7d3313920a7e72922a92ce0dd2e307fea1694508c6793d2c138a0c24b57b289204a5d3114f8f424f0579081f507f8f85cffc014023d4ff57ae6593a1ed354094500f1d6613b2fd644360a49583aed5f76276fc8210805f59eecc1b5a940f1477c24b28f276ef0f08f00012cacafd6e60a6ca6a97c16c87875d7f05be3ea2fa504a597729497544396b950e1f6e58210b48868b40ba8efe3c596308cf582f2f850edd3e2bae63c479c9ecaebcf9995d148a2282f234413e10f97f928aa1f6f22d8ff3bb0e2c2aa34b4a6c50feb5ed6fc50eb96c2d48f43490e82b89653c3d9b87c7150a96874ff142a46c94778b7a0809a1c196bd6cb39a54eb0b70821f15e9e2732a312d6988ad3590cf7498a09ca5c66d3b66ac7d2e9693b295ebaf0d2e4497081b9ab097b5eec824651b676559efdd281c192c');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.605757+00', '{evt_daa66d130000000000000000}', '{2850}', '\x28b52ffd60220a85110062c5131a704d73ce40438f7f6bc925d9eafa0f25897869950c1c011cc21a8b7152cb0478e99cddb4441e09c4f73f9040280c387870ffb97035284a34bea29a95b58bd9a1fc6368263674d192fb09a707250680caa8a0152495d620022320861015951d124000699e645990638a11649088c8904c4ea254a6311465709a4d7ba37c54287843d8237dce231e3206dca13d46247d331849f29de8efdd7ce2b1607ec4063d7153e63785b4a01de7b9799b02752ad7ab6ef5b70915452209dba25451e69c25694c51818a0498b900aceb39563cb4f2378225566b78dde8bb81352efeb88eb7c929c442268d96c5c3178d38b218d8f0f31aca8d0ea7b7ce75b30172e3d448c9f8945d0fa46aeb485036435a658eb22af90c58ef541b4bd5a356655fec52cd2261a91657fb845942d2d12c7268328913b678ae610e4e5a6d718d0548422234cd9092507a14d658ac55cc13abe229cae63c8c27e34f366421239eac914228a8f3aca6fa14f2231b516459371db8751448d2b00be71231fb3517978a5b85442b71318328d61915b6b41b43dda507e104525da27084c8f22bba1e53f13279d4d11d522c24a5dd849ef93e66f99d9f44ad74bab948b0c047807f37e267ab4c0fba70bab91646fef14146268b190b1017541e0e12e55a0d1ac427a7b418b062ece162ad16d5a523f0f8c27dd4e18a35ff7801e609de3e2e1234d6c252959a5c5a30ed3ecab8d5259bcdae029a88f47130c5dfc3051559bcfe6ef2772940e5d95792826b23652b6fd5a9deab5338a251');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.615868+00', '{evt_78dde6c40000000000000000}', '{1994}', '\x28b52ffd60ca06d50c0072071c1f40ad1ec78d38c073875f42d6aa230ccf66a8fa53960dd29262318c631806048cb797a4e7e405799e141e89809e189d28131174681c432319102a83cee9a274d2a5b1c53767b2fa320f6e33732f40b01ba3e55640e7d843591fbe8ee901aa72e51b163523af58d5549b7969d89e63016fa8514f90922485c27430022220864891590f1228833487a330268d1110d19033d188489020294861251ddbf9eb9513abdbae9701ee796f38020d0e2a12210755cabbdebd47b10b9d3117b8b1f10679cb19fb72632917b867d50b36c8aa713c9308b2bc418558f26302fd69b1de502a31e4c4460a41ae1c5b80d059c456d8a90d3c00e267d25697f6ad64221b221a7c5d2360f121216713b658746932b2564f0a2c093fa4dae8934b62bb25969c61b3554786ea268aa54038293f1ce4d3d2d862dba0d47491c186970e40833a856e7de89068db530d789fc4166f6817756c8074dbb80d71039966277ab1a46447843511d5482d8da7848e5b975355ce840b25ab8846506924b034e79c0ce82f109c86fad9d9087625158393b744a76cff58fdd37b97c2beb805');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.621805+00', '{evt_171560750000000000000000}', '{1967}', '\x28b52ffd60af06b50c0052071b1e508d1b042b63b2aa958d9ed265b574850ba653302d9367c5f82462666a0fedbb9a9d5b05813b31382df1388c35ac29a007c134074642284c86c34dd5426a14a35d585acb39a9cda7bf2cc1bfb3f2eeb20206aa0cd2877b012a3e053624e5225091719abbcbddedceffce016fa8612b684992c2ce0130022220860c911d0f1208c32cce93a461c6104302098c482024228a4b0b2be97bf62b8f1371a2bc3566e707c421a6212545a3ee4c65e4e4b5f1a60cfa31ed844110f3ba334c4cbdda2c65418365b154cb2bb9b1e406d85ec35f6f69fc69302cf2e645a512270625042f393403e86445637aa04e8c85da6abf2a9a04a141b161e32b7e14f470912c9b6a587490f40ca1aa6bd88ac46f03224c0b7d3d5633c3258c17c2b5ca30359de930495fdd2600571c2cb11ba798d192da6bd1ce92b1799769c00d9d8e17bdb99dec9348ec1ded22c6c69a6e2c6e63c340663b09145f295d4462dd1dd5a196f929df702bf2545d09c26dcbea0a71afec27e09a9332bef4577373d95946bb9c2a62c1db574e38cab8aa146866d98af55e49e122b203');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.633942+00', '{evt_b54cda260000000000000000}', '{1967}', '\x28b52ffd60af06e50c0052c71b1f408f1ef7b883f6546311914c9dd7ae40cd4ccc9b1659d12ff75eeb1886d705b43550468731de45997c39444f2145ce41ee2d2629f14088c75230d44704529783eea4c14e6c53ca81bf1af705adf9f7de66e65e0061d74d2b813150599199105ac1ca64a84555666ec6987bff7b0770a8518bb4244961e720022220841042963c12e8c2300d94a461c6104302098c482024228a4b0b2be973762910f22e3c4eda897deba1ce0588b74fc34e8a46dd3935ecc973e3833eb08fb127149661a5ee8189af57c35256e860b52cd48c95dcb474c38cd7fceb4d1a7f168681798359b1c489a184f04d0e4d003056144df7a2c5a8509bf6a9a249121ac40d436b241c0a9273919dcd39acc49114199aab7bd80a626f27225c821e1eeb384327ec55614d65901a3c251c495fbb2688ae935a62754e31bb25b56b51e525bd794706c11b3a6417bd73dbc59320ec16ed526303a61bb0db881bc8b4ced48b534a3c2215a04475554b71ca82ddda9caa7247b89baca210db9541026773848601fdae09b8dad985dd0b155de0ed2b0745b9ae6a1ae852d192f65ea5f0d3e301');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.640155+00', '{evt_538453d70000000000000000}', '{1966}', '\x28b52ffd60ae06a50c0042c71a1e408f1bdff447a039fc46292dba059bd8d24cca9189e565a5338b710cc380de603d20b076d524ee05f1b805f4b4e634c7882045e3241a8be1301f9127550ea915b8edcb343bbb09f51923f87756de5d564041b5452a793030517045889c1e252e49497377b9bbddf9df396fa8518bb4244961e730022220860c911d0f1208c32cce93a461c6104302098c482024228a4b0b2be95bf6eb8e1371a2b43506e7c7c3218821e54483ee4c65b4e4b5f1a60fca63da854165c0d1ed5962ca6ab39205152c8b855a5ec58da536c0ee1abe7a4bdb4f0361f16e5e2a153831e820788f430340272a1ad303d160ecd316fb55c124080c8a091b2bf1a3a02717c9da54c3a21349cf105a5dc35624f63620c234e8ebb19a335cc27811ae558651d3990493f4d56d0270c5d112bb718a192da9bd16ed2f199b779908dcd0e978d19bdbc93c89c4ded12e626cace9c6e236360c64b69360f195d24524d65d511d6a999ff28d6e454ed59523dcb6acae10f7ca7e02ae3929e34b7f3501573bcbb0cba9221678fbca09a38cab4a03cd2c5ab1de2b295c4478');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.661011+00', '{evt_f1bbcd880000000000000000}', '{1966}', '\x28b52ffd60ae06dd0c0052c71b1f508d1e0437f0193bd46d4bb660ebd7a2e66d40ccfc96699b149d445455d803d471e4c7d88c17914cae1ca2a79022e720f71693947820c44329186ae301a94845b792dc3050fe80c5577f5dd030eeadb799b91740d875d342e007aceb97e9a0169ccc855e5465e6668cb5d6eead0370a8518bb4244961e720022220841042a63c12e8c230ce93a461c6104302098c482024228a4b0b2be953762900f22d3b6edb896deb32ce8587470fc3ce8906dd39356cc973e3833e308f69271495518e6e65895b562b25eb55b048166ac62a6e28db48a66bf8ea2d6d3f0d84c3bb51a9b8c089a083f83d8e0700262a8aa60bd160d4a715fb54c124080cda848595985150918ba4dfecc3c2124988a1b1ba9bad48eced21c246d0cd6387334ec2f012c62aab5113988423e92b6b42ee3aa92556e714b32da9bd16c35f529b773211b8a1f378d163b75d3c09c96ed12e373662ba05761b7103b9d7997a714a894724024a54bd6a094e39d8ad9f5335ee0897c9ea17a25d2924d03507ca18d0ef9ac0d5ce7ad855a8d8026fbb726694cfaaa6812e162d5fef550a3f2b1e');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.669079+00', '{evt_8ff347390000000000000000}', '{2340}', '\x28b52ffd6024080d0e00f244111690d901db044ba9618c41b97bf996c843168e5887302eaf9ced60ff1d21497a0533535181018975a0e32c6cab530c8bc6d2f07e6263116bcaa5f5c86ad4bd37d3e861ef0d8096a89015a420690d20022320c49821ab3a124050711a044914720821c2483034c104333113464161b10ecf9ad488ca0bc67f497ad7975f40190d8b30a8335b58faf6d9c7835918909c10942903401e1d90998153b1105ae3cc878581228d24bb872299e02a3a8cf448ff74cf43f801f57bac74e6af005ea1d87f45259b14d92e0551423d66369b90f524190223bd09dabca317e7e317a406fccadf61be2146f94071165e220cefef7d1c4206404251b9df28cc5421ed328beda0b00befe0cf86aaf29402dd5d0a51e651f65be5c3472fbc9005822c4740d2953f97d5bcc9507cb6c84b6904d83e16d7e5c4f9d2ecde79f3db49947d4570e614834c43e4e84952c2cdcbdb119976ed606c49611a7498bffba058968ba605f94e834afb4aff802765d36f5c916079fe142f447ca3b05b0443c84507c34544f6b29575a9ee2f40892fd380f8ec27a69f1a82b60604b8281396598ebcd540c6dae0b27392baf2c11ad7c5c2258a8686df4bfc3bd24ed980599dd77b390a63180b');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.676187+00', '{evt_2e2ac0ea0000000000000000}', '{2835}', '\x28b52ffd60130a8d11005285131a804b73acbbed8690d6811221c920561fb729a4541c7ad42ced2c8bb1626d13ac7a5a54b83c1a89c3f83f7030200c287870ff590f0fa193c6571662852d6b662c1f35174a532690e4c723283a1980caa8a0152495d620024288314445d503124020791a645910644a116428109121999c44a94c630e65f0924d5da37c51286043b42364aa233e3066e8405e1fd6030dc1c886f34e64f3c133c36011e4effc95ac8aa92501e58aa7b46d7dd3f5ab57ddba6fb9103521e94ea25d297393256b6c50018804eb7229d60373ae18b4d2354a25def54bddcbbb323126fba88dd3ed64c2429aa66541ea0bfbd1d81fd860f33eca9d0edfb70ee5321cb956d4a864d0cad01fb652ab5b50d040fa5c8e682aa10ae0a6543342f51a9b4abad8a5914546a919575bff5842d2f12f7cc7c408e7b9402d9efc4d5a2d768dc5455a22049a99002149fca721ac0de6a54ee9f0a4a5382298b0629bb4ee9ba28854b34268abf3accb7dc9f6911de0b152d71dbe6994d948b2150a4b1bf4db145c316d03b2edc3735d67420d515c4a4b62187bd2205440b839d49c1c12fe02b243983db3b3d298fd88c911fa2ec5dd621f50fcb46b0f0bcee9c062c3021e0178a891cc8ef2b202ce8ec6e94aa49f1d5258d23cc662b3024a42cda0949381f77a1a3e83ea455bbdf6a0d522b974fe31ba388d5ab242633f5080f1c00283cb86cbfaef97a47496564b4319c59f3ae1c726a100477cf790969a00463efdf036dc4d66ad3748ece82b89e00a4ed957b5da4defc514ce2314');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.683315+00', '{evt_cc623a9b0000000000000000}', '{1987}', '\x28b52ffd60c306cd0c0032471b1f50ad1b046fa09f07a524995210894fb2740a1279f2fdcfada8abecaaaa1a028938dbbd7fcf20942784c80f522425241d314986072a3c12c1a032ac496596a3e88681dd78fd6560dcc6cc6d95c0ae9c96ddeb057ddf5e1fbf8ef980eafa8536b06a46e8825d5465762d3ee87470a8612b48499242613a20022220841042963d12488338878334068d1110d19033d104234182a4a0a09574fb782994939ddbc4cb3df68c7716d80a7e28d6250e51bb717a2eb669103e336485a26aa012cf82f1fd2f406f852fcbbc54c3aa0c073022c9ca0daac3f68e29dba779e79e06c4deec19f9218e37e200a64b846ce88c1d02402a98bc8fcb279628431e5bf312888c6508cd89a4e57d253d462cf97baf2cfab1a6ad381bb76cdb60298301af625ca8617258a843a60485cb3c158d96d900a55810690e9e441e5ad3a9b9f2c543e46a6105709b24d2bb475d0ed2d0dca68e36720072a7ce04bf75245848b5b8a56eb2e44279305a9fa6aa6f6c3b992ab262f498f98b83a3802f3bc89e6659de71834c9e7d3b1bdeaea462b8bc153a65ffaf5598debb14be8d2c');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.689887+00', '{evt_6a99b44c0000000000000000}', '{2326}', '\x28b52ffd601608050e0002c5111790a50e6b415b171fb1fb82dc15f06cd5365f8ab43f1c9471148424f76f2418ac385255375720f25b00b59f2e6c16329744bdf8319c9e535ed5fdaf907b0cae0648d561bd8fe18094a89015a420690d30022310223464d5031260607998034912720821838c60668291999809a3a0b05807c13e7111962be0fe8b90405f241db216955dc0f27717ea7d3313920a7e72922a92ce0dd2e307fea1694508c6793d2c138a0c24b57b289204a5d3114f8f424f0579081f507f8f85cffc014023d4ff57ae6593a1ed354094500f1d6613b2fd644360a49583aed5f76276fc8210805f59eecc1b5a940f1477c24b28f276ef0f08f00012cacafd6e60a6ca6a97c16c87875d7f05be3ea2fa504a597729497544396b950e1f6e58210b48868b40ba8efe3c596308cf582f2f850edd3e2bae63c479c9ecaebcf9995d148a2282f234413e10f97f928aa1f6f22d8ff3bb0e2c2aa34b4a6c50feb5ed6fc50eb96c2d48f43490e82b89653c3d9b87c7150a96874ff142a46c94778b7a0809a1c196bd6cb39a54eb0b70821f15e9e2732a312d6988ad3590cf7498a09ca5c66d3b66ac7d2e9693b295ebaf0d2e4497081b9ab097b5eec824651b676559efdd281c192c');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.700557+00', '{evt_08d12dfd0000000000000000}', '{2850}', '\x28b52ffd60220a7d11006285131a704b758eb8cb33c47e823a1e6a3569b9fe9044d1206655e8a10649f12e6d825dacc14d4f1e8de770fe0f200e09030c1ee08f265c155442597c6439234c593363f9897b8eea2adcc3dfa03a096580caa8a0152495d620022320861015951d124000699e645990638a11649088c8904c4ea254a6311465709a4d7ba37c54287843d8237dce231e3206dca13d46247d331849f29de8efdd7ce2b1607ec4063d7153e63785b4a01de7b9799b02752ad7ab6ef5b70915452209dba25451e69c25694c51818a0498b900aceb39563cb4f2378225566b78dde8bb81352efeb88eb7c929c442268d96c5c3178d38b218d8f0f31aca8d0ea7b7ce75b30172e3d448c9f8945d0fa46aeb485036435a658eb22af90c58ef541b4bd5a356655fec52cd2261a91657fb845942d2d12c7268328913b678ae610e4e5a6d718d0548422234cd9092507a14d658ac55cc13abe229cae63c8c27e34f366421239eac914228a8f3aca6fa14f2231b516459371db8751448d2b00be71231fb3517978a5b85442b71318328d61915b6b41b43dda507e104525da27084c8f22bba1e53f13279d4d11d522c24a5dd849ef93e66f99d9f44ad74bab948b0c047807f37e267ab4c0fba70bab91646fef14146268b190b1017541e0e12e55a0d1ac427a7b418b062ece162ad16d5a523f0f8c27dd4e18a35ff7801e609de3e2e1234d6c252959a5c5a30ed3ecab8d5259bcdae029a88f47130c5dfc3051559bcfe6ef2772940e5d95792826b23652b6fd5a9deab5338a251');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.70897+00', '{evt_a708a7ae0000000000000000}', '{1994}', '\x28b52ffd60ca06cd0c0072c71b1f40ad1b3ff794edfb7c781a4dbb457ac42b60e43e98541f12b04fc651940301f2ddf7baf747446ee500b92282de7b9e2fa428e13c088752304cc6f5d563f2d4d51de13431e513eaa01be5dd650510549fa4cb706ced3ffa8440753c0c58185c6423b35e22970cab26ef0ab869ed986fa8514f90922485c27430022220864891590f1228833487a330268d1110d19033d188489020294861251ddbf9eb9513abdbae9701ee796f38020d0e2a12210755cabbdebd47b10b9d3117b8b1f10679cb19fb72632917b867d50b36c8aa713c9308b2bc418558f26302fd69b1de502a31e4c4460a41ae1c5b80d059c456d8a90d3c00e267d25697f6ad64221b221a7c5d2360f121216713b658746932b2564f0a2c093fa4dae8934b62bb25969c61b3554786ea268aa54038293f1ce4d3d2d862dba0d47491c186970e40833a856e7de89068db530d789fc4166f6817756c8074dbb80d71039966277ab1a46447843511d5482d8da7848e5b975355ce840b25ab8846506924b034e79c0ce82f109c86fad9d9087625158393b744a76cff58fdd37b97c2beb805');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.718548+00', '{evt_4540215f0000000000000000}', '{2326}', '\x28b52ffd6016081d0e000285121990a76dcbf25b5511de183562bbdbfbb2bbbbdd24ae7590a6044921f2cc3111190e2a29f6ffec0001131805a4cd9a670f2996e13b9bf70c8e7524a84a8917ada3409441d86fae95f7048094a89015a420690d30022310223464d5031260607998034912720821838c60668291999809a3a0b05807c13e7111962be0fe8b90405f241db216955dc0f27717ea7d3313920a7e72922a92ce0dd2e307fea1694508c6793d2c138a0c24b57b289204a5d3114f8f424f0579081f507f8f85cffc014023d4ff57ae6593a1ed354094500f1d6613b2fd644360a49583aed5f76276fc8210805f59eecc1b5a940f1477c24b28f276ef0f08f00012cacafd6e60a6ca6a97c16c87875d7f05be3ea2fa504a597729497544396b950e1f6e58210b48868b40ba8efe3c596308cf582f2f850edd3e2bae63c479c9ecaebcf9995d148a2282f234413e10f97f928aa1f6f22d8ff3bb0e2c2aa34b4a6c50feb5ed6fc50eb96c2d48f43490e82b89653c3d9b87c7150a96874ff142a46c94778b7a0809a1c196bd6cb39a54eb0b70821f15e9e2732a312d6988ad3590cf7498a09ca5c66d3b66ac7d2e9693b295ebaf0d2e4497081b9ab097b5eec824651b676559efdd281c192c');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.729614+00', '{evt_e3779b100000000000000000}', '{2850}', '\x28b52ffd60220aa511005205141b704b758e60638211d2389cf843ad2e4252d591af681093ffd7430d8b31730b0652b1aaa72d8f46e230fa0f381810460a16e49f465fc22a3dc6575cb4f2d68366381f2d52634c692226f90f7293d21380caa890152485b40620022320861015951d124010691e645990638a11649088c8904c4ea254a6311465709a4d7ba37c54287843b44712c823041943dc210146a4bf899890e453f4ebbbf9e071c3bcc51e3d9153a63cc567418bce736ffb04ea7ad76bdd9a6f4715455212b645a9a2cc394bce584c051009cdccc558d773b66269e5aa9195d8aea175f3ddcdac71f5e33edef2a7100b196974160f5f34fac86260c38fd7283774388975ae9b4d9663a78648c687ec7aa0715b7f40d90ce92c73d4aa24674064a7da58aa1eb52afb5c97348b844b35b1da279825848e66918326939c308be71affe024d48a6b9441123fa1e90c9984d2c9638d5dad323d952a5e5136cf5178f2ff6443de3262ca1a3142a93ac56ad24f467e24408aace86a42d98e22491a76e1b4443ebfe6c5a5db5621d1242ece278a7546852d6dc73076e9417802a996281c21b2fc15d563b978697e74d40fa9109276c740cf1c08537e9a8744533af5b94856804680bf6ec467ab4c0fb0703a732d8cfce7838c4c162f16602ee83e9c24ca9d1a748f4f426905b0fad8c3d85a2daa4b47e0f185fb28c7152dfef1025c12bc7d5c24d0788535556a726960dafd28e356976c36bb0a68e2d307c014ff1e165464f1fa7793dfa521200f5f493c5c0d295b39ab16f55e9dc20acd02');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.742809+00', '{evt_81af14c10000000000000000}', '{1994}', '\x28b52ffd60ca06d50c0072071c1f50ad1b33acf6ce527fad72ca07d96fe68cee2068c97e4994646a22aa2aec01fdaea5d92eb18cf2c4e0c8c4e3c4d844a9801e04d31c1809a15019d59cb048b6a8607bae4992cbfaeb1c6e33732f60b01ba165f70b8d227fb23e7e1df30394f50a6d5cd48450e5b2a6dacc82868bbf166fa8514f90922485c27430022220864891590f1228833487a330268d1110d19033d188489020294861251ddbf9eb9513abdbae9701ee796f38020d0e2a12210755cabbdebd47b10b9d3117b8b1f10679cb19fb72632917b867d50b36c8aa713c9308b2bc418558f26302fd69b1de502a31e4c4460a41ae1c5b80d059c456d8a90d3c00e267d25697f6ad64221b221a7c5d2360f121216713b658746932b2564f0a2c093fa4dae8934b62bb25969c61b3554786ea268aa54038293f1ce4d3d2d862dba0d47491c186970e40833a856e7de89068db530d789fc4166f6817756c8074dbb80d71039966277ab1a46447843511d5482d8da7848e5b975355ce840b25ab8846506924b034e79c0ce82f109c86fad9d9087625158393b744a76cff58fdd37b97c2beb805');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.91916+00', '{evt_1fe68e720000000000000000}', '{2849}', '\x28b52ffd60210ae51100c2c6161b706d3a2ec88bf9612b84528a2806f14cb63469bb25184c0140e5b051ba45631c4172a62cc670d488e3791cb60d1c0c8803146ee0d657421353b95ad9267995ae50831aa6712e81ef42df4ba35dadc85fb15c204f5b23e2efcc3b80caa8a095a492c630022310438888aa07126010719a84419273ca1164484402a160949198910c631465f0994d7923312ac07ad3f900cf0158201f63ba1dba5ec4d6a786e448be15fd4137613c0d306642739e3d29339a0253d0a3e6b9b71cc9c44ca6128613d75b0f46f21b93a2b67e947a59142b4574b96248de2b733bac82a6be0a6865d4044a806bcca5b0b45bb70bcb47759c30272b1600d3b09e0abe681c91b5818db39d47f1d25181d7796c364fca34958f0c8732e7f1546d392517ef4222c9ccaa2ab90c88f878855f57ad2a3b62f3cf2cdbcab4b84a90cb228a6eb6f87ea6621c9485f1d235386925b0eb2c1ff93842ca5c40242479f76aec6ae3d56fbad5446998eded64f0c9774e31a2c45a73229a2adceb4ae479fc10614496e637f01636fc1e4dfed85219d8428a4bbe6d425a1351bc5a283d188db5d472cc0c1923811c49d48e2022fc72e9b1223c38073a6a8694064991c39fd1fc37cbe67ab314387a930e12171b83391080861bfbf591a1e44df0e1bff351febeca85f7f38f495b8bcb4f9e5bd0e5308a28e734780a9fb7072a4a1e934a35c974ab88fb0b068c233030e32247eb8f70583f0a6f75f1cd26134013217d054c31b662416d1627bfdbb2e24200bc12da4637e5544739a0b2055a77db90f5de85c2e48102');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.925072+00', '{evt_be1e08230000000000000000}', '{2351}', '\x28b52ffd602f087d0e0022c6131890b7399b0cfda3cfcb20c8ffbb3a512289920cdceab90108761257977138135d5d5500189235250a33400c2aa133773902fc1d9d3cb7090c25618ddbb6ae12e5581642204f8f928d28ccddd9fddd8098a88015244986312002241022436355071260107996445996810619a38c806684443292464161b10e75847a0c300f13d2dc4744af982331c45b590efe8c8fa0c5f0221a2aa4d99d8353dd08793dfe9ba308d4cf1b217ce712b4641ae9f56404a548924437e2659274b44c4914ed9b42ed96d385abc78267fe0a60ce8dfd2b7dd9a4c8761b1025b70719b34972a0da4b0f34694c501aa55e3c8c5f3424f02ba346f886a01de2af2f2fd9c8dbda3e44e80f905054f71b533355485be6792adae359a7d6d93c2c2314ee5284aa8e72d32a11f85400972c906511938b3efe5ca3c6f5cc9c9597428edd3e555c87c4f992d91d78f3b3aa282b8a60768541664672cc729c5307e36379f9688af32aa083e925856ed079bef789890e1fa3f4e9c6c1afbfec2b44723c894d7de38ac4f22c53bc337019b5dde226849c44f7cb5ea4b22c55cf0448ee47c5bab87492983a34e4690d9a670a262866a97f2bc08cb5456d5d8560e50cdb14e4d48a99d572a0512e57c1038582ad56bd97a3f08dbd');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.929297+00', '{evt_5c5581d40000000000000000}', '{652}', '\x28b52ffd608c01350600740331373939313737353535223a203130305f6461613636643133302272655f396533373739623122706935633535383164342e6564220a7d3020101221310c59990ea699109b0fe09cc40404601c6c5d40fc83ccd98221193eb841444084303eea05081b782108ac0580130733d32027c3b09a02a44566b634407108cc6fe0926900f7d980ff900f047180bf9358ff00bdae1f8a2004d0ed0b6670414012dcb608141d0d40c71206b8946680d8521b4d86724a20ca28a0ca80408f40db85bdf701146e2310');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.93386+00', '{evt_fa8cfb850000000000000000}', '{1093}', '\x28b52ffd604503250800340331373939313737353535223a203130302263685f646161363664313330227069225553222234323432220a66613863666238354da8a0931424c31a30022220c490a2aa3d1280704918c63116620619a161501c05339931d70c7b8b20a0e2ee5675d65fe353f9761e4f58654e012df0a3166f4debf8d2e4fdbcddf10acb7ba152d8d7c14f4b5cb74d60ec4f90bfb6548eea7499384f92834c84272fcb8ee33aba70090df1e5f84d0159cc548b15bf3a9edf1e11cad346fc2a001b2b91114493bf4b5cc60821f7d568010e567d0f874a51e0575f1888fe64c1903d41a5ec402eb3ec481b3f147cdf6a564d92ad42b46f745ece39ca6354a1408fa355a4f7720a23190a');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.940392+00', '{evt_98c475360000000000000000}', '{2853}', '\x28b52ffd60250a0512001287181c608bda60e354f49fbb58fe1e2244238cd8dfbd4956c9745451e0e215d3718c695a2b042a772d094f0e033d6f3cd1e2f47fc050381c807003fcf1becec9c92ae51fe155c75d6a52d30d7408459a2d2b138ad3ee0a996a375318d17fcccc5d645e0c80c7a89095a420690c30022310438888ca0e126010719a64419073cc1164486402a160949198910c630c1e1c62d95b166a1be34565213611a70b53629455273f85887b2a23db917dcb1bd266cda68f443bcf4bca5a9c5a52d0b7e699b4ecdce74f23e7faebc1487e9ba528168c4a8f45bbb2282ed7eac97fcb9c0caba0a95e655ab96ed22560694c29c4efd6db85f551344edfc9ca02e034d353db174521b250b0e1d759140b3acad53ab7cd86979aa67220c387cc7a9cb82db772712fe493ccdaaa929701111f67f05b7bab4a0aaeb9324b52cb8058a5f965c945c7b4709fe9fd1ce7e2b7e41b9c8d1ad6b5de475a99902c177824948dba1a8bdbe0754bba7da244aa717ad4f9244ee531dab1665722a04adc6b4be419bf8f67445e5604e83e6cec1ef1fd68c939b6a98a2bbe6d42b28908912114478cca5ada2c8643b69500d1244a348848f232e8b10f0f31531d1d43ea82a4cdae9f71a283b2cdba596a8e9e49e7858b2d03040458732352a5c810777078fddfbe9cbfae1e41fdf4631268c1e4267a0b3e74a8224a491a80824f42039511cfe34231c9bf5590fd45022e100831e39243cb0be1847e14a7d549349b14029a08e91b30b5b087ff1429cbf9dd228add75fc958436ca538e1f65a52a4ba0d5ab0d4cef5d284c1e2c');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.946332+00', '{evt_36fbeee70000000000000000}', '{2353}', '\x28b52ffd603108750e005206151880c56ddc487f042e231ddbaf091a20bfbbb8e411e4e6b0c3cb185386e2a075a2a85760489504c2f97fe74c711a4912a1897bcb319c93957fc48b00a5b4e32dd5ee959a722c0c317e74acc4a2294e66ee1ef35e8095a88015244986313002241011a2a9ea011260107194645998810619a28c80cc0889c44c1a0585c53a7784970c982f13c6dd97d9e1abc35574669484b6e35b6da1be8af628b19f12b72b9209b026c1f8ce18d09e6984ded3319442480addc86393dca2952511b16f4f6ab79f2e403de63ff322401bd7e55fefcb2644b67f0351747b68329b10071abdb44093e204d5c8e9c5f9f8452201bf4e35c237048d177f19f3922579afed31086e002414d6fdd2d44c156acb7b9e4af678edd4369bf7648485bb94a58aa294b40a003e6cdc250ba80cd16426de3f6bd46c9f99cef252f69edb978acb97385d323b036f9a5617454f11637618d440245b97dfd8dd818ff4e5bf2c4a63810e329794b941b5abde1f26ca374629a5b2c35ea7d45724eb78399b5f8d2b7c96874f11b841c998edd652219c1d7d76f692caea501d2640093eeaa68bbfd380294a435cd640629e6542c02ca3b73398b132d4665e04ad7c641342ce0a31335c8e29ca8a2a47a067b04da1f76e14be8d17');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:35.953164+00', '{evt_d53368980000000000000000}', '{1023}', '\x28b52ffd60ff02750900e245141990a76d39ed7fb3a65214a9dce6ff63bfd8b5fd045dac03627089c2f8a57c80a0630fc398e47348decab0fac869fe5501d1282db34e285855f33d8badd152e794fc52cf48543c843b04042c335571573152a880250529a50320022220864c91d11e126050612688518a18a26882b1b8dce29a350319fb3838a30207ac90aac5ee07f294fbce00c275249f8fb0893f057f16130fe93e2e501fe2512d25e794a98aec409eac6f654fd702a1cac47987c72dcd95e8e56e27739ea6161cd6e7681644c044db19656d62db57ecc12e93a1405f16ed3c96e44ed3cee148ec0d59db5fb33a06990e19b961dd9c7bd5798b2dea8216b3bec242f4013cfd051ce8965341247f140439dea6636a2e11f863f41cca094c167130109b1bfdca4945799eaa059aa3db197aef4e612b1301');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:36.234686+00', '{evt_736ae2490000000000000000}', '{2326}', '\x28b52ffd601608fd0d000285111780276eec3b382025454f646055aced2eb73d422a03da59c5e84212dae44328a462dc7f3c1c0087d6e06c9bd5642414bbf2d6369c81c6aefc55643cac29222dc1fd047b0d678094a89015a420690d30022310223464d5031260607998034912720821838c60668291999809a3a0b05807c13e7111962be0fe8b90405f241db216955dc0f27717ea7d3313920a7e72922a92ce0dd2e307fea1694508c6793d2c138a0c24b57b289204a5d3114f8f424f0579081f507f8f85cffc014023d4ff57ae6593a1ed354094500f1d6613b2fd644360a49583aed5f76276fc8210805f59eecc1b5a940f1477c24b28f276ef0f08f00012cacafd6e60a6ca6a97c16c87875d7f05be3ea2fa504a597729497544396b950e1f6e58210b48868b40ba8efe3c596308cf582f2f850edd3e2bae63c479c9ecaebcf9995d148a2282f234413e10f97f928aa1f6f22d8ff3bb0e2c2aa34b4a6c50feb5ed6fc50eb96c2d48f43490e82b89653c3d9b87c7150a96874ff142a46c94778b7a0809a1c196bd6cb39a54eb0b70821f15e9e2732a312d6988ad3590cf7498a09ca5c66d3b66ac7d2e9693b295ebaf0d2e4497081b9ab097b5eec824651b676559efdd281c192c');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:36.240396+00', '{evt_11a25bfa0000000000000000}', '{2850}', '\x28b52ffd60220ab51100d205151b708b3a266e520cc06bae4d456300e2ef95949536492284fffb0516512ad3981360880322ec8f1a8a67d1b40d28100c3d0615dc7e132f5c2a2fd550831ad6384de63051874ba2d59856f0f985f1dc46be14951780cca8b095a4d21a20022320861015951d124030691c245992738a11639088c8908c32d394a6311465709a4d7ba31015b0bc217ce03b3316222163e60e693122d19bc590243f453fdccd6f1e0ff3536cd0139e323f534816b4769e3bb614a04e75bdea567ca35514a1a4af16a55d997396f4314205231262e612b1aecf4925a395b11194986bb44bc5b35bb22bf8511f27eb2984854c9aee09e18b838fec0f6c9c792de54d87175ae7bad9a8dc746a70326eb2af077ab4f507172d43a2cb4cadcaf60c54d4a9624b454dad8a3cd12d9a458e5207ad3608b38440c7bc28a0c90a9ce4e2b9c61c9c34b5cc3516908424a119974512da62c51abbb42a3d31553c45d9999f7972ffc96e0e3222ca1a6184421db1e7a7488bfcd0a31759df85026eb0057c34ffc3945bb6c3c5b5e95621db24aecf2d8a2fa3b22d6dc750bbf4206c021196281c21b2fc15d5635dbc5846743487140b494727e51c980528bf662151974e732e122c7011e0d38d78f92cd3832b9c60ee89917f3ea891c9a205939b742e7078089e283335a08ecf8fd20960e7d87b486b95501787404fc8dd28c315b7fc2305a8121cf0b808695c85e52a45b9e4603a3fca44ab0b379b5d056ce2e963608a6a4f0415ddbdfedda47529c4e599579282ab97b26db4eaa0f76a145e6b13');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:36.247549+00', '{evt_afd9d5ab0000000000000000}', '{1994}', '\x28b52ffd60ca06150d0002c81d2050a5ba0198273c77dd4cda72a7414cdc223e9b014269f2fdbd13751551555543d2bf899916ef19847280e1f104f448e948574410a2710e0d00a15019d65399744970724f89eeb9f594e737dabcce5522b3cdccbd81c1ae8c961fe4e5356caf8fb98e9f82ea9a096d60d54768825d546de6d6cc12a10b71a8612b48499242613a300222208608915d0f1248833806942c268d118c68c4261a11090a5292c24a3adb79e995d356b7b9d742dcc5de38b069235a710db9a42ed5f5effd0b04d0196a6137367c90df9f312fb78972a13cab5e3250568df33911fcf3be0a31e5c752fab3b57a0bac249313b3178257396a0176b22852e0511bfe00bbce84a32e645ac5447611e97d6d71e0f1212d8ea4337d6c55e9d2da0849fd2cb0acf9196aa37872ce77d092d885619455240cd59c289603e1969ce1164f4b4b8b6d5be91f22630d2f9b07823a696e7de390785b6103b84f62a3f7b48b06360edd186e63d54026a393a6f8a4e423c290882aa596c529b5e95670aa6e1be182c8eaa091543e04dae6c09e2ffd0502b9a1083bcbc06e5b455cf376e894a5b9d5b9deab503882b2');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:36.432037+00', '{evt_4e114f5c0000000000000000}', '{652}', '\x28b52ffd608c01350600740331373939313737353536223a203130305f3738646465366334302272655f336336656633363222706934653131346635632e6564220a7d3020101221310c59990ea699109b0fe09cc40404601c6c5d40fc83ccd98221193eb841444084303eea05081b782108ac0580130733d32027c3b09a02a44566b634407108cc6fe0926900f7d980ff900f047180bf9358ff00bdae1f342004d0ed0b6670414012dcb608141d0d40c71206b8946680d8521b4d86724a20ca28a0ca80408f40db85bdf701146e2310');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:36.437625+00', '{evt_ec48c90d0000000000000000}', '{1093}', '\x28b52ffd6045033d0800440331373939313737353536223a20313030352263685f373864646536633430227069225553222234323432220a65633438633930644ea89015a42019d640022210325254b50312c0804918e6311431013242c35c1c05339931d70c7b8b06a062ed569aac646376653e70ccc22a3e65de820b1578abb60e90a6fa98edc31566951797c29a8e29cae3fa6c0264bfcfe7b5b143a3d36dc279e1cb98284f1e2dfb8aeb80d10535c4d7ee37cdc8e2b95a64e783e32ff60ca184ba505d01d05b898c20aefcddd5724f081d5fad0970700d02e7c3ac521cf0ab1406993fc031442e41e53ba497a92fa18d0d1203df2eabb69df441ac6c54578e1b65dd5480401dd7cad57b0985f98c05');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:36.66227+00', '{evt_8a8042be0000000000000000}', '{1967}', '\x28b52ffd60af06f50c00e2871c1e50ab1b14a905468a53e8290ffbbfe90a8035c0886dbfbf526b88aeaaea21536a6e196764e6981b293c12013d313a512622e8d03886063220600b864fd93b2775fb938a4b299f566a57dafb97d86b2baf754356de5d5680403546daf00f54d62793ba2a7fcce4b2266c77f92d0b84dc0d3971a8612b684992c2ce0130022220840c91250f1228c32ccd93a861c6104302098c4820242245a58595747b76298f1376b2de6abe73c0ab87b6eb4f8aa5ba21959d9303c6db31908f6924b05b0659b78389d1577ba9acd560b52dd51395dc40b861b6d7a0eb2d087fda5434de04ab068b138d0891400ecd0098ac48a7668931855dfe500beda740935035881846628abd82281759b15186150f49fa90a87a0b5b89e56d5d84fbd0db8f9d3340c27e4cd8a88cadc15f8797f4d536e17c8db0c4049d62f696d4d68b6f2c619977d903dad039b9e8e95bce3e89c4ded52e3e36d4745b761b720632d789abf84dc92382896054815a7aa7bcc1ade3a9aa1784bb905506b1a5d222406ace4d18d05fa08d6a67e1761b5464c15bad1c7494952a45a0c2b23dedbd92c2be6107');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:36.667658+00', '{evt_28b7bc6f0000000000000000}', '{2849}', '\x28b52ffd60210aed11000247181c7089733634903e3e20c3651b21c3bc8ebf14d96dfb12304cd29f3e988dc3ee3951e0598d25d3a47146425258ff0308838211c602fcd1fff255aba9208cd7fec9a672f8d39b20078a6c50758d317c1ac4f397b60ece69360be93f2ea53271373180c8a8a095a452180e3002231043888aaa071260007934c98224e79423c890880443c12823312319c61465f0994d79a3302a60bd817c2066022c008f71de8e402fe2e79b406a24bf8a9ea79b359e3e1833213dcf9e94f14d2129e84ff34c5ed63fd59eeb6cdca74f9a14ed9e51ef6551aa14c5e55a5df25c99dbb0269ae375a605ab265d42ac4195326bb76e57d947719c60275f2ca49372cf235f348ec8dac006dbcea258e828c4eb106c8628659a0a9b0c0799f138ccb67cc805b5903d9981aaca2403091f7fc62f5f56951db1f9cf2ca9cbd0b84a209725171df3c2f199580ce817964bd9e0ecaab5ae817fa4258460b94020a12cf0ab21b80d865d504b08ca1476b2f9e43bab182163ad391154d5ef7525c23c7efd30222b731aac16b6f61e097f90e41cb697e212739b906e22026608c50aa38a963e8979226324902a899a2388845f203d44844fe64047cd90c220e973fa3302ff66d95c7f960a4709d229e262fb300702d87023bd063294bc093efc771ee76f54bcf87e4a31696b71f9c9d316741c7e10a53c0dbce1d3d04025a8c704503549dd2ae2fe82033608849871c9a3e54538a91f556f754bcd261dcc268e3e044c8deeb1a0daa1737eb7a062173a7925d98de2caf1475949650ab4feb6f9ecbd0b85e5e305');
INSERT INTO oncepaid.event_bundles VALUES ('2027-01-05 19:32:36.672506+00', '{evt_c6ef36200000000000000000}', '{2351}', '\x28b52ffd602f08a50e0012c6141990b56d2bbf47507c252282e07727fdee6ebfb48317d3393b0146b3315505e6a552c2860680fb8f878538814140ac27179362789fd6fe4d6f0612727c50cad6e245075224cc68bfc156de2cc4e939bbd8bd188098a88015244986312002241022436355071260107996445914820619a38c806684443292464161b10e75847a0c300f13d2dc474b8f98233b44726d3138181f9116438168a89066770e4e7523e4f5f86f8e22503f6f84f09d49d06269a4d4933e94224912dd889749d2d1322551b06f26b55b4e17ae1e0b9ef92b803937f6aff4659322db6d4094dc1e64cc26c9415529bdd1a46141c9aabd782bbf685bc6af1c1ae11b8276107fddbc646f6f6bfb10a13f404251dd6f4ccd54216d99e7a9688f679d5a67f3b08c50b84b11aa3aca4dab44e053015cb24096454c2efaf8738d1ad73373565e0a3976fb54711d12e74b66f7e6cdef6aa34c2882ee1206198be480e54cae0e8c8ff5e5a322ceab800ea69714ba41e7f9de274d741480d2bf7b07bafea5af90dff12436f58d2b12cbb34cf1cec065d4768b9b107212dd2f7b91cab2543d1320b91f15ebe2d24962ead090a735689e2998a098a5fead0033d604b5f516b295b36f5390532b6656cb8146b95c050f140ab65af55e8ec237f602');
-- Data for Name: event_log; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.event_log VALUES ('evt_9e3779b10000000000000000', 'checkout.session.completed', '2027-01-05 19:32:35.58704+00');
INSERT INTO oncepaid.event_log VALUES ('evt_3c6ef3620000000000000000', 'customer.subscription.created', '2027-01-05 19:32:35.59587+00');
INSERT INTO oncepaid.event_log VALUES ('evt_daa66d130000000000000000', 'invoice.paid', '2027-01-05 19:32:35.605757+00');
INSERT INTO oncepaid.event_log VALUES ('evt_78dde6c40000000000000000', 'checkout.session.completed', '2027-01-05 19:32:35.615868+00');
INSERT INTO oncepaid.event_log VALUES ('evt_171560750000000000000000', 'checkout.session.completed', '2027-01-05 19:32:35.621805+00');
INSERT INTO oncepaid.event_log VALUES ('evt_b54cda260000000000000000', 'checkout.session.completed', '2027-01-05 19:32:35.633942+00');
INSERT INTO oncepaid.event_log VALUES ('evt_538453d70000000000000000', 'checkout.session.completed', '2027-01-05 19:32:35.640155+00');
INSERT INTO oncepaid.event_log VALUES ('evt_f1bbcd880000000000000000', 'checkout.session.completed', '2027-01-05 19:32:35.661011+00');
INSERT INTO oncepaid.event_log VALUES ('evt_8ff347390000000000000000', 'customer.subscription.created', '2027-01-05 19:32:35.669079+00');
INSERT INTO oncepaid.event_log VALUES ('evt_2e2ac0ea0000000000000000', 'invoice.paid', '2027-01-05 19:32:35.676187+00');
INSERT INTO oncepaid.event_log VALUES ('evt_cc623a9b0000000000000000', 'checkout.session.completed', '2027-01-05 19:32:35.683315+00');
INSERT INTO oncepaid.event_log VALUES ('evt_6a99b44c0000000000000000', 'customer.subscription.created', '2027-01-05 19:32:35.689887+00');
INSERT INTO oncepaid.event_log VALUES ('evt_08d12dfd0000000000000000', 'invoice.paid', '2027-01-05 19:32:35.700557+00');
INSERT INTO oncepaid.event_log VALUES ('evt_a708a7ae0000000000000000', 'checkout.session.completed', '2027-01-05 19:32:35.70897+00');
INSERT INTO oncepaid.event_log VALUES ('evt_4540215f0000000000000000', 'customer.subscription.created', '2027-01-05 19:32:35.718548+00');
INSERT INTO oncepaid.event_log VALUES ('evt_e3779b100000000000000000', 'invoice.paid', '2027-01-05 19:32:35.729614+00');
INSERT INTO oncepaid.event_log VALUES ('evt_81af14c10000000000000000', 'checkout.session.completed', '2027-01-05 19:32:35.742809+00');
INSERT INTO oncepaid.event_log VALUES ('evt_1fe68e720000000000000000', 'invoice.paid', '2027-01-05 19:32:35.91916+00');
INSERT INTO oncepaid.event_log VALUES ('evt_be1e08230000000000000000', 'customer.subscription.updated', '2027-01-05 19:32:35.925072+00');
INSERT INTO oncepaid.event_log VALUES ('evt_5c5581d40000000000000000', 'refund.created', '2027-01-05 19:32:35.929297+00');
INSERT INTO oncepaid.event_log VALUES ('evt_fa8cfb850000000000000000', 'charge.refunded', '2027-01-05 19:32:35.93386+00');
INSERT INTO oncepaid.event_log VALUES ('evt_98c475360000000000000000', 'invoice.payment_failed', '2027-01-05 19:32:35.940392+00');
INSERT INTO oncepaid.event_log VALUES ('evt_36fbeee70000000000000000', 'customer.subscription.updated', '2027-01-05 19:32:35.946332+00');
INSERT INTO oncepaid.event_log VALUES ('evt_d53368980000000000000000', 'charge.dispute.created', '2027-01-05 19:32:35.953164+00');
INSERT INTO oncepaid.event_log VALUES ('evt_736ae2490000000000000000', 'customer.subscription.created', '2027-01-05 19:32:36.234686+00');
INSERT INTO oncepaid.event_log VALUES ('evt_11a25bfa0000000000000000', 'invoice.paid', '2027-01-05 19:32:36.240396+00');
INSERT INTO oncepaid.event_log VALUES ('evt_afd9d5ab0000000000000000', 'checkout.session.completed', '2027-01-05 19:32:36.247549+00');
INSERT INTO oncepaid.event_log VALUES ('evt_4e114f5c0000000000000000', 'refund.created', '2027-01-05 19:32:36.432037+00');
INSERT INTO oncepaid.event_log VALUES ('evt_ec48c90d0000000000000000', 'charge.refunded', '2027-01-05 19:32:36.437625+00');
INSERT INTO oncepaid.event_log VALUES ('evt_8a8042be0000000000000000', 'checkout.session.completed', '2027-01-05 19:32:36.66227+00');
INSERT INTO oncepaid.event_log VALUES ('evt_28b7bc6f0000000000000000', 'invoice.paid', '2027-01-05 19:32:36.667658+00');
INSERT INTO oncepaid.event_log VALUES ('evt_c6ef36200000000000000000', 'customer.subscription.updated', '2027-01-05 19:32:36.672506+00');
-- Data for Name: event_notices; Type: TABLE DATA; Schema: oncepaid; Owner: -
-- Data for Name: event_repeats; Type: TABLE DATA; Schema: oncepaid; Owner: -
-- Data for Name: installation; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.installation VALUES (true, '2027-01-05 19:32:35+00', '\xaa5e19e2cfd8792184dd84ca38b9af8fe05bfcbf9b1459d1459078df728af496', '2027-01-05 19:32:35.350909+00', 'c2b1f0b4bc038398', NULL, NULL, 0, NULL);
-- Data for Name: jobs; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.jobs OVERRIDING SYSTEM VALUE VALUES (41, 'effect:app', 'stream', 'app/cs_test_78dde6c40000000000000000', 'follow_up', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-05 19:32:37.469301+00', 1, '2027-01-05 19:32:36.46257+00', 'hook_failed', 'The receiver answered 503 Service Unavailable. `oncepaid show` has the start of its answer.', '2027-01-05 19:32:36.453855+00');
INSERT INTO oncepaid.jobs OVERRIDING SYSTEM VALUE VALUES (42, 'sessions', 'session', 'cs_test_cc623a9b0000000000000000', 'webhook', NULL, false, 'evt_8a8042be0000000000000000', 'checkout.session.completed', 1799177556, 1799177556, NULL, '2027-01-05 19:32:36.66227+00', 0, NULL, NULL, NULL, '2027-01-05 19:32:36.66227+00');
INSERT INTO oncepaid.jobs OVERRIDING SYSTEM VALUE VALUES (43, 'payments', 'invoice', 'in_f1bbcd880000000000000000', 'webhook', NULL, false, 'evt_28b7bc6f0000000000000000', 'invoice.paid', 1799177556, NULL, NULL, '2027-01-05 19:32:36.667658+00', 0, NULL, NULL, NULL, '2027-01-05 19:32:36.667658+00');
INSERT INTO oncepaid.jobs OVERRIDING SYSTEM VALUE VALUES (44, 'payments', 'subscription', 'sub_78dde6c40000000000000000', 'webhook', NULL, false, 'evt_c6ef36200000000000000000', 'customer.subscription.updated', 1799177556, NULL, NULL, '2027-01-05 19:32:36.672506+00', 0, NULL, NULL, NULL, '2027-01-05 19:32:36.672506+00');
-- Data for Name: ledger; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (1, 'ann', 'cs_test_9e3779b10000000000000000', 100, 'grant', NULL, NULL, '2027-01-05 19:32:35.640787+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (2, 'gus', 'cs_test_78dde6c40000000000000000', 100, 'grant', NULL, NULL, '2027-01-05 19:32:35.684284+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (3, 'bob', 'cs_test_daa66d130000000000000000', 100, 'grant', NULL, NULL, '2027-01-05 19:32:35.684284+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (4, 'ed', 'cs_test_538453d70000000000000000', 10, 'grant', NULL, NULL, '2027-01-05 19:32:35.830593+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (5, 'ann', 'cs_test_3c6ef3620000000000000000', 100, 'grant', NULL, NULL, '2027-01-05 19:32:35.842521+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (6, 'ivy', 'cs_test_8ff347390000000000000000', 100, 'grant', NULL, NULL, '2027-01-05 19:32:35.858125+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (7, 'fay', 'cs_test_f1bbcd880000000000000000', 100, 'grant', NULL, NULL, '2027-01-05 19:32:35.865456+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (8, 'ann', NULL, -30, 'spend', 'spend_30', NULL, '2027-01-05 19:32:35.898559+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (9, 'bob', NULL, -80, 'spend', 'spend_80', NULL, '2027-01-05 19:32:35.906304+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (10, 'gus', NULL, -50, 'spend', 'spend_50', NULL, '2027-01-05 19:32:35.914646+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (11, 'ann', 'cs_test_3c6ef3620000000000000000', -70, 'expire', NULL, NULL, '2027-01-05 19:32:35.970762+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (12, 'ann', 'in_171560750000000000000000', 100, 'grant', NULL, NULL, '2027-01-05 19:32:35.970762+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (13, 'fay', 'cs_test_f1bbcd880000000000000000', -100, 'expire', NULL, NULL, '2027-01-05 19:32:35.983374+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (14, 'bob', 'cs_test_daa66d130000000000000000', -100, 'take_back', NULL, NULL, '2027-01-05 19:32:35.995333+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (15, 'ann', NULL, -40, 'spend', 'spend_40', NULL, '2027-01-05 19:32:36.229306+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (16, 'bob', 'cs_test_2e2ac0ea0000000000000000', 100, 'grant', NULL, NULL, '2027-01-05 19:32:36.272768+00');
INSERT INTO oncepaid.ledger OVERRIDING SYSTEM VALUE VALUES (17, 'gus', 'cs_test_78dde6c40000000000000000', -100, 'take_back', NULL, NULL, '2027-01-05 19:32:36.453855+00');
-- Data for Name: license_keys; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.license_keys VALUES ('PRO-SH7Z6-M7B1M-8K0KW-D4N5N', 'sub_9e3779b10000000000000000', 'cs_test_3c6ef3620000000000000000', 'ann', 'active', '{pro}', '2027-01-05 19:32:35.712866+00');
INSERT INTO oncepaid.license_keys VALUES ('PRO-T01MN-51PD6-EF7Q0-F5QET', 'sub_3c6ef3620000000000000000', 'cs_test_538453d70000000000000000', 'ed', 'active', '{pro}', '2027-01-05 19:32:35.789032+00');
INSERT INTO oncepaid.license_keys VALUES ('PRO-6PKQ4-17J5Q-NGAFP-BCBDT', 'sub_78dde6c40000000000000000', 'cs_test_8ff347390000000000000000', 'ivy', 'active', '{pro}', '2027-01-05 19:32:35.820532+00');
INSERT INTO oncepaid.license_keys VALUES ('PRO-K2WSX-5W0CT-GE6SQ-XQK0Y', 'sub_daa66d130000000000000000', 'cs_test_f1bbcd880000000000000000', 'fay', 'active', '{pro}', '2027-01-05 19:32:35.820532+00');
INSERT INTO oncepaid.license_keys VALUES ('LIFE-MNB11-2YW4J-DHRXZ-MQANA', 'cs_test_171560750000000000000000', 'cs_test_171560750000000000000000', 'cy', 'suspended', '{lifetime}', '2027-01-05 19:32:35.705751+00');
INSERT INTO oncepaid.license_keys VALUES ('PRO-KA0Q2-N91E1-JVRFT-MHWHS', 'sub_171560750000000000000000', 'cs_test_2e2ac0ea0000000000000000', 'bob', 'active', '{pro}', '2027-01-05 19:32:36.256719+00');
-- Data for Name: lookup_keys; Type: TABLE DATA; Schema: oncepaid; Owner: -
-- Data for Name: migrations; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.migrations VALUES (1, 'work', '2027-01-05 19:32:35.214074+00', true, '\x36c3bc40943905b049f54cecfb82ad9cf57ce7c79977ffd6f3a31097713755d2b78433b04be6c55fa0e1856f2b3ee8f0', 44820313);
INSERT INTO oncepaid.migrations VALUES (2, 'grants', '2027-01-05 19:32:35.260195+00', true, '\xb2615c3124f51f167e219daae8703dff21d80c5ad7da4913c70e801521bc2ffa700658321221fcccdf3f4c296e05b819', 48823052);
INSERT INTO oncepaid.migrations VALUES (3, 'effects', '2027-01-05 19:32:35.310073+00', true, '\x41eb2220c8b271ab9c65e841f1cc877c4f86027716b88bbd391aa04b47aa39ce44f97ab113e81702a30f6f181005a5f4', 16470618);
INSERT INTO oncepaid.migrations VALUES (4, 'settling', '2027-01-05 19:32:35.327529+00', true, '\xfb8194b75822c393388a540e0abdfe7f9705eebf6a3d16f04381058bd07496d7bf08f07586e56a04e6a516e42eeaf0e2', 5723211);
INSERT INTO oncepaid.migrations VALUES (5, 'public', '2027-01-05 19:32:35.334324+00', true, '\xd87e2a66792c5bfda189c68b22cb29a7627af6976a189db07847bbc2ba86596074e1a7c56e588cbe6a5385e6cde53329', 13041060);
-- Data for Name: operator_actions; Type: TABLE DATA; Schema: oncepaid; Owner: -
-- Data for Name: order_records; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.order_records VALUES ('cs_test_9e3779b10000000000000000', NULL, NULL, 'pi_9e3779b10000000000000000', 'ch_9e3779b10000000000000000', NULL, NULL, NULL, false, 'ann', NULL, 'fulfilled', NULL, NULL, NULL, 'active', '{"credits": 100}', false, false, false, NULL, 1, 1, 'usd', 1000, 0, '{"user_id": "ann"}', '[{"metadata": {}, "price_id": "price_pack", "quantity": 1, "lookup_key": null, "product_id": "prod_pack", "description": "pack", "amount_total": 1000}]', '2027-01-05 19:32:35+00', '2027-01-05 19:32:35.61902+00', '2027-01-05 19:32:35.640787+00', '2027-01-05 19:32:35.640787+00');
INSERT INTO oncepaid.order_records VALUES ('cs_test_b54cda260000000000000000', NULL, NULL, 'pi_b54cda260000000000000000', 'ch_b54cda260000000000000000', NULL, NULL, NULL, false, 'di', NULL, 'held', 'unknown_price', 'No [[product]] matches price_new. Add one to the config (it may grant nothing) and restart a worker.', 'c2b1f0b4bc038398', NULL, NULL, false, false, false, NULL, 0, 1, 'usd', 1000, 0, '{"user_id": "di"}', '[{"metadata": {}, "price_id": "price_new", "quantity": 1, "lookup_key": null, "product_id": "prod_new", "description": "new", "amount_total": 1000}]', '2027-01-05 19:32:35+00', NULL, '2027-01-05 19:32:35.799903+00', '2027-01-05 19:32:35.799903+00');
INSERT INTO oncepaid.order_records VALUES ('cs_test_538453d70000000000000000', NULL, 'in_3c6ef3620000000000000000', NULL, NULL, 'cus_3c6ef3620000000000000000', 'sub_3c6ef3620000000000000000', NULL, false, 'ed', NULL, 'fulfilled', NULL, NULL, NULL, 'active', '{"credits": 10, "allowances": [{"credits": 10, "item_id": "si_3c6ef3620000000000000000x0", "period_end": 3788121600, "period_start": 3786912000}]}', false, false, false, NULL, 1, 1, 'usd', 0, 0, '{"user_id": "ed"}', '[{"metadata": {}, "price_id": "price_plan", "quantity": 1, "lookup_key": null, "product_id": "prod_plan", "description": "plan", "amount_total": 0}]', '2090-01-01 00:00:00+00', '2027-01-05 19:32:35.827349+00', '2027-01-05 19:32:35.830593+00', '2027-01-05 19:32:35.830593+00');
INSERT INTO oncepaid.order_records VALUES ('cs_test_3c6ef3620000000000000000', NULL, 'in_9e3779b10000000000000000', 'pi_3c6ef3620000000000000000', 'ch_3c6ef3620000000000000000', 'cus_9e3779b10000000000000000', 'sub_9e3779b10000000000000000', NULL, false, 'ann', NULL, 'fulfilled', NULL, NULL, NULL, 'active', '{"credits": 100, "allowances": [{"credits": 100, "item_id": "si_9e3779b10000000000000000x0", "period_end": 3789590400, "period_start": 3786912000}]}', false, false, false, NULL, 1, 1, 'usd', 1000, 0, '{"user_id": "ann"}', '[{"metadata": {}, "price_id": "price_plan", "quantity": 1, "lookup_key": null, "product_id": "prod_plan", "description": "plan", "amount_total": 1000}]', '2090-01-01 00:00:00+00', '2027-01-05 19:32:35.83803+00', '2027-01-05 19:32:35.842521+00', '2027-01-05 19:32:35.842521+00');
INSERT INTO oncepaid.order_records VALUES ('cs_test_8ff347390000000000000000', NULL, 'in_78dde6c40000000000000000', 'pi_f1bbcd880000000000000000', 'ch_f1bbcd880000000000000000', 'cus_78dde6c40000000000000000', 'sub_78dde6c40000000000000000', NULL, false, 'ivy', NULL, 'fulfilled', NULL, NULL, NULL, 'active', '{"credits": 100, "allowances": [{"credits": 100, "item_id": "si_78dde6c40000000000000000x0", "period_end": 3789590400, "period_start": 3786912000}]}', false, false, false, NULL, 1, 1, 'usd', 1000, 0, '{"user_id": "ivy"}', '[{"metadata": {}, "price_id": "price_plan", "quantity": 1, "lookup_key": null, "product_id": "prod_plan", "description": "plan", "amount_total": 1000}]', '2090-01-01 00:00:00+00', '2027-01-05 19:32:35.854737+00', '2027-01-05 19:32:35.858125+00', '2027-01-05 19:32:35.858125+00');
INSERT INTO oncepaid.order_records VALUES ('cs_test_f1bbcd880000000000000000', NULL, 'in_daa66d130000000000000000', 'pi_538453d70000000000000000', 'ch_538453d70000000000000000', 'cus_daa66d130000000000000000', 'sub_daa66d130000000000000000', NULL, false, 'fay', NULL, 'fulfilled', NULL, NULL, NULL, 'active', '{"credits": 100, "allowances": [{"credits": 100, "item_id": "si_daa66d130000000000000000x0", "period_end": 3789590400, "period_start": 3786912000}]}', false, false, false, NULL, 1, 1, 'usd', 1000, 0, '{"user_id": "fay"}', '[{"metadata": {}, "price_id": "price_plan", "quantity": 1, "lookup_key": null, "product_id": "prod_plan", "description": "plan", "amount_total": 1000}]', '2090-01-01 00:00:00+00', '2027-01-05 19:32:35.861847+00', '2027-01-05 19:32:35.865456+00', '2027-01-05 19:32:35.865456+00');
INSERT INTO oncepaid.order_records VALUES ('in_171560750000000000000000', NULL, 'in_171560750000000000000000', 'pi_8ff347390000000000000000', 'ch_8ff347390000000000000000', 'cus_9e3779b10000000000000000', 'sub_9e3779b10000000000000000', NULL, false, 'ann', NULL, 'fulfilled', NULL, NULL, NULL, 'active', '{"credits": 100, "allowances": [{"credits": 100, "item_id": "si_9e3779b10000000000000000x0", "period_end": 3792009600, "period_start": 3789590400}]}', false, false, false, NULL, 1, 1, 'usd', 1000, 0, '{"user_id": "ann"}', '[{"metadata": {}, "price_id": "price_plan", "quantity": 1, "lookup_key": null, "product_id": "prod_plan", "description": "plan", "amount_total": 1000}]', '2027-01-05 19:32:35+00', '2027-01-05 19:32:35.967004+00', '2027-01-05 19:32:35.970762+00', '2027-01-05 19:32:35.970762+00');
INSERT INTO oncepaid.order_records VALUES ('cs_test_daa66d130000000000000000', NULL, NULL, 'pi_daa66d130000000000000000', 'ch_daa66d130000000000000000', NULL, NULL, NULL, false, 'bob', NULL, 'revoked', 'refunded', 'Refunded in full.', NULL, 'revoked', '{"credits": 100}', false, false, false, NULL, 2, 2, 'usd', 1000, 1000, '{"user_id": "bob"}', '[{"metadata": {}, "price_id": "price_pack", "quantity": 1, "lookup_key": null, "product_id": "prod_pack", "description": "pack", "amount_total": 1000}]', '2027-01-05 19:32:35+00', '2027-01-05 19:32:35.679448+00', '2027-01-05 19:32:35.684284+00', '2027-01-05 19:32:35.995333+00');
INSERT INTO oncepaid.order_records VALUES ('cs_test_171560750000000000000000', NULL, NULL, 'pi_171560750000000000000000', 'ch_171560750000000000000000', NULL, NULL, NULL, false, 'cy', NULL, 'suspended', 'disputed', 'A dispute is open; winning it restores the order.', NULL, 'suspended', '{"access": {"licenses": [{"key": "LIFE-MNB11-2YW4J-DHRXZ-MQANA", "entitlements": ["lifetime"]}], "entitlements": ["lifetime"]}, "credits": 0}', false, false, false, NULL, 2, 2, 'usd', 1000, 0, '{"user_id": "cy"}', '[{"metadata": {}, "price_id": "price_lifetime", "quantity": 1, "lookup_key": null, "product_id": "prod_lifetime", "description": "lifetime", "amount_total": 1000}]', '2027-01-05 19:32:35+00', '2027-01-05 19:32:35.701885+00', '2027-01-05 19:32:35.705751+00', '2027-01-05 19:32:36.004439+00');
INSERT INTO oncepaid.order_records VALUES ('cs_test_2e2ac0ea0000000000000000', NULL, 'in_538453d70000000000000000', 'pi_cc623a9b0000000000000000', 'ch_cc623a9b0000000000000000', 'cus_171560750000000000000000', 'sub_171560750000000000000000', NULL, false, 'bob', NULL, 'fulfilled', NULL, NULL, NULL, 'active', '{"credits": 100, "allowances": [{"credits": 100, "item_id": "si_171560750000000000000000x0", "period_end": 3789590400, "period_start": 3786912000}]}', false, false, false, NULL, 1, 1, 'usd', 1000, 0, '{"user_id": "bob"}', '[{"metadata": {}, "price_id": "price_plan", "quantity": 1, "lookup_key": null, "product_id": "prod_plan", "description": "plan", "amount_total": 1000}]', '2090-01-01 00:00:00+00', '2027-01-05 19:32:36.270212+00', '2027-01-05 19:32:36.272768+00', '2027-01-05 19:32:36.272768+00');
INSERT INTO oncepaid.order_records VALUES ('cs_test_78dde6c40000000000000000', NULL, NULL, 'pi_78dde6c40000000000000000', 'ch_78dde6c40000000000000000', NULL, NULL, NULL, false, 'gus', NULL, 'revoked', 'refunded', 'Refunded in full.', NULL, 'revoked', '{"credits": 100}', false, false, false, NULL, 2, 2, 'usd', 1000, 1000, '{"user_id": "gus"}', '[{"metadata": {}, "price_id": "price_pack", "quantity": 1, "lookup_key": null, "product_id": "prod_pack", "description": "pack", "amount_total": 1000}]', '2027-01-05 19:32:35+00', '2027-01-05 19:32:35.679448+00', '2027-01-05 19:32:35.684284+00', '2027-01-05 19:32:36.453855+00');
-- Data for Name: subscriptions; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.subscriptions VALUES ('sub_9e3779b10000000000000000', NULL, 'cus_9e3779b10000000000000000', 'ann', 'active', 'cs_test_3c6ef3620000000000000000', '{"user_id": "ann"}', true, false, '{"licenses": [{"key": "PRO-SH7Z6-M7B1M-8K0KW-D4N5N", "entitlements": ["pro"]}], "entitlements": ["pro"]}', 'active', NULL, NULL, NULL, '2027-01-05 19:32:35.712866+00');
INSERT INTO oncepaid.subscriptions VALUES ('sub_78dde6c40000000000000000', NULL, 'cus_78dde6c40000000000000000', 'ivy', 'active', 'cs_test_8ff347390000000000000000', '{"user_id": "ivy"}', true, false, '{"licenses": [{"key": "PRO-6PKQ4-17J5Q-NGAFP-BCBDT", "entitlements": ["pro"]}], "entitlements": ["pro"]}', 'active', NULL, NULL, NULL, '2027-01-05 19:32:35.820532+00');
INSERT INTO oncepaid.subscriptions VALUES ('sub_3c6ef3620000000000000000', NULL, 'cus_3c6ef3620000000000000000', 'ed', 'trialing', 'cs_test_538453d70000000000000000', '{"user_id": "ed"}', true, true, '{"licenses": [{"key": "PRO-T01MN-51PD6-EF7Q0-F5QET", "entitlements": ["pro"]}], "entitlements": ["pro"]}', 'active', NULL, NULL, NULL, '2027-01-05 19:32:35.830593+00');
INSERT INTO oncepaid.subscriptions VALUES ('sub_daa66d130000000000000000', NULL, 'cus_daa66d130000000000000000', 'fay', 'past_due', 'cs_test_f1bbcd880000000000000000', '{"user_id": "fay"}', true, false, '{"licenses": [{"key": "PRO-K2WSX-5W0CT-GE6SQ-XQK0Y", "entitlements": ["pro"]}], "entitlements": ["pro"]}', 'active', NULL, NULL, NULL, '2027-01-05 19:32:35.983374+00');
INSERT INTO oncepaid.subscriptions VALUES ('sub_171560750000000000000000', NULL, 'cus_171560750000000000000000', 'bob', 'active', 'cs_test_2e2ac0ea0000000000000000', '{"user_id": "bob"}', true, false, '{"licenses": [{"key": "PRO-KA0Q2-N91E1-JVRFT-MHWHS", "entitlements": ["pro"]}], "entitlements": ["pro"]}', 'active', NULL, NULL, NULL, '2027-01-05 19:32:36.256719+00');
-- Data for Name: users; Type: TABLE DATA; Schema: oncepaid; Owner: -
INSERT INTO oncepaid.users VALUES ('ed', 10, 2);
INSERT INTO oncepaid.users VALUES ('ivy', 100, 2);
INSERT INTO oncepaid.users VALUES ('fay', 0, 3);
INSERT INTO oncepaid.users VALUES ('cy', 0, 2);
INSERT INTO oncepaid.users VALUES ('ann', 160, 6);
INSERT INTO oncepaid.users VALUES ('bob', 20, 5);
INSERT INTO oncepaid.users VALUES ('gus', -50, 3);
-- Data for Name: workers; Type: TABLE DATA; Schema: oncepaid; Owner: -
SELECT pg_catalog.setval('oncepaid.effects_id_seq', 12, true);
SELECT pg_catalog.setval('oncepaid.jobs_id_seq', 44, true);
SELECT pg_catalog.setval('oncepaid.ledger_id_seq', 17, true);
SELECT pg_catalog.setval('oncepaid.operator_actions_id_seq', 1, false);
ALTER TABLE ONLY oncepaid.access_grants
    ADD CONSTRAINT access_grants_pkey PRIMARY KEY (user_id, entitlement, source_id);
ALTER TABLE ONLY oncepaid.allowances
    ADD CONSTRAINT allowances_pkey PRIMARY KEY (order_id, period_end);
ALTER TABLE ONLY oncepaid.budgets
    ADD CONSTRAINT budgets_pkey PRIMARY KEY (name);
ALTER TABLE ONLY oncepaid.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (subject);
ALTER TABLE ONLY oncepaid.customers
    ADD CONSTRAINT customers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY oncepaid.effects
    ADD CONSTRAINT effects_key_key UNIQUE (key);
ALTER TABLE ONLY oncepaid.effects
    ADD CONSTRAINT effects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY oncepaid.event_log
    ADD CONSTRAINT event_log_pkey PRIMARY KEY (id);
ALTER TABLE ONLY oncepaid.event_notices
    ADD CONSTRAINT event_notices_pkey PRIMARY KEY (key);
ALTER TABLE ONLY oncepaid.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY oncepaid.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY oncepaid.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (id);
ALTER TABLE ONLY oncepaid.license_keys
    ADD CONSTRAINT license_keys_pkey PRIMARY KEY (key);
ALTER TABLE ONLY oncepaid.lookup_keys
    ADD CONSTRAINT lookup_keys_pkey PRIMARY KEY (price_id);
ALTER TABLE ONLY oncepaid.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY oncepaid.operator_actions
    ADD CONSTRAINT operator_actions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY oncepaid.order_records
    ADD CONSTRAINT order_records_pkey PRIMARY KEY (id);
ALTER TABLE ONLY oncepaid.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY oncepaid.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
ALTER TABLE ONLY oncepaid.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX allowances_unspent ON oncepaid.allowances USING btree (user_id, period_end) WHERE (remaining > 0);
CREATE INDEX attempts_by_job ON oncepaid.attempts USING btree (job_id);
CREATE INDEX attempts_by_subject ON oncepaid.attempts USING btree (subject);
CREATE INDEX attempts_by_time ON oncepaid.attempts USING btree (at);
CREATE INDEX customers_by_user ON oncepaid.customers USING btree (user_id);
CREATE INDEX effect_answers_by_effect ON oncepaid.effect_answers USING btree (effect_id);
CREATE INDEX effects_by_order ON oncepaid.effects USING btree (order_id) WHERE (order_id IS NOT NULL);
CREATE INDEX effects_by_subject ON oncepaid.effects USING btree (substr(stream, (length(hook) + 2))) WHERE (order_id IS NULL);
CREATE INDEX effects_by_time ON oncepaid.effects USING btree (created_at);
CREATE INDEX effects_pending ON oncepaid.effects USING btree (stream, id) WHERE (state = 'pending'::text);
CREATE INDEX event_bundles_by_time ON oncepaid.event_bundles USING btree (received_at);
CREATE INDEX event_repeats_by_event ON oncepaid.event_repeats USING btree (event_id);
CREATE INDEX event_repeats_by_time ON oncepaid.event_repeats USING btree (received_at);
CREATE INDEX jobs_by_subject ON oncepaid.jobs USING btree (subject);
CREATE INDEX jobs_due ON oncepaid.jobs USING btree (lane, run_at) WITH (deduplicate_items=off);
CREATE INDEX jobs_listable ON oncepaid.jobs USING btree (subject_created) WITH (deduplicate_items=off) WHERE (lane = 'sessions'::text);
CREATE UNIQUE INDEX ledger_by_key ON oncepaid.ledger USING btree (user_id, kind, key) WHERE (key IS NOT NULL);
CREATE UNIQUE INDEX ledger_by_order ON oncepaid.ledger USING btree (order_id, NULLIF((kind = 'grant'::text), false)) WHERE (order_id IS NOT NULL);
CREATE INDEX ledger_by_user ON oncepaid.ledger USING btree (user_id, id);
CREATE INDEX licenses_by_order ON oncepaid.license_keys USING btree (order_id);
CREATE INDEX licenses_by_source ON oncepaid.license_keys USING btree (source_id);
CREATE INDEX licenses_by_user ON oncepaid.license_keys USING btree (user_id) WHERE (user_id IS NOT NULL);
CREATE INDEX operator_actions_by_target ON oncepaid.operator_actions USING btree (target);
CREATE INDEX orders_by_account ON oncepaid.order_records USING btree (account) WHERE (account IS NOT NULL);
CREATE UNIQUE INDEX orders_by_alias ON oncepaid.order_records USING btree (session_alias) WHERE (session_alias IS NOT NULL);
CREATE INDEX orders_by_charge ON oncepaid.order_records USING btree (charge_id) WHERE (charge_id IS NOT NULL);
CREATE INDEX orders_by_customer ON oncepaid.order_records USING btree (customer_id, created_at) WHERE (customer_id IS NOT NULL);
CREATE INDEX orders_by_email ON oncepaid.order_records USING btree (lower(email) COLLATE "C", created_at) WHERE (email IS NOT NULL);
CREATE UNIQUE INDEX orders_by_invoice ON oncepaid.order_records USING btree (invoice_id) WHERE (invoice_id IS NOT NULL);
CREATE INDEX orders_by_payment_intent ON oncepaid.order_records USING btree (payment_intent_id) WHERE (payment_intent_id IS NOT NULL);
CREATE INDEX orders_by_status ON oncepaid.order_records USING btree (status, created_at, id) WHERE (status <> 'fulfilled'::text);
CREATE INDEX orders_by_subscription ON oncepaid.order_records USING btree (subscription_id) WHERE (subscription_id IS NOT NULL);
CREATE INDEX orders_by_time ON oncepaid.order_records USING btree (created_at, id);
CREATE INDEX orders_by_user ON oncepaid.order_records USING btree (user_id, created_at) WHERE (user_id IS NOT NULL);
CREATE INDEX subscriptions_by_account ON oncepaid.subscriptions USING btree (account) WHERE (account IS NOT NULL);
CREATE INDEX subscriptions_by_customer ON oncepaid.subscriptions USING btree (customer_id);
CREATE INDEX subscriptions_by_user ON oncepaid.subscriptions USING btree (user_id);
CREATE INDEX subscriptions_held ON oncepaid.subscriptions USING btree (reason_code) WHERE (reason_code IS NOT NULL);
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON oncepaid.ledger FOR EACH STATEMENT EXECUTE FUNCTION oncepaid.refuse_ledger_change();
ALTER TABLE ONLY oncepaid.effect_answers
    ADD CONSTRAINT effect_answers_effect_id_fkey FOREIGN KEY (effect_id) REFERENCES oncepaid.effects(id) ON DELETE CASCADE;
ALTER TABLE oncepaid.access_grants ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.allowances ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.attempts ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.budgets ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.claims ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.customers ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.effect_answers ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.effects ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.event_bundles ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.event_log ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.event_notices ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.event_repeats ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.installation ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.jobs ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.ledger ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.license_keys ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.lookup_keys ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.migrations ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.operator_actions ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.order_records ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.subscriptions ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.users ENABLE ROW LEVEL SECURITY;
ALTER TABLE oncepaid.workers ENABLE ROW LEVEL SECURITY;
REVOKE ALL ON FUNCTION oncepaid.add_jobs(jobs jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION oncepaid.adjust_credits(user_id text, amount bigint, key text, reason text, OUT balance bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION oncepaid.is_failing(j oncepaid.jobs) FROM PUBLIC;
REVOKE ALL ON FUNCTION oncepaid.is_invoice(id text, invoice_id text) FROM PUBLIC;
REVOKE ALL ON FUNCTION oncepaid.move_credits(who text, change bigint, entry_kind text, entry_key text, why text, OUT moved boolean, OUT new_balance bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION oncepaid.needs_attention(o oncepaid.order_records) FROM PUBLIC;
REVOKE ALL ON FUNCTION oncepaid.refuse_ledger_change() FROM PUBLIC;
REVOKE ALL ON FUNCTION oncepaid.save_orders(orders jsonb, twins text[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION oncepaid.save_subscriptions(subscriptions jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION oncepaid.save_wallets(versions_read jsonb, wallets jsonb, entries jsonb, access jsonb, allowances jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION oncepaid.settle(holder bigint, subjects text[], done_jobs bigint[], versions_read jsonb, wallets jsonb, entries jsonb, access jsonb, allowances jsonb, orders jsonb, twins text[], subscriptions jsonb, links jsonb, lookup_keys jsonb, licenses jsonb, effects jsonb, jobs jsonb, OUT stale text, OUT still_held text[], OUT job_ids bigint[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION oncepaid.spend_credits(user_id text, amount bigint, key text, OUT spent boolean, OUT balance bigint) FROM PUBLIC;
-- PostgreSQL database dump complete
