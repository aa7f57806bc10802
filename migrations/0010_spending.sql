-- Spending, settling and adjusting. The app does these in its own transactions, so their rules stand here alone.
-- The public functions turn scans and sorts off, or a plan that was made while a table was small would keep using them.

-- `argument` names what was wrong, for the HTTP API.
create function oncepaid.require(holds boolean, argument text, problem text) returns void language plpgsql set search_path = '' as $$
begin
    if holds is not true then
        raise exception using message = problem, errcode = 'invalid_parameter_value', column = argument;
    end if;
end $$;

create function oncepaid.require_user(who text) returns void language sql
return oncepaid.require(length(who) between 1 and 500, 'user_id', 'a user ID has 1 to 500 characters');

-- Makes a user known. Under a free plan, a worker then comes to them.
create function oncepaid.know_user(who text) returns void language plpgsql set search_path = '' as $$
begin
    insert into oncepaid.users (id, added_at, due_at)
    select who, now, (select now from oncepaid.installation where only_row and free_plan is not null) from oncepaid.clock
    on conflict do nothing;
end $$;

-- The lot to spend from: the one that ends soonest.
create function oncepaid.next_lot(who text) returns table (number integer, remaining bigint) language sql stable
begin atomic
    select number, remaining from oncepaid.lots where user_id = who and is_open and remaining > 0 order by ends_at, number limit 1;
end;

-- Puts credits that the ledger has just returned into a lot. They repay a debt first, unless the lot is over or they
-- are `lost` anyway: then they expire.
create function oncepaid.refill_lot(who text, lot integer, credits_back bigint, lost boolean) returns void language plpgsql set search_path = '' as $$
declare
    source oncepaid.lots;
    debt bigint := (select greatest(-balance, 0) from oncepaid.users where id = who);
begin
    select * into source from oncepaid.lots where user_id = who and number = lot;
    if credits_back = 0 then
        return;
    elsif lost or source.ended or source.expires_at <= (select unix from oncepaid.clock) then
        update oncepaid.lots set expired = expired + credits_back where user_id = who and number = lot;
        insert into oncepaid.ledger (user_id, order_id, amount, kind) values (who, source.order_id, -credits_back, 'expire');
    else
        update oncepaid.lots set lent = lent + least(debt, credits_back), remaining = remaining + greatest(credits_back - debt, 0)
        where user_id = who and number = lot;
        update oncepaid.users set balance = balance + credits_back, due_at = least(due_at, to_timestamp(source.expires_at))
        where id = who;
    end if;
end $$;

-- Undoes that much of a spend, from the lots that end last. The user is locked.
create function oncepaid.return_to_lots(who text, spend_key text, wanted bigint) returns void language plpgsql set search_path = '' as $$
declare
    source record;
    lender record;
    credits_back bigint;
    undone bigint;
    repaid bigint;
begin
    insert into oncepaid.ledger (user_id, amount, kind, key) values (who, wanted, 'return', spend_key);
    update oncepaid.users set version = version + 1 where id = who;
    for source in
        select lot.*, drawn.value::bigint as drawn
        from jsonb_each((select lots from oncepaid.ledger where user_id = who and kind = 'spend' and key = spend_key)) drawn,
             lateral (select number, order_id, ends_at from oncepaid.lots where user_id = who and number = drawn.key::integer) lot
        order by ends_at desc, number desc
    loop
        credits_back := least(wanted, source.drawn);
        wanted := wanted - credits_back;
        -- Where the order has been taken back since, the user's other credits stood in for these. That is what is undone.
        undone := coalesce((
            select greatest(0, least(credits_back, credits_withheld - (
                select sum(withheld) from oncepaid.lots where user_id = who and order_id = source.order_id)))
            from oncepaid.order_records where id = source.order_id and credits_withheld > 0), 0);
        credits_back := credits_back - undone;
        if undone > 0 then
            update oncepaid.lots set withheld = withheld + undone where user_id = who and number = source.number;
            repaid := least(undone, (select greatest(-balance, 0) from oncepaid.users where id = who));
            update oncepaid.users set balance = balance + repaid where id = who;
            undone := undone - repaid;
            for lender in
                select number, lent from oncepaid.lots where user_id = who and lent > 0 order by ends_at desc, number desc
            loop
                exit when undone = 0;
                repaid := least(undone, lender.lent);
                update oncepaid.lots set lent = lent - repaid where user_id = who and number = lender.number;
                perform oncepaid.refill_lot(who, lender.number, repaid, false);
                undone := undone - repaid;
            end loop;
            perform oncepaid.refill_lot(who, source.number, undone, true);
        end if;
        perform oncepaid.refill_lot(who, source.number, credits_back, false);
        exit when wanted = 0;
    end loop;
    -- What comes back to a user who has been merged goes on to their heir.
    insert into oncepaid.jobs (lane, kind, subject, source, user_override)
    select 'events', 'amendment', 'merge:' || id, 'follow_up', into_id from oncepaid.merged_users where id = who;
end $$;

-- What must not wait for a worker: credits run out, and holds that ran out come back. The user is locked.
create function oncepaid.catch_up(who text) returns void language plpgsql set search_path = '' as $$
declare
    due record;
    clock record;
begin
    select * into clock from oncepaid.clock;
    for due in
        select number, order_id, remaining from oncepaid.lots
        where user_id = who and is_open and ends_at <= clock.unix and expires_at is not null and remaining > 0
    loop
        update oncepaid.lots set remaining = 0, expired = expired + due.remaining, ended = true
        where user_id = who and number = due.number;
        update oncepaid.users set balance = balance - due.remaining, version = version + 1 where id = who;
        insert into oncepaid.ledger (user_id, order_id, amount, kind) values (who, due.order_id, -due.remaining, 'expire');
    end loop;
    for due in
        update oncepaid.settlements set cost = 0, ran_out = true
        where user_id = who and cost is null and held_until <= clock.now returning key
    loop
        perform oncepaid.return_to_lots(who, due.key, (
            select -amount from oncepaid.ledger where user_id = who and kind = 'spend' and key = due.key));
    end loop;
end $$;

-- Locks a user, and gives their balance as of now.
create function oncepaid.lock_user(who text) returns bigint language plpgsql set search_path = '' as $$
declare
    credits bigint;
    is_due boolean;
begin
    select balance, due_at <= (select now from oncepaid.clock) into credits, is_due
    from oncepaid.users where id = who for no key update;
    if is_due then
        perform oncepaid.catch_up(who);
        select balance into credits from oncepaid.users where id = who;
    end if;
    return coalesce(credits, 0);
end $$;

-- Moves users' balances in turn, once for each key. It takes many moves, so that spends can share their statements.
-- `moved` is false only for a spend that the balance cannot cover. Unless it `waits`, it is null for a move that has to be
-- made alone: another transaction has locked its user, or an earlier move here has its key.
drop function oncepaid.move_credits;
create function oncepaid.move_credits(
    entry_kind text, whos text[], amounts bigint[], keys text[], whys text[], holds interval[], waits boolean,
    out moved boolean[], out new_balances bigint[]
) language plpgsql set search_path = '' set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_sort = off
  set enable_hashjoin = off set enable_mergejoin = off as $$
declare
    asked record;
    clock timestamptz := (select now from oncepaid.clock);
    -- The locked users, and for each: the balance, the moves made, the first end of a hold, and the lot being spent.
    ids text[];
    balances bigint[];
    moves integer[];
    hold_ends timestamptz[];
    lot_numbers integer[];
    lot_rests bigint[];
    due text[];
    slot integer;
    -- For each move that is made: its change, and how much each lot gave or got.
    changes bigint[];
    moved_lots jsonb[];
    lot record;
    wanted bigint;
    part bigint;
    change bigint;
    made text[] := '{}';
    -- The argument, and what is wrong with it.
    wrong text[];
begin
    for place in 1..cardinality(whos) loop
        -- One expression and no call, since this is the path of every spend.
        wrong := case
            when (entry_kind = 'adjust' or amounts[place] between 1 and 999999999999999) is not true
                then array['amount', 'the amount to spend must be positive, with at most 15 digits']
            when holds[place] not between '1 second' and '30 days' then array['hold', 'a hold lasts from 1 second to 30 days']
            when (length(keys[place]) between 1 and 255) is not true
                then array['key', 'a key has 1 to 255 characters. Use the ID of the request or task']
            when length(whys[place]) > 1000 then array['reason', 'a reason has at most 1000 characters']
        end;
        if wrong is not null or (length(whos[place]) between 1 and 500) is not true then
            perform oncepaid.require_user(whos[place]), oncepaid.require(wrong is null, wrong[1], wrong[2]);
        end if;
        if entry_kind = 'adjust' then
            perform oncepaid.know_user(whos[place]);
        end if;
    end loop;
    if waits then
        perform from oncepaid.users where id = any(whos) for no key update;
    end if;
    select array_agg(id), array_agg(balance), array_agg(id) filter (where due_at <= clock) into ids, balances, due
    from (select id, balance, due_at from oncepaid.users where id = any(whos) for no key update skip locked) locked;
    for place in 1..coalesce(cardinality(due), 0) loop
        balances[array_position(ids, due[place])] := oncepaid.lock_user(due[place]);
    end loop;
    moves := array_fill(0, array[coalesce(cardinality(ids), 0)]);
    hold_ends := array_fill(null::timestamptz, array[cardinality(moves)]);
    lot_numbers := array_fill(null::integer, array[cardinality(moves)]);
    lot_rests := lot_numbers;
    moved := array_fill(null::boolean, array[cardinality(whos)]);
    changes := array_fill(null::bigint, array[cardinality(whos)]);
    new_balances := changes;
    moved_lots := array_fill('{}'::jsonb, array[cardinality(whos)]);

    for asked in
        select place::integer, who, key, array_position(ids, who) as slot, first.*,
               (select amount from oncepaid.ledger l where l.user_id = who and l.kind = entry_kind and l.key = given.key) as earlier
        from unnest(whos, keys) with ordinality as given(who, key, place) left join oncepaid.next_lot(who) first on true
    loop
        slot := asked.slot;
        change := case entry_kind when 'spend' then -amounts[asked.place] else amounts[asked.place] end;
        if slot is null then
            if waits or not exists(select from oncepaid.users where id = asked.who) then
                moved[asked.place] := false;
                new_balances[asked.place] := 0;
            end if;
            continue;
        elsif asked.earlier <> change then
            raise exception 'this key was already used with another amount'
                using errcode = 'OPKEY', hint = 'Use a new key for each distinct operation.';
        elsif asked.earlier is not null then
            if entry_kind = 'spend' and (select cost = 0 from oncepaid.settlements where user_id = asked.who and key = asked.key) then
                raise exception 'the spend under this key was settled at 0, or its hold ran out. Spend again under a new key'
                    using errcode = 'OPEND';
            end if;
        elsif slot || ':' || asked.key = any(made) then
            continue;
        elsif entry_kind = 'adjust' or balances[slot] + change >= 0 then
            if entry_kind = 'adjust' then
                perform oncepaid.require(abs(balances[slot] + change) < greatest(2::numeric ^ 53, abs(balances[slot])),
                                         'amount', 'the balance would pass 9007199254740991, the most that JSON holds exactly');
            end if;
            made := made || (slot || ':' || asked.key);
            changes[asked.place] := change;
            if moves[slot] = 0 then
                lot_numbers[slot] := asked.number;
                lot_rests[slot] := asked.remaining;
            end if;
            wanted := -change;
            while wanted > 0 and lot_numbers[slot] is not null loop
                part := least(wanted, lot_rests[slot]);
                wanted := wanted - part;
                lot_rests[slot] := lot_rests[slot] - part;
                moved_lots[asked.place] := moved_lots[asked.place] || jsonb_build_object(lot_numbers[slot], part);
                if lot_rests[slot] = 0 then
                    update oncepaid.lots set remaining = 0 where user_id = asked.who and number = lot_numbers[slot];
                    select * into lot from oncepaid.next_lot(asked.who);
                    lot_numbers[slot] := lot.number;
                    lot_rests[slot] := lot.remaining;
                end if;
            end loop;
            balances[slot] := balances[slot] + change;
            moves[slot] := moves[slot] + 1;
            if holds[asked.place] is not null then
                hold_ends[slot] := least(hold_ends[slot], clock + holds[asked.place]);
                insert into oncepaid.settlements (user_id, key, held_until) values (asked.who, asked.key, clock + holds[asked.place]);
            elsif change > 0 then
                update oncepaid.users set lots_made = lots_made + 1 where id = asked.who returning lots_made as number into lot;
                -- A debt is repaid first.
                insert into oncepaid.lots (user_id, number, credits, remaining, lent)
                select asked.who, lot.number, change, kept, change - kept from least(change, greatest(balances[slot], 0)) as kept;
                moved_lots[asked.place] := jsonb_build_object(lot.number, change);
            end if;
        end if;
        moved[asked.place] := asked.earlier is not null or changes[asked.place] is not null;
        new_balances[asked.place] := balances[slot];
    end loop;
    if made = '{}' then
        return;
    end if;

    with lots as (
        update oncepaid.lots l set remaining = rest from unnest(ids, lot_numbers, lot_rests) as spent(id, number, rest)
        where l.user_id = spent.id and l.number = spent.number and l.remaining <> rest
    ), users as (
        update oncepaid.users u set balance = after, version = version + count, due_at = least(due_at, hold_end)
        from unnest(ids, balances, moves, hold_ends) as changed(id, after, count, hold_end) where u.id = changed.id and count > 0
    )
    insert into oncepaid.ledger (user_id, amount, kind, key, reason, lots)
    select who, amount, entry_kind, key, why, lots
    from unnest(whos, changes, keys, whys, moved_lots) as entry(who, amount, key, why, lots) where amount is not null;
end $$;

alter function oncepaid.spend_credits rename to replaced;
create function oncepaid.spend_credits(
    user_id text, amount bigint, key text, reason text default null, hold interval default null,
    out spent boolean, out balance bigint
) language plpgsql security definer set search_path = '' as $$
begin
    select moved[1], new_balances[1] into spent, balance
    from oncepaid.move_credits('spend', array[user_id], array[amount], array[key], array[reason], array[hold], true);
end $$;

-- Gives the new balance.
create or replace function oncepaid.adjust_credits(user_id text, amount bigint, key text, reason text, out balance bigint)
language plpgsql security definer set search_path = '' set enable_seqscan = off set enable_sort = off as $$
begin
    perform oncepaid.require(amount <> 0, 'amount',
                             'the amount must not be zero: a positive one gives credits, a negative one takes them'),
            oncepaid.require(amount between -999999999999999 and 999999999999999, 'amount',
                             'the amount is too large: it may have 15 digits');
    select new_balances[1] into balance
    from oncepaid.move_credits('adjust', array[user_id], array[amount], array[key], array[reason], '{}', true);
end $$;

-- Gives a spend its final cost, once, and the rest back. Gives the new balance.
create function oncepaid.settle_spend(user_id text, key text, amount bigint, out balance bigint)
language plpgsql security definer set search_path = '' set enable_seqscan = off set enable_sort = off as $$
#variable_conflict use_column
declare
    who alias for $1;
    spend_key alias for $2;
    final_cost alias for $3;
    spent bigint;
    earlier oncepaid.settlements;
begin
    perform oncepaid.lock_user(who);
    select -amount into spent from oncepaid.ledger
    where user_id = who and kind = 'spend' and key = spend_key and lots is not null;
    if spent is null then
        raise exception 'this user has no spend under this key that can be settled' using errcode = 'OPNIL';
    end if;
    perform oncepaid.require(final_cost between 0 and spent, 'amount',
                             format('the final cost must be from 0 to the %s that were spent', spent));
    select * into earlier from oncepaid.settlements where user_id = who and key = spend_key;
    if earlier.cost <> final_cost and earlier.ran_out then
        raise exception 'the hold ran out, and its credits have gone back. Spend again under a new key' using errcode = 'OPEND';
    elsif earlier.cost <> final_cost then
        raise exception 'this spend was already settled at %', earlier.cost using errcode = 'OPSET';
    elsif earlier.cost is null then
        insert into oncepaid.settlements (user_id, key, cost) values (who, spend_key, final_cost)
        on conflict (user_id, key) do update set cost = excluded.cost;
        if final_cost < spent then
            perform oncepaid.return_to_lots(who, spend_key, spent - final_cost);
        end if;
    end if;
    settle_spend.balance := (select balance from oncepaid.users where id = who);
end $$;

call oncepaid.close('{}', '{oncepaid.require, oncepaid.require_user, oncepaid.know_user, oncepaid.next_lot,
    oncepaid.refill_lot, oncepaid.return_to_lots, oncepaid.catch_up, oncepaid.lock_user, oncepaid.move_credits,
    oncepaid.spend_credits, oncepaid.settle_spend}');

-- Whoever the seller let spend still may.
do $$
declare
    allowed record;
begin
    for allowed in
        select grantee::regrole as role, is_grantable from pg_proc, aclexplode(proacl)
        where oid = 'oncepaid.replaced'::regproc and grantee not in (0, proowner)
    loop
        execute format('grant execute on function oncepaid.spend_credits to %s %s', allowed.role,
                       case when allowed.is_grantable then 'with grant option' end);
    end loop;
    drop function oncepaid.replaced;
exception when dependent_objects_still_exist then
    raise exception 'a view or a BEGIN ATOMIC function of yours calls oncepaid.spend_credits. Drop it, migrate, and create it again';
end $$;
