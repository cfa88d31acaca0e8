-- A role learns only what its own SELECT would show, and only the owner manages a filter.
\i sql/support/begin.sql

CREATE ROLE regress_owner;
CREATE ROLE regress_app;
CREATE ROLE regress_readers;

-- The owner needs no other right.
SET ROLE regress_owner;
CALL fresh_users($$CREATE TABLE users (username text, deleted boolean DEFAULT false, password text);
                   CREATE UNIQUE INDEX users_key ON users (lower(username)) WHERE NOT deleted$$);
\set matches 'lower(username) = lower(asked) AND NOT deleted'
CALL check_settled('users', :'matches');

-- Without SELECT, a free name raises the same error as a taken one.
SET ROLE regress_app;
CALL refused($$SELECT username_maybe_taken('free1')$$);
CALL refused($$SELECT username_maybe_taken('user1')$$);
CALL refused($$SELECT username_maybe_taken('users_key', 'free1')$$);
CALL refused($$SELECT username_maybe_taken_each('{free1}')$$);
CALL refused($$SELECT username_bloom.might_contain('free1')$$);
CALL refused($$SELECT username_suggest('user1')$$);
CALL refused($$SELECT username_bloom.verify('users')$$);
CALL refused($$SELECT username_bloom.wait_ready('users')$$);
SELECT count(*) AS visible FROM username_bloom.filters;

-- The key's column and the predicate's are both needed, and are enough.
RESET ROLE;
GRANT SELECT (username) ON users TO regress_app;
SET ROLE regress_app;
CALL refused($$SELECT username_maybe_taken('free1')$$);
RESET ROLE;
REVOKE SELECT (username) ON users FROM regress_app;
GRANT SELECT (deleted, password) ON users TO regress_app;
SET ROLE regress_app;
CALL refused($$SELECT username_maybe_taken('free1')$$);
SELECT count(*) AS visible FROM username_bloom.filters;
RESET ROLE;
GRANT SELECT (username) ON users TO regress_app;
SET ROLE regress_app;
CALL check_settled('users', :'matches');

-- A REVOKE takes effect between two executions, also inside a transaction.
PREPARE ask AS SELECT username_maybe_taken('free1');
BEGIN;
EXECUTE ask;
RESET ROLE;
REVOKE ALL ON users FROM regress_app;
SET ROLE regress_app;
CALL refused('EXECUTE ask');
COMMIT;

-- So does the loss of a membership.
RESET ROLE;
GRANT SELECT ON users TO regress_readers;
GRANT regress_readers TO regress_app;
SET ROLE regress_app;
EXECUTE ask;
RESET ROLE;
REVOKE regress_readers FROM regress_app;
SET ROLE regress_app;
CALL refused('EXECUTE ask');
RESET ROLE;

-- And of a column, of a schema, of being a superuser, or of the database.
CREATE PROCEDURE give_and_take(give text, take text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE give;
    SET LOCAL ROLE regress_app;
    RAISE NOTICE 'taken: %', username_maybe_taken('free1');
    RESET ROLE;
    EXECUTE take;
    SET LOCAL ROLE regress_app;
    PERFORM public.username_maybe_taken('free1');
    RAISE 'not refused';
EXCEPTION WHEN insufficient_privilege THEN
    RAISE NOTICE '%', SQLERRM;
END $$;
CALL give_and_take('GRANT SELECT (username, deleted) ON users TO regress_app',
                   'REVOKE SELECT (deleted) ON users FROM regress_app');
CALL give_and_take('GRANT SELECT ON users TO regress_app', 'REVOKE USAGE ON SCHEMA regress FROM PUBLIC');
CALL give_and_take('ALTER ROLE regress_app SUPERUSER', 'ALTER ROLE regress_app NOSUPERUSER');
CALL give_and_take(format('GRANT SELECT ON users TO pg_database_owner;
                           ALTER DATABASE %I OWNER TO regress_app', current_database()),
                   format('ALTER DATABASE %I OWNER TO regress_readers', current_database()));

-- A change of roles loads nothing again, so a migration may make any number.
BEGIN;
CREATE VIEW cached AS
SELECT count(*) AS entries FROM pg_backend_memory_contexts WHERE name = 'username_bloom cache entry';
SELECT entries FROM cached \gset
DO $$
BEGIN
    FOR n IN 1..50 LOOP
        ALTER ROLE regress_app NOLOGIN;
        PERFORM username_maybe_taken('free1');
    END LOOP;
END $$;
SELECT entries BETWEEN 1 AND :entries + 10 AS few_more FROM cached;
ROLLBACK;

-- PL/pgSQL keeps one call site for a whole transaction, whoever runs it.
CREATE FUNCTION ask(asked text) RETURNS boolean LANGUAGE plpgsql AS
'BEGIN RETURN username_maybe_taken(asked); END';
CREATE FUNCTION ask_as_owner(asked text) RETURNS boolean LANGUAGE sql SECURITY DEFINER RETURN ask(asked);
BEGIN;
SELECT ask('free1');
SET LOCAL ROLE regress_app;
CALL refused($$SELECT ask('free1')$$);
SELECT ask_as_owner('user1');
CALL refused($$SELECT ask_as_owner('user1'), ask('free1')$$);
COMMIT;

-- A role that may only insert adds its keys to the filter all the same.
GRANT INSERT ON users TO regress_app;
SET ROLE regress_app;
INSERT INTO users VALUES ('new1');
RESET ROLE;
CALL check_settled('users', :'matches');

-- Every right short of ownership is not enough to manage it.
GRANT ALL ON users TO regress_app;
SET ROLE regress_app;
CALL refused($$SELECT username_bloom.attach('users')$$);
CALL refused($$SELECT username_bloom.detach('users')$$);
CALL refused($$SELECT username_bloom.rebuild('users')$$);
CALL refused($$SELECT username_bloom.reset_counters('users')$$);

-- Nor can another table's owner take the default away.
CREATE TABLE rivals (username text UNIQUE);
CALL refused($$SELECT username_bloom.attach('rivals', make_default => true)$$);
CALL attach_and_check('rivals');
SELECT table_name, is_default FROM username_bloom.filters ORDER BY table_name::text;
SET ROLE regress_owner;
SELECT table_name, is_default FROM username_bloom.filters;

-- Giving a constraint the name of another owner's index does not touch that table.
SET ROLE regress_app;
ALTER TABLE rivals ADD CONSTRAINT a_check CHECK (true);
BEGIN;
ALTER TABLE rivals RENAME CONSTRAINT a_check TO users_key;
SELECT count(*) AS locks FROM pg_locks WHERE relation = 'users'::regclass AND pid = pg_backend_pid();
ROLLBACK;

-- The pool is for monitoring roles, which also see every filter.
CALL refused('TABLE username_bloom.pool');
CALL refused('SELECT username_bloom.pool_status()');
SET ROLE pg_monitor;
SELECT used_bytes > 0 AND used_bytes + free_bytes = max_bytes AND largest_free_bytes <= free_bytes AS adds_up,
       filters BETWEEN 2 AND max_filters AS counts_ours
FROM username_bloom.pool;
SELECT count(*) AS visible FROM username_bloom.filters;
RESET ROLE;

-- A new owner takes the filter over.
ALTER TABLE users OWNER TO regress_app;
SET ROLE regress_app;
SELECT username_bloom.rebuild('users');
CALL check_settled('users', :'matches');
RESET ROLE;

-- A schema that the role may not use hides its tables, even from the default filter.
CREATE SCHEMA regress_private;
ALTER TABLE users SET SCHEMA regress_private;
SET ROLE regress_readers;
CALL refused('SELECT FROM regress_private.users');
CALL refused($$SELECT username_maybe_taken('free1')$$);
RESET ROLE;
ALTER TABLE regress_private.users SET SCHEMA regress;
DROP SCHEMA regress_private;

\i sql/support/end.sql
DROP ROLE regress_owner, regress_app, regress_readers;
