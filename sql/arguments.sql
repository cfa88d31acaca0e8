-- An argument of any type that a driver sends is compared as the column compares.
\i sql/support/begin.sql

CREATE SCHEMA regress_types;
CREATE EXTENSION citext SCHEMA regress_types;

-- citext ignores case even for a text argument, and even off the search path.
CALL fresh_users('CREATE TABLE users (username regress_types.citext UNIQUE)');
\set any_case 'lower(username::text) = lower(asked::text)'
CALL check_settled('users', :'any_case');
CALL check_settled('users', :'any_case', names => 'SELECT asked::varchar FROM probes');
CALL check_settled('users', :'any_case', names => 'SELECT asked::char(20) FROM probes');
CALL check_settled('users', :'any_case', names => 'SELECT asked::name FROM probes');
CALL check_settled('users', :'any_case', names => 'SELECT asked::regress_types.citext FROM probes');
SELECT username_maybe_taken('USER1') AS by_default, username_maybe_taken('USER1'::varchar) AS varchar,
       username_maybe_taken('users', 'USER1') AS untyped, username_maybe_taken_each('{USER1,free1}') AS batch;

-- The reverse: a text column heeds case, whatever the argument's type or collation.
CALL fresh_users();
CALL check_settled('users', 'username = asked::text', names => 'SELECT asked::regress_types.citext FROM probes');
CALL check_settled(key => 'asked COLLATE "POSIX"');

-- A name that the column could not hold is free: not cut short, and no error.
CALL fresh_users('CREATE TABLE users (username varchar(6) UNIQUE)');
SELECT username_maybe_taken_each('{user10,user100,"user10 "}');
CALL fresh_users('CREATE TABLE users (username char(6) UNIQUE)');
SELECT username_maybe_taken_each('{user10,user100,"user10 "}');
-- But an INSERT cuts a value of type name short, and would then collide.
CALL fresh_users('CREATE TABLE users (username name UNIQUE)');
INSERT INTO users VALUES (repeat('a', 63));
SELECT length(asked), username_maybe_taken(asked), EXISTS (SELECT FROM users WHERE username = asked::name)
FROM unnest(ARRAY[repeat('a', 63), repeat('a', 64)]) asked;
CREATE DOMAIN handle AS varchar(6) NOT NULL CHECK (VALUE ~ '^user');
CALL fresh_users('CREATE TABLE users (username handle UNIQUE)');
SELECT username_maybe_taken_each('{user10,user100,free1}'), username_maybe_taken('users', 'free1'),
       username_maybe_taken('users', 'user1'::handle) AS as_the_domain;

-- Numbers come as any integer type, or as strings.
CREATE TABLE accounts (realm int, username text, UNIQUE (realm, username));
INSERT INTO accounts VALUES (7, 'ada');
CALL attach_and_check('accounts', 'username = asked', '7, asked');
SELECT username_maybe_taken('accounts', 7::smallint, 'ada') AS smallint,
       username_maybe_taken('accounts', 7::bigint, 'ada') AS bigint,
       username_maybe_taken('accounts', '7', 'ada') AS untyped,
       username_maybe_taken('accounts', '7'::text, 'ada'::varchar) AS text;
SELECT username_maybe_taken('accounts', 4294967303, 'ada') AS not_wrapped;
SELECT username_maybe_taken_each('accounts', ARRAY[6, 7]::bigint[], 'ada') AS realms,
       username_maybe_taken_each('accounts', '7', ARRAY['ada', 'bob']::varchar[]) AS names;
CREATE TABLE tokens (id uuid PRIMARY KEY);
INSERT INTO tokens VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11');
CALL attach_and_check('tokens_pkey', 'id = asked', names => 'SELECT md5(asked)::uuid FROM probes');
SELECT username_maybe_taken('tokens', 'A0EEBC999C0B4EF8BB6D6BB9BD380A11'::text) AS uuid_as_text;

-- An array as an untyped string is one only where nothing else could be.
SELECT username_maybe_taken_each('users', '{user1,free1}');
CALL refused($$SELECT username_maybe_taken_each('accounts', 7, '{ada,bob}')$$);

-- Parameters in a generic plan
PREPARE ask (regclass, int, varchar) AS SELECT username_maybe_taken($1, $2, $3);
SET plan_cache_mode = force_generic_plan;
EXECUTE ask('accounts', 7, 'ada');
EXECUTE ask('accounts', 8, 'ada');
RESET plan_cache_mode;

-- Arguments that fit no key
CALL refused($$SELECT username_maybe_taken('accounts', 'ada')$$);
CALL refused($$SELECT username_maybe_taken('accounts', 7, 'ada', 'extra')$$);
CALL refused($$SELECT username_maybe_taken('accounts', 'ada', 7)$$);
CALL refused($$SELECT username_maybe_taken('accounts', 7.4, 'ada')$$);
CALL refused($$SELECT username_maybe_taken('accounts', 'seven', 'ada')$$);
CALL refused($$SELECT username_maybe_taken('users', 7)$$);
CALL refused($$SELECT username_maybe_taken('users', ARRAY['user1'])$$);
CALL refused($$SELECT username_maybe_taken('users', ROW('user1'))$$);
CALL refused($$SELECT username_maybe_taken('accounts', VARIADIC ARRAY['7', 'ada'])$$);
CALL refused($$SELECT username_maybe_taken_each('accounts', ARRAY[7], ARRAY['ada'])$$);

SET client_min_messages = warning;
DROP SCHEMA regress_types CASCADE;

\i sql/support/end.sql
