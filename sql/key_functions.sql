-- The filter gets the key that the index got, however search_path changes
-- under a user-defined function.  Where it cannot, the write still passes.
\i sql/support/begin.sql

CREATE SCHEMA regress_one;
CREATE SCHEMA regress_other;
CREATE FUNCTION regress_one.helper(text) RETURNS text IMMUTABLE RETURN lower($1);
CREATE FUNCTION regress_other.helper(text) RETURNS text IMMUTABLE RETURN upper($1);
SET search_path = regress, public, regress_one;

CREATE FUNCTION inlined(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT helper($1)';

-- Makes an empty table with a ready filter.  The function gets its real body
-- last: from PostgreSQL 17 on, CREATE INDEX looks for "helper" in pg_catalog alone.
CREATE PROCEDURE fresh(definition text) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS users;
    CREATE OR REPLACE FUNCTION inlined(text) RETURNS text IMMUTABLE RETURN lower($1);
    EXECUTE definition;
    CREATE OR REPLACE FUNCTION inlined(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT helper($1)';
    COMMIT;
    PERFORM username_bloom.attach('users_key');
    COMMIT;
    CALL settle('users_key');
END $$;

-- The relcache keeps the function as it was inlined for the first INSERT.
CREATE PROCEDURE insert_under(path text, name text) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO users VALUES ('User' || substr(name, 4));
    PERFORM set_config('search_path', path, true);
    CREATE SCHEMA regress_passing;
    DROP SCHEMA regress_passing;
    INSERT INTO regress.users VALUES (name);
END $$;

CALL fresh('CREATE TABLE users (username text); CREATE UNIQUE INDEX users_key ON users (inlined(username))');
CALL insert_under('regress', 'New1');
CALL insert_under('regress, regress_other', 'New2');
CALL check_settled('users_key', 'lower(username) = lower(asked)');
SELECT builds FROM username_bloom.filters;

-- Other ways to write
COPY users FROM stdin;
New3
New4
\.
INSERT INTO users VALUES ('NEW3'), ('New5') ON CONFLICT ((inlined(username))) DO UPDATE SET username = 'New6';
UPDATE users SET username = 'New7' WHERE username = 'New4';
CALL check_settled('users_key', 'lower(username) = lower(asked)');
SELECT builds FROM username_bloom.filters;

-- A lookup computes its key under the search_path of its own statement.
SELECT username_maybe_taken('users_key', 'New1');
SET search_path = regress, public, regress_other;
SELECT username_maybe_taken('users_key', 'New1'),
       EXISTS (SELECT FROM users WHERE lower(username) = inlined('New1'));
SET search_path = regress, public, regress_one;

-- A partition has its own index, and so its own copy; here also of a predicate.
CALL fresh($$CREATE TABLE users (username text, note text) PARTITION BY LIST (username);
             CREATE TABLE middle PARTITION OF users DEFAULT PARTITION BY LIST (username);
             CREATE TABLE leaf (note text, username text);
             ALTER TABLE middle ATTACH PARTITION leaf DEFAULT;
             CREATE INDEX users_key ON users (inlined(username)) INCLUDE (note)
             WHERE inlined(username) ~ '^[a-z]'$$);
CALL insert_under('regress', 'New1');
CALL insert_under('regress, regress_other', 'New2');
INSERT INTO users SELECT 'User3' FROM generate_series(1, 2000);
INSERT INTO users VALUES ('1 left out'), (NULL), ('User' || repeat('long', 2000));
CALL check_settled('users_key', 'lower(username) = lower(asked)');
SELECT builds FROM username_bloom.filters;

-- An earlier WHEN clause changes the path between the index and the filter.  That
-- costs a build only at a backend's first row, whose key is computed again.
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE PROCEDURE insert_changing_path(index text, path text, names text[] DEFAULT '{New2}') LANGUAGE plpgsql AS $do$
BEGIN
    CREATE OR REPLACE FUNCTION replanned(text) RETURNS text LANGUAGE plpgsql IMMUTABLE
    AS 'BEGIN RETURN helper($1); END';
    CALL fresh('CREATE TABLE users (username text); CREATE INDEX users_key ON users ' || index);
    EXECUTE format($$CREATE TRIGGER a_trigger AFTER INSERT ON users FOR EACH ROW
                     WHEN (NEW.username = 'New2' AND set_config('search_path', %L, true) IS NULL)
                     EXECUTE FUNCTION nothing()$$, path);
    INSERT INTO users SELECT unnest(names);
    COMMIT;
    DROP TRIGGER a_trigger ON users;
    CALL check_settled('users_key', 'lower(username) = lower(asked)');
    RAISE NOTICE '% builds', (status_of('users_key')).builds;
END $do$;
CALL insert_changing_path('(replanned(username))', 'regress');
CALL insert_changing_path('(replanned(username))', 'regress, regress_other');
CALL insert_changing_path($$(lower(username)) WHERE replanned(username) ~ '^[a-z]'$$, 'regress, regress_other');

CALL insert_changing_path('(replanned(username))', 'regress, regress_other', '{New1,New2}');
CALL insert_changing_path($$(lower(username)) WHERE replanned(username) ~ '^[a-z]'$$, 'regress, regress_other', '{New1,New2}');

-- The path changes for one row and back.  Before PostgreSQL 18, the executor
-- keeps the plan that it made for the predicate under the first row's path.
CREATE FUNCTION live(text) RETURNS boolean IMMUTABLE RETURN true;
CALL fresh('CREATE TABLE users (username text); CREATE INDEX users_key ON users (username) WHERE live(username)');
CREATE OR REPLACE FUNCTION live(text) RETURNS boolean LANGUAGE sql IMMUTABLE
AS 'SELECT helper($1) = $1 FROM (SELECT) not_inlined';
ALTER INDEX users_key SET (fillfactor = 80);
SET search_path = regress, public, regress_other;
INSERT INTO users
SELECT name FROM (VALUES ('new1', 'regress, public, regress_one'),
                         ('new2', 'regress, public, regress_other')) AS v (name, path)
WHERE set_config('search_path', path, false) IS NOT NULL;
SET search_path = regress, public, regress_one;
CALL settle('users_key');
SET enable_seqscan = off;
SELECT username_maybe_taken('users_key', 'new2')
       = EXISTS (SELECT FROM users WHERE username = 'new2' AND live(username)) AS equals_index,
       (status_of('users_key')).state;
RESET enable_seqscan;

-- A cancellation is the one error that is passed on.
CREATE SEQUENCE calls;
CREATE FUNCTION cancels(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF nextval('calls') = 2 THEN
        RAISE query_canceled;
    END IF;
    RETURN $1;
END $$;
CALL fresh('CREATE TABLE users (username text); CREATE INDEX users_key ON users (cancels(username))');
INSERT INTO users VALUES ('new1');
SELECT count(*) FROM users;

-- After a backend's first row the function runs only for the index: for rows that it
-- leaves out too, in single statements, and not at all again for a new index file.
CREATE FUNCTION counted(text) RETURNS text LANGUAGE plpgsql IMMUTABLE
AS $$BEGIN PERFORM nextval('calls'); RETURN lower($1); END$$;
CALL fresh($$CREATE TABLE users (username text); CREATE INDEX users_key ON users (username) WHERE counted(username) ~ '^[a-z]'$$);
INSERT INTO users VALUES ('user1');
ALTER SEQUENCE calls RESTART;
INSERT INTO users SELECT unnest(ARRAY[name, '-' || name]) FROM numbered('user', 50) name;
INSERT INTO users VALUES ('new1');
INSERT INTO users VALUES ('new2');
SELECT last_value AS calls_for_102_rows FROM calls;
CALL check_settled('users_key');
SELECT builds FROM username_bloom.filters;
BEGIN;
TRUNCATE users;
ALTER SEQUENCE calls RESTART;
INSERT INTO users SELECT numbered('new', 10);
SELECT last_value AS calls_for_10_rows FROM calls;
CALL check_now('users_key');
COMMIT;
CALL check_settled('users_key');

-- A row that is evaluated again needs no build either when a partitioned table's slot holds it.
CALL fresh($$CREATE TABLE users (id int, username text) PARTITION BY LIST (id);
             CREATE TABLE users_all PARTITION OF users DEFAULT;
             CREATE INDEX users_key ON users (username) WHERE counted(username) ~ '^[a-z]'$$);
CREATE TABLE arrivals (id, username) AS VALUES (1, '-new1'), (2, 'new2');
INSERT INTO users TABLE arrivals;
CALL check_settled('users_key');
SELECT builds FROM username_bloom.filters;

SET client_min_messages = warning;
DROP SCHEMA regress_one, regress_other CASCADE;
\i sql/support/end.sql
