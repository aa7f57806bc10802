-- Licence keys on devices, and what the buyer's pages know of the shop.

create table oncepaid.devices (
    key          text collate "C",
    device       text collate "C",
    label        text,
    activated_at timestamptz not null default now(),
    primary key (key, device)
);
call oncepaid.close('{oncepaid.devices}', '{}');

-- From the config that the fleet plans by, which ingest does not have.
alter table oncepaid.installation add shop_name text, add sends_email boolean not null default false;

-- Only an imported key can expire. No worker comes for that, since no user's access hangs on it.
create or replace view oncepaid.licenses as
    select key, order_id, user_id,
           case when expires_at <= (select unix from oncepaid.clock) then 'revoked' else status end as status,
           entitlements, created_at, activations, to_timestamp(updates_until) as updates_until,
           to_timestamp(expires_at) as expires_at
    from oncepaid.license_keys;
