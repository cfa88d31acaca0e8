-- A filter whose trigger is changed is bypassed, and attach repairs it.
\i sql/support/begin.sql

\set trigger username_bloom_default_users_username_key
CALL fresh_users();

CALL migrate($$ALTER TABLE users DISABLE TRIGGER USER; INSERT INTO users VALUES (0, 'new1')$$);
INSERT INTO users VALUES (0, 'NEW1');
SELECT username_bloom.wait_ready('users', '10 ms');
CALL repair_and_check();

-- Only a plain ENABLE TRIGGER is made ALWAYS: see fixtures.sql.
CALL migrate(format($$ALTER TABLE users ENABLE REPLICA TRIGGER %I; INSERT INTO users VALUES (0, 'new3')$$, :'trigger'));
CALL repair_and_check();

-- Put back as it was, it needs no repair, and has missed nothing.
CALL migrate(format($$ALTER TABLE users DISABLE TRIGGER %1$I; INSERT INTO users VALUES (0, 'new4');
                      ALTER TABLE users ENABLE ALWAYS TRIGGER %1$I$$, :'trigger'));

-- Replaced by one that differs in one respect, and misses a name
CREATE PROCEDURE replace_trigger(original text, replacement text) LANGUAGE plpgsql AS $$
DECLARE
    old record;
BEGIN
    SELECT tgname, pg_get_triggerdef(oid) AS definition INTO old FROM pg_trigger WHERE tgrelid = 'users'::regclass;
    ASSERT old.definition ~ original;
    EXECUTE regexp_replace(replace(old.definition, 'CREATE', 'CREATE OR REPLACE'), original, replacement);
    EXECUTE format('ALTER TABLE users ENABLE ALWAYS TRIGGER %I', old.tgname);
END $$;
CALL fresh_users();
CALL migrate($$CALL replace_trigger('INSERT OR ', ''); INSERT INTO users VALUES (0, 'new1')$$);
CALL repair_and_check();
CALL migrate($$CALL replace_trigger('UPDATE', 'UPDATE OF id'); UPDATE users SET username = 'NEW1' WHERE id = 0$$);
CALL repair_and_check();
CALL migrate($$CALL replace_trigger('WHEN \(', 'WHEN (new.id > 0 AND '); INSERT INTO users VALUES (0, 'new2')$$);
CALL repair_and_check();
CALL migrate($$CALL replace_trigger('new.ctid', quote_literal('(0,1)')); INSERT INTO users VALUES (0, 'new3')$$);
CALL repair_and_check();
CALL migrate($$CALL replace_trigger('WHEN .* EXECUTE', 'EXECUTE'); INSERT INTO users VALUES (0, 'new4')$$);
CALL repair_and_check();
CALL migrate($$CALL replace_trigger('ROW WHEN .* EXECUTE', 'STATEMENT EXECUTE'); INSERT INTO users VALUES (0, 'new5')$$);
CALL repair_and_check();
CALL migrate($$CALL replace_trigger('AFTER(.*)WHEN .* EXECUTE', 'BEFORE\1EXECUTE'); INSERT INTO users VALUES (0, 'new6')$$);
CALL repair_and_check();
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CALL migrate($$CALL replace_trigger('WHEN .*', 'EXECUTE FUNCTION nothing()'); INSERT INTO users VALUES (0, 'new7')$$);
CALL repair_and_check();
SELECT username_maybe_taken('new7') AS still_the_default;

-- Dropped, and made again as a restore makes it
SELECT pg_get_triggerdef(oid) AS definition FROM pg_trigger WHERE tgrelid = 'users'::regclass \gset
CALL migrate(format($$DROP TRIGGER %I ON users; INSERT INTO users VALUES (0, 'new8'); %s$$, :'trigger', :'definition'));
ALTER TABLE users ENABLE ALWAYS TRIGGER :trigger;
CALL check_settled();

-- Other triggers are none of the filter's business.
CREATE TRIGGER other AFTER INSERT ON users EXECUTE FUNCTION nothing();
ALTER TABLE users DISABLE TRIGGER other;
DROP TRIGGER other ON users;
CALL check_settled();

-- Of two filters on a table, the one whose trigger is in order keeps working.
CREATE INDEX users_lower ON users (lower(username));
CALL attach_and_check('users_lower', 'lower(username) = lower(asked)');
ALTER TABLE users DISABLE TRIGGER :trigger;
INSERT INTO users VALUES (0, 'new9');
CALL check_settled('users_username_key');
CALL check_settled('users_lower', 'lower(username) = lower(asked)');

-- The default moves away from a trigger that now runs somebody else's function.
CALL fresh_users();
CREATE OR REPLACE TRIGGER :trigger AFTER INSERT ON users FOR EACH ROW EXECUTE FUNCTION nothing('its', 'own');
CREATE TABLE teams (username text UNIQUE);
SELECT username_bloom.attach('teams', make_default => true);
SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'users'::regclass;
INSERT INTO users VALUES (0, 'new1');
CALL repair_and_check();
SELECT table_name FROM username_bloom.filters WHERE is_default;
DROP TABLE teams;

-- A renamed trigger gets its rows while the extension's schema has another name.
CALL fresh_users();
ALTER TRIGGER :trigger ON users RENAME TO mine;
CALL settle('users');
ALTER SCHEMA username_bloom RENAME TO regress_elsewhere;
INSERT INTO users VALUES (0, 'new1');
ALTER SCHEMA regress_elsewhere RENAME TO username_bloom;
CALL check_settled();

-- The fix keeps the options.
CALL fresh_users();
SELECT username_bloom.attach('users', 0.001, 5000);
ALTER TABLE users DISABLE TRIGGER USER;
CALL repair_and_check();
SELECT target_rate, capacity FROM username_bloom.filters;

\i sql/support/end.sql
