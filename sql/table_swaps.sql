-- The default goes with its table's name in a swap.  Where two tables could be meant, a lookup fails.
\i sql/support/begin.sql
\pset tuples_only on
\pset format unaligned

CREATE VIEW filters AS
SELECT table_name, is_default, target_rate FROM username_bloom.filters ORDER BY table_name::text COLLATE "C";
CREATE PROCEDURE copy_users(name text DEFAULT 'users_new') LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %s (LIKE users INCLUDING INDEXES)', name);
    EXECUTE format('INSERT INTO %s SELECT * FROM users', name);
END $$;

-- Writes a name to "users", and asks for it without a target.
CREATE PROCEDURE sign_up(name text) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO users VALUES (0, name);
    RAISE NOTICE 'taken: %', username_maybe_taken(name);
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    RAISE NOTICE '%', SQLERRM;
END $$;

-- Two renames in one transaction.  The copy gets a filter with the same options.
CALL fresh_users();
SELECT username_bloom.attach('users', 0.02);
CALL copy_users();
CALL sign_up('new1');
BEGIN;
ALTER TABLE users RENAME TO users_old;
ALTER TABLE users_new RENAME TO users;
CALL sign_up('new2');
COMMIT;
CALL sign_up('new3');
SELECT username_maybe_taken('new1') AS only_in_the_old_table;
TABLE filters;
CALL check_settled();

-- The old table answers under its own name.  Its index's name could still be meant for the new one.
SELECT username_maybe_taken('users_old', 'new1');
CALL refused($$SELECT username_maybe_taken('users_username_key', 'new3')$$);
SELECT attach_quietly('users_username_key');
SELECT username_maybe_taken('users_username_key', 'new1');

-- The next migration uses the same names.  Its copy has a filter, which keeps its options.
CALL copy_users();
SELECT username_bloom.attach('users_new', 0.001);
CALL sign_up('new4');
BEGIN;
DROP TABLE users_old;
ALTER TABLE users RENAME TO users_old;
ALTER TABLE users_new RENAME TO users;
DROP TABLE users_old;
COMMIT;
CALL sign_up('new5');
TABLE filters;

-- An exchange of names, in either order, and one that is rolled back
CALL copy_users('shadow');
BEGIN;
ALTER TABLE users RENAME TO "it's, aside";
ALTER TABLE shadow RENAME TO users;
ALTER TABLE "it's, aside" RENAME TO shadow;
COMMIT;
CALL sign_up('new6');
BEGIN;
ALTER TABLE shadow RENAME TO "it's, aside";
ALTER TABLE users RENAME TO shadow;
ALTER TABLE "it's, aside" RENAME TO users;
CALL sign_up('new7');
ROLLBACK;
CALL sign_up('new8');
TABLE filters;
DROP TABLE shadow;

-- The default is moved first, and the copy's name is free afterwards.
CALL fresh_users();
CALL copy_users('shadow');
SELECT username_bloom.attach('shadow', make_default => true);
DROP TABLE users;
ALTER TABLE shadow RENAME TO users;
CALL copy_users('shadow');
CALL sign_up('new1');
DROP TABLE shadow;

-- The same for a database's first filter
SELECT username_bloom.detach('users');
CALL copy_users();
SELECT attach_quietly('users_new');
DROP TABLE users;
ALTER TABLE users_new RENAME TO users;
CALL copy_users();
CALL sign_up('new2');
DROP TABLE users_new;

-- A plain rename, also with a view under the old name
CALL fresh_users();
ALTER TABLE users RENAME TO accounts;
SELECT username_maybe_taken('user1');
CREATE VIEW users AS TABLE accounts;
CALL sign_up('new1');
DROP VIEW users;

-- A new table or another view under a former name.  The hint's calls settle it.
ALTER TABLE accounts RENAME TO archive;
SELECT username_maybe_taken('user1');
CREATE TABLE users (LIKE archive INCLUDING INDEXES);
CALL refused($$SELECT username_maybe_taken('user1')$$);
BEGIN;
SELECT username_bloom.attach('regress.users_username_key', make_default => true);
SELECT username_maybe_taken('user1');
ROLLBACK;
BEGIN;
SELECT username_bloom.attach('regress.users', make_default => true);
CALL sign_up('new2');
ROLLBACK;
ALTER TABLE users RENAME TO users_new;
SELECT username_maybe_taken('user1');
CREATE VIEW users AS TABLE archive UNION ALL TABLE users_new;
CALL refused($$SELECT username_maybe_taken('user1')$$);
DROP VIEW users;

-- Renames in separate transactions, and a table that its new owner has no rights beside
ALTER TABLE users_new RENAME TO users;
CREATE ROLE regress_stranger;
ALTER TABLE users OWNER TO regress_stranger;
CALL sign_up('new2');
DROP TABLE users, archive;

-- A copy that can have no such filter does not fail the swap.
CALL fresh_users();
BEGIN;
CREATE TABLE users_new (id int, username text);
ALTER TABLE users RENAME TO users_old;
ALTER TABLE users_new RENAME TO users;
COMMIT;
CALL sign_up('new1');
DROP TABLE users_old;

-- Names that a table had only on its way out and back are free for others.
CALL fresh_users();
ALTER TABLE users RENAME TO first_stop;
ALTER TABLE first_stop RENAME TO second_stop;
ALTER TABLE second_stop RENAME TO users;
CALL copy_users('first_stop');
CALL copy_users('second_stop');
CALL sign_up('new1');
DROP TABLE first_stop, second_stop;

-- SET SCHEMA in one transaction
CREATE SCHEMA "regress's copy";
CREATE SCHEMA regress_old;
CALL copy_users('"regress''s copy".users');
BEGIN;
ALTER TABLE users SET SCHEMA regress_old;
ALTER TABLE "regress's copy".users SET SCHEMA regress;
COMMIT;
CALL sign_up('new2');
DROP TABLE regress_old.users;

-- A tool has copied the trigger too.
CALL copy_users('"regress''s copy".users');
SELECT replace(pg_get_triggerdef(oid), 'ON regress.', 'ON "regress''s copy".') AS definition
FROM pg_trigger WHERE tgrelid = 'users'::regclass \gset
:definition;
CALL sign_up('new3');
ALTER TABLE users SET SCHEMA regress_old;
ALTER TABLE "regress's copy".users SET SCHEMA regress;
CALL sign_up('new4');
TABLE filters;
DROP TABLE users, regress_old.users;

-- Two schemas swap names, after a plain rename of one.
CREATE TABLE regress_old.users (id int, username text UNIQUE);
CREATE TABLE "regress's copy".users (id int, username text UNIQUE);
SELECT attach_quietly('regress_old.users');
ALTER SCHEMA regress_old RENAME TO regress_site;
SET search_path = regress, public, regress_site;
CALL sign_up('new1');
ALTER SCHEMA regress_site RENAME TO regress_gone;
ALTER SCHEMA "regress's copy" RENAME TO regress_site;
CALL sign_up('new2');
DROP SCHEMA regress_site, regress_gone CASCADE;

-- Columns swap names.
CALL fresh_users();
ALTER TABLE users RENAME username TO old_name;
SELECT username_maybe_taken('user1');
ALTER TABLE users ADD username text UNIQUE;
CALL refused($$SELECT username_maybe_taken('user1')$$);
ALTER TABLE users DROP old_name;
CALL sign_up('new1');

\i sql/support/end.sql
DROP ROLE regress_stranger;
