-- Orders, and what they grant.

create table oncepaid.order_records (
    id                text collate "C" primary key,
    -- Set when a subscription's first invoice was served before Stripe listed its session.
    session_alias     text collate "C",
    invoice_id        text collate "C",
    payment_intent_id text collate "C",
    charge_id         text collate "C",
    customer_id       text collate "C",
    subscription_id   text collate "C",
    account           text,
    livemode          boolean,
    user_id           text collate "C",
    email             text,
    status            text not null check (status in (
        'fulfilled', 'awaiting_payment', 'payment_failed', 'expired', 'skipped', 'held',
        'revoked', 'suspended', 'rejected', 'imported')),
    reason_code       text,
    reason            text,
    -- The digest of the configuration under which it was held.
    held_under        text,
    -- The state of the grants, which a hold leaves as it was. Null until there are terms, or an import.
    standing          text check (standing in ('active', 'suspended', 'revoked')),
    -- What the order grants, frozen when first worked out.
    terms             jsonb,
    imported          boolean not null default false,
    -- An operator named the order, which overrides the cutover.
    approved          boolean not null default false,
    refund_staged     boolean not null default false,
    -- The operator's note, when the order needs no more attention.
    dismissed         text,
    -- Counts the notices about the order.
    revision          integer not null default 0,
    -- Counts the writes to this row; a sync names the count that it planned from.
    writes            integer not null default 1,
    currency          text,
    amount_total      bigint,
    amount_refunded   bigint not null default 0,
    metadata          jsonb not null default '{}',
    items             jsonb not null default '[]',
    paid_at           timestamptz,
    fulfilled_at      timestamptz,
    created_at        timestamptz not null default now(),
    updated_at        timestamptz not null default now(),
    check (status <> 'fulfilled' or (standing = 'active' and terms is not null and fulfilled_at is not null))
);
create unique index orders_by_alias on oncepaid.order_records (session_alias) where session_alias is not null;
create unique index orders_by_invoice on oncepaid.order_records (invoice_id) where invoice_id is not null;
create index orders_by_payment_intent on oncepaid.order_records (payment_intent_id) where payment_intent_id is not null;
create index orders_by_charge on oncepaid.order_records (charge_id) where charge_id is not null;
create index orders_by_customer on oncepaid.order_records (customer_id, created_at) where customer_id is not null;
create index orders_by_subscription on oncepaid.order_records (subscription_id) where subscription_id is not null;
create index orders_by_user on oncepaid.order_records (user_id, created_at) where user_id is not null;
create index orders_by_email on oncepaid.order_records ((lower(email) collate "C"), created_at) where email is not null;
create index orders_by_account on oncepaid.order_records (account) where account is not null;
create index orders_by_time on oncepaid.order_records (created_at, id);
create index orders_by_status on oncepaid.order_records (status, created_at, id) where status <> 'fulfilled';

-- Whether an order waits for a person. Postgres inlines this, so it can use `orders_by_status`.
create function oncepaid.needs_attention(o oncepaid.order_records) returns boolean language sql immutable
    return (o).status in ('held', 'rejected') and (o).dismissed is null and not (o).refund_staged;

-- Whether an order is an invoice, rather than a Checkout Session.
create function oncepaid.is_invoice(id text, invoice_id text) returns boolean language sql immutable
    return id is not distinct from invoice_id or starts_with(id, 'in_');

create table oncepaid.subscriptions (
    id             text collate "C" primary key,
    account        text,
    customer_id    text collate "C",
    user_id        text collate "C",
    -- Stripe's status. Null after an import, until the first sync.
    status         text,
    -- The order that began it, and that order's metadata.
    first_order_id text collate "C",
    metadata       jsonb not null default '{}',
    -- Whether oncepaid manages its access: it began after the cutover, was imported, or has a served order.
    adopted        boolean not null default false,
    trial_granted  boolean not null default false,
    -- What its items give, whether or not it is live.
    access         jsonb not null default '{}',
    standing       text check (standing in ('active', 'suspended', 'revoked')),
    -- Set while it is held.
    reason_code    text,
    reason         text,
    held_under     text,
    updated_at     timestamptz not null default now()
);
create index subscriptions_by_user on oncepaid.subscriptions (user_id);
create index subscriptions_by_customer on oncepaid.subscriptions (customer_id);
create index subscriptions_by_account on oncepaid.subscriptions (account) where account is not null;
create index subscriptions_held on oncepaid.subscriptions (reason_code) where reason_code is not null;

create table oncepaid.customers (
    id      text collate "C" primary key,
    user_id text collate "C" not null
);
create index customers_by_user on oncepaid.customers (user_id);

-- Stripe moves a lookup key to a new price and leaves the old price without one.
create table oncepaid.lookup_keys (
    price_id   text collate "C" primary key,
    lookup_key text not null
);

-- Every grant, reversal and spend locks this row and raises its version.
create table oncepaid.users (
    id      text collate "C" primary key,
    balance bigint not null default 0,
    version bigint not null default 0
) with (fillfactor = 80);

create table oncepaid.ledger (
    id         bigint generated always as identity primary key,
    user_id    text collate "C" not null,
    order_id   text collate "C",
    amount     bigint not null,
    kind       text not null check (kind in ('grant', 'take_back', 'restore', 'expire', 'spend', 'adjust')),
    key        text collate "C" check (octet_length(key) <= 1024),
    reason     text,
    created_at timestamptz not null default now()
);
create index ledger_by_user on oncepaid.ledger (user_id, id);
-- Finds an order's entries, and allows it one grant.
create unique index ledger_by_order on oncepaid.ledger (order_id, (nullif(kind = 'grant', false)))
    where order_id is not null;
create unique index ledger_by_key on oncepaid.ledger (user_id, kind, key) where key is not null;

create function oncepaid.refuse_ledger_change() returns trigger language plpgsql set search_path = '' as $$
begin
    raise exception 'the credit ledger is append-only' using hint = 'Correct a balance with oncepaid.adjust_credits.';
end $$;
create trigger append_only before update or delete or truncate on oncepaid.ledger
    for each statement execute function oncepaid.refuse_ledger_change();

-- The part of an order's credits that lasts for one billing period.
create table oncepaid.allowances (
    order_id        text collate "C" not null,
    period_end      bigint not null,
    period_start    bigint not null,
    item_id         text,
    subscription_id text collate "C" not null,
    user_id         text collate "C" not null,
    remaining       bigint not null check (remaining >= 0),
    expired         bigint not null default 0,
    -- False while the order's credits are taken back.
    active          boolean not null,
    primary key (order_id, period_end)
);
create index allowances_unspent on oncepaid.allowances (user_id, period_end) where remaining > 0;

-- Live access only. The source is an order or a subscription.
create table oncepaid.access_grants (
    user_id     text collate "C" not null,
    entitlement text collate "C" not null,
    source_id   text collate "C" not null,
    primary key (user_id, entitlement, source_id)
);

create table oncepaid.license_keys (
    key          text collate "C" primary key,
    source_id    text collate "C" not null,
    order_id     text collate "C",
    user_id      text collate "C",
    status       text not null check (status in ('active', 'suspended', 'revoked')),
    entitlements text[] not null,
    created_at   timestamptz not null default now()
);
create index licenses_by_source on oncepaid.license_keys (source_id);
create index licenses_by_order on oncepaid.license_keys (order_id);
create index licenses_by_user on oncepaid.license_keys (user_id) where user_id is not null;
