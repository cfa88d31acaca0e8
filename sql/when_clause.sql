-- The executor's fast path for the WHEN clause is taken where it should be,
-- does what the clause would have done, and leaves other triggers alone.
\i sql/support/begin.sql

SET track_functions = 'all';
CREATE FUNCTION feed_calls() RETURNS bigint
RETURN coalesce(pg_stat_get_xact_function_calls('username_bloom.feed'::regproc), 0);
CREATE PROCEDURE write_and_check(statement text) LANGUAGE plpgsql AS $$
DECLARE
    before bigint := feed_calls();
BEGIN
    EXECUTE statement;
    RAISE NOTICE 'calls of the SQL function: %', feed_calls() - before;
    CALL check_settled();
END $$;

CALL fresh_users($$CREATE TABLE users (id serial, username text UNIQUE, note text)
                   WITH (fillfactor = 50, autovacuum_enabled = off)$$);
CALL write_and_check($$INSERT INTO users (username) VALUES ('new1'), ('new2')$$);
CALL write_and_check($$UPDATE users SET username = 'NEW1' WHERE username = 'new1'$$);
CALL write_and_check($$WITH w AS (INSERT INTO users (username) VALUES ('new3')) SELECT$$);

-- A row that was heap-only where it came from is not so here.
CREATE TABLE incoming (LIKE users);
INSERT INTO incoming VALUES (0, 'old', NULL);
UPDATE incoming SET username = 'new4';
CALL write_and_check('INSERT INTO users TABLE incoming');

-- A heap-only update brings no key, so it does not fill the change feed.
SELECT substring(chunk FROM 41 FOR 16) AS cursor
FROM username_bloom.export('users') WITH ORDINALITY e (chunk, nth) WHERE nth = 1 \gset
UPDATE users SET note = 'seen' WHERE id <= 10;
UPDATE users SET username = 'NEW2' WHERE username = 'new2';
SELECT length(hashes) / 8 AS keys_fed FROM username_bloom.changes('users', :'cursor');

-- A key that is stored out of line, in the source table and then in this one
ALTER TABLE incoming ALTER username SET STORAGE EXTERNAL;
UPDATE incoming SET username = repeat('long', 600), note = repeat('note', 9000);
INSERT INTO users TABLE incoming;
INSERT INTO users (username) VALUES (repeat('tall', 600));
CALL check_settled(names => $$TABLE probes UNION ALL VALUES (repeat('long', 600)), (repeat('tall', 600))$$);
SELECT builds FROM username_bloom.filters;

-- With two filters on a table, each counts a name once.
DELETE FROM users WHERE length(username) > 100;
CREATE UNIQUE INDEX users_lower ON users (lower(username));
CALL attach_and_check('users_lower', 'lower(username) = lower(asked)');
CREATE TABLE before AS SELECT index_name, names FROM username_bloom.filters;
INSERT INTO users (username) VALUES ('new5');
SELECT index_name, f.names - before.names AS added
FROM username_bloom.filters f JOIN before USING (index_name) ORDER BY index_name::text;
CALL check_settled('users_lower', 'lower(username) = lower(asked)');
DROP TABLE before;

-- A trigger that has lost its name does not get the fast path.
CALL fresh_users();
ALTER TRIGGER username_bloom_default_users_username_key ON users RENAME TO renamed;
CALL settle('users');
CALL write_and_check($$INSERT INTO users (username) VALUES ('new1'), ('new2')$$);
CALL write_and_check($$UPDATE users SET username = 'NEW1' WHERE username = 'new1'$$);

-- A partition gets it if the statement names it, or routes its first row there.
CALL fresh_users($$CREATE TABLE users (username text UNIQUE) PARTITION BY LIST (username);
                   CREATE TABLE users_some PARTITION OF users FOR VALUES IN ('new4', 'new5');
                   CREATE TABLE users_all PARTITION OF users DEFAULT$$);
CALL write_and_check($$INSERT INTO users VALUES ('new1')$$);
CALL write_and_check($$INSERT INTO users_all VALUES ('new2')$$);
CALL write_and_check($$INSERT INTO users VALUES ('new3'), ('new4')$$);
CALL write_and_check($$UPDATE users SET username = 'NEW1' WHERE username = 'new1'$$);
CALL write_and_check($$INSERT INTO users VALUES ('new3') ON CONFLICT (username) DO UPDATE SET username = 'NEW2'$$);
CALL write_and_check($$INSERT INTO users SELECT 'none' WHERE false$$);

-- There too, two filters count a name once each, and an upsert that keeps it not at all.
CREATE UNIQUE INDEX users_both ON users (username, lower(username));
SELECT username_bloom.attach('users_both');
CALL settle('users_both');
CREATE TABLE before AS SELECT index_name, names FROM username_bloom.filters;
INSERT INTO users VALUES ('new3');
INSERT INTO users VALUES ('new3') ON CONFLICT (username) DO UPDATE SET username = 'new3';
SELECT index_name, f.names - before.names AS added, username_bloom.verify(index_name)
FROM username_bloom.filters f JOIN before USING (index_name) ORDER BY index_name::text;
DROP TABLE before;
SELECT username_bloom.detach('users_both');
DROP INDEX users_both;

-- An INSERT that starts before another's first row takes the fast path from it.
CREATE FUNCTION write_first() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN INSERT INTO users VALUES ('new5'); RETURN NULL; END$$;
CREATE TRIGGER write_first BEFORE INSERT ON users
WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION write_first();
CALL write_and_check($$INSERT INTO users VALUES ('new1')$$);

-- Somebody else's clause is obeyed, even under our name and in a prepared plan.
CALL fresh_users();
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN RAISE NOTICE 'fired for %', NEW.username; RETURN NULL; END$$;
PREPARE sign_up (text) AS INSERT INTO users (username) VALUES ($1);
EXECUTE sign_up('new1');
BEGIN;
CREATE OR REPLACE TRIGGER username_bloom_default_users_username_key
AFTER INSERT OR UPDATE ON users FOR EACH ROW WHEN (NEW.username = 'new3') EXECUTE FUNCTION announce();
EXECUTE sign_up('new2');
EXECUTE sign_up('new3');
ROLLBACK;
CALL settle('users');
CALL write_and_check($$EXECUTE sign_up('new3')$$);

\i sql/support/end.sql
