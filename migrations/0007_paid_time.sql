-- Subscriptions follow paid time, a database serves one mode, and a fleet plans by one config.

alter table oncepaid.subscriptions rename to subscription_records;
alter table oncepaid.subscription_records
    add livemode  boolean,
    -- Whether any of its orders has been served, here or by the previous handler.
    add served    boolean not null default false,
    -- What its invoices have shown.
    add billing   jsonb not null default '{}',
    -- When its access ends unless more has been paid. A worker then clears this, and adds a job to read it.
    add review_at timestamptz;
create index subscriptions_to_review on oncepaid.subscription_records (review_at) where review_at is not null;

-- The users who have had trial credits.
create table oncepaid.trials (
    user_id  text collate "C" primary key,
    order_id text collate "C" not null
);
insert into oncepaid.trials
select distinct on (o.user_id) o.user_id, o.id
from oncepaid.subscription_records s join oncepaid.order_records o on o.id = s.first_order_id
where s.trial_granted and o.user_id is not null and (o.terms ->> 'credits')::bigint > 0
order by o.user_id, o.livemode desc nulls last, o.created_at;

alter table oncepaid.workers add config_digest text;
-- From here on this is the config that the fleet plans by, and only its workers may write.
alter table oncepaid.installation rename config_digest to plans_by;
alter table oncepaid.installation
    -- Whether it holds grants from test payments, and whether it serves live ones.
    add served_test boolean not null default false,
    add served_live boolean not null default false;
update oncepaid.installation set (served_test, served_live) = (
    select coalesce(bool_or(not livemode), false), coalesce(bool_or(livemode), false)
    from oncepaid.order_records where standing is not null);

-- Access stays as it is until Stripe has been read: at once where a payment has failed, and otherwise within a day.
update oncepaid.subscription_records s set
    livemode = coalesce(
        (select bool_or(livemode) from oncepaid.order_records where subscription_id = s.id),
        (select served_live from oncepaid.installation where served_live <> served_test and s.status is not null)),
    served = standing is not null or adopted and trial_granted,
    billing = jsonb_strip_nulls(jsonb_build_object(
        'disputes', (select jsonb_object_agg(invoice_id, o.standing) from oncepaid.order_records o
                     where subscription_id = s.id and invoice_id is not null
                       and o.reason_code in ('disputed', 'dispute_lost') and o.standing is not null),
        'renewed', (select jsonb_object_agg(item_id, period_start) from (
                        select distinct on (item_id) item_id, min(a.period_start) as period_start
                        from oncepaid.order_records o join oncepaid.allowances a on a.order_id = o.id
                        where o.subscription_id = s.id and item_id is not null
                        group by item_id, a.period_end order by item_id, a.period_end desc) latest))),
    review_at = case
        when standing is distinct from 'active' then null
        when status = 'past_due' or exists(
            select from oncepaid.order_records o
            where subscription_id = s.id and o.status in ('payment_failed', 'suspended')) then now()
        else now() + interval '1 hour' + random() * interval '23 hours' end;

drop table oncepaid.allowances;

call oncepaid.close('{oncepaid.trials}', '{}');
