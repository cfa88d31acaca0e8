-- Which scans and conditions the gate serves, with a filter on one text column.
\i sql/support/begin.sql
\i sql/support/gate.sql

CREATE TABLE users (id serial, username varchar(30) UNIQUE, note text) WITH (autovacuum_enabled = off);
INSERT INTO users (username) SELECT numbered('user', 2000);
VACUUM ANALYZE users;
CALL attach_exact('users');

-- It is on by default, and then EXPLAIN shows it in each kind of scan.
EXPLAIN (COSTS OFF) SELECT * FROM users WHERE username = 'free1';
RESET username_bloom.gate_queries;
EXPLAIN (COSTS OFF) SELECT * FROM users WHERE username = 'free1';
EXPLAIN (COSTS OFF) SELECT username FROM users WHERE username = 'free1';
SET enable_indexscan = off;
EXPLAIN (COSTS OFF) SELECT * FROM users WHERE username IN ('free1', 'user1');
RESET enable_indexscan;

-- A free name reads no page.
CREATE FUNCTION pages_read(query text, gate boolean) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    PERFORM set_config('username_bloom.gate_queries', gate::text, true);
    EXECUTE query;
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO plan;
    RETURN (plan #>> '{0,Plan,Shared Hit Blocks}')::int + (plan #>> '{0,Plan,Shared Read Blocks}')::int;
END $$;
SELECT pages_read(query, false) > 0 AS ungated_reads, pages_read(query, true) AS gated_pages
FROM (VALUES ($$SELECT * FROM users WHERE username = 'free1'$$),
             ($$SELECT FROM users WHERE username = 'free1'$$),
             ($$SELECT * FROM users WHERE username IN ('free1', 'free2')$$)) AS queries (query);
SET username_bloom.gate_queries = off;

-- Values
CALL check_gated($$SELECT * FROM users WHERE username = 'free1'$$);
CALL check_gated($$SELECT * FROM users WHERE 'user1' = username$$);
CALL check_gated($$SELECT * FROM users WHERE username = 'free' || pg_backend_pid()$$);
CALL check_gated($$SELECT * FROM users WHERE username = (SELECT 'user7')$$);
CALL check_gated($$SELECT * FROM users WHERE username = (SELECT NULL::text)$$);
CALL check_gated($$SELECT * FROM users WHERE username = 'user1' AND id <> 1$$);

-- Arrays, of any shape and of more than one batch
CALL check_gated($$SELECT username FROM users WHERE username IN ('user2', 'free1', NULL, 'user1', 'user2')$$);
CALL check_gated($$SELECT username FROM users WHERE username IN ('user2', 'free1', 'user1') ORDER BY 1 DESC$$);
CALL check_gated($$SELECT * FROM users WHERE username = ANY ('{{free1,user1},{user2,free2}}'::text[])$$);
CALL check_gated($$SELECT * FROM users WHERE username = ANY ('[5:6]={free1,free2}'::varchar[])$$);
CALL check_gated($$SELECT * FROM users WHERE username = ANY ((SELECT '{}')::text[])$$);
CALL check_gated($$SELECT * FROM users WHERE username = ANY ((SELECT NULL)::text[])$$);
CALL check_gated($$SELECT * FROM users WHERE username = ANY (ARRAY(SELECT 'user' || 3 * n FROM generate_series(1, 1500) n))$$);

-- Joins, subplans, appends and views
CALL check_gated($$SELECT asked FROM probes WHERE NOT EXISTS (SELECT FROM users WHERE username = asked)$$);
CALL check_gated($$SELECT asked, id FROM probes LEFT JOIN users ON username = asked$$);
CALL check_gated($$SELECT (SELECT id FROM users WHERE username = asked) FROM probes$$);
CALL check_gated($$SELECT EXISTS (SELECT FROM users WHERE username = 'free1')$$);
CALL check_gated($$WITH found AS MATERIALIZED (SELECT id FROM users WHERE username = 'free1') TABLE found$$);
CREATE VIEW everybody WITH (security_barrier) AS
SELECT username::text FROM users UNION ALL SELECT username::text FROM users WHERE id < 5;
CALL check_gated($$SELECT * FROM everybody WHERE username = 'free1'$$);
CALL check_gated($$SELECT * FROM everybody WHERE username = 'user1'$$);

-- A bitmap scan, and an OR.  Its two sides differ, so that no version makes them one array.
SET enable_indexscan = off;
CALL check_gated($$SELECT * FROM users WHERE username IN ('free1', 'user1')$$);
CALL check_gated($$SELECT * FROM users WHERE username = 'free1' OR username IN ('user1', 'free2')$$);
RESET enable_indexscan;

-- Other conditions are left alone.
CALL check_gated($$SELECT * FROM users WHERE username > 'user998'$$);
CALL check_gated($$SELECT * FROM users WHERE username < ANY ('{free1,user10}')$$);
CALL check_gated($$SELECT * FROM users WHERE username IS NULL$$);
CALL check_gated($$SELECT * FROM users WHERE username::text = 'user1'::name COLLATE "default"$$);

-- So are scans whose rows are locked or changed, but not the others in their statement.
CALL check_gated($$SELECT * FROM users WHERE username = 'free1' FOR KEY SHARE$$);
CALL check_gated($$UPDATE users SET note = 'x' WHERE username = 'free1' RETURNING id$$);
CALL check_gated($$DELETE FROM users WHERE username = 'free1' RETURNING id$$);
CALL check_gated($$UPDATE users SET note = 'x'
                   WHERE id = 1 AND NOT EXISTS (SELECT FROM users WHERE username = 'free1') RETURNING id$$);

-- A value is evaluated once.
CREATE FUNCTION noisy(text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE NOTICE 'evaluated';
    RETURN $1;
END $$;
SET username_bloom.gate_queries = on;
SELECT id FROM users WHERE username = noisy((SELECT 'user1'));

-- A transaction sees its own rows, and a cursor goes both ways.
BEGIN;
INSERT INTO users (username) SELECT 'new1' WHERE NOT EXISTS (SELECT FROM users WHERE username = 'new1');
INSERT INTO users (username) SELECT 'new1' WHERE NOT EXISTS (SELECT FROM users WHERE username = 'new1');
DECLARE names SCROLL CURSOR WITH HOLD FOR
SELECT username FROM users WHERE username IN ('free1', 'new1', 'new2', 'user1') ORDER BY 1;
FETCH names;
INSERT INTO users (username) VALUES ('new2');
FETCH ALL names;
FETCH BACKWARD ALL names;
COMMIT;
FETCH ALL names;
CLOSE names;

-- The function cannot be called.
CALL refused($$SELECT username_bloom.gate('user1'::text, 'users_username_key'::regclass, 'users_username_key'::regclass)$$);
CALL refused($$SELECT * FROM username_bloom.gate(VARIADIC ARRAY[1])$$);

SET username_bloom.gate_queries = off;
\i sql/support/end.sql
