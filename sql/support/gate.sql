\set ECHO none
-- The gate's tests include this after begin.sql.

-- The query's rows as text, in the order that it returns them
CREATE FUNCTION rows_of(query text, gate boolean) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    result text[] := '{}';
    one record;
BEGIN
    PERFORM set_config('username_bloom.gate_queries', gate::text, true);
    FOR one IN EXECUTE query LOOP
        result := result || one::text;
    END LOOP;
    RETURN result;
END $$;

CREATE FUNCTION plan_of(query text) RETURNS text LANGUAGE sql
RETURN array_to_string(rows_of('EXPLAIN (COSTS OFF) ' || query, true), E'\n');

CREATE FUNCTION total_counts(OUT lookups numeric, OUT free numeric)
LANGUAGE sql SECURITY DEFINER
BEGIN ATOMIC
    SELECT coalesce(sum(lookups), 0), coalesce(sum(definitely_free), 0) FROM username_bloom.filters;
END;

-- Raises an error unless the query returns the same with the gate on and off.
-- Says how many scans were gated, and how many keys the filters saw and lacked.
-- The tests' filters have so low a rate that they lack every free key.
CREATE PROCEDURE check_gated(query text) LANGUAGE plpgsql AS $$
DECLARE
    expected text[];
    actual text[];
    gates int;
    before record;
    after record;
BEGIN
    COMMIT;
    before := total_counts();
    expected := rows_of(query, false);
    actual := rows_of(query, true);
    gates := regexp_count(plan_of(query), 'username_bloom\.gate\(');
    COMMIT;
    after := total_counts();
    IF actual <> expected THEN
        RAISE 'the gate changed % to %', expected, actual;
    END IF;
    RAISE NOTICE '% rows, % gates, % keys asked, % lacking', cardinality(expected), gates,
        after.lookups - before.lookups, after.free - before.free;
END $$;

CREATE PROCEDURE attach_exact(target regclass) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = error;
    PERFORM username_bloom.attach(target, 0.000001, capacity => 100000);
    COMMIT;
    CALL settle(target);
END $$;

-- Makes the table "users" anew, with a ready filter on its index "users_key".
-- "stored" lists the values of row n, for n from 1 to 1000.
CREATE PROCEDURE gated_users(columns text, index text, stored text, is_unique boolean DEFAULT true)
LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS users CASCADE;
    EXECUTE format('CREATE TABLE users (%s) WITH (autovacuum_enabled = off)', columns);
    EXECUTE format('INSERT INTO users SELECT %s FROM generate_series(1, 1000) n', stored);
    EXECUTE format('CREATE %s INDEX users_key ON users %s', CASE WHEN is_unique THEN 'UNIQUE' END, index);
    ANALYZE users;
    CALL attach_exact('users_key');
END $$;

-- Runs the query with the gate on, and shows what is said at DEBUG1.
CREATE PROCEDURE why(query text) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL username_bloom.gate_queries = on;
    -- This fills the catalog caches, which tell at DEBUG1 when they grow.
    EXECUTE 'EXPLAIN ' || query;
    SET LOCAL client_min_messages = debug1;
    EXECUTE query;
END $$;

-- What EXPLAIN ANALYZE says of filters
CREATE FUNCTION filter_reports(query text)
RETURNS TABLE (scan text, asked jsonb, ruled_out jsonb, not_used text) LANGUAGE plpgsql
SET username_bloom.gate_queries = on AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN QUERY
    SELECT node ->> 'Node Type', report -> 'Keys Asked', report -> 'Keys Ruled Out', report ->> 'Not Used'
    FROM jsonb_path_query(plan, 'strict $.** ? (exists (@.Plans))') node,
         jsonb_array_elements(node -> 'Plans') report
    WHERE report ->> 'Custom Plan Provider' = 'Bloom Filter'
    ORDER BY 1, 2;
END $$;

-- The tables are small, so the planner must be kept from reading them whole.
SET enable_seqscan = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_material = off;
SET enable_memoize = off;
SET jit = off;
\set ECHO all
