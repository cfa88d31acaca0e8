-- The gate needs no privilege, and tells a role nothing that the scan would not.
\i sql/support/begin.sql
\i sql/support/gate.sql

CREATE ROLE regress_gate_reader;
CALL gated_users('realm int, username text', '(username)', $$n % 2, 'user' || n$$);
CREATE VIEW odd_users WITH (security_barrier) AS SELECT username FROM users WHERE realm = 1;
GRANT SELECT ON odd_users TO regress_gate_reader;

-- A role may read through a view, and is refused the table as before.
REVOKE USAGE ON SCHEMA username_bloom FROM PUBLIC;
SET SESSION AUTHORIZATION regress_gate_reader;
CALL check_gated($$SELECT * FROM odd_users WHERE username IN ('user1', 'user2', 'free1')$$);
SET username_bloom.gate_queries = on;
CALL refused($$SELECT * FROM users WHERE username = 'free1'$$);
SET username_bloom.gate_queries = off;
RESET SESSION AUTHORIZATION;
GRANT USAGE ON SCHEMA username_bloom TO PUBLIC;

-- This index has no entry for user2.  The filter must not tell it from free1,
-- unless the role may read the table.
CREATE INDEX users_odd ON users (username COLLATE "C") WHERE realm = 1;
SET SESSION AUTHORIZATION regress_gate_reader;
CALL check_gated($$SELECT * FROM odd_users WHERE username COLLATE "C" IN ('user1', 'user2', 'free1')$$);
CALL why($$SELECT * FROM odd_users WHERE username COLLATE "C" = 'free1'$$);
RESET SESSION AUTHORIZATION;
GRANT SELECT ON users TO regress_gate_reader;
SET SESSION AUTHORIZATION regress_gate_reader;
CALL check_gated($$SELECT * FROM odd_users WHERE username COLLATE "C" IN ('user1', 'user2', 'free1')$$);
RESET SESSION AUTHORIZATION;

-- Nor may it tell of other partitions.  Here a view brings the root, and so
-- its filter, into a query that asks one partition for another's key.
CREATE TABLE teams (name text UNIQUE) PARTITION BY RANGE (name);
CREATE TABLE early_teams PARTITION OF teams FOR VALUES FROM (MINVALUE) TO ('m');
CREATE TABLE late_teams PARTITION OF teams DEFAULT;
INSERT INTO teams VALUES ('alpha'), ('secret');
CALL attach_exact('teams');
CREATE VIEW team_count AS SELECT count(*) FROM teams;
GRANT SELECT ON early_teams, team_count TO regress_gate_reader;
SET SESSION AUTHORIZATION regress_gate_reader;
CALL check_gated($$SELECT * FROM early_teams, team_count WHERE name IN ('alpha', 'secret', 'unknown')$$);
RESET SESSION AUTHORIZATION;
GRANT SELECT ON teams TO regress_gate_reader;
SET SESSION AUTHORIZATION regress_gate_reader;
CALL check_gated($$SELECT * FROM teams WHERE name IN ('alpha', 'secret', 'unknown')$$);
RESET SESSION AUTHORIZATION;

-- Row-level security turns the gate off for the roles that it applies to.
DROP INDEX users_odd;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON users USING (realm = 1);
CALL settle('users');
CALL check_gated($$SELECT * FROM users WHERE username IN ('user1', 'user2', 'free1')$$);
SET SESSION AUTHORIZATION regress_gate_reader;
CALL check_gated($$SELECT * FROM users WHERE username IN ('user1', 'user2', 'free1')$$);
CALL why($$SELECT * FROM users WHERE username = 'free1'$$);

-- There a lookup plans a query of its own, which is not gated: the gate would
-- say that it passes every key.  Nor does the gate add to a lookup's count.
CALL why($$SELECT username_maybe_taken('users', 'user1'::text)$$);
RESET SESSION AUTHORIZATION;
SELECT username_bloom.reset_counters('users');
SELECT rows_of($$SELECT username_maybe_taken_each('users', '{user1,free1}'::text[])$$, true);
SELECT lookups, definitely_free FROM status_of('users');

-- SERIALIZABLE takes the index's predicate lock, for a free name too.
SET default_transaction_isolation = serializable;
CALL check_gated($$SELECT * FROM users WHERE username = 'free1'$$);
BEGIN;
CALL why($$SELECT * FROM users WHERE username = 'free1'$$);
SELECT locktype FROM pg_locks
WHERE relation = 'users_key'::regclass AND mode = 'SIReadLock'
  AND virtualtransaction = (SELECT virtualxid FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'virtualxid');
COMMIT;
SET default_transaction_isolation = 'repeatable read';
CALL check_gated($$SELECT * FROM users WHERE username = 'free1'$$);
RESET default_transaction_isolation;

DROP OWNED BY regress_gate_reader;
DROP ROLE regress_gate_reader;

\i sql/support/end.sql
