-- attach, detach and rebuild are transactional, and the view reports on them.
\i sql/support/begin.sql

CREATE TABLE users (id serial, username text UNIQUE);
INSERT INTO users (username) SELECT numbered('user', 50);
CREATE VIEW leftovers AS
SELECT (SELECT count(*) FROM pg_trigger WHERE tgrelid = 'users'::regclass) AS triggers,
       (SELECT count(*) FROM username_bloom.filters) AS filters;

-- Bad arguments leave nothing behind.
CALL refused($$SELECT username_bloom.attach(NULL)$$);
CALL refused($$SELECT username_bloom.attach('users', NULL)$$);
CALL refused($$SELECT username_bloom.attach('users', make_default => NULL)$$);
CALL refused($$SELECT username_bloom.attach('users', 0)$$);
CALL refused($$SELECT username_bloom.attach('users', 0.00000099)$$);
CALL refused($$SELECT username_bloom.attach('users', 0.51)$$);
CALL refused($$SELECT username_bloom.attach('users', 1)$$);
CALL refused($$SELECT username_bloom.attach('users', 'NaN')$$);
CALL refused($$SELECT username_bloom.attach('users', '-Infinity')$$);
CALL refused($$SELECT username_bloom.attach('users', capacity => 0)$$);
CALL refused($$SELECT username_bloom.attach('users', capacity => -1)$$);
CALL refused($$SELECT username_bloom.attach('users', capacity => 9223372036854775807)$$);
BEGIN READ ONLY;
CALL refused($$SELECT username_bloom.attach('users')$$);
COMMIT;
TABLE leftovers;

-- These need a filter.
CALL refused($$SELECT username_bloom.detach('users')$$);
CALL refused($$SELECT username_bloom.rebuild('users')$$);
CALL refused($$SELECT username_bloom.wait_ready('users')$$);
CALL refused($$SELECT username_bloom.reset_counters('users')$$);
CALL refused($$SELECT username_bloom.verify('users')$$);
CALL refused($$SELECT username_bloom.export('users')$$);

-- The build starts at commit, and the index answers until then.
BEGIN;
SELECT username_bloom.attach('users');
INSERT INTO users (username) VALUES ('new1');
SELECT state, reason FROM username_bloom.filters;
SELECT username_bloom.wait_ready('users');
CALL check_now();
ROLLBACK;
TABLE leftovers;

BEGIN;
INSERT INTO users (username) VALUES ('new1');
SELECT username_bloom.attach('users');
INSERT INTO users (username) VALUES ('new2');
COMMIT;
CALL refused($$SELECT username_bloom.wait_ready('users', '-1 s')$$);
SELECT username_bloom.wait_ready('users');
SELECT index_name, table_name, is_default, state, reason, capacity, target_rate, builds
FROM username_bloom.filters;
SELECT names BETWEEN 52 AND 53 AS names_with_a_dead_one,
       (f.size_bytes, f.hashes) = (e.size_bytes, e.hashes) AS sized_as_estimated,
       fill * f.size_bytes * 8 BETWEEN 45 * f.hashes AND 53 * f.hashes AS fill_counts_the_bits,
       estimated_rate < target_rate AS below_target,
       last_build_at BETWEEN now() - interval '5 min' AND now() AS just_built,
       last_build_duration BETWEEN '0' AND '5 min' AS timed
FROM username_bloom.filters f, username_bloom.estimate(capacity, target_rate) e;
CALL check_settled();

-- Counters count names, and add up: a deleted name is a false positive.
DELETE FROM users WHERE username IN ('new1', 'new2');
SELECT username_bloom.reset_counters('users');
SELECT lookups, definitely_free, false_positives FROM username_bloom.filters;
SELECT username_maybe_taken('user1'), username_maybe_taken('new1'),
       username_maybe_taken_each('{user2,new2,free1,free2,NULL}');
SELECT lookups, definitely_free + false_positives AS free, false_positives >= 2 AS deleted_names_passed
FROM username_bloom.filters;

-- The old filter serves during a rebuild.
CREATE TEMP TABLE before AS SELECT builds FROM username_bloom.filters;
SELECT username_bloom.rebuild('users');
SELECT state FROM username_bloom.filters;
SELECT username_bloom.wait_ready('users');
SELECT f.builds > before.builds AS built_again FROM username_bloom.filters f, before;

-- A second attach changes the options of the one filter.
SELECT username_bloom.attach('users', 0.001, 5000);
SELECT username_bloom.wait_ready('users');
SELECT capacity, target_rate, size_bytes = (username_bloom.estimate(5000, 0.001)).size_bytes AS resized
FROM username_bloom.filters;
TABLE leftovers;
CALL check_settled();

-- A detach that is rolled back has not happened.
BEGIN;
SELECT username_bloom.detach('users');
INSERT INTO users (username) VALUES ('new3');
CALL check_now();
ROLLBACK;
CALL check_settled();

-- A filter attached again knows the names written while there was none.
BEGIN;
SELECT username_bloom.detach('users');
TABLE leftovers;
INSERT INTO users (username) VALUES ('new4');
SELECT username_bloom.attach('users');
CALL check_now();
COMMIT;
CALL check_settled();

-- Dropping the extension takes the trigger along, without CASCADE, and leaves the table writable.
BEGIN;
SET LOCAL client_min_messages = warning;
ALTER TABLE users SET SCHEMA public;
DROP TABLE before;
DROP SCHEMA regress CASCADE;
DROP EXTENSION username_bloom;
INSERT INTO users (username) VALUES ('new5');
SELECT count(*) AS triggers FROM pg_trigger WHERE tgrelid = 'users'::regclass;
ROLLBACK;
CALL check_settled();

\i sql/support/end.sql
