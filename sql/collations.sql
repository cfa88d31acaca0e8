-- Under ICU collations the filter agrees with the index on which names are equal.
SELECT to_regcollation('"en-x-icu"') IS NULL AS without_icu \gset
\if :without_icu
\quit
\endif
\i sql/support/begin.sql

SET client_min_messages = warning;
CREATE COLLATION english (provider = icu, locale = 'en');
CREATE COLLATION turkish (provider = icu, locale = 'tr');
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE COLLATION any_accent (provider = icu, locale = 'und-u-ks-level1-ka-shifted', deterministic = false);
RESET client_min_messages;

CALL check_index('username text COLLATE english', '(username)');
CALL check_index('username text COLLATE any_case', '(username)');
CALL check_index('username varchar(30) COLLATE any_case', '(username)');
CALL check_index('username char(12) COLLATE any_case', '(username)', 'username = asked::bpchar');
CALL check_index('realm int, username text COLLATE any_case', '(realm, username)',
                 key => '7, asked', stored => '7, asked');
CALL check_index('username text COLLATE any_case', '(username)', stored => 'repeat(asked, 500)',
                 names => 'SELECT repeat(asked, 500) FROM probes');

-- The index's collation decides, not the column's.
CALL check_index('username text', '(username COLLATE any_case)', 'username = asked COLLATE any_case');
CALL check_index('username text COLLATE any_case', '(username COLLATE "C")', 'username = asked COLLATE "C"');

-- Accents, composed or not, and punctuation
CALL check_index('username text COLLATE any_accent', '(username)',
                 stored => $$replace(asked, 'e', U&'\00E9')$$,
                 names => $$SELECT replace(asked, 'e', U&'-e\0301') FROM probes$$);

-- In Turkish, "I" is not the capital of "i".
CALL check_index('username text COLLATE turkish', '(lower(username))',
                 'lower(username) = lower(asked COLLATE turkish)', stored => $$'I' || asked$$,
                 names => $$SELECT letter || asked FROM probes, unnest(ARRAY['I', 'i', U&'\0131']) letter$$);
SELECT username_maybe_taken_each(ARRAY['Iuser1', 'iuser1', U&'\0131user1']);

-- A final sigma, and a letter whose lower case is ASCII
CALL check_index('username text COLLATE english', '(lower(username))', 'lower(username) = lower(asked)');
INSERT INTO users VALUES (U&'\0391\03A3'), (U&'\212A');
SELECT asked = ANY (ARRAY['k', U&'\03B1\03C2']) AS expected, username_maybe_taken(asked)
FROM unnest(ARRAY[U&'\03B1\03C2', U&'\03B1\03C3', 'k']) asked;

-- A migration to such a collation
CALL fresh_users();
CALL migrate('ALTER TABLE users ALTER username TYPE text COLLATE any_case');

-- No two suggestions are equal under it.
CALL fresh_users('CREATE TABLE users (username text COLLATE any_accent UNIQUE)');
SELECT count(*), count(DISTINCT suggestion COLLATE any_accent) AS distinct,
       count(*) FILTER (WHERE suggestion IN (SELECT username FROM users)) AS taken
FROM username_suggest('User', 100, separators => '_-.') suggestion;

-- A type whose hash function ignores the collation is refused.
CREATE TABLE roles (username name COLLATE any_case UNIQUE);
CALL refused($$SELECT username_bloom.attach('roles')$$);
INSERT INTO roles VALUES ('user1');
SELECT username_maybe_taken('roles', 'USER1'), EXISTS (SELECT FROM roles WHERE username = 'USER1'::name COLLATE any_case);

\i sql/support/end.sql
