-- EXPLAIN ANALYZE says what each scan's filter did, or why it did nothing.
\i sql/support/begin.sql
\i sql/support/gate.sql

CALL gated_users('id int PRIMARY KEY, username text', '(username)', $$n, 'user' || n$$);
VACUUM users;

-- Each kind of scan
SELECT * FROM filter_reports($$SELECT * FROM users WHERE username = 'user1'$$);
SELECT * FROM filter_reports($$SELECT username FROM users WHERE username = 'free1'$$);
SELECT * FROM filter_reports($$SELECT * FROM probes JOIN users ON username = asked$$);
SET enable_indexscan = off;
SELECT * FROM filter_reports($$SELECT * FROM users WHERE username IN ('user1', 'free1', 'free2')$$);
RESET enable_indexscan;

-- Two scans, one in a subplan, and one that is never run
SELECT * FROM filter_reports($$
    SELECT (SELECT id FROM users WHERE username = asked),
           CASE WHEN asked = '' THEN (SELECT id FROM users WHERE username = asked || '!') END
    FROM probes$$);

-- The other formats.  Plain EXPLAIN has no report.
CREATE FUNCTION lines_of(options text) RETURNS SETOF text LANGUAGE sql
BEGIN ATOMIC
    SELECT btrim(line)
    FROM unnest(rows_of(format($$EXPLAIN (%s) SELECT * FROM users WHERE username = 'free1'$$, options), true)) part,
         regexp_split_to_table(btrim(part, '("")'), E'\n') line
    WHERE line ~ 'Keys.(Asked|Ruled)';
END;
SELECT options, lines_of(options)
FROM unnest('{ANALYZE, "ANALYZE, VERBOSE, BUFFERS, WAL", "ANALYZE, FORMAT XML", "ANALYZE, FORMAT YAML", VERBOSE}'::text[]) options;

-- A gate that cannot use its filter
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM filter_reports($$SELECT * FROM users WHERE username = 'free1'$$);
COMMIT;
BEGIN;
ALTER TABLE users DISABLE TRIGGER ALL;
SELECT * FROM filter_reports($$SELECT * FROM users WHERE username = 'free1'$$);
ROLLBACK;
CALL settle('users_key');

-- A scan for the key that has no gate
SELECT * FROM filter_reports($$SELECT * FROM users WHERE username = 'free1' FOR UPDATE$$);
SELECT * FROM filter_reports($$DELETE FROM users WHERE username = 'free1'$$);
SELECT * FROM filter_reports($$SELECT username FROM users WHERE username > 'x'$$);
CREATE INDEX users_lower ON users (lower(username));
SELECT * FROM filter_reports($$SELECT * FROM users WHERE lower(username) = 'free1'$$);
BEGIN;
SET LOCAL enable_seqscan = on;
SET LOCAL enable_indexscan = off;
SET LOCAL enable_bitmapscan = off;
SELECT * FROM filter_reports($$SELECT * FROM users WHERE username = 'free1'$$);
COMMIT;

-- Nothing is said of a scan for something else.
SELECT * FROM filter_reports($$SELECT * FROM users WHERE id = 1$$);
SELECT * FROM filter_reports($$SELECT * FROM probes WHERE asked = 'free1'$$);

-- Parallel workers' counts and objections, with the leader taking no part
ALTER TABLE probes SET (parallel_workers = 2);
ANALYZE probes;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET parallel_leader_participation = off;
SET enable_seqscan = on;
\set query 'SELECT count(*) FROM probes WHERE NOT EXISTS (SELECT FROM users WHERE username = asked)'
SELECT plan_of(:'query') ~ 'Gather' AS is_parallel, * FROM filter_reports(:'query');
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM filter_reports(:'query');
COMMIT;
SET max_parallel_workers_per_gather = 0;

-- After a long run of taken keys the gate asks about only a few, until it meets
-- a free one.
\set query 'SELECT count(*) FROM (SELECT CASE WHEN n <= 5000 THEN $$user$$ || n % 1000 + 1 ELSE $$free$$ END AS asked FROM generate_series(1, 10000) n OFFSET 0) q JOIN users ON username = asked'
SELECT * FROM filter_reports(:'query');
CALL check_gated(:'query');

\i sql/support/end.sql
