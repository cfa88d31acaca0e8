-- Which indexes the gate serves, and what it says of a scan that it leaves alone.
\i sql/support/begin.sql
\i sql/support/gate.sql

-- PostgreSQL 15 would otherwise check an array on a later column row by row.
SET random_page_cost = 0.01;

-- An expression
CALL gated_users('username varchar(30)', '(lower(username))', $$'User' || n$$);
CALL check_gated($$SELECT * FROM users WHERE lower(username) IN (lower('USER1'), 'User2', 'free1')$$);
CREATE INDEX users_upper ON users (upper(username));
CALL check_gated($$SELECT * FROM users WHERE upper(username) = 'USER1'$$);
CALL why($$SELECT * FROM users WHERE upper(username) = 'USER1'$$);

-- Equal keys with different bytes
CREATE EXTENSION citext SCHEMA regress;
CALL gated_users('username citext', '(username)', $$'User' || n$$);
CALL check_gated($$SELECT * FROM users WHERE username IN ('USER1', 'user2', 'free1')$$);
CALL check_gated($$SELECT * FROM probes JOIN users ON username = asked::citext$$);
CREATE INDEX users_text ON users ((username::text));
CALL check_gated($$SELECT * FROM users WHERE username = 'User1'::text$$);
CALL gated_users('username char(12)', '(username)', $$'user' || n$$);
CALL check_gated($$SELECT * FROM users WHERE username IN ('user1', 'user2                 ', ' user3')$$);
CALL gated_users('amount numeric', '(amount)', 'n');
CALL check_gated($$SELECT * FROM users WHERE amount IN (1.000, 2, 2.5, 'NaN')$$);

-- Other types: an enum, a domain and a name
CREATE TYPE kind AS ENUM ('person', 'team');
CREATE DOMAIN handle AS text CHECK (VALUE <> '');
CALL gated_users('kind kind, username handle, role name', '(kind, username, role)', $$'person', 'user' || n, 'r'$$);
CALL check_gated($$SELECT * FROM users WHERE kind IN ('person', 'team') AND username = 'user1' AND role = 'r'$$);
CALL check_gated($$SELECT * FROM users WHERE kind = 'person' AND username = ANY ('{user1,free1}'::handle[]) AND role = 'r'$$);
CALL check_gated($$SELECT * FROM users WHERE kind = 'person' AND username = '' AND role = 'r'$$);

-- An index that is not unique returns equal keys in the same order.
CALL gated_users('id int, username text', '(username)', $$n, 'user' || n % 100$$, is_unique => false);
CALL check_gated($$SELECT * FROM users WHERE username IN ('user2', 'free1', 'user1') ORDER BY username DESC$$);

-- Each start of a scan gets its own array, whether the last was empty or not.
CALL check_gated($$SELECT ARRAY(SELECT id FROM users WHERE username IN ('user' || n % 3 * 70, 'free' || n))
                   FROM generate_series(1, 6) n$$);

-- Django's checks scan a twin of the unique index.
CALL gated_users('id int, username varchar(150)', '(username)', $$n, 'user' || n$$);
CREATE INDEX users_like ON users (username varchar_pattern_ops);
SET username_bloom.gate_queries = on;
EXPLAIN (COSTS OFF) SELECT 1 FROM users WHERE username = 'free1' AND NOT (id = 5) LIMIT 1;
SET username_bloom.gate_queries = off;
CALL check_gated($$SELECT 1 FROM users WHERE username = 'free1' AND NOT (id = 5) LIMIT 1$$);
CALL check_gated($$SELECT * FROM users WHERE username IN ('user1', 'free1')$$);
CALL check_gated($$SELECT * FROM users WHERE username LIKE 'user1'$$);
CALL check_gated($$SELECT * FROM users WHERE username LIKE 'user99%'$$);

-- The key may be any column of the scanned index, which must be a B-tree.
-- Without a condition on the first column, PostgreSQL 18 makes a skip scan.
CREATE INDEX users_wide ON users ((id % 2), username);
SET enable_sort = off;
SELECT plan_of($$SELECT (SELECT id FROM users WHERE username = asked ORDER BY id % 2) FROM probes$$) ~ 'users_wide' AS scanned;
CALL check_gated($$SELECT (SELECT id FROM users WHERE username = asked ORDER BY id % 2) FROM probes$$);
RESET enable_sort;
CREATE INDEX users_hash ON users USING hash (username);
CALL why($$SELECT * FROM users WHERE username = 'user1'$$);

-- A partial index holds the odd rows.  Its own scan needs no proof.
CALL gated_users('username text, deleted int', '(username) WHERE deleted IS NULL', $$'user' || n, nullif(n % 2, 1)$$);
CALL check_gated($$SELECT * FROM users WHERE username IN ('user1', 'user2') AND deleted IS NULL$$);

-- Another index's scan does, from conditions that can raise no error.
CREATE INDEX users_all ON users (username COLLATE "C");
CALL check_gated($$SELECT * FROM users WHERE username COLLATE "C" IN ('user1', 'user2')$$);
CALL why($$SELECT * FROM users WHERE username COLLATE "C" = 'user2'$$);
SET enable_bitmapscan = off;
CALL check_gated($$SELECT * FROM users WHERE username COLLATE "C" IN ('user1', 'user2') AND deleted IS NULL$$);
CALL check_gated($$SELECT * FROM users WHERE username COLLATE "C" = 'user2' AND (deleted IS NULL OR deleted = 0)$$);
CALL check_gated($$SELECT * FROM users WHERE username COLLATE "C" = 'user2' AND deleted IS NULL AND 1 / deleted = 1$$);

-- The filter lacks user2, whose row raises an error before it fails the predicate.
CALL gated_users('username text, karma int', '(username) WHERE karma > 0', $$'user' || n, n % 2$$);
CREATE INDEX users_all ON users (username COLLATE "C");
CALL check_gated($$SELECT * FROM users WHERE username COLLATE "C" = 'user2' AND karma IS NOT NULL AND karma > 0$$);
SET username_bloom.gate_queries = on;
SELECT * FROM users WHERE username COLLATE "C" = 'user2' AND 1 / karma IS NOT NULL AND karma > 0;
SET username_bloom.gate_queries = off;
RESET enable_bitmapscan;

-- Several columns.  Every tenth row has no realm.
CALL gated_users('realm int, username text', '(realm, username)', $$nullif(n % 10, 0), 'user' || n$$);
CALL check_gated($$SELECT * FROM users WHERE username = 'user1' AND realm = 1$$);
CALL check_gated($$SELECT * FROM users WHERE username = 'user1' AND realm = 2$$);
CALL check_gated($$SELECT * FROM users WHERE realm IS NULL AND username IN ('user10', 'user1')$$);
CALL check_gated($$SELECT * FROM users WHERE realm = (SELECT NULL::int) AND username = 'user10'$$);
CALL check_gated($$SELECT * FROM users WHERE realm = 1 AND username IN ('user1', 'user2', 'user11')$$);
CALL check_gated($$SELECT * FROM users WHERE realm IN (1, 2, 3) AND username = 'user2'$$);
CALL check_gated($$SELECT * FROM users WHERE (realm = 1 AND username = 'user1') OR (realm = 2 AND username = 'free1')$$);
CALL check_gated($$SELECT (SELECT username FROM users WHERE realm = length(asked) AND username = asked) FROM probes$$);

-- Integers of other widths.  The last is 1 in its low 32 bits.
CALL check_gated($$SELECT * FROM users WHERE realm = 1::int2 AND username = 'user1'$$);
CALL check_gated($$SELECT * FROM users WHERE realm = ANY ('{1,2}'::int8[]) AND username = 'user1'$$);
CALL check_gated($$SELECT * FROM users WHERE realm = 4294967297 AND username = 'user1'$$);

-- Conditions that do not give the whole key
CALL check_gated($$SELECT * FROM users WHERE realm = 1$$);
CALL check_gated($$SELECT * FROM users WHERE realm IS NOT NULL AND username = 'user1'$$);
CALL why($$SELECT * FROM users WHERE realm > 0 AND username = 'user1'$$);
CALL why($$SELECT * FROM users WHERE realm IS NULL AND username IS NULL$$);
CALL why($$SELECT * FROM users WHERE realm IN (1, 2) AND username IN ('user1', 'user2')$$);

-- A negative key is the same in every width.
CALL gated_users('id int8', '(id)', '-n');
CALL check_gated($$SELECT * FROM users WHERE id = ANY ('{-1,1}'::int2[])$$);
CALL check_gated($$SELECT * FROM users WHERE id IN (-1, 1)$$);

-- Other reasons.  A gated scan has nothing to say.
CALL why($$SELECT * FROM users WHERE id = 1$$);
CALL why($$SELECT * FROM users WHERE id = 1 FOR UPDATE$$);
SET enable_seqscan = on;
CALL why($$SELECT * FROM users WHERE id + 0 = 1$$);

\i sql/support/end.sql
