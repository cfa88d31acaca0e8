-- A superuser's UPDATE of the catalog that turns the trigger off loses no row.
\i sql/support/begin.sql

-- A load as old recipes write it: "switch" takes whether the triggers are on.
CREATE PROCEDURE check_load(switch text, name text, commits boolean) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE switch USING false;
    IF commits THEN COMMIT; END IF;
    INSERT INTO users (username) VALUES (name);
    PERFORM compare('users', 'username = asked', 'asked', 'TABLE probes');
    IF commits THEN COMMIT; END IF;
    EXECUTE switch USING true;
    CALL check_settled();
END $$;
\set by_trigger '$$UPDATE pg_trigger SET tgenabled = CASE WHEN $1 THEN ''A'' ELSE ''D'' END WHERE tgrelid = leaf()$$'
\set by_class '$$UPDATE pg_class SET relhastriggers = $1 WHERE oid = leaf()$$'

CALL fresh_users();
CREATE FUNCTION leaf() RETURNS regclass STABLE RETURN 'users'::text::regclass;
CALL check_load(:by_trigger, 'new1', true);
CALL check_load(:by_trigger, 'new2', false);
CALL check_load(:by_class, 'new3', true);
CALL check_load(:by_class, 'new4', false);

-- Without the counts of rows
SET track_counts = off;
CALL check_load(:by_trigger, 'new5', true);
CALL check_load(:by_class, 'new6', false);
RESET track_counts;

-- The trigger's row is deleted, and put back.
CREATE TABLE kept AS SELECT * FROM pg_trigger WHERE tgrelid = leaf();
CALL check_load($$WITH gone AS (DELETE FROM pg_trigger WHERE tgrelid = leaf() AND NOT $1)
                  INSERT INTO pg_trigger SELECT * FROM kept WHERE $1$$, 'new7', true);

-- Edits of other tables' rows, and of other columns, cost no build.
SELECT builds AS builds_before FROM username_bloom.filters \gset
CREATE TABLE other (id int PRIMARY KEY REFERENCES other);
UPDATE pg_trigger SET tgenabled = 'D' WHERE tgrelid = 'other'::regclass;
UPDATE pg_class SET relhastriggers = false WHERE oid = 'other'::regclass;
UPDATE pg_class SET relpages = relpages WHERE oid = leaf();
INSERT INTO other VALUES (1);
CALL check_settled();
SELECT builds - :builds_before AS builds FROM username_bloom.filters;

-- One partition's copy of the trigger
CALL fresh_users($$CREATE TABLE users (username text UNIQUE) PARTITION BY LIST (username);
                   CREATE TABLE chosen PARTITION OF users FOR VALUES IN ('user1');
                   CREATE TABLE rest PARTITION OF users DEFAULT$$);
CREATE OR REPLACE FUNCTION leaf() RETURNS regclass STABLE RETURN 'rest'::text::regclass;
CALL check_load(:by_trigger, 'new1', true);
CALL check_load(:by_class, 'new2', true);
CALL check_load(:by_class, 'new3', false);

\i sql/support/end.sql
