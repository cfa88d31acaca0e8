-- A filter moves to the index that replaces its own.
\i sql/support/begin.sql

\set plain_index 'CREATE TABLE users (username text); CREATE UNIQUE INDEX users_key ON users (username)'
\set any_case 'lower(username) = lower(asked)'

-- Drop, then create, in one transaction
CALL fresh_users(:'plain_index');
CALL migrate($$DROP INDEX users_key; INSERT INTO users VALUES ('new1');
               CREATE UNIQUE INDEX users_key ON users (username)$$);
CALL migrate($$DROP INDEX users_key; INSERT INTO users VALUES ('new2');
               CREATE UNIQUE INDEX another_name ON users (lower(username))$$, matches => :'any_case');

-- Create, drop, rename
CALL fresh_users(:'plain_index');
CREATE UNIQUE INDEX CONCURRENTLY users_new ON users (lower(username));
INSERT INTO users VALUES ('new1');
CALL check_settled();
DROP INDEX CONCURRENTLY users_key;
INSERT INTO users VALUES ('new2');
CALL check_settled('users', :'any_case');
ALTER INDEX users_new RENAME TO users_key;
CALL check_settled('users', :'any_case');

-- Rename, create a different one under the old name, drop: Mastodon's way
CALL fresh_users(:'plain_index');
ALTER INDEX users_key RENAME TO users_old;
CREATE UNIQUE INDEX CONCURRENTLY users_key ON users (lower(username));
INSERT INTO users VALUES ('new1');
CALL check_now('users_old');
CALL check_now('users_key', :'any_case');
DROP INDEX CONCURRENTLY users_old;
CALL check_settled('users_key', :'any_case');

-- A new index that is promoted to the constraint
CALL fresh_users();
CREATE UNIQUE INDEX CONCURRENTLY users_new ON users (username);
CALL migrate($$ALTER TABLE users DROP CONSTRAINT users_username_key,
                   ADD CONSTRAINT users_username_key UNIQUE USING INDEX users_new;
               INSERT INTO users VALUES (0, 'new1')$$);

-- A partial index gives way to a full one, which has more names.
CALL fresh_users($$CREATE TABLE users (username text);
                   CREATE UNIQUE INDEX users_key ON users (username) WHERE username LIKE '%0'$$);
CALL migrate('CREATE UNIQUE INDEX users_all ON users (username); DROP INDEX users_key',
             matched_before => $$username = asked AND username LIKE '%0'$$);

-- Django keeps a second index for LIKE.  Having been there all along, it does not replace the filter's index.
CALL fresh_users(:'plain_index' || '; CREATE INDEX users_like ON users (username text_pattern_ops)');
DROP INDEX users_key;
INSERT INTO users VALUES ('new1');
SELECT index_name, state FROM username_bloom.filters;
CREATE UNIQUE INDEX users_other_key ON users (lower(username));
CALL check_settled('users', :'any_case');

-- A shadow column, filled by a trigger, takes the old one's place: pgroll's way
CALL fresh_users();
ALTER TABLE users ADD shadow text;
CREATE FUNCTION fill_shadow() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN NEW.shadow := upper(NEW.username); RETURN NEW; END$$;
CREATE TRIGGER fill_shadow BEFORE INSERT OR UPDATE ON users FOR EACH ROW EXECUTE FUNCTION fill_shadow();
UPDATE users SET id = id;
CREATE UNIQUE INDEX CONCURRENTLY users_shadow ON users (shadow);
INSERT INTO users VALUES (0, 'new1');
CALL migrate('DROP TRIGGER fill_shadow ON users; ALTER TABLE users DROP username;
              ALTER TABLE users RENAME shadow TO username');

-- With no matching index, writes go on, and lookups say what is missing.
CALL fresh_users(:'plain_index');
DROP INDEX users_key;
INSERT INTO users VALUES ('new1');
UPDATE users SET username = 'new2' WHERE username = 'user1';
CALL refused($$SELECT username_maybe_taken('new1')$$);
CALL refused($$SELECT username_maybe_taken('users', 'new1')$$);
SELECT index_name, state, reason FROM username_bloom.filters;

-- An index on other columns, of another kind, or invalid does not match either.
ALTER TABLE users ADD email text UNIQUE;
CREATE INDEX ON users USING hash (username);
\set VERBOSITY sqlstate
CREATE UNIQUE INDEX CONCURRENTLY users_invalid ON users ((username IS NULL));
\set VERBOSITY default
CALL refused($$SELECT username_maybe_taken('new1')$$);
DROP INDEX users_invalid;

-- Each fix that the reason or the hint names works.
BEGIN;
SELECT substring(reason FROM 'DROP TRIGGER .*') FROM username_bloom.filters \gexec
SELECT count(*) AS filters FROM username_bloom.filters;
ROLLBACK;
BEGIN;
SELECT username_bloom.detach('users');
SELECT username_bloom.attach('users_email_key');
SELECT index_name, is_default FROM username_bloom.filters;
ROLLBACK;
CREATE UNIQUE INDEX users_key ON users (username);
CALL check_settled();

-- Writes go on without the column, too.
ALTER TABLE users DROP username;
INSERT INTO users VALUES ('new3');
SELECT index_name, state FROM username_bloom.filters;

\i sql/support/end.sql
