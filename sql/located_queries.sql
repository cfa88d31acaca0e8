-- The queries that a located scan serves, and those that it leaves alone.
\i sql/support/begin.sql
\i sql/support/gate.sql
\i sql/support/located.sql

CALL located_users('username text, score int', '(username)', $$'user' || n, n % 10$$);
CREATE TABLE wanted (asked) AS VALUES ('user7'), ('user777'), ('user777'), ('user1500'), ('free1'), (NULL);
ANALYZE wanted, probes;

-- Constants and expressions
CALL check_located($$SELECT * FROM users WHERE username = 'user777'$$);
CALL check_located($$SELECT * FROM users WHERE 'user777' = username AND score = 7$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user777' AND score = 8$$);
CALL check_located($$SELECT * FROM users WHERE username = 'free1'$$);
CALL check_located($$SELECT FROM users WHERE username = concat('user', 777)$$);
CALL check_located($$SELECT * FROM users WHERE username = (SELECT max(asked) FROM wanted)$$);
CALL check_located($$SELECT * FROM users WHERE username = (SELECT NULL)$$);

-- Further conditions on the key still hold.
CALL check_located($$SELECT * FROM users WHERE username = 'user777' AND username = 'user7'$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user777' AND username = concat('user', 7)$$);
CALL check_located($$SELECT * FROM users WHERE username IN ('user7', 'user777') AND username IN ('user8', 'user777')$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user777' AND now() < '2000-01-01'$$);

-- Arrays
CALL check_located($$SELECT * FROM users WHERE username IN ('user1500', 'free1', 'user7', 'user8')$$);
CALL check_located($$SELECT * FROM users WHERE username = ANY ('{user777,NULL,user7,user777}')$$);
CALL check_located($$SELECT * FROM users WHERE username = ANY ('{{user777,free1},{user7,free2}}')$$);
CALL check_located($$SELECT * FROM users WHERE username = ANY ('{NULL,free1}')$$);
CALL check_located($$SELECT * FROM users WHERE username = ANY (ARRAY(TABLE wanted))$$);
CALL check_located($$SELECT * FROM users WHERE username = ANY (ARRAY(TABLE wanted LIMIT 0))$$);
CALL check_located($$SELECT * FROM users WHERE username = ANY ((SELECT NULL::text[])::text[])$$);
CALL check_located($$SELECT * FROM users WHERE username = ANY (ARRAY(SELECT numbered('user', 2000)))$$);

-- Custom and generic plans
PREPARE find (text) AS SELECT * FROM users WHERE username = $1;
PREPARE find_any (text[]) AS SELECT * FROM users WHERE username = ANY ($1);
SET plan_cache_mode = force_custom_plan;
CALL check_located($$EXECUTE find('user777')$$);
CALL check_located($$EXECUTE find_any('{user7,user777,free1}')$$);
SET plan_cache_mode = force_generic_plan;
CALL check_located($$EXECUTE find('user777')$$);
CALL check_located($$EXECUTE find('free1')$$);
CALL check_located($$EXECUTE find(NULL)$$);
CALL check_located($$EXECUTE find_any('{user7,user777,free1}')$$);
CALL check_located($$EXECUTE find_any('{}')$$);
CALL check_located($$EXECUTE find_any(NULL)$$);
RESET plan_cache_mode;
DEALLOCATE ALL;

-- The inner side of a join
CALL check_located($$SELECT * FROM wanted JOIN users ON username = asked$$);
CALL check_located($$SELECT * FROM wanted LEFT JOIN users ON username = lower(asked) AND score > 0$$);
CALL check_located($$SELECT * FROM wanted WHERE EXISTS (SELECT FROM users WHERE username = asked)$$);
CALL check_located($$SELECT * FROM wanted WHERE NOT EXISTS (SELECT FROM users WHERE username = asked)$$);
CALL check_located($$SELECT * FROM wanted JOIN users ON username IN (asked, asked || '0')$$);
CALL check_located($$SELECT * FROM users a JOIN users b ON b.username = a.username || '7' WHERE a.username = 'user77'$$);
CALL check_located($$SELECT * FROM users a JOIN users b USING (username) WHERE a.username = 'user77'$$);

-- A constant in an outer join fixes the key only of the side that may be NULL.
CALL check_located($$SELECT * FROM wanted LEFT JOIN users ON username = 'user777' AND asked = 'user7'$$);
CALL check_located($$SELECT * FROM users RIGHT JOIN wanted ON username = 'free1'$$);
CALL check_located($$SELECT * FROM wanted WHERE NOT EXISTS (SELECT FROM users WHERE username = 'user7' AND asked = username)$$);
CALL check_located($$SELECT * FROM users LEFT JOIN wanted ON username = 'user777'$$);
CALL check_located($$SELECT * FROM users WHERE NOT EXISTS (SELECT FROM wanted WHERE username = 'user777')$$);
SET enable_hashjoin = on;
CALL check_located($$SELECT * FROM wanted FULL JOIN users ON username = asked AND username = 'user777'$$);
CALL check_located($$SELECT * FROM wanted FULL JOIN (SELECT *, 1 FROM users WHERE username = 'user777') u ON username = asked$$);
SET enable_hashjoin = off;

-- A merge join goes back over its inner rows.
SET enable_mergejoin = on;
SET enable_nestloop = off;
CALL check_located($$SELECT * FROM wanted JOIN users ON username = asked WHERE username IN ('user7', 'user777')$$);
RESET enable_nestloop;
SET enable_mergejoin = off;

-- Subqueries, which are started again for each row, sometimes before their end
CALL check_located($$SELECT EXISTS (SELECT FROM users WHERE username = 'user777')$$);
CALL check_located($$SELECT asked, (SELECT id FROM users WHERE username = asked) FROM wanted$$);
CALL check_located($$SELECT asked, ARRAY(SELECT id FROM users WHERE username IN (asked, 'user8') ORDER BY id) FROM wanted$$);
CALL check_located($$SELECT asked, EXISTS (SELECT FROM users WHERE username IN (asked, 'user8') OFFSET 0) FROM wanted$$);
CALL check_located($$SELECT asked, (SELECT id FROM users WHERE username = 'user777' AND asked > 'user') FROM wanted$$);
CALL check_located($$SELECT * FROM wanted WHERE asked NOT IN (SELECT username FROM users WHERE username = 'user777')$$);
CALL check_located($$SELECT * FROM wanted, LATERAL (SELECT id FROM users WHERE username = asked LIMIT 1) u$$);
CALL check_located($$SELECT * FROM wanted LEFT JOIN LATERAL (SELECT id, asked AS again FROM users WHERE username = 'user777') u ON true$$);

-- CTEs and UNION ALL
CALL check_located($$WITH u AS MATERIALIZED (SELECT * FROM users WHERE username = 'user777') SELECT * FROM u a, u b$$);
CALL check_located($$WITH u AS (TABLE users) SELECT * FROM u WHERE username = 'user777'$$);
CALL check_located($$WITH RECURSIVE chain (name) AS (
    SELECT 'user1' UNION ALL SELECT (SELECT username FROM users WHERE username = name || '1') FROM chain WHERE name IS NOT NULL)
    TABLE chain$$);
CALL check_located($$SELECT id FROM users WHERE username = 'user7' UNION ALL SELECT id FROM users WHERE username = 'free1'$$);
CALL check_located($$SELECT * FROM (SELECT username FROM users UNION ALL TABLE wanted) u WHERE username = 'user777'$$);

-- Views
CREATE VIEW high AS SELECT username AS login, id FROM users WHERE score > 3;
CREATE VIEW guarded WITH (security_barrier) AS SELECT username AS login, id FROM users WHERE score > 3;
CALL check_located($$SELECT * FROM high WHERE login IN ('user771', 'user777')$$);
CALL check_located($$SELECT * FROM guarded WHERE login IN ('user771', 'user777')$$);

-- Aggregates and sorting
CALL check_located($$SELECT min(username), max(username) FROM users WHERE username IN ('user9', 'user777', 'user1500')$$);
CALL check_located($$SELECT min(id), max(id) FROM users WHERE username IN ('user9', 'user777', 'user1500')$$);
CALL check_located($$SELECT * FROM users WHERE username IN ('user9', 'user777', 'user1500') ORDER BY username LIMIT 1$$);
SET enable_partitionwise_aggregate = on;
SET enable_partitionwise_join = on;
CALL check_located($$SELECT id, count(*) FROM users WHERE username IN ('user9', 'user777') GROUP BY id$$);
CALL check_located($$SELECT * FROM users a JOIN users b USING (id) WHERE a.username = 'user777'$$);
RESET enable_partitionwise_aggregate;
RESET enable_partitionwise_join;

-- Statements that write what they have read.  One does not see its own rows.
SET username_bloom.gate_queries = on;
SELECT searches_of($$INSERT INTO users SELECT id + 500, username FROM users WHERE username IN ('user1', 'user601')$$);
SELECT searches_of($$UPDATE users SET score = (SELECT max(id) FROM users WHERE username = 'user601') WHERE id = 2$$);
SET username_bloom.gate_queries = off;
SELECT * FROM users WHERE username IN ('user1', 'user2', 'user601') ORDER BY id;

-- A value that would fail is not computed for a scan that never runs.
CREATE FUNCTION failing() RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF current_setting('regress.armed') THEN
        RAISE 'computed';
    END IF;
    RETURN 'user7';
END $$;
SET regress.armed = off;
SET username_bloom.gate_queries = on;
SET plan_cache_mode = force_generic_plan;
PREPARE branch (boolean) AS SELECT CASE WHEN $1 THEN (SELECT id FROM users WHERE username = failing()) END;
PREPARE quotient (int) AS SELECT id FROM users WHERE $1 <> 0 AND username = 'user' || (777 / $1)::text;
SELECT searches_of('EXECUTE branch(true)'), searches_of('EXECUTE quotient(1)');
SET regress.armed = on;
EXECUTE branch(false);
EXECUTE branch(true);
EXECUTE quotient(0);
DEALLOCATE ALL;
RESET plan_cache_mode;

-- Cursors can go back, and name their current row.
BEGIN;
DECLARE scrolling SCROLL CURSOR FOR SELECT id FROM users WHERE username IN ('user7', 'user777', 'user1500');
FETCH ALL scrolling;
FETCH BACKWARD 2 scrolling;
DECLARE updating CURSOR FOR SELECT id FROM users WHERE username IN ('user7', 'user777');
FETCH 2 updating;
UPDATE users SET score = -1 WHERE CURRENT OF updating RETURNING *;
FETCH PRIOR updating;
ROLLBACK;
SET username_bloom.gate_queries = off;

-- Left to PostgreSQL: it can prune, the rows are locked, or the key is not fixed.
CALL check_located($$SELECT * FROM users WHERE username = 'user777' AND id BETWEEN 700 AND 799$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user777' FOR UPDATE$$);
CALL check_located($$UPDATE users SET score = 7 WHERE username = 'user777' RETURNING id$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user777' OR score = 11$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user' || score$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user' || 777 + floor(random())$$);
CALL check_located($$SELECT * FROM users WHERE username = ALL ('{user777,user777}')$$);
CALL check_located($$SELECT * FROM users TABLESAMPLE SYSTEM (0) WHERE username = 'user777'$$);
CALL check_located($$SELECT * FROM ONLY users WHERE username = 'user777'$$);

-- So is a key with many rows.
INSERT INTO users SELECT 0, 'common' FROM generate_series(1, 500);
ANALYZE users_0;
CALL check_located($$SELECT * FROM users WHERE username = 'common'$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user777'$$);

\i sql/support/end.sql
