-- Parallel workers use the gate, except in a scan that they share.
\i sql/support/begin.sql
\i sql/support/gate.sql

CALL gated_users('username text', '(username)', $$'user' || n$$);
CREATE TABLE teams (name text UNIQUE) PARTITION BY HASH (name);
CREATE TABLE teams_0 PARTITION OF teams FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE teams_1 PARTITION OF teams FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO teams TABLE users;
ANALYZE teams, probes;
CALL attach_exact('teams');

SET enable_seqscan = on;
SET random_page_cost = 0.01;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET parallel_leader_participation = off;
SET min_parallel_index_scan_size = 0;
SET username_bloom.gate_queries = on;

-- The inner side of a join.  A worker's counts arrive before the query ends.
ALTER TABLE probes SET (parallel_workers = 2);
EXPLAIN (COSTS OFF) SELECT count(username) FROM probes LEFT JOIN users ON username = asked;
SELECT count(username) FROM probes LEFT JOIN users ON username = asked;
SELECT lookups, definitely_free FROM status_of('users');
SELECT count(name) FROM probes LEFT JOIN teams ON name = asked;
SELECT lookups, definitely_free FROM status_of('teams');
SELECT plan_of('SELECT count(name) FROM probes LEFT JOIN teams ON name = asked') ~ 'Gather.*gate' AS in_workers;

-- A shared index scan is left alone.  One process makes a shared bitmap.
SET enable_seqscan = off;
SET cpu_tuple_cost = 10;
ALTER TABLE users SET (parallel_workers = 2);
SELECT username_bloom.reset_counters('users');
SET enable_bitmapscan = off;
CALL why($$SELECT count(*) FROM users WHERE username = ANY (ARRAY(SELECT asked FROM probes))$$);
RESET enable_bitmapscan;
SET enable_indexscan = off;
SELECT plan_of($$SELECT count(*) FROM users WHERE username = ANY (ARRAY(SELECT asked FROM probes))$$)
       ~ 'Parallel Bitmap Heap Scan.*gate' AS in_workers;
SELECT count(*) FROM users WHERE username = ANY (ARRAY(SELECT asked FROM probes));
SELECT lookups, definitely_free FROM status_of('users');

\i sql/support/end.sql
