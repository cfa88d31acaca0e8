-- Located scans of partition trees of every form, and who may read them.
\i sql/support/begin.sql
\i sql/support/gate.sql
\i sql/support/located.sql

-- Lists, with a default, ranges and hashes below.  The root has a dropped
-- column, and some tables have their columns in another order.
CREATE TABLE users (realm int, gone int, id int, username text, secret text) PARTITION BY LIST (realm);
ALTER TABLE users DROP gone;
CREATE TABLE others PARTITION OF users DEFAULT;
CREATE TABLE ranged (secret text, username text, id int, realm int) PARTITION BY RANGE (id);
CREATE TABLE ranged_high PARTITION OF ranged DEFAULT;
CREATE TABLE ranged_low (gone text, id int, realm int, secret text, username text);
ALTER TABLE ranged_low DROP gone;
ALTER TABLE ranged ATTACH PARTITION ranged_low FOR VALUES FROM (MINVALUE) TO (500);
ALTER TABLE users ATTACH PARTITION ranged FOR VALUES IN (2);
CREATE TABLE hashed PARTITION OF users FOR VALUES IN (1) PARTITION BY HASH (id);
CREATE TABLE named PARTITION OF users FOR VALUES IN (3) PARTITION BY HASH (username);
CREATE TABLE childless PARTITION OF users FOR VALUES IN (5) PARTITION BY LIST (id);
DO $$
BEGIN
    FOR n IN 0..5 LOOP
        EXECUTE format('CREATE TABLE hashed_%s PARTITION OF hashed FOR VALUES WITH (MODULUS 6, REMAINDER %1$s);
                        CREATE TABLE named_%1$s PARTITION OF named FOR VALUES WITH (MODULUS 6, REMAINDER %1$s)', n);
    END LOOP;
END $$;
INSERT INTO users SELECT nullif(n % 5, 4), n, 'user' || n, 'secret' || n FROM generate_series(1, 1000) n;
CREATE INDEX users_key ON users (username);
CALL attach_exact('users_key');

-- Nothing has been analyzed.
CALL check_located($$SELECT * FROM users WHERE username = 'user10'$$);
CALL check_located($$SELECT * FROM users WHERE username = 'user11'$$);
CALL check_located($$SELECT * FROM users WHERE username IN ('user12', 'user512')$$);
CALL check_located($$SELECT * FROM users WHERE username IN ('user13', 'user18', 'user14')$$);

-- Autovacuum analyzes only the partitions.
ANALYZE others, ranged_low, ranged_high, hashed_0, named_0;
CALL check_located($$SELECT * FROM users WHERE username = 'user12'$$);
CALL check_located($$SELECT (SELECT id FROM users WHERE username = asked) FROM probes$$);

-- A key in several partitions has its rows in the order of their bounds.
INSERT INTO users VALUES (0, 1, 'twin'), (2, 900, 'twin'), (3, 3, 'twin'), (2, 2, 'twin'), (1, 5, 'twin'), (2, 2, 'twin');
CALL check_located($$SELECT * FROM users WHERE username = 'twin'$$);
SELECT rows_of(query, true), rows_of(query, true) = rows_of(query, false) AS same
FROM (VALUES ($$SELECT realm, id FROM users WHERE username = 'twin'$$),
             ($$SELECT realm, id FROM users WHERE username IN ('user10', 'user512', 'user12', 'user11')$$)) v (query);

-- System columns and whole rows
CALL check_located($$SELECT tableoid::regclass, ctid, xmin, xmax, cmin FROM users WHERE username = 'twin'$$);
CALL check_located($$SELECT users, to_jsonb(users), pg_typeof(users) FROM users WHERE username = 'twin'$$);
CALL check_located($$SELECT id FROM users WHERE username = 'twin' AND tableoid = 'ranged_low'::regclass AND users::text ~ '2,2'$$);
CALL check_located($$SELECT u, u.tableoid FROM (VALUES ('user12'), ('free1')) v (asked) LEFT JOIN users u ON username = asked$$);

-- A column that was added later has its default in rows that lack it.
ALTER TABLE users ADD plan text DEFAULT 'basic';
CALL settle('users');
CALL check_located($$SELECT plan, users FROM users WHERE username = 'twin'$$);

-- A transaction finds its own new, moved and renamed rows, and not deleted ones.
BEGIN;
INSERT INTO users VALUES (2, 7, 'new1');
UPDATE users SET realm = 2 WHERE id = 10;
UPDATE users SET username = 'new2' WHERE id = 11;
DELETE FROM users WHERE id = 12;
CALL check_located($$SELECT tableoid, * FROM users WHERE username IN ('new1', 'new2', 'user10', 'user11', 'user12')$$);
ROLLBACK;

-- A partition that the filter does not hold yet is searched for every key.
CREATE TABLE loaded (LIKE users);
INSERT INTO loaded VALUES (6, 1, 'new3'), (6, 2, 'user10');
BEGIN;
ALTER TABLE users ATTACH PARTITION loaded FOR VALUES IN (6);
CALL check_located($$SELECT * FROM users WHERE username = 'new3'$$);
CALL check_located($$SELECT * FROM users WHERE username IN ('new3', 'user10', 'free1')$$);
SELECT username_maybe_taken('users', 'new3'), username_maybe_taken_each('users', '{new3,user11,free1}'::text[]);
COMMIT;
CALL settle('users');
CALL check_located($$SELECT * FROM users WHERE username = 'new3'$$);

-- Privileges are those on the root's columns, and none on partitions.
CREATE ROLE regress_located_reader;
GRANT SELECT (id, username) ON users TO regress_located_reader;
CREATE VIEW secrets AS SELECT username, secret FROM users;
GRANT SELECT ON secrets TO regress_located_reader;
SET ROLE regress_located_reader;
CALL check_located($$SELECT id FROM users WHERE username = 'user12'$$);
CALL check_located($$SELECT * FROM secrets WHERE username = 'user12'$$);
SET username_bloom.gate_queries = on;
SELECT secret FROM users WHERE username = 'user12';
SELECT users FROM users WHERE username = 'free1';
SELECT ctid FROM users WHERE username = 'user12';
RESET ROLE;
REVOKE ALL ON users FROM regress_located_reader;
SET ROLE regress_located_reader;
SELECT id FROM users WHERE username = 'free1';
SET username_bloom.gate_queries = off;
CALL check_located($$SELECT * FROM secrets WHERE username = 'user12'$$);
RESET ROLE;

-- The policies are the root's, and none of a partition's.
GRANT SELECT ON users TO regress_located_reader;
ALTER TABLE ranged_low ENABLE ROW LEVEL SECURITY;
SET ROLE regress_located_reader;
CALL check_located($$SELECT * FROM users WHERE username = 'twin'$$);
RESET ROLE;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY low_ids ON users USING (id < 3);
SET username_bloom.gate_queries = on;
PREPARE twins AS SELECT count(*) FROM users WHERE username = 'twin';
SELECT searches_of('EXECUTE twins');
EXECUTE twins;
SET ROLE regress_located_reader;
EXECUTE twins;
CALL check_located($$SELECT * FROM users WHERE username = 'twin'$$);
CALL check_located($$SELECT * FROM (VALUES ('twin'), ('user12')) v (asked) JOIN users ON username = asked$$);
RESET ROLE;
DEALLOCATE twins;
DROP OWNED BY regress_located_reader;
DROP ROLE regress_located_reader;

\i sql/support/end.sql
