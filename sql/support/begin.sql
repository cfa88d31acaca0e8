\set ECHO none
-- Every test starts with this file and ends with end.sql.  Its objects go in
-- the schema "regress", beside the checks defined here.

\set SHOW_CONTEXT never
\pset footer off
\pset null NULL
CREATE SCHEMA regress;
GRANT ALL ON SCHEMA regress TO PUBLIC;
SET search_path = regress, public;

-- Plain SQL is what the tests compare with, so it must not use a filter.  RESET
-- would turn the gate on.
SET username_bloom.gate_queries = off;

CREATE FUNCTION numbered(prefix text, count int) RETURNS SETOF text
LANGUAGE sql IMMUTABLE
RETURN prefix || generate_series(1, count);

-- What each comparison asks about.  Tests store user1..user50 at the start and
-- some of new1..new10 later, and never one of free1..free300.
CREATE TABLE probes (asked) AS
SELECT numbered(prefix, count)
FROM (VALUES ('user', 50), ('USER', 50), ('new', 10), ('NEW', 10), ('free', 300))
    AS families (prefix, count);
GRANT SELECT ON probes TO PUBLIC;

CREATE FUNCTION table_of(target regclass) RETURNS regclass
LANGUAGE sql STABLE
RETURN coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = target), target);

CREATE FUNCTION status_of(target regclass) RETURNS username_bloom.filters
LANGUAGE sql
RETURN (SELECT f FROM username_bloom.filters f WHERE target IN (index_name, table_name));

-- A query for whether a row satisfies "matches", for each of "names"
CREATE FUNCTION exists_query(target text, matches text, names text) RETURNS text
LANGUAGE sql STABLE
RETURN format('SELECT array_agg(EXISTS (SELECT FROM %s WHERE %s)) FROM (%s) q (asked)',
              table_of(target::regclass), matches, names);

-- The oracle: plain SQL that reads the heap, so that not even a damaged index
-- can agree with a wrong answer.
CREATE FUNCTION expected_answers(target text, matches text, names text)
RETURNS boolean[] LANGUAGE plpgsql
SET enable_indexscan = off SET enable_indexonlyscan = off
SET enable_bitmapscan = off SET jit = off SET username_bloom.gate_queries = off
AS $$
DECLARE
    answers boolean[];
BEGIN
    EXECUTE exists_query(target, matches, names) INTO answers;
    RETURN answers;
END $$;

-- The same SQL with the gate on.  OFFSET makes it scan an index for each name.
CREATE FUNCTION gated_answers(target text, matches text, names text,
                              OUT answers boolean[], OUT has_gate boolean)
LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off SET username_bloom.gate_queries = on
AS $$
DECLARE
    query text := exists_query(target, matches || ' OFFSET 0', names);
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    has_gate := strpos(plan, 'gate(') > 0;
    EXECUTE query INTO answers;
END $$;

-- Raises an error unless the two agree.  Returns whether the plan has a gate,
-- which it has not if "matches" does not follow the index's definition.
CREATE FUNCTION compare_gated(target text, matches text, names text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    expected boolean[] := expected_answers(target, matches, names);
    gated record := gated_answers(target, matches, names);
BEGIN
    IF gated.answers IS DISTINCT FROM expected THEN
        RAISE 'the gate changed % to %', expected, gated.answers;
    END IF;
    RETURN gated.has_gate;
END $$;

-- Asks about each of "names" singly, in a batch, and of the filter alone, and
-- raises an error unless all three agree with the rows that satisfy "matches".
-- "matches" and the argument list "key" call the name "asked".
CREATE FUNCTION compare_lookups(target text, matches text, key text, names text,
                                OUT taken int, OUT free int)
LANGUAGE plpgsql AS $$
DECLARE
    expected boolean[] := expected_answers(target, matches, names);
    labels text[];
    singly boolean[];
    batch boolean[];
    filter_alone boolean[];
    wrong text;
BEGIN
    EXECUTE format('SELECT array_agg(asked::text),
                           array_agg(username_maybe_taken(%1$L, %2$s)),
                           array_agg(username_bloom.might_contain(%1$L, %2$s))
                    FROM (%3$s) q (asked)', target, key, names)
    INTO labels, singly, filter_alone;
    EXECUTE format('SELECT username_maybe_taken_each(%L, %s)
                    FROM (SELECT array_agg(asked) AS asked FROM (%s) q (asked)) q',
                   target, key, names)
    INTO batch;

    SELECT count(*) FILTER (WHERE e), count(*) FILTER (WHERE NOT e),
           min(format('%L: expected %s, singly %L, in a batch %L, filter alone %L', label, e, s, b, f) COLLATE "C")
               FILTER (WHERE (s = e AND b = e AND f >= e) IS NOT TRUE)
    INTO taken, free, wrong
    FROM unnest(labels, expected, singly, batch, filter_alone) AS answers (label, e, s, b, f);
    IF wrong IS NOT NULL THEN
        RAISE 'wrong answer for %', wrong;
    END IF;
END $$;

-- Both comparisons.  Turning the gate on discards cached plans, so the lookups
-- come first, while theirs may be stale.
CREATE FUNCTION compare(target text, matches text, key text, names text,
                        OUT taken int, OUT free int)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT * INTO taken, free FROM compare_lookups(target, matches, key, names);
    PERFORM compare_gated(target, matches, names);
END $$;

-- Compares at once, whatever the filter's state.  Fit for a transaction block.
CREATE PROCEDURE check_now(
    target text DEFAULT 'users', matches text DEFAULT 'username = asked',
    key text DEFAULT 'asked', names text DEFAULT 'TABLE probes')
LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'exact, % taken', (compare(target, matches, key, names)).taken;
END $$;

-- Waits until the filter is ready or bypassed.
CREATE PROCEDURE settle(target regclass) LANGUAGE plpgsql
SET client_min_messages = warning AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + '1 min';
BEGIN
    WHILE (status_of(target)).state <> 'bypassed'
          AND NOT username_bloom.wait_ready(target, '100 ms') LOOP
        IF clock_timestamp() > deadline THEN
            RAISE 'the filter did not settle: %', status_of(target);
        END IF;
    END LOOP;
END $$;

-- Compares at once, and again when the filter is ready or bypassed.  The
-- counter, which moves at commit, then tells who answered for the free names.
-- A further notice tells if a gated plan and the lookups differ in that.
CREATE PROCEDURE check_settled(
    target text DEFAULT 'users', matches text DEFAULT 'username = asked',
    key text DEFAULT 'asked', names text DEFAULT 'TABLE probes')
LANGUAGE plpgsql AS $$
DECLARE
    counts record := compare(target, matches, key, names);
    before username_bloom.filters;
    any_building boolean;
    has_gate boolean;
    gated bigint;
    answered bigint;
BEGIN
    COMMIT;
    CALL settle(target::regclass);

    -- The gate may use a partition's own filter, which may not have settled.
    SELECT sum(definitely_free), bool_or(state = 'building') INTO gated, any_building
    FROM username_bloom.filters;
    has_gate := compare_gated(target, matches, names);
    COMMIT;
    SELECT sum(definitely_free) - gated INTO gated FROM username_bloom.filters;

    before := status_of(target::regclass);
    counts := compare_lookups(target, matches, key, names);
    COMMIT;
    answered := (status_of(target::regclass)).definitely_free - before.definitely_free;

    -- Each name was looked up twice, so neither form gets past this mark alone.
    RAISE NOTICE '%: exact, % taken, %', before.state, counts.taken,
        CASE WHEN answered > 1.2 * counts.free THEN 'filter in use'
             WHEN coalesce(answered, 0) = 0 THEN 'filter not in use'
             ELSE 'filter partly in use' END;
    IF has_gate AND NOT any_building AND (gated > 0) <> (answered > 0) THEN
        RAISE NOTICE 'but the gate is %', CASE WHEN gated > 0 THEN 'in use' ELSE 'not in use' END;
    END IF;
    IF before.reason IS NOT NULL THEN
        RAISE NOTICE 'reason: %', before.reason;
    END IF;
END $$;

-- Runs the statement that the filter's reason names as the fix.
CREATE PROCEDURE repair_and_check() LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE substring((status_of('users')).reason FROM ' run (.*)');
    CALL check_settled();
END $$;

-- Without the notice and warnings, which attach_messages.sql tests
CREATE FUNCTION attach_quietly(target regclass) RETURNS regclass
LANGUAGE sql SET client_min_messages = error
RETURN username_bloom.attach(target);

CREATE PROCEDURE attach_and_check(
    target text DEFAULT 'users', matches text DEFAULT 'username = asked',
    key text DEFAULT 'asked', names text DEFAULT 'TABLE probes')
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM attach_quietly(target::regclass);
    CALL check_settled(target, matches, key, names);
END $$;

-- Makes the table "users" anew, holding user1..user50, with a ready filter.
CREATE PROCEDURE fresh_users(
    definition text DEFAULT 'CREATE TABLE users (id serial, username text UNIQUE)',
    target text DEFAULT 'users')
LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS users CASCADE;
    EXECUTE definition;
    INSERT INTO users (username) SELECT numbered('user', 50);
    PERFORM attach_quietly(target::regclass);
    COMMIT;
    CALL settle(target::regclass);
END $$;

-- Makes a table "users" and its index, and compares when the names have come
-- from the build, and again after the trigger has added new1..new10.  "stored"
-- lists a row's values, and calls the name "asked".  The index is "users_key".
CREATE PROCEDURE check_index(
    columns text, index text, matches text DEFAULT 'username = asked',
    key text DEFAULT 'asked', stored text DEFAULT 'asked',
    names text DEFAULT 'TABLE probes', is_unique boolean DEFAULT true)
LANGUAGE plpgsql AS $$
DECLARE
    store text := format('INSERT INTO users SELECT %s FROM numbered($1, $2) asked', stored);
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS users CASCADE;
    EXECUTE format('CREATE TABLE users (%s)', columns);
    EXECUTE format('CREATE %s INDEX users_key ON users %s', CASE WHEN is_unique THEN 'UNIQUE' END, index);
    EXECUTE store USING 'user', 50;
    COMMIT;
    CALL attach_and_check('users_key', matches, key, names);
    EXECUTE store USING 'new', 10;
    CALL check_settled('users_key', matches, key, names);
    -- If nothing is verified, only a notice in the test's output tells.
    SET LOCAL client_min_messages = notice;
    IF username_bloom.verify('users_key') <> 0 THEN
        RAISE 'verify finds a key that the filter lacks';
    END IF;
END $$;

-- Runs a change to "users" twice, comparing inside its transaction each time.
-- The first is rolled back and the second committed.
CREATE PROCEDURE migrate(
    change text, target text DEFAULT 'users', matches text DEFAULT 'username = asked',
    matched_before text DEFAULT 'username = asked')
LANGUAGE plpgsql AS $$
DECLARE
    taken_inside int;
BEGIN
    -- So that this backend has something cached to be wrong about
    PERFORM compare_lookups('users', matched_before, 'asked', 'TABLE probes');
    EXECUTE change;
    taken_inside := (compare(target, matches, 'asked', 'TABLE probes')).taken;
    ROLLBACK;
    RAISE NOTICE 'inside: exact, % taken; rolled back, then committed:', taken_inside;
    CALL check_settled('users', matched_before);

    EXECUTE change;
    PERFORM compare(target, matches, 'asked', 'TABLE probes');
    COMMIT;
    CALL check_settled(target, matches);
END $$;

-- Shows the error that a statement must raise, with its SQLSTATE.
CREATE PROCEDURE refused(statement text) LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    BEGIN
        EXECUTE statement;
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
        RAISE NOTICE '%', concat_ws(E'\n', SQLSTATE || ' ' || SQLERRM,
                                    'DETAIL:  ' || nullif(detail, ''),
                                    'HINT:  ' || nullif(hint, ''));
        RETURN;
    END;
    RAISE 'not refused';
END $$;
\set ECHO all
