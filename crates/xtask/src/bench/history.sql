-- Fills a migrated database with a month of fulfilled orders, two to a user. A fifth come with a licence and access.
-- The event `evt_template` must be there already: every event gets a copy of its body.
create temporary table past as
select n, 'cs_test_' || md5('s' || n) || md5('t' || n) as id, 'evt_' || left(md5('e' || n), 24) as event_id,
       'past_' || n / 2 as user_id, n % 5 = 0 as is_pro,
       now() - interval '29 days' * (1 - n::float8 / :orders) - interval '1 hour' as at
from generate_series(1, :orders) n;

insert into oncepaid.event_log (id, type, received_at) select event_id, 'checkout.session.completed', at from past;
insert into oncepaid.event_bundles (received_at, event_ids, lengths, bodies)
select at, array[event_id], lengths, bodies from past, oncepaid.event_bundles where event_ids = '{evt_template}';
insert into oncepaid.event_repeats select event_id, at + interval '1 second' from past where n % 50 = 0;
insert into oncepaid.attempts (job_id, kind, subject, source, event_id, outcome, at)
select -n, 'session', id, 'webhook', event_id, 'done', at from past;

insert into oncepaid.order_records (
    id, payment_intent_id, charge_id, livemode, user_id, email, status, standing, terms, revision, currency,
    amount_total, metadata, items, paid_at, fulfilled_at, created_at, updated_at)
select id, 'pi_' || left(md5('p' || n), 24), 'ch_' || left(md5('p' || n), 24), false, user_id, user_id || '@example.com',
       'fulfilled', 'active',
       jsonb_build_object('credits', 100) || case when is_pro then jsonb_build_object('access', jsonb_build_object(
           'entitlements', '["pro"]'::jsonb,
           'licenses', jsonb_build_array(jsonb_build_object('key', 'PRO-' || n, 'entitlements', '["pro"]'::jsonb))))
       else '{}' end,
       1, 'usd', 1000, jsonb_build_object('user_id', user_id),
       '[{"price_id": "price_pack", "product_id": "prod_pack", "lookup_key": null, "description": "pack", "quantity": 1,
          "amount_total": 1000, "metadata": {}}]',
       at - interval '1 second', at, at, at
from past;

insert into oncepaid.users (id, balance, version, lots_made)
select user_id, 100 * count(*), count(*), count(*) from past group by user_id;
insert into oncepaid.lots (user_id, number, order_id, credits, remaining)
select user_id, row_number() over (partition by user_id order by n), id, 100, 100 from past;
insert into oncepaid.ledger (user_id, order_id, amount, kind, created_at) select user_id, id, 100, 'grant', at from past;
insert into oncepaid.access_grants select user_id, 'pro', id from past where is_pro;
insert into oncepaid.license_keys select 'PRO-' || n, id, id, user_id, 'active', '{pro}', at from past where is_pro;
drop table past;
