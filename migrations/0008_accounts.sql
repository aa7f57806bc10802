-- What time and the app do to a user: free months, limits, holds and gifts.

-- The time that grants go by. A view, so that reading it takes no privilege of its own.
create view oncepaid.clock as
select statement_timestamp() as now, floor(extract(epoch from statement_timestamp()))::bigint as unix;

-- An order's kind is stored, since an ID is opaque.
alter table oncepaid.order_records add kind text not null default 'session';
update oncepaid.order_records set kind = 'invoice' where oncepaid.is_invoice(id, invoice_id);
drop function oncepaid.is_invoice;

-- Which of the program's dictionaries the bodies were compressed with.
alter table oncepaid.event_bundles add dictionary smallint not null default 1;

alter table oncepaid.installation
    -- From the fleet's config: the names of the products that can be given, and its [free] table.
    add giftable        text[],
    add free_plan       jsonb,
    -- While users are being brought to a new free plan, the last one that has been queued.
    add free_plan_up_to text collate "C";

alter table oncepaid.users
    -- Free months count from here.
    add added_at timestamptz not null default now(),
    -- No later than the next expiry, month or end of a hold. A worker then adds a job for the user.
    add due_at   timestamptz,
    -- Limits, the subscriptions that have access, and the free plan.
    add plan     jsonb not null default '{}';
create index users_due on oncepaid.users (due_at) where due_at is not null;

insert into oncepaid.users (id, plan)
select user_id, jsonb_build_object('subscriptions', jsonb_agg(id)) from oncepaid.subscription_records
where standing = 'active' and user_id is not null group by user_id
on conflict (id) do update set plan = excluded.plan;

alter table oncepaid.customers add linked_at timestamptz not null default now();

-- What the app was last told of it.
alter table oncepaid.subscription_records add summary jsonb;

alter table oncepaid.ledger drop constraint ledger_kind_check, add constraint ledger_kind_check
    check (kind = any('{grant,take_back,restore,expire,spend,adjust,return,transfer}')) not valid;
-- Allows an order one grant of its own. Each later month's has a key, which `ledger_by_key` allows once.
drop index oncepaid.ledger_by_order;
create unique index ledger_by_order on oncepaid.ledger (order_id, (nullif(kind = 'grant' and key is null, false)))
    where order_id is not null;

-- The spends that are on hold, or have their final cost.
create table oncepaid.settlements (
    user_id    text collate "C" not null,
    key        text collate "C" not null,
    held_until timestamptz,
    -- Null while it is on hold.
    cost       bigint,
    ran_out    boolean not null default false,
    primary key (user_id, key)
);
create index holds_by_user on oncepaid.settlements (user_id, held_until) where cost is null;

-- Times are Unix seconds, as in the terms that these repeat.
alter table oncepaid.license_keys add activations integer, add updates_until bigint, add expires_at bigint;

-- Each becomes the order of the same ID.
create table oncepaid.gifts (
    id       text collate "C" primary key,
    user_id  text collate "C" not null,
    product  text not null,
    given_at timestamptz not null,
    until    timestamptz,
    -- Its end, until a worker has added the job for that.
    due_at   timestamptz
);
create index gifts_due on oncepaid.gifts (due_at) where due_at is not null;

call oncepaid.close('{oncepaid.clock, oncepaid.settlements, oncepaid.gifts}', '{}');
