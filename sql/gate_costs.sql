-- The planner picks the gated nested loop for an import whose keys are mostly
-- free, and otherwise plans as it would without the gate.
\i sql/support/begin.sql
\i sql/support/gate.sql
RESET enable_seqscan;
RESET enable_hashjoin;
RESET enable_mergejoin;
RESET enable_material;
RESET enable_memoize;

CREATE TABLE users (id int, realm int, username text UNIQUE);
INSERT INTO users SELECT n, n % 2, 'user' || n FROM generate_series(1, 50000) n;
CREATE UNIQUE INDEX users_realm ON users (realm, lower(username));
CREATE UNIQUE INDEX users_id ON users (id);
VACUUM ANALYZE users;
CALL attach_exact('users_username_key');
CALL attach_exact('users_realm');
CALL attach_exact('users_id');

CREATE TABLE import (number bigint, realm int, name varchar(30)) WITH (autovacuum_enabled = off);
CREATE PROCEDURE load(taken text) LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE import;
    EXECUTE format($load$INSERT INTO import SELECT m, m %% 2, 'user' || m
                         FROM (SELECT CASE WHEN %s THEN n ELSE -n END FROM generate_series(1, 20000) n) q (m)$load$,
                   taken);
END $$;

-- Also compares the result, and the plan unless it is gated, with the ungated one.
CREATE FUNCTION choice(condition text DEFAULT 'u.username = i.name', import text DEFAULT 'import')
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    query text := format('SELECT count(*) FROM %s i WHERE NOT EXISTS (SELECT FROM users u WHERE %s)',
                         import, condition);
BEGIN
    ASSERT rows_of(query, true) = rows_of(query, false);
    ASSERT rows_of('EXPLAIN ' || query, false)::text !~ 'Nested Loop';
    IF plan_of(query) ~ 'Nested Loop.*gate\(' THEN
        RETURN 'gated nested loop';
    END IF;
    ASSERT rows_of('EXPLAIN ' || query, true) = rows_of('EXPLAIN ' || query, false);
    RETURN 'as without the gate';
END $$;

-- A table that was just loaded has no statistics.
CALL load('n % 29 = 0');
SELECT choice();
ANALYZE import;
SELECT choice();
SELECT choice('u.realm = i.realm AND lower(u.username) = lower(i.name)');
SELECT choice('u.realm = 1 AND lower(u.username) = lower(i.name)');
SELECT choice('u.id = i.number');

-- The sample is not counted as lookups.
SELECT lookups AS before FROM total_counts() \gset
SELECT plan_of('SELECT FROM import JOIN users ON username = name') ~ 'gate\(' AS is_gated;
SELECT lookups - :before AS counted FROM total_counts();

-- No function is tried that could fail on a row that the query leaves out.
INSERT INTO import SELECT 0, 0, 'no number' FROM generate_series(1, 5000);
SELECT choice('u.id = substr(i.name, 5)::int', '(SELECT * FROM import WHERE number <> 0)');

-- The statistics are those of the last load.
CALL load('n % 2 = 0');
SELECT choice();
CALL load('n > 10000');
SELECT choice();
CALL load('true');
SELECT choice();

-- A filter that cannot be used changes no cost.
CALL load('false');
SELECT choice();
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT choice();
COMMIT;

-- A cost tells a role nothing of rows that it may not read.
CREATE ROLE regress_importer;
CREATE VIEW some_imports AS SELECT * FROM import WHERE realm = 0;
GRANT SELECT ON users, some_imports TO regress_importer;
SET ROLE regress_importer;
SELECT choice(import => 'some_imports');
RESET ROLE;
GRANT SELECT (name) ON import TO regress_importer;
SET ROLE regress_importer;
SELECT choice(import => 'some_imports');
RESET ROLE;
ALTER TABLE import ENABLE ROW LEVEL SECURITY;
CREATE POLICY everything ON import USING (true);
SET ROLE regress_importer;
SELECT choice();
RESET ROLE;
ALTER TABLE import DISABLE ROW LEVEL SECURITY;

ALTER TABLE users RENAME TO hidden_users;
CREATE VIEW users AS SELECT * FROM hidden_users;
REVOKE SELECT ON hidden_users FROM regress_importer;
GRANT SELECT ON users TO regress_importer;
SELECT choice();
SET ROLE regress_importer;
SELECT choice();
RESET ROLE;

-- Partitions
DROP TABLE hidden_users CASCADE;
CREATE TABLE users (username text UNIQUE) PARTITION BY HASH (username);
CREATE TABLE users_0 PARTITION OF users FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE users_1 PARTITION OF users FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO users SELECT numbered('user', 50000);
VACUUM ANALYZE users;
CALL attach_exact('users');
SELECT choice();

DROP OWNED BY regress_importer;
DROP ROLE regress_importer;
\i sql/support/end.sql
