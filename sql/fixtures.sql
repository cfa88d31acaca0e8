-- After ENABLE TRIGGER the filter comes back by itself, also for writers that run as "replica".
\i sql/support/begin.sql

CREATE VIEW triggers AS
SELECT string_agg(format('%s %s', tgrelid::regclass, tgenabled), ', ' ORDER BY tgrelid::regclass::text COLLATE "C") AS firing
FROM pg_trigger WHERE tgfoid = 'username_bloom.registration'::regproc;
CREATE PROCEDURE load_as_replica(name text) LANGUAGE plpgsql SET session_replication_role = replica
AS 'BEGIN INSERT INTO users (username) VALUES (name); END';

-- As Rails does it, in one transaction, and as pg_restore does, in several
CALL fresh_users();
CALL migrate($$ALTER TABLE users DISABLE TRIGGER ALL; INSERT INTO users VALUES (0, 'new1');
               ALTER TABLE users ENABLE TRIGGER ALL$$);
ALTER TABLE users DISABLE TRIGGER USER;
INSERT INTO users VALUES (0, 'new2');
CALL check_settled();
ALTER TABLE users ENABLE TRIGGER USER;
CALL check_settled();
CALL load_as_replica('new3');
CALL check_settled();

-- By name.  Other triggers get what the command says, and so does ENABLE REPLICA.
\set trigger username_bloom_default_users_username_key
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER other AFTER INSERT ON users EXECUTE FUNCTION nothing();
ALTER TABLE users DISABLE TRIGGER ALL, ENABLE TRIGGER other;
TABLE triggers;
ALTER TABLE users ENABLE TRIGGER :trigger;
TABLE triggers;
ALTER TABLE users ENABLE TRIGGER ALL, ENABLE REPLICA TRIGGER :trigger;
TABLE triggers;
ALTER TABLE users ENABLE TRIGGER ALL;
SELECT tgname, tgenabled FROM pg_trigger WHERE tgrelid = 'users'::regclass ORDER BY 1;
ALTER TABLE IF EXISTS no_such_table ENABLE TRIGGER ALL;

-- An event trigger writes before the trigger is ALWAYS again.
CALL settle('users');
CREATE FUNCTION load_on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN CALL load_as_replica('new4'); END $$;
CREATE EVENT TRIGGER load_on_ddl ON ddl_command_end WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION load_on_ddl();
ALTER TABLE users ENABLE TRIGGER ALL;
DROP EVENT TRIGGER load_on_ddl;
CALL check_settled();

-- CREATE TRIGGER makes it ALWAYS for the table's owner alone.  ENABLE TRIGGER repairs any other's.
SELECT pg_get_triggerdef(oid) AS definition FROM pg_trigger WHERE tgname = :'trigger' \gset
DROP TRIGGER :trigger ON users;
:definition;
TABLE triggers;
CALL load_as_replica('new5');
CALL check_settled();
DROP TRIGGER :trigger ON users;
CREATE ROLE regress_tool;
GRANT TRIGGER ON users TO regress_tool;
SET ROLE regress_tool;
:definition;
RESET ROLE;
DROP OWNED BY regress_tool;
DROP ROLE regress_tool;
CALL load_as_replica('new6');
CALL check_settled();
ALTER TABLE users ENABLE TRIGGER ALL;
CALL check_settled();

-- Partitions: through the root, one by one, and not at all with ONLY
CALL fresh_users($$
    CREATE TABLE users (username text UNIQUE) PARTITION BY RANGE (username);
    CREATE TABLE early PARTITION OF users FOR VALUES FROM (MINVALUE) TO ('p') PARTITION BY HASH (username);
    CREATE TABLE early_0 PARTITION OF early FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE late PARTITION OF users DEFAULT$$);
CALL migrate($$ALTER TABLE users DISABLE TRIGGER ALL; INSERT INTO users VALUES ('new1');
               ALTER TABLE users ENABLE TRIGGER ALL$$);
CALL migrate($$ALTER TABLE early_0 DISABLE TRIGGER ALL; INSERT INTO users VALUES ('new2');
               ALTER TABLE early_0 ENABLE TRIGGER ALL$$);
CALL load_as_replica('new3');
CALL check_settled();
ALTER TABLE users DISABLE TRIGGER ALL;
BEGIN;
ALTER TABLE ONLY users ENABLE TRIGGER ALL;
SELECT relation::regclass FROM pg_locks WHERE pid = pg_backend_pid() AND relation IN (SELECT relid FROM pg_partition_tree('users')) AND mode <> 'AccessShareLock';
COMMIT;
TABLE triggers;
ALTER TABLE early ENABLE TRIGGER ALL;
TABLE triggers;

\i sql/support/end.sql
