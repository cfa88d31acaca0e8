-- A trigger that is replaced without its arguments is still known by its name.
\i sql/support/begin.sql

CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE PROCEDURE replace_and_repair(name text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER INSERT ON users
                    FOR EACH ROW EXECUTE FUNCTION nothing()', tgname)
    FROM pg_trigger WHERE tgrelid = 'users'::regclass AND tgfoid = 'username_bloom.registration'::regproc;
    INSERT INTO users (username) VALUES (name);
    RAISE NOTICE '%, taken by default: %', (status_of('users')).state, username_maybe_taken(name);
    CALL repair_and_check();
END $$;

-- Long names that differ only at their ends
\set long users_key_with_a_name_that_goes_on_and_on_and_on_and_on
\set long_id :long _id
\set long_name :long _name
CALL fresh_users(format('CREATE TABLE users (id serial CONSTRAINT %I UNIQUE, username text CONSTRAINT %I UNIQUE)',
                        :'long_id', :'long_name'), :'long_name');
CALL replace_and_repair('new1');

-- A name with a number, because another filter had the plain one
CALL fresh_users();
CREATE INDEX users_id ON users (id);
SELECT username_bloom.detach('users');
CREATE TRIGGER username_bloom_default_users_username_key AFTER INSERT ON users FOR EACH ROW
EXECUTE FUNCTION username_bloom.registration('index=users_id', 'columns=id');
SELECT username_bloom.attach('users_username_key');
SELECT username_bloom.detach('users_id');
SELECT tgname FROM pg_trigger WHERE tgrelid = 'users'::regclass;
CALL replace_and_repair('new1');

-- A partitioned table, also with a long name and after a move to another schema
\set partitioned 'CREATE TABLE users (username text CONSTRAINT %I UNIQUE) PARTITION BY LIST (username); CREATE TABLE rest PARTITION OF users DEFAULT'
CALL fresh_users(format(:'partitioned', :'long'));
CALL replace_and_repair('new1');
CALL fresh_users(format(:'partitioned', 'users_key'));
CALL replace_and_repair('new1');
ALTER TABLE users SET SCHEMA public;
CALL replace_and_repair('new2');

-- A name that only starts like a filter's is not one.
CREATE TRIGGER username_bloom_users_key_auditlog AFTER INSERT ON users EXECUTE FUNCTION nothing();
SELECT count(*) FROM username_bloom.filters;
DROP TABLE users;

\i sql/support/end.sql
