-- A second mark on a trigger diverts no lookup, and a role without rights cannot make one.
\i sql/support/begin.sql
\pset tuples_only on
\pset format unaligned

CREATE ROLE regress_app;
CREATE ROLE regress_rival;
CREATE VIEW defaults AS SELECT table_name FROM username_bloom.filters WHERE is_default;
CREATE PROCEDURE mark_by_hand(name text) LANGUAGE plpgsql AS $do$
BEGIN
    EXECUTE format('CREATE TABLE %s (username text UNIQUE)', name);
    EXECUTE format($$CREATE TRIGGER claim AFTER INSERT ON %s FOR EACH ROW EXECUTE FUNCTION
                     username_bloom.registration('index=%1$s_username_key', 'columns=username', 'default=true')$$, name);
END $do$;

SET ROLE regress_app;
CALL fresh_users();
RESET ROLE;
SELECT username_maybe_taken('user1');

-- By a trigger's argument, by its name, and by make_default; also with more rights in the database
GRANT CREATE ON SCHEMA public TO regress_rival;
SET ROLE regress_rival;
CALL mark_by_hand('rivals');
CALL refused($$CREATE TRIGGER username_bloom_default_rivals_username_key BEFORE UPDATE ON rivals
               FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()$$);
CALL refused($$ALTER TRIGGER claim ON rivals RENAME TO username_bloom_default_rivals_username_key$$);
CREATE TABLE early (username text);
RESET ROLE;
CREATE TRIGGER username_bloom_default_early_key BEFORE UPDATE ON early
FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
SET ROLE regress_rival;
CREATE UNIQUE INDEX early_key ON early (username);
SELECT username_bloom.attach('early');
CALL refused($$SELECT username_bloom.attach('rivals_username_key', make_default => true)$$);
RESET ROLE;
SELECT username_maybe_taken('user1');
TABLE defaults;
REVOKE CREATE ON SCHEMA public FROM regress_rival;

-- By creating or renaming a table to the default's former name
ALTER TABLE users RENAME TO accounts;
SET ROLE regress_rival;
CREATE TABLE users (username text UNIQUE);
RESET ROLE;
SELECT username_maybe_taken('user1');
SET ROLE regress_rival;
DROP TABLE users;
ALTER TABLE rivals RENAME TO users;
RESET ROLE;
SELECT username_maybe_taken('user1');

-- That table counts once its owner may write to the default's.
GRANT regress_app TO regress_rival;
CALL refused($$SELECT username_maybe_taken('user1')$$);
REVOKE regress_app FROM regress_rival;
SELECT username_maybe_taken('user1');
DROP TABLE users;
ALTER TABLE accounts RENAME TO users;

-- The owner's second mark is an error, whoever ranks higher.  The hint's fix works.
SELECT username_maybe_taken('user1');
CALL mark_by_hand('copies');
CALL refused($$SELECT username_maybe_taken('user1')$$);
TABLE defaults;
SELECT username_bloom.attach('users', make_default => true);
SELECT username_maybe_taken('user1');
CALL check_settled();
DROP TABLE users, copies;

-- Version 1.1.0 left a default marked when one of a higher-ranking owner replaced it.
SET ROLE regress_rival;
CALL mark_by_hand('rivals');
RESET ROLE;
CALL mark_by_hand('users');
TABLE defaults;
SET ROLE regress_rival;
SELECT attach_quietly('rivals');
RESET ROLE;
TABLE defaults;

-- A table of the same name is a copy, which rank does not choose.
DROP TABLE users;
CREATE SCHEMA regress_tenant;
SET search_path = regress_tenant, regress, public;
CALL mark_by_hand('rivals');
CALL refused($$SELECT username_maybe_taken('user1')$$);
DROP SCHEMA regress_tenant CASCADE;

\i sql/support/end.sql
DROP ROLE regress_app, regress_rival;
