-- What arrives, and the work that it causes.

create table oncepaid.installation (
    only_row         boolean primary key default true check (only_row),
    cutover          timestamptz not null,
    -- Licence keys and delivery keys derive from this, so a restored backup makes the same ones.
    secret           bytea not null,
    installed_at     timestamptz not null default now(),
    -- The configuration of the worker that started last. What was held under another is retried.
    config_digest    text,
    -- The scheduled reconcile's watermark, and the end of its last run.
    reconciled_up_to timestamptz,
    reconciled_at    timestamptz,
    -- The Stripe reads of that run, which the next one waits to earn back.
    reconcile_reads  bigint not null default 0,
    reconciled_thoroughly_at timestamptz
);

-- Never pruned, so that no repeat gets through.
create table oncepaid.event_log (
    id          text collate "C" primary key,
    type        text not null,
    received_at timestamptz not null default now()
);

-- The bodies of events that were stored together, and so have one `received_at`, end to end in one zstd frame.
create table oncepaid.event_bundles (
    received_at timestamptz not null default now(),
    event_ids   text[] collate "C" not null,
    -- Of each body, before compression.
    lengths     integer[] not null,
    bodies      bytea not null
) with (toast_tuple_target = 8160);
alter table oncepaid.event_bundles alter bodies set storage external;
create index event_bundles_by_time on oncepaid.event_bundles (received_at);

-- The events that still have a body. A bundle may also hold repeats, which were stored at another time.
create view oncepaid.kept_events with (security_invoker) as
    select e.id, e.type, b.received_at
    from oncepaid.event_bundles b, lateral (
        select id, type from oncepaid.event_log
        where id = any(b.event_ids) and received_at = b.received_at offset 0) e;

-- Its own table, so that a repeat locks and rewrites nothing.
create table oncepaid.event_repeats (
    event_id    text collate "C" not null,
    received_at timestamptz not null default now()
);
create index event_repeats_by_event on oncepaid.event_repeats (event_id);
create index event_repeats_by_time on oncepaid.event_repeats (received_at);

-- Unfinished work only. A job may be taken when it is due and its subject is unclaimed.
create table oncepaid.jobs (
    id              bigint generated always as identity primary key,
    lane            text collate "C" not null,
    kind            text not null,
    subject         text collate "C" not null,
    source          text not null,
    account         text,
    livemode        boolean,
    event_id        text collate "C",
    event_type      text,
    -- Unix seconds, as Stripe gave them.
    event_created   bigint,
    subject_created bigint,
    user_override   text,
    -- Null while the job is held.
    run_at          timestamptz default now(),
    failures        integer not null default 0,
    failing_since   timestamptz,
    reason_code     text,
    reason          text,
    created_at      timestamptz not null default now(),
    check (run_at is not null or reason_code is not null)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false);
-- Without deduplication, a scan can mark each finished job's entry as dead and pass it cheaply from then on.
create index jobs_due on oncepaid.jobs (lane, run_at) with (deduplicate_items = off);
create index jobs_listable on oncepaid.jobs (subject_created) with (deduplicate_items = off) where lane = 'sessions';
create index jobs_by_subject on oncepaid.jobs (subject);

-- Whether a job is still being tried, but may need a person. A refused key spends no attempt, yet counts.
create function oncepaid.is_failing(j oncepaid.jobs) returns boolean language sql immutable
    return (j).run_at is not null and ((j).failures > 0 or (j).reason_code is not distinct from 'stripe_key_refused');

-- Also holds the fleet's named leases, such as `chore:reconcile`.
create table oncepaid.claims (
    subject    text collate "C" primary key,
    token      bigint not null,
    expires_at timestamptz not null,
    -- A waiting buyer may take over a claim that is only waiting for a page of a list.
    yields     boolean not null default false
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false);

-- One row for each end of a job that is worth telling: snoozes are left out.
create table oncepaid.attempts (
    job_id   bigint not null,
    kind     text not null,
    subject  text collate "C" not null,
    source   text not null,
    account  text,
    event_id text collate "C",
    outcome  text not null check (outcome in ('done', 'retry', 'held', 'dismissed')),
    detail   text,
    at       timestamptz not null default now()
);
create index attempts_by_subject on oncepaid.attempts (subject);
create index attempts_by_job on oncepaid.attempts (job_id);
create index attempts_by_time on oncepaid.attempts (at);

-- The time of the next free Stripe call, for the whole fleet.
create table oncepaid.budgets (
    name    text primary key,
    next_at timestamptz not null
);

create table oncepaid.workers (
    id         bigint primary key,
    name       text not null,
    version    text not null,
    started_at timestamptz not null default now(),
    -- Written every two seconds.
    seen_at    timestamptz not null default now()
);

create table oncepaid.operator_actions (
    id       bigint generated always as identity primary key,
    operator text not null,
    action   text not null,
    target   text collate "C",
    note     text,
    detail   jsonb not null default '{}',
    at       timestamptz not null default now()
);
create index operator_actions_by_target on oncepaid.operator_actions (target);
