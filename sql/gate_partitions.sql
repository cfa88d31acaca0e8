-- The gate on partitioned tables, whose filter belongs to the root.
\i sql/support/begin.sql
\i sql/support/gate.sql

-- One partition has a partition of its own, with the columns in another order.
CREATE TABLE users (realm int, username text, UNIQUE (username, realm)) PARTITION BY LIST (realm);
CREATE TABLE users_1 PARTITION OF users FOR VALUES IN (1);
CREATE TABLE users_2 PARTITION OF users FOR VALUES IN (2) PARTITION BY HASH (username);
CREATE TABLE users_2a (gone int, username text, realm int);
ALTER TABLE users_2a DROP gone;
ALTER TABLE users_2 ATTACH PARTITION users_2a FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO users SELECT 2 - n % 2, 'user' || n FROM generate_series(1, 1000) n;
ANALYZE users;
CALL attach_exact('users');

-- Pruned by the planner
CALL check_gated($$SELECT * FROM users WHERE realm = 1 AND username IN ('user1', 'user2')$$);
CALL check_gated($$SELECT * FROM users WHERE realm = 2 AND username IN ('user1', 'user2')$$);

-- Pruned when a generic plan starts, and for each row of a join
SET plan_cache_mode = force_generic_plan;
PREPARE find (int, text[]) AS SELECT * FROM users WHERE realm = $1 AND username = ANY ($2);
CALL check_gated($$EXECUTE find(1, '{user1,user2,free1}')$$);
CALL check_gated($$EXECUTE find(2, '{user1,user2,free1}')$$);
CALL check_gated($$SELECT (SELECT username FROM users WHERE realm = length(asked) % 2 + 1 AND username = asked) FROM probes$$);

-- A query that names a partition has not locked the root.
CALL check_gated($$SELECT * FROM users_1 WHERE realm = 1 AND username = 'free1'$$);
CALL check_gated($$SELECT * FROM users_2 WHERE realm = 2 AND username = 'free1'$$);

-- A new partition is gated at once.
CREATE TABLE users_3 PARTITION OF users FOR VALUES IN (3);
CALL check_gated($$EXECUTE find(3, '{new1,free1}')$$);
INSERT INTO users VALUES (3, 'new1');
CALL check_gated($$EXECUTE find(3, '{new1,free1}')$$);

-- One that comes with rows is not, until a worker has added them.
ALTER TABLE users DETACH PARTITION users_3;
INSERT INTO users_3 VALUES (3, 'new2');
BEGIN;
ALTER TABLE users ATTACH PARTITION users_3 FOR VALUES IN (3);
SELECT rows_of($$EXECUTE find(3, '{new2,free1}')$$, true);
CALL why($$EXECUTE find(3, '{new2,free1}')$$);
COMMIT;
CALL settle('users');
CALL check_gated($$EXECUTE find(3, '{new2,free1}')$$);

-- An expression, in an index that is not unique and does not prune
CREATE INDEX users_lower ON users (lower(username));
CALL attach_exact('users_lower');
SET enable_indexonlyscan = off;
CALL check_gated($$SELECT * FROM users WHERE lower(username) IN ('user2', 'new2', 'free1') ORDER BY lower(username)$$);

-- An index that only one partition has
CREATE INDEX ON users_2a (lower(username) COLLATE "C");
ANALYZE users;
CALL check_gated($$SELECT * FROM users WHERE realm = 2 AND lower(username) COLLATE "C" IN ('user2', 'free1')$$);

-- The gate adds no lock, with either filter: none on a pruned partition, and
-- none on an index that is not scanned.
CREATE PROCEDURE check_locks(query text) LANGUAGE plpgsql AS $$
DECLARE
    gate boolean;
    locks text[] := '{}';
BEGIN
    -- A prepared statement is planned in the first run of each pair, and reused in the second.
    DISCARD PLANS;
    FOREACH gate IN ARRAY '{f,f,t,t}'::boolean[] LOOP
        COMMIT;
        PERFORM set_config('username_bloom.gate_queries', gate::text, false);
        COMMIT;
        EXECUTE query;
        locks := locks || (SELECT string_agg(concat_ws(' ', locktype, relation::regclass, mode), ', '
                                             ORDER BY relation::regclass::text COLLATE "C", locktype)
                           FROM pg_locks WHERE pid = pg_backend_pid() AND locktype <> 'virtualxid');
    END LOOP;
    SET username_bloom.gate_queries = off;
    IF locks[3:4] <> locks[1:2] THEN
        RAISE 'the gate changed the locks from % to %', locks[1:2], locks[3:4];
    END IF;
    CALL check_gated(query);
END $$;
CALL check_locks($$SELECT * FROM users WHERE realm = 1 AND username = 'free1'$$);
CALL check_locks($$EXECUTE find(2, '{free1}')$$);
PREPARE find_twin AS SELECT * FROM users WHERE realm = 2 AND lower(username) COLLATE "C" = 'free1';
CALL check_locks('EXECUTE find_twin');

\i sql/support/end.sql
