-- No DDL brings in a duplicate, or silently takes a unique key away.
\i sql/support/begin.sql
\i sql/support/unique.sql
CALL unique_twins();

-- add_unique and drop_unique are transactional, and may be repeated.
SELECT username_bloom.add_unique('users_key');
BEGIN;
SELECT username_bloom.drop_unique('users');
SELECT * FROM enforcement();
ROLLBACK;
SELECT * FROM enforcement();
SELECT username_bloom.drop_unique('users_key');
SELECT username_bloom.drop_unique('users_key');
BEGIN;
SELECT username_bloom.add_unique('users');
SELECT * FROM enforcement();
ROLLBACK;
SELECT * FROM enforcement();

-- add_unique names a duplicate, also from a sort on disk, and attaches a filter.
SELECT username_bloom.detach('users_key');
INSERT INTO users SELECT n % 400, 'filler' || n FROM generate_series(1, 30000) n;
INSERT INTO users VALUES (399, 'filler7');
SET maintenance_work_mem = '1MB';
SELECT username_bloom.add_unique('users_key');
RESET maintenance_work_mem;
SELECT count(*) AS filters FROM username_bloom.filters;
DELETE FROM users WHERE id = 399 AND username = 'filler7';
SELECT username_bloom.add_unique('users_key');
SELECT * FROM enforcement();
ANALYZE users;
CALL settle('users_key');

-- What it refuses
SELECT username_bloom.add_unique('plain.users_key');
SELECT username_bloom.add_unique('users_0');
CREATE INDEX users_invalid ON ONLY users (realm);
SELECT username_bloom.add_unique('users_invalid');
DROP INDEX users_invalid;
CREATE ROLE regress_stranger;
SET ROLE regress_stranger;
SELECT username_bloom.add_unique('users_key');
SELECT username_bloom.drop_unique('users_key');
ALTER TABLE users ALTER username TYPE varchar;
RESET ROLE;
DROP ROLE regress_stranger;

-- ATTACH PARTITION, of few rows and of many
CREATE TABLE newcomers (LIKE users);
INSERT INTO newcomers VALUES (400, 'newcomer'), (401, 'user1');
\set attach 'ALTER TABLE users ATTACH PARTITION newcomers FOR VALUES FROM (400) TO (500)'
:attach;
UPDATE newcomers SET username = 'newcomer';
:attach;
INSERT INTO newcomers SELECT 402, 'many' || n FROM generate_series(1, 20000) n;
:attach;
DELETE FROM newcomers WHERE id = 401;
:attach;
INSERT INTO users VALUES (1, 'newcomer');
SELECT * FROM enforcement();

-- The names of a detached or dropped partition are free at once.
ALTER TABLE users DETACH PARTITION newcomers;
INSERT INTO users VALUES (1, 'newcomer');
INSERT INTO newcomers VALUES (400, 'user1');
:attach;
DROP TABLE newcomers, users_2;
INSERT INTO users VALUES (1, 'user20');
TRUNCATE users_1;
INSERT INTO users VALUES (1, 'user10');

-- A partition that is made and loaded in one transaction, and a foreign one
BEGIN;
CREATE TABLE users_2 PARTITION OF users_mid FOR VALUES FROM (200) TO (300);
INSERT INTO users VALUES (200, 'fresh');
INSERT INTO users VALUES (1, 'fresh');
ROLLBACK;
CREATE FOREIGN DATA WRAPPER regress_wrapper;
CREATE SERVER regress_server FOREIGN DATA WRAPPER regress_wrapper;
CREATE FOREIGN TABLE users_2 PARTITION OF users_mid FOR VALUES FROM (200) TO (300) SERVER regress_server;
DROP FOREIGN DATA WRAPPER regress_wrapper CASCADE;

-- A rewrite
CALL unique_twins();
INSERT INTO users VALUES (399, 'USER1');
ALTER TABLE users ALTER username TYPE text USING lower(username);
SELECT * FROM enforcement();
ALTER TABLE users ALTER username TYPE varchar(30) USING username || '!', ALTER realm TYPE bigint;
SELECT * FROM enforcement();

-- Rows that are written with triggers disabled, as for fixtures
CALL unique_twins();
ALTER TABLE users DISABLE TRIGGER ALL;
SELECT * FROM enforcement();
INSERT INTO users VALUES (399, 'user1');
ALTER TABLE users ENABLE TRIGGER ALL;
SELECT username_bloom.add_unique('users_key');
UPDATE users SET username = 'loaded' WHERE id = 399;
ALTER TABLE users ENABLE TRIGGER ALL;
SELECT * FROM enforcement();

ALTER TABLE users_3 DISABLE TRIGGER USER;
INSERT INTO users VALUES (398, 'user1');
SELECT * FROM enforcement();
ALTER TABLE users_3 ENABLE REPLICA TRIGGER unique_users_key_check;
DELETE FROM users WHERE id = 398;
ALTER TABLE users_3 ENABLE REPLICA TRIGGER unique_users_key_check;
SELECT * FROM enforcement();

ALTER TABLE users_mid DISABLE TRIGGER unique_users_key_check;
SELECT username_bloom.add_unique('users_key');
SELECT * FROM enforcement();
UPDATE pg_trigger SET tgenabled = 'D' WHERE tgrelid = 'users_3'::regclass;
UPDATE pg_class SET relhastriggers = false WHERE oid = 'users_3'::regclass;

-- add_unique cannot enable a trigger whose row has been deleted from the catalog.
BEGIN;
DELETE FROM pg_trigger WHERE tgrelid = 'users_3'::regclass AND tgname = 'unique_users_key_check';
SELECT username_bloom.is_unique('users_key');
SELECT username_bloom.add_unique('users_key');
ROLLBACK;

-- What would drop it is refused.
DROP INDEX users_key CASCADE;
DROP TRIGGER unique_users_key_check ON users;
ALTER TABLE users DROP username CASCADE;
\set VERBOSITY sqlstate
DROP TRIGGER unique_users_key_check ON users_0;
ALTER TABLE users DROP CONSTRAINT unique_users_key_check;
\set VERBOSITY default
SELECT * FROM enforcement();

-- What leaves it in force
REINDEX TABLE users;
REINDEX INDEX CONCURRENTLY users_key;
VACUUM FULL users;
ALTER INDEX users_key RENAME TO users_renamed;
ALTER TABLE users DROP realm;
ALTER TRIGGER unique_users_key_check ON users RENAME TO zz_runs_last;
CALL settle('users');
INSERT INTO users VALUES (399, 'user1');
SELECT * FROM enforcement();
ALTER TABLE users RENAME username TO login;
INSERT INTO users VALUES (399, 'user1');

-- So does a new name for the extension's schema.
BEGIN;
ALTER SCHEMA username_bloom RENAME TO regress_renamed;
INSERT INTO users VALUES (399, 'user1');
ROLLBACK;

-- A copy by LIKE has the key too, as it would have a unique index.
CREATE TABLE users_new (LIKE users INCLUDING ALL) PARTITION BY HASH (id);
CREATE TABLE users_new_0 PARTITION OF users_new FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO users_new VALUES (1, 'twice'), (2, 'twice');
DROP TABLE users_new;

-- Two keys on one table
CREATE INDEX users_halved ON users ((id / 2));
SELECT username_bloom.add_unique('users_halved');
INSERT INTO users VALUES (11, 'halved');
INSERT INTO users VALUES (13, 'user1');
SELECT username_bloom.drop_unique('users');

-- A function in the key is not replaced by one that would give a duplicate.
CREATE FUNCTION folded(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CALL unique_twins('(folded(username))');
INSERT INTO users VALUES (399, 'USER1');
CREATE OR REPLACE FUNCTION folded(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN lower($1); END';
CREATE OR REPLACE FUNCTION folded(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT $1';

-- A statement that is under way would go on without the trigger.
CALL unique_twins();
SELECT username_bloom.drop_unique('users_key');
WITH late AS (INSERT INTO users_1 VALUES (150, 'user1')) SELECT username_bloom.add_unique('users_key');
SELECT username_bloom.add_unique('users_key');

-- A row is checked even if an earlier trigger has updated it already.
CREATE FUNCTION touch(new_id int) RETURNS boolean LANGUAGE sql
AS 'UPDATE users SET realm = 2 WHERE id = new_id RETURNING false';
CREATE TRIGGER a_touch AFTER INSERT ON users FOR EACH ROW WHEN (touch(NEW.id))
EXECUTE FUNCTION suppress_redundant_updates_trigger();
INSERT INTO users VALUES (151, 'user1');
INSERT INTO users VALUES (151, 'touched');
DROP TRIGGER a_touch ON users;

-- A partition whose index takes no entries cannot be searched.
UPDATE pg_index SET indisready = false WHERE indrelid = 'users_1'::regclass;
INSERT INTO users VALUES (152, 'unindexed');
INSERT INTO users VALUES (1, 'unindexed');

DROP SCHEMA plain CASCADE;
\i sql/support/end.sql
