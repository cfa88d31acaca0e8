\set ECHO none
-- The tests of located scans include this after gate.sql.

-- Makes the table "users" anew, with 16 partitions by id and a ready filter on
-- its index "users_key".  "stored" lists the values of row n, for n below 1600.
CREATE PROCEDURE located_users(columns text DEFAULT 'username text', index text DEFAULT '(username)',
                               stored text DEFAULT $$'user' || n$$)
LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS users CASCADE;
    EXECUTE format('CREATE TABLE users (id int, %s) PARTITION BY RANGE (id)', columns);
    FOR n IN REVERSE 15..0 LOOP
        EXECUTE format('CREATE TABLE users_%s PARTITION OF users FOR VALUES FROM (%s) TO (%s)
                        WITH (autovacuum_enabled = off)', n, 100 * n, 100 * n + 100);
    END LOOP;
    EXECUTE format('INSERT INTO users SELECT n, %s FROM generate_series(0, 1599) n', stored);
    EXECUTE format('CREATE INDEX users_key ON users %s', index);
    ANALYZE users;
    CALL attach_exact('users_key');
END $$;

-- What EXPLAIN ANALYZE says of each located scan
CREATE FUNCTION located_scans(query text)
RETURNS TABLE (partitions int, searched int, asked int, ruled_out int, not_used text, loops int)
LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    SET LOCAL username_bloom.gate_queries = on;
    EXECUTE 'EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ' || query INTO plan;
    RETURN QUERY
    SELECT (node -> 'Partitions')::int, (node -> 'Partitions Searched')::int,
           (node -> 'Keys Asked')::int, (node -> 'Keys Ruled Out')::int,
           node ->> 'Not Used', (node -> 'Actual Loops')::int
    FROM jsonb_path_query(plan, 'strict $.** ? (@."Custom Plan Provider" == "Located Partitions")') node;
END $$;

-- Any partition may be named wrongly, so "few" is up to half of them, for each
-- run that has a key which the filter passes.
CREATE FUNCTION searches_of(query text) RETURNS text LANGUAGE sql
BEGIN ATOMIC
    SELECT coalesce(string_agg(
        CASE WHEN searched = 0 THEN 'no partition'
             WHEN searched = partitions * loops THEN 'all partitions'
             WHEN 2 * searched <= partitions * least(loops, greatest(asked - ruled_out, 1)) THEN 'few partitions'
             ELSE 'many partitions' END || coalesce(' (' || not_used || ')', ''), ', '), 'not located')
    FROM located_scans(query);
END;

-- Raises an error unless the query returns the same rows with the gate on and
-- off.  Says what its located scans searched.
CREATE PROCEDURE check_located(query text) LANGUAGE plpgsql AS $$
DECLARE
    expected text[] := ARRAY(SELECT unnest(rows_of(query, false)) ORDER BY 1);
    actual text[] := ARRAY(SELECT unnest(rows_of(query, true)) ORDER BY 1);
BEGIN
    IF actual <> expected THEN
        RAISE 'the gate changed % to %', expected, actual;
    END IF;
    RAISE NOTICE '% rows, %', cardinality(expected), searches_of(query);
END $$;

-- How many tables and indexes below "users" this transaction has locked
CREATE FUNCTION partition_locks() RETURNS bigint LANGUAGE sql
RETURN (SELECT count(*) FROM pg_locks JOIN pg_class c ON c.oid = relation
        WHERE pid = pg_backend_pid() AND relispartition);

-- Its penalty would drown the difference between two ways to join.
RESET enable_seqscan;
\set ECHO all
