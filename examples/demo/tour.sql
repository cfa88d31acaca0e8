\set ECHO queries

\echo '\n== Attach a filter to the table\n'
CREATE EXTENSION username_bloom;
SELECT username_bloom.attach('users');
SELECT username_bloom.wait_ready('users', '10 min');

\echo '== A taken name, and a free one\n'
SELECT username_maybe_taken(:'taken');
SELECT username_maybe_taken(:'free');

\echo '== A new sign-up is seen at once\n'
INSERT INTO users (username) VALUES (:'free');
SELECT username_maybe_taken(:'free');

\set ECHO none
DELETE FROM free_names WHERE name = :'free';
