-- A unique key refuses what a unique index on a plain table refuses, in the same words.
\i sql/support/begin.sql
\i sql/support/unique.sql

CALL unique_twins('(username)');
SELECT is_unique, state FROM username_bloom.filters;
CALL refused($$INSERT INTO users VALUES (399, 'user1')$$);

-- Within a partition, between partitions, and within one statement
CALL same($$INSERT INTO users VALUES (90, 'user1')$$);
CALL same($$INSERT INTO users VALUES (390, 'user1')$$);
CALL same($$INSERT INTO users VALUES (90, 'new1'), (390, 'new1')$$);
CALL same($$INSERT INTO users VALUES (90, 'new1'), (390, 'new2')$$);
CALL same($$INSERT INTO users SELECT 391, username FROM users WHERE id = 90$$);
CALL same($$WITH first AS (INSERT INTO users VALUES (91, 'new3')) INSERT INTO users VALUES (391, 'new3')$$);

-- NULLs are distinct.
CALL same($$INSERT INTO users VALUES (91, NULL), (92, NULL), (391, NULL)$$);

-- UPDATE, with and without a move
CALL same($$UPDATE users SET username = 'user30' WHERE username = 'user1'$$);
CALL same($$UPDATE users SET username = 'user30', id = 395 WHERE username = 'user1'$$);
CALL same($$UPDATE users SET id = 395 WHERE username = 'user1'$$);
CALL same($$UPDATE users SET realm = realm + 1$$);
CALL same($$UPDATE users SET id = id + 1$$);
CALL same($$UPDATE users SET username = 'renamed' WHERE username = 'user2'; INSERT INTO users VALUES (393, 'user2')$$);

-- A deleted name is free at once, and is taken again by a rollback.
CALL same($$DELETE FROM users WHERE username = 'user3'; INSERT INTO users VALUES (394, 'user3')$$);
BEGIN;
SAVEPOINT before;
DELETE FROM users WHERE username = 'user4';
INSERT INTO users VALUES (397, 'undone');
ROLLBACK TO before;
INSERT INTO users VALUES (97, 'undone');
INSERT INTO users VALUES (397, 'user4');
ROLLBACK;

-- MERGE, COPY, a partition by itself, and a replica's session
CALL same($$MERGE INTO users USING (VALUES (398, 'user5')) v (id, name) ON users.id = v.id
            WHEN NOT MATCHED THEN INSERT VALUES (v.id, v.name)$$);
CALL same($$MERGE INTO users USING (VALUES ('user6')) v (name) ON username = name
            WHEN MATCHED THEN UPDATE SET username = 'user35'$$);
COPY users (id, username) FROM STDIN;
98	copied
398	copied
\.
COPY users_3 (id, username) FROM STDIN;
398	user7
\.
INSERT INTO users_3 (id, username) VALUES (398, 'user7');
CALL same($$SET LOCAL session_replication_role = replica; INSERT INTO users VALUES (398, 'user7')$$);

-- Every partition is searched if the filter is not used.
CALL same($$SET LOCAL username_bloom.enabled = off; INSERT INTO users VALUES (398, 'user7')$$);
SELECT partitions_searched($$INSERT INTO users VALUES (398, 'quick')$$);
SET username_bloom.enabled = off;
SELECT partitions_searched($$INSERT INTO users VALUES (398, 'slow')$$);
RESET username_bloom.enabled;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT partitions_searched($$INSERT INTO users VALUES (398, 'serializable')$$);
COMMIT;
SELECT username_bloom.detach('users_key');
INSERT INTO users VALUES (398, 'user7');
SELECT partitions_searched($$INSERT INTO users VALUES (398, 'no filter')$$);

-- What needs a unique index gives an error, and no duplicate.
INSERT INTO users VALUES (398, 'user7') ON CONFLICT (username) DO NOTHING;
INSERT INTO users VALUES (398, 'user7') ON CONFLICT DO NOTHING;
CREATE TABLE posts (author text REFERENCES users (username));

-- The key is the index's.
CALL unique_twins('(lower(username))');
CALL same($$INSERT INTO users VALUES (390, 'USER1')$$);
CALL unique_twins('(realm, username)');
CALL same($$INSERT INTO users VALUES (390, 'user1', 1)$$);
CALL same($$INSERT INTO users VALUES (390, 'user1', 2)$$);
CALL same($$INSERT INTO users VALUES (391, 'user1', NULL), (91, 'user1', NULL)$$);
CALL unique_twins('(username) INCLUDE (id) WHERE realm = 1');
CALL same($$INSERT INTO users VALUES (390, 'user1', 2), (391, 'user1', 2)$$);
CALL same($$UPDATE users SET realm = 1 WHERE id = 390$$);
CALL same($$UPDATE users SET realm = 3 WHERE id = 10; UPDATE users SET realm = 1 WHERE id = 390$$);
CALL unique_twins('((length(username) + id::numeric))');
CALL same($$INSERT INTO users VALUES (11, 'four')$$);
CREATE FUNCTION folded(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN upper($1); END';
CALL unique_twins('(folded(username))');
CALL same($$INSERT INTO users VALUES (390, 'User1')$$);
CALL same($$INSERT INTO users VALUES (390, 'New1')$$);

-- The key is shown only to a role that may read it.
CALL unique_twins('(username)');
CREATE ROLE regress_writer;
GRANT INSERT ON users, plain.users TO regress_writer;
GRANT USAGE ON SCHEMA plain TO regress_writer;
CALL same($$SET LOCAL ROLE regress_writer; INSERT INTO users VALUES (390, 'user1')$$);
GRANT SELECT (username) ON users, plain.users TO regress_writer;
CALL same($$SET LOCAL ROLE regress_writer; INSERT INTO users VALUES (390, 'user1')$$);
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
ALTER TABLE plain.users ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON users USING (id >= 300);
CREATE POLICY own ON plain.users USING (id >= 300);
CALL same($$SET LOCAL ROLE regress_writer; INSERT INTO users VALUES (390, 'user1')$$);

-- The trigger's function does nothing with arguments that are not a row of ours.
BEGIN;
LOCK users IN ROW EXCLUSIVE MODE;
SELECT username_bloom.check_unique(index, tab, position)
FROM (VALUES ('users_key'::regclass, 'users_0'::regclass, '(0,1)'::tid), ('users_key', 'users_0', '(0,99)'),
             ('users_key', 'users_0', '(4294967295,1)'), ('users_key', 'probes', '(0,1)'),
             ('plain.users_key', 'users_0', '(0,1)'), ('users', 'users_0', '(0,1)')) v (index, tab, position);
COMMIT;

-- Nor does it lock the index of another table, which would keep its writers out.
BEGIN;
CREATE TEMPORARY TABLE own (id int) ON COMMIT DROP;
SELECT username_bloom.check_unique(index, 'own'::regclass, '(0,1)')
FROM unnest('{users_key,plain.users_key}'::regclass[]) index;
SELECT relation::regclass, mode FROM pg_locks
WHERE pid = pg_backend_pid() AND relation = ANY ('{users,users_key,plain.users,plain.users_key}'::regclass[]);
COMMIT;

DROP SCHEMA plain CASCADE;
DROP OWNED BY regress_writer;
DROP ROLE regress_writer;
\i sql/support/end.sql
