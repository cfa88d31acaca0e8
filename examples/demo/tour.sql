\set explain 'EXPLAIN (ANALYZE, BUFFERS, COSTS OFF, TIMING OFF, SUMMARY OFF)'
SELECT name AS free FROM free_names LIMIT 1 \gset
\set ECHO queries

\echo '\n== Before: a plain query for a free name reads pages ("Buffers")\n'
SELECT count(*) FROM users WHERE username = :'free';
:explain
SELECT count(*) FROM users WHERE username = :'free';

\echo '== Attach a filter to the table\n'
CREATE EXTENSION username_bloom;
SELECT username_bloom.attach('users');
SELECT username_bloom.wait_ready('users', '10 min');

-- The same name, unless it is one of the false positives, which are counted below.
\set ECHO none
SELECT name AS free FROM free_names WHERE username_bloom.might_contain(name) IS FALSE LIMIT 1 \gset
\set ECHO queries

\echo '== After: the same index scan reads none\n'
SELECT count(*) FROM users WHERE username = :'free';
:explain
SELECT count(*) FROM users WHERE username = :'free';

\set ECHO none
SELECT lookups = 0 AS not_gated FROM username_bloom.filters \gset
\if :not_gated
\echo 'With so few names the planner uses no index, so there is nothing to gate.\n'
\endif
\set ECHO queries

\echo '== The lookup function, for a taken name and a free one\n'
SELECT username_maybe_taken(:'taken');
SELECT username_maybe_taken(:'free');

\echo '== A new sign-up is seen at once\n'
INSERT INTO users (username) VALUES (:'free');
SELECT username_maybe_taken(:'free');

\set ECHO none
DELETE FROM free_names WHERE name = :'free';
