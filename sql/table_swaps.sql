-- When another table is renamed to the name of a filter's table, a warning and the view say so.
\i sql/support/begin.sql
\pset tuples_only on
\pset format unaligned

CREATE VIEW reasons AS
SELECT table_name, is_default, reason FROM username_bloom.filters ORDER BY table_name::text COLLATE "C";
CREATE PROCEDURE copy_users() LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE users_new (LIKE users INCLUDING INDEXES);
    INSERT INTO users_new SELECT * FROM users;
END $$;

-- The copy has a filter, but the default stays behind.  The repair keeps the copy's options.
CALL fresh_users();
CALL copy_users();
SELECT username_bloom.attach('users_new', 0.001);
CALL settle('users_new');
BEGIN;
ALTER TABLE users RENAME TO users_old;
ALTER TABLE users_new RENAME TO users;
COMMIT;
INSERT INTO users VALUES (0, 'new1');
TABLE reasons;
CALL repair_and_check();
SELECT username_maybe_taken('new1');
TABLE reasons;
DROP TABLE users_old;

-- The next migration's copy is no successor.  This one has no filter, and the names are exchanged.
ALTER TABLE users RENAME TO users_new;
ALTER TABLE users_new RENAME TO users;
ALTER INDEX users_new_username_key RENAME TO users_key;
CALL copy_users();
TABLE reasons;
ALTER TABLE users RENAME TO "it's, aside";
ALTER TABLE users_new RENAME TO users;
ALTER TABLE "it's, aside" RENAME TO users_new;
TABLE reasons;

-- Swapping back ends it.
ALTER TABLE users RENAME TO discarded;
ALTER TABLE users_new RENAME TO users;
TABLE reasons;
DROP TABLE discarded;

-- Names that a table had only on its way out and back are free for others.
ALTER TABLE users RENAME TO first_stop;
ALTER TABLE first_stop RENAME TO second_stop;
ALTER TABLE second_stop RENAME TO first_stop;
ALTER TABLE first_stop RENAME TO users;
CALL copy_users();
ALTER TABLE users_new RENAME TO first_stop;
ALTER TABLE first_stop RENAME TO second_stop;
TABLE reasons;
DROP TABLE second_stop;

-- A tool has copied the trigger, and swaps through another schema.
CALL fresh_users();
CREATE SCHEMA "regress's copy";
CREATE SCHEMA regress_old;
CREATE TABLE "regress's copy".users (LIKE users INCLUDING INDEXES);
INSERT INTO "regress's copy".users SELECT * FROM users;
SELECT replace(pg_get_triggerdef(oid), 'ON regress.', 'ON "regress''s copy".') AS definition
FROM pg_trigger WHERE tgrelid = 'users'::regclass \gset
:definition;
ALTER TABLE users SET SCHEMA regress_old;
ALTER TABLE "regress's copy".users SET SCHEMA regress;
INSERT INTO users VALUES (0, 'new1');
TABLE reasons;
CALL repair_and_check();
SELECT username_maybe_taken('new1');
DROP SCHEMA "regress's copy", regress_old CASCADE;

-- A filter that is not the default, and a name that needs quotes.  attach says that it is to stay.
CREATE TABLE "it's" (slug text UNIQUE);
CREATE TABLE "it's new" (slug text UNIQUE);
SELECT attach_quietly('"it''s"');
CALL settle('"it''s"');
ALTER TABLE "it's" RENAME TO archive;
ALTER TABLE "it's new" RENAME TO "it's";
TABLE reasons;
SELECT attach_quietly('archive');
TABLE reasons;

\i sql/support/end.sql
