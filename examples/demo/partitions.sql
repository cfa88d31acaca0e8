\echo '== A login on a table with 100 partitions by id\n'

CREATE TABLE accounts (id bigint, username text) PARTITION BY HASH (id);
SELECT format('CREATE TABLE accounts_%s PARTITION OF accounts FOR VALUES WITH (MODULUS 100, REMAINDER %1$s)', n)
FROM generate_series(0, 99) n
\gexec
INSERT INTO accounts SELECT id, username FROM users WHERE id <= 200000;
CREATE INDEX accounts_name ON accounts (username);
ANALYZE accounts;

-- Each login is planned and run, as by an application that prepares nothing.
CREATE FUNCTION pg_temp.login(name text, OUT "partitions searched" int, OUT microseconds numeric)
LANGUAGE plpgsql AS $$
DECLARE
    query CONSTANT text := format('SELECT * FROM accounts WHERE username = %L', name);
    start timestamptz;
    report jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO report;
    "partitions searched" := coalesce((report #> '{0,Plan,Partitions Searched}')::int,
                                      jsonb_array_length(report #> '{0,Plan,Plans}'));
    start := clock_timestamp();
    FOR run IN 1..200 LOOP
        EXECUTE query;
    END LOOP;
    microseconds := round(extract(epoch FROM clock_timestamp() - start) * 1e6 / 200);
END $$;

SET username_bloom.gate_queries = on;
CREATE TEMP TABLE logins AS SELECT 'before attach' AS login, * FROM pg_temp.login(:'taken');
\set ECHO queries
SELECT username_bloom.attach('accounts_name');
SELECT username_bloom.wait_ready('accounts_name');
\set ECHO none
INSERT INTO logins SELECT 'after attach', * FROM pg_temp.login(:'taken');
TABLE logins;

\echo '== PostgreSQL has no unique index across these partitions, but add_unique refuses a duplicate\n'
\set ECHO queries
SELECT username_bloom.add_unique('accounts_name');
\set ON_ERROR_STOP off
INSERT INTO accounts VALUES (-1, :'taken');
\set ON_ERROR_STOP on
\set ECHO none
\echo
