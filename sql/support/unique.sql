\set ECHO none
-- The tests of unique keys include this after begin.sql.

-- Makes "users" anew, in four partitions by id, and "plain.users" as one table with
-- a unique index.  Both hold user1..user39, whose ids are ten times that number.
CREATE PROCEDURE unique_twins(index text DEFAULT '(username)') LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    CREATE SCHEMA IF NOT EXISTS plain;
    DROP TABLE IF EXISTS users, plain.users;
    CREATE TABLE plain.users (id int, username text, realm int DEFAULT 1);
    CREATE TABLE users (LIKE plain.users INCLUDING DEFAULTS) PARTITION BY RANGE (id);
    CREATE TABLE users_0 PARTITION OF users FOR VALUES FROM (0) TO (100);
    CREATE TABLE users_mid PARTITION OF users FOR VALUES FROM (100) TO (300) PARTITION BY RANGE (id);
    CREATE TABLE users_1 PARTITION OF users_mid FOR VALUES FROM (100) TO (200);
    CREATE TABLE users_2 PARTITION OF users_mid FOR VALUES FROM (200) TO (300);
    CREATE TABLE users_3 (realm int DEFAULT 1, gone int, username text, id int);
    ALTER TABLE users_3 DROP gone;
    ALTER TABLE users ATTACH PARTITION users_3 FOR VALUES FROM (300) TO (400);

    INSERT INTO plain.users SELECT 10 * n, 'user' || n FROM generate_series(1, 39) n;
    INSERT INTO users TABLE plain.users;
    EXECUTE 'CREATE UNIQUE INDEX users_key ON plain.users ' || index;
    EXECUTE 'CREATE INDEX users_key ON users ' || index;
    PERFORM username_bloom.attach('users_key', 0.000001, capacity => 100000);
    PERFORM username_bloom.add_unique('users_key');
    COMMIT;
    CALL settle('users_key');
END $$;

CREATE FUNCTION outcome_in(schema text, statement text) RETURNS text LANGUAGE plpgsql
SET search_path = regress SET role = none SET session_replication_role = origin
SET username_bloom.enabled = on AS $$
DECLARE
    detail text;
    name text;
    tab text;
BEGIN
    PERFORM set_config('search_path', schema || ', regress', true);
    EXECUTE statement;
    RETURN 'done';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, name = CONSTRAINT_NAME, tab = TABLE_NAME;
    RETURN format('%s %s; %s; %s on %s', SQLSTATE, SQLERRM, detail, name, tab);
END $$;

-- Runs statements on both tables.  Raises an error unless outcomes and rows agree.
CREATE PROCEDURE same(statement text) LANGUAGE plpgsql AS $$
DECLARE
    expected text := outcome_in('plain', statement);
    actual text := outcome_in('regress', statement);
BEGIN
    IF actual <> expected THEN
        RAISE 'expected "%", got "%"', expected, actual;
    END IF;
    ASSERT ARRAY(SELECT u::text FROM users u ORDER BY 1) = ARRAY(SELECT u::text FROM plain.users u ORDER BY 1);
    RAISE NOTICE '%', actual;
END $$;

CREATE FUNCTION partitions_searched(statement text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    counting text := 'SELECT sum(pg_stat_get_xact_numscans(relid)) FROM pg_partition_tree(''users_key'')';
    before bigint;
    after bigint;
BEGIN
    EXECUTE counting INTO before;
    EXECUTE statement;
    EXECUTE counting INTO after;
    RETURN after - before;
END $$;

-- Says whether the view calls the key unique, and whether a duplicate is refused
-- in each partition.
CREATE FUNCTION enforcement(OUT shown boolean, OUT refused_in_all boolean) LANGUAGE plpgsql AS $$
DECLARE
    place int;
BEGIN
    shown := (SELECT bool_or(is_unique) FROM username_bloom.filters);
    refused_in_all := true;
    FOR place IN SELECT min(id) + 1 FROM users GROUP BY tableoid LOOP
        BEGIN
            SET LOCAL session_replication_role = replica;
            INSERT INTO users SELECT place, min(username) FROM users;
            RAISE division_by_zero;
        EXCEPTION
            WHEN unique_violation THEN
            WHEN division_by_zero THEN refused_in_all := false;
        END;
    END LOOP;
END $$;
\set ECHO all
