-- No migration fails or yields a wrong answer, and the filter comes back by itself.
\i sql/support/begin.sql

CREATE EXTENSION citext;
CREATE SCHEMA regress_elsewhere;

-- Renames.  Each change also writes a name, which the filter must not miss.
CALL fresh_users();
CALL migrate($$ALTER INDEX users_username_key RENAME TO renamed; INSERT INTO users VALUES (0, 'new1')$$);
CALL migrate($$ALTER TRIGGER username_bloom_default_renamed ON users RENAME TO renamed;
               INSERT INTO users VALUES (0, 'new2')$$);
CALL fresh_users();
CALL migrate($$ALTER TABLE users RENAME username TO handle; INSERT INTO users VALUES (0, 'new1')$$,
             matches => 'handle = asked');
CALL fresh_users();
CALL migrate($$ALTER TABLE users RENAME username TO handle; ALTER INDEX users_username_key RENAME TO renamed;
               ALTER TABLE users RENAME TO people; INSERT INTO people VALUES (0, 'new1')$$,
             'people', 'handle = asked');
SELECT username_maybe_taken('new1') AS still_the_default;
DROP TABLE people;
CALL fresh_users();
CALL migrate($$ALTER TABLE users SET SCHEMA regress_elsewhere; INSERT INTO regress_elsewhere.users VALUES (0, 'new1')$$,
             'regress_elsewhere.users');
ALTER SCHEMA regress_elsewhere RENAME TO regress_renamed;
CALL check_settled('regress_renamed.users');
DROP SCHEMA regress_renamed CASCADE;

-- Two columns swap names, and the filter stays with its index.
CALL fresh_users('CREATE TABLE users (username text UNIQUE, email text UNIQUE)');
CALL migrate($$ALTER TABLE users RENAME username TO spare; ALTER TABLE users RENAME email TO username;
               ALTER TABLE users RENAME spare TO email; INSERT INTO users VALUES ('new1', 'new2')$$,
             'users_username_key', 'email = asked');

-- Two tables swap names, and the filter stays with its table.
CALL fresh_users();
CREATE TABLE staging (LIKE users INCLUDING ALL);
INSERT INTO staging VALUES (0, 'new1');
BEGIN;
ALTER TABLE users RENAME TO retired;
ALTER TABLE staging RENAME TO users;
CALL check_now();
COMMIT;
CALL check_now();
CALL check_settled('retired');
SELECT table_name, is_default FROM username_bloom.filters;
DROP TABLE users, retired;

-- Types.  Django writes rows and alters the table in one transaction.
CALL fresh_users('CREATE TABLE users (id serial, username varchar(30) UNIQUE)');
CALL migrate($$INSERT INTO users VALUES (0, 'new1'); ALTER TABLE users ALTER username TYPE varchar(150);
               INSERT INTO users VALUES (0, 'new2')$$);
CALL migrate($$ALTER TABLE users ALTER username TYPE text, ALTER id TYPE bigint$$);
CALL migrate($$ALTER TABLE users ALTER username TYPE text USING upper(username)$$);
CALL migrate($$ALTER TABLE users ALTER username TYPE text COLLATE "C"$$);
CALL migrate($$ALTER TABLE users ALTER username TYPE citext; INSERT INTO users VALUES (0, 'new3')$$,
             matches => 'username = asked::citext');
CALL migrate($$ALTER TABLE users ALTER username TYPE char(10)$$,
             matches => 'username = asked::bpchar', matched_before => 'username = asked::citext');

-- A rewrite of a column that only the predicate reads
CALL fresh_users('CREATE TABLE users (username text, deleted boolean DEFAULT true);
                  CREATE UNIQUE INDEX ON users (username) WHERE NOT deleted');
CALL migrate('ALTER TABLE users ALTER deleted TYPE boolean USING false',
             matches => 'username = asked AND NOT deleted', matched_before => 'username = asked AND NOT deleted');

-- The column dropped and added again
CALL fresh_users();
CALL migrate($$ALTER TABLE users DROP username;
               ALTER TABLE users ADD username text UNIQUE GENERATED ALWAYS AS ('new' || id) STORED$$);

-- New files for the table or the index
CALL fresh_users();
CALL migrate($$REINDEX INDEX users_username_key; INSERT INTO users VALUES (0, 'new1')$$);
CALL migrate($$CLUSTER users USING users_username_key; INSERT INTO users VALUES (0, 'new2')$$);
CALL migrate($$ALTER TABLE users SET UNLOGGED; INSERT INTO users VALUES (0, 'new3')$$);
CALL migrate($$ALTER TABLE users SET LOGGED, ADD luck float8 DEFAULT random(); INSERT INTO users VALUES (0, 'new4')$$);
REINDEX INDEX CONCURRENTLY users_username_key;
INSERT INTO users VALUES (0, 'new5');
CALL check_settled();
REINDEX TABLE CONCURRENTLY users;
INSERT INTO users VALUES (0, 'new6');
CALL check_settled();
VACUUM FULL users;
INSERT INTO users VALUES (0, 'new7');
CALL check_settled();
CALL migrate($$TRUNCATE users; INSERT INTO users VALUES (0, 'new8')$$);
CALL migrate($$DROP TABLE users; CREATE TABLE users (username text UNIQUE); INSERT INTO users VALUES ('new9');
               SELECT username_bloom.attach('users')$$);

-- Another access method leaves the filter bypassed, until it is undone.
CREATE ACCESS METHOD regress_other TYPE TABLE HANDLER heap_tableam_handler;
CALL migrate($$ALTER TABLE users SET ACCESS METHOD regress_other; INSERT INTO users VALUES ('new1')$$);
ALTER TABLE users SET ACCESS METHOD heap;
CALL check_settled();
DROP ACCESS METHOD regress_other;

-- The key's function is redefined, and the index rebuilt in each of the ways there are.
-- It is in PL/pgSQL: an SQL function's old body, inlined, lingers in the server's own cache of the index.
CREATE PROCEDURE redefine(body text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE OR REPLACE FUNCTION canonical(text) RETURNS text LANGUAGE plpgsql IMMUTABLE
                    AS $body$BEGIN RETURN %s; END$body$', body);
END $$;
CALL redefine('$1');
CALL fresh_users('CREATE TABLE users (username text); CREATE UNIQUE INDEX users_key ON users (canonical(username))');
\set same_key 'canonical(username) = canonical(asked)'
CALL migrate($$CALL redefine('upper($1)'); REINDEX INDEX users_key$$, 'users', :'same_key', :'same_key');
CALL redefine('reverse($1)');
REINDEX TABLE users;
CALL check_settled('users', :'same_key');
CALL redefine('lower($1) || 1');
REINDEX SCHEMA regress;
CALL check_settled('users', :'same_key');
CALL redefine('$1 || 2');
VACUUM FULL users;
CALL check_settled('users', :'same_key');
CALL redefine('lower($1) || 3');
REINDEX INDEX CONCURRENTLY users_key;
CALL check_settled('users', :'same_key');

\i sql/support/end.sql
