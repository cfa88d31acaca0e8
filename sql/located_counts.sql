-- What located scans and lookups lock, count and explain.
\i sql/support/begin.sql
\i sql/support/gate.sql
\i sql/support/located.sql

CALL located_users();
SET username_bloom.gate_queries = on;

EXPLAIN (COSTS OFF) SELECT id FROM users WHERE username = 'user777' AND length(username) > 3;
SELECT partitions, searched BETWEEN 1 AND 4 AS few, asked, ruled_out, not_used
FROM located_scans($$SELECT * FROM users WHERE username = 'user777'$$);
SELECT partitions, searched, asked, ruled_out, not_used
FROM located_scans($$SELECT * FROM users WHERE username IN ('free1', 'free2', NULL)$$);

-- Runs a query in a transaction of its own.  Plain SQL takes 32 of these locks.
CREATE PROCEDURE measure(query text) LANGUAGE plpgsql AS $$
DECLARE
    before record := total_counts();
    after record;
    answer text;
    locks int;
BEGIN
    COMMIT;
    EXECUTE query INTO answer;
    locks := partition_locks();
    COMMIT;
    after := total_counts();
    RAISE NOTICE '%: % locked, % keys asked, % lacking', answer,
        CASE WHEN locks = 0 THEN 'none' WHEN locks <= 12 THEN 'few' WHEN locks = 32 THEN 'all' ELSE 'many' END,
        after.lookups - before.lookups, after.free - before.free;
END $$;

CALL measure($$SELECT id FROM users WHERE username = 'user777'$$);
CALL measure($$SELECT id FROM users WHERE username = 'free1'$$);
CALL measure($$SELECT id FROM users WHERE username = concat('user', 777)$$);
CALL measure($$SELECT count(*) FROM users WHERE username IN ('user7', 'user777', 'free1')$$);
CALL measure($$SELECT count(*) FROM users JOIN probes ON asked = 'new1' WHERE username = 'user777'$$);
SET plan_cache_mode = force_generic_plan;
PREPARE find (text) AS SELECT id FROM users WHERE username = $1;
CALL measure($$EXECUTE find('user777')$$);
CALL measure($$EXECUTE find('user7')$$);
CALL measure($$EXECUTE find('free1')$$);

-- Keys that come from other rows need every lock, but are still counted once.
CALL measure($$SELECT count((SELECT id FROM users WHERE username = asked)) FROM probes$$);

-- Lookups, batches and suggestions
CALL measure($$SELECT username_maybe_taken('users', 'user777')$$);
CALL measure($$SELECT username_maybe_taken('users', 'free1')$$);
CALL measure($$SELECT username_maybe_taken_each('users', '{user7,free1,user777}'::text[])$$);
BEGIN;
SELECT count(*), count(*) FILTER (WHERE name ~ '^user77\d$') AS taken FROM username_suggest('user77', 3, 'users', separators => '') name;
SELECT partition_locks() BETWEEN 2 AND 12 AS few;
COMMIT;

-- A name that has been deleted is sought only where it was.
DELETE FROM users WHERE id = 778;
CALL measure($$SELECT username_maybe_taken('users', 'user778')$$);
CALL measure($$SELECT id FROM users WHERE username = 'user778'$$);

-- An old snapshot needs no more locks.
BEGIN ISOLATION LEVEL REPEATABLE READ;
EXECUTE find('user777');
SELECT partition_locks() BETWEEN 2 AND 12 AS few;
COMMIT;

-- SERIALIZABLE takes a predicate lock on every partition's index.
BEGIN ISOLATION LEVEL SERIALIZABLE;
EXECUTE find('free1');
SELECT count(DISTINCT relation) FROM pg_locks WHERE mode = 'SIReadLock' AND pid = pg_backend_pid();
CALL check_located($$EXECUTE find('user777')$$);
COMMIT;

-- With no usable filter, a cached plan searches every partition.
EXECUTE find('new1');
BEGIN;
ALTER TABLE users_3 DISABLE TRIGGER ALL;
INSERT INTO users VALUES (300, 'new1');
EXECUTE find('new1');
COMMIT;
CALL settle('users');
CALL check_located($$EXECUTE find('new1')$$);
CALL check_located($$SELECT * FROM users WHERE username IN ('new1', 'user777', 'free1')$$);
CALL check_located($$SELECT * FROM probes JOIN users ON username = asked$$);
CALL attach_exact('users_key');
CALL check_located($$EXECUTE find('new1')$$);

-- With no filter, the plan is PostgreSQL's.
EXECUTE find('new1');
SELECT username_bloom.detach('users');
INSERT INTO users VALUES (400, 'new2');
EXECUTE find('new2');
CALL check_located($$EXECUTE find('new2')$$);
DEALLOCATE find;

\i sql/support/end.sql
