-- What the console and `status` need to tell causes apart, and to say what became of an action.

-- The price or hook that a reason is about, if it names one. A test holds this to the reasons' wording.
create function oncepaid.cause_of(code text, reason text, lane text default '') returns text language sql immutable
return case
    when starts_with(lane, 'effect:') then substr(lane, 8)
    when code = 'unknown_price' then nullif(split_part(split_part(reason, '. Add', 1), 'matches ', 2), '')
    when code = 'hook_failed' then nullif(split_part(reason, '"', 2), '')
end;

-- The first of the jobs that it added or woke.
alter table oncepaid.operator_actions add job_ids bigint[] not null default '{}';

-- From here on a queued job without this has not been tried since it was added or replayed.
update oncepaid.jobs j set failing_since = now() where failing_since is null and oncepaid.is_failing(j);

-- Set while `oncepaid dev` has its made-up payments here.
alter table oncepaid.installation add simulated boolean not null default false;

call oncepaid.close('{}', '{oncepaid.cause_of}');
