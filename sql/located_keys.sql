-- A located scan serves every kind of key that a filter does.
\i sql/support/begin.sql
\i sql/support/gate.sql
\i sql/support/located.sql

-- An expression, and no other
CALL located_users('username text', '(lower(username))', $$'User' || n$$);
CALL check_located($$SELECT * FROM users WHERE lower(username) = 'user777'$$);
CALL check_located($$SELECT * FROM users WHERE lower(username) IN (lower('USER7'), 'user777', 'User8')$$);
CALL check_located($$SELECT * FROM users WHERE lower(username) = 'User777'$$);
CALL check_located($$SELECT * FROM users WHERE username = 'User777'$$);
CALL check_located($$SELECT * FROM users WHERE upper(username) = 'USER777'$$);

-- citext, but not its equality as text
CREATE EXTENSION citext SCHEMA regress;
CALL located_users('username citext');
CALL check_located($$SELECT * FROM users WHERE username = 'USER777'$$);
CALL check_located($$SELECT * FROM users WHERE username = ANY ('{USER7,user7,uSer777,free1}')$$);
CALL check_located($$SELECT * FROM users WHERE username = 'USER777'::text$$);

-- A partial index, only if the query implies its predicate
CALL located_users('username text, score int', '(username) WHERE score > 3', $$'user' || n, n % 10$$);
CALL check_located($$SELECT * FROM users WHERE username IN ('user774', 'user777', 'user771') AND score > 3$$);
CALL check_located($$SELECT * FROM users WHERE username IN ('user774', 'user777', 'user771') AND score > 5$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user771' AND score > 3$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user771' AND score > 0$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user771'$$);
CALL check_located($$SELECT asked, id FROM probes LEFT JOIN users ON username = asked AND score > 3$$);
CALL check_located($$SELECT * FROM users LEFT JOIN (VALUES (1), (2)) v ON score > 3 WHERE username = 'user771'$$);

-- Several columns, all of which must be fixed, and at most one by an array
CALL located_users('realm int, username text', '(realm DESC, username NULLS FIRST) INCLUDE (id)',
                   $$nullif(n % 4, 0), nullif('user' || n / 4, 'user9')$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user200' AND realm = 1$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user200' AND realm = 4$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user200' AND realm IS NULL$$);
CALL check_located($$SELECT * FROM users WHERE username IS NULL AND realm = 2$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user200' AND realm IN (1, 3, 5)$$);
CALL check_located($$SELECT * FROM users WHERE username IN ('user1', 'user200') AND realm IS NULL$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user200' AND realm = (SELECT NULL::int)$$);
CALL check_located($$SELECT * FROM users WHERE username IN ('user1', 'user200') AND realm IN (1, 2)$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user200' AND realm IS NOT NULL$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user200'$$);

-- Integers of other widths.  4294968073 has the low bits of 777.
CALL located_users('number int', '(number)', 'CASE n % 2 WHEN 1 THEN n ELSE -n END');
CALL check_located($$SELECT * FROM users WHERE number = 777::int8$$);
CALL check_located($$SELECT * FROM users WHERE (-776)::int2 = number$$);
CALL check_located($$SELECT * FROM users WHERE number = ANY ('{-776,7,4294968073}'::int8[])$$);
CALL check_located($$SELECT * FROM users WHERE number = 777.0$$);
CALL located_users('number int8', '(number)', 'CASE n % 2 WHEN 1 THEN n::int8 << 32 ELSE -n END');
CALL check_located($$SELECT * FROM users WHERE number = -776$$);
CALL check_located($$SELECT * FROM users WHERE number = 777::int8 << 32$$);
CALL check_located($$SELECT * FROM users WHERE number = ANY ('{-776,-2,777}'::int2[])$$);

-- uuid
CALL located_users('token uuid', '(token)', $$lpad(n::text, 32, '0')::uuid$$);
CALL check_located($$SELECT * FROM users WHERE token = '00000000-0000-0000-0000-000000000777'$$);
CALL check_located($$SELECT * FROM users WHERE token IN (lpad('7', 32, '0')::uuid, lpad('7', 32, 'f')::uuid)$$);

-- varchar, and a value that is stored compressed
CALL located_users('username varchar(9000)', '(username varchar_pattern_ops)');
CREATE TABLE long_names AS SELECT repeat('long', 2000) AS asked;
INSERT INTO users SELECT 777, asked FROM long_names;
CALL check_located($$SELECT * FROM users WHERE username = 'user777'$$);
CALL check_located($$SELECT * FROM users WHERE username = ANY ('{user7,user777}'::varchar[])$$);
CALL check_located($$SELECT id FROM users WHERE username = (SELECT asked FROM long_names)$$);

-- char(n) ignores trailing spaces.
CALL located_users('username char(12)');
CALL check_located($$SELECT * FROM users WHERE username IN ('user7', 'user777  ')$$);

-- Deterministic collations agree on what is equal.
CALL located_users('username text', '(username COLLATE "C")');
CALL check_located($$SELECT * FROM users WHERE username COLLATE "C" = 'user777'$$);
CALL check_located($$SELECT * FROM users WHERE username = ANY ('{user7,user777,USER8}'::text[] COLLATE "POSIX")$$);

\i sql/support/end.sql
