-- A located scan keeps the clauses and the locks of plans that are less usual.
\i sql/support/begin.sql
\i sql/support/gate.sql
\i sql/support/located.sql

CALL located_users('username text, realm int', stored => $$'user' || n, n % 10$$);
CREATE TABLE realms AS SELECT n AS id, 'realm' || n AS title FROM generate_series(0, 9) n;
ALTER TABLE realms ADD PRIMARY KEY (id);
ANALYZE realms;

-- Some releases build every relation again once they have removed a join.
CALL check_located($$SELECT u.id FROM users u LEFT JOIN realms r ON r.id = u.realm WHERE username = 'user5'$$);
CALL check_located($$SELECT id FROM users WHERE username = 'user5' AND realm IN (SELECT id FROM realms)$$);

-- A lateral reference makes the scan responsible for a join clause.
CALL check_located($$
    SELECT r.id FROM realms r
    LEFT JOIN LATERAL (SELECT id, r.title FROM users WHERE username = 'user5') u ON u.id = r.id
    WHERE u.title IS NULL$$);

-- PostgreSQL prunes by a constant that reaches the partition key through a join.
CALL check_located($$SELECT * FROM users u JOIN realms r USING (id) WHERE username = 'user5' AND r.id = 5$$);
CALL check_located($$SELECT * FROM users u JOIN realms r USING (id) WHERE username = 'user5'$$);

-- A parallel join
CREATE TABLE visits WITH (parallel_workers = 2) AS SELECT n % 50 AS user_id FROM generate_series(1, 5000) n;
ANALYZE visits;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET enable_hashjoin = on;
\set query 'SELECT count(*) FROM visits JOIN users ON id = user_id WHERE username = ''user5'''
SELECT plan_of(:'query') ~ 'Gather.*Located Partitions' AS is_below_gather,
       rows_of(:'query', true) AS gated, rows_of(:'query', false) AS plain;
SET max_parallel_workers_per_gather = 0;

-- An ordered Append can stop at a LIMIT, which pays if a key has many rows.
CREATE INDEX users_realm ON users (realm);
CALL attach_exact('users_realm');
CALL check_located('SELECT * FROM users WHERE realm = 7');
CALL check_located('SELECT * FROM users WHERE realm = 7 ORDER BY id LIMIT 1');

-- A portal has its own locks, and does not count on those of a savepoint.
SET username_bloom.gate_queries = on;
CREATE FUNCTION ids_of(text[]) RETURNS SETOF int LANGUAGE sql STABLE
AS $$ SELECT id FROM users WHERE username = ANY ($1) $$;
BEGIN;
DECLARE found CURSOR FOR
SELECT ids_of(names) FROM (VALUES ('{user2}'::text[]), ('{user1,user101,user201}')) v (names);
-- PostgreSQL 15 would restart a function that was first called after the savepoint.
FETCH 1 found;
SAVEPOINT before;
SELECT count(*) FROM users WHERE username IN ('user1', 'user101', 'user201');
FETCH 1 found;
ROLLBACK TO before;
SELECT count(*) AS still_locked FROM pg_locks
WHERE pid = pg_backend_pid() AND relation IN ('users_1'::regclass, 'users_2'::regclass);
FETCH ALL found;
COMMIT;

-- A join is not planned for a locator that its role cannot use.
CREATE ROLE regress_viewer;
CREATE VIEW all_users AS SELECT * FROM users;
GRANT SELECT ON all_users TO regress_viewer;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
\set query 'SELECT * FROM probes JOIN all_users ON username = asked WHERE asked = ANY (''{user1, free1}'') IS TRUE'
SET enable_hashjoin = off;
CALL check_located(:'query');
SET ROLE regress_viewer;
CALL check_located(:'query');
RESET ROLE;
DROP OWNED BY regress_viewer;
DROP ROLE regress_viewer;

\i sql/support/end.sql
