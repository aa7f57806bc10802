-- What hosts ask of a schema, and what the alerts remember.

-- A publication of all tables refuses deletes from one that has no key.
alter table oncepaid.attempts replica identity full;
alter table oncepaid.event_repeats replica identity full;
alter table oncepaid.event_bundles replica identity full;
alter table oncepaid.effect_answers replica identity full;

-- A refused key or login spends no attempt, yet counts.
create or replace function oncepaid.is_failing(j oncepaid.jobs) returns boolean language sql immutable
    return (j).run_at is not null
       and ((j).failures > 0 or coalesce((j).reason_code in ('stripe_key_refused', 'smtp_login_refused'), false));

-- While it has a row of a hook's lane, that hook's receiver gets nothing.
create index jobs_gone on oncepaid.jobs (lane) where run_at is null and reason_code = 'hook_gone';

-- A waiting worker gives up the rows that it has locked, and so frees its connection for other buyers.
alter function oncepaid.write_batch set lock_timeout = '250ms';

-- Wakes `oncepaid serve` for the app's and the operator's jobs. The services announce their own, because commits that
-- notify cannot share a flush.
create function oncepaid.wake_workers() returns trigger language plpgsql set search_path = '' as $$
begin
    notify oncepaid_jobs;
    return null;
end $$;
create trigger wake_workers after insert or update of run_at on oncepaid.jobs for each row
    when (current_setting('oncepaid.announces_jobs', true) is distinct from 'on') execute function oncepaid.wake_workers();

-- The latest event that ingest refused for its signature, since it last accepted one.
create table oncepaid.refused_webhook (
    only_row   boolean primary key default true check (only_row),
    event_id   text collate "C" not null,
    account    text,
    refused_at timestamptz not null default now(),
    -- Stripe has this event, and we lack it. Until then it may be anyone's invention.
    confirmed  boolean not null default false
);

-- Who has been told of what, and not yet that it has cleared.
create table oncepaid.alerts (
    channel  text collate "C",
    cause    text collate "C",
    headline text not null,
    primary key (channel, cause)
);

call oncepaid.close('{oncepaid.refused_webhook, oncepaid.alerts}', '{oncepaid.wake_workers}');
