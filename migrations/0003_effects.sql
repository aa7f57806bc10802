-- What leaves Postgres: HTTP hooks, emails and Stripe writes.

-- A stream is `<hook>/<subject>`. A job of kind `stream` delivers its pending effects in `id` order.
create table oncepaid.effects (
    id           bigint generated always as identity primary key,
    hook         text collate "C" not null,
    stream       text collate "C" not null,
    transport    text not null check (transport in ('http', 'email', 'stripe')),
    -- The webhook-id, Message-ID or Idempotency-Key.
    key          text collate "C" not null unique,
    type         text not null,
    order_id     text collate "C",
    payload      text not null,
    state        text not null default 'pending' check (state in ('pending', 'delivered', 'dismissed')),
    -- Raised when Stripe has stored a failure under the present Idempotency-Key.
    generation   integer not null default 0,
    created_at   timestamptz not null default now(),
    delivered_at timestamptz
);
create index effects_pending on oncepaid.effects (stream, id) where state = 'pending';
create index effects_by_order on oncepaid.effects (order_id) where order_id is not null;
-- Finds the deliveries about a user or an event.
create index effects_by_subject on oncepaid.effects (substr(stream, length(hook) + 2)) where order_id is null;
create index effects_by_time on oncepaid.effects (created_at);

create table oncepaid.effect_answers (
    effect_id bigint not null references oncepaid.effects on delete cascade,
    accepted  boolean not null,
    -- The HTTP or SMTP status, if there was an answer at all.
    status    integer,
    detail    text not null,
    at        timestamptz not null default now()
);
create index effect_answers_by_effect on oncepaid.effect_answers (effect_id);

-- Which `stripe:<type>` notices have been given. Never pruned, so that none is given twice.
create table oncepaid.event_notices (
    key text collate "C" primary key
);
