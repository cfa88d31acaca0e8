-- Parallel workers give the same answers, and their lookups are counted.
\i sql/support/begin.sql

CALL fresh_users();
CREATE TABLE many WITH (parallel_workers = 2) AS SELECT asked FROM probes, generate_series(1, 20);
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET parallel_leader_participation = off;
CREATE VIEW answers AS
SELECT count(*) FILTER (WHERE username_maybe_taken(asked)) / 20 AS singly,
       count(*) FILTER (WHERE (username_maybe_taken_each('users', ARRAY[asked]))[1]) / 20 AS batch
FROM many;
EXPLAIN (COSTS OFF) TABLE answers;

TABLE answers;
SELECT lookups = 2 * 420 * 20 AS all_counted, definitely_free > 2 * 350 * 20 AS filter_in_use
FROM username_bloom.filters;

-- They see the leader's writes, and its DDL.
BEGIN;
INSERT INTO users VALUES (0, 'new1');
TABLE answers;
ALTER TABLE users DISABLE TRIGGER USER;
INSERT INTO users VALUES (0, 'new2');
TABLE answers;
ROLLBACK;
TABLE answers;

-- They have the leader's role, and its policies.
CREATE ROLE regress_reader;
GRANT SELECT ON many, answers TO regress_reader;
SET ROLE regress_reader;
\set VERBOSITY terse
TABLE answers;
\set VERBOSITY default
RESET ROLE;
GRANT SELECT ON users TO regress_reader;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY first_ten ON users USING (id <= 10);
SET ROLE regress_reader;
TABLE answers;
RESET ROLE;

-- A policy may depend on the leader's session, so no worker runs it.
SELECT pg_backend_pid() AS leader \gset
CREATE POLICY leader_only ON users AS RESTRICTIVE USING (pg_backend_pid() = :leader);
SET ROLE regress_reader;
EXPLAIN (COSTS OFF) TABLE answers;
TABLE answers;
SELECT count(*) / 20 AS computed_target
FROM many WHERE username_maybe_taken(substr('users' || asked, 1, 5)::regclass, asked);

-- A lookup that the planner cannot see gives an error there, unless the policy is safe.
CREATE FUNCTION hidden(name text) RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$BEGIN RETURN username_maybe_taken(name); END$$;
CALL refused('CREATE TABLE counted AS SELECT count(*) FROM many WHERE hidden(asked)');
RESET ROLE;
DROP POLICY leader_only ON users;
SET ROLE regress_reader;
SELECT count(*) / 20 AS hidden FROM many WHERE hidden(asked);
RESET ROLE;

-- Nor can a worker read a temporary table.
CREATE TEMP TABLE reserved (username text UNIQUE);
INSERT INTO reserved VALUES ('free1');
SELECT count(*) / 20 AS temporary FROM many WHERE username_maybe_taken('reserved', asked);

-- A key function that is not parallel safe makes the plan serial, as in a query.
CREATE FUNCTION folded(name text) RETURNS text LANGUAGE plpgsql IMMUTABLE
AS $$BEGIN RETURN lower(name); EXCEPTION WHEN data_exception THEN RETURN name; END$$;
CALL fresh_users('CREATE TABLE users (username text); CREATE UNIQUE INDEX ON users (folded(username))');
SELECT count(*) / 20 AS by_query FROM many WHERE folded(asked) IN (SELECT folded(username) FROM users);
SELECT count(*) / 20 AS by_lookup FROM many WHERE username_maybe_taken(asked);
SELECT definitely_free > 300 * 20 AS filter_in_use FROM username_bloom.filters;
ALTER FUNCTION folded PARALLEL SAFE;
EXPLAIN (COSTS OFF) SELECT FROM many WHERE username_maybe_taken(asked);

-- So does such a cast of an argument.
CALL fresh_users();
CREATE TYPE wrapped AS (name text);
CREATE FUNCTION unwrap(wrapped) RETURNS text LANGUAGE plpgsql IMMUTABLE
AS $$BEGIN RETURN $1.name; EXCEPTION WHEN data_exception THEN RETURN NULL; END$$;
CREATE CAST (wrapped AS text) WITH FUNCTION unwrap AS IMPLICIT;
CREATE VIEW cast_answers AS
SELECT count(*) FILTER (WHERE username_maybe_taken('users', ROW(asked)::wrapped)) / 20 AS singly FROM many;
TABLE cast_answers;
SELECT count(*) / 20 AS batch FROM many WHERE (username_maybe_taken_each('users', ARRAY[ROW(asked)::wrapped]))[1];
SELECT definitely_free > 2 * 300 * 20 AS filter_in_use FROM username_bloom.filters;
ALTER FUNCTION unwrap PARALLEL SAFE;
EXPLAIN (COSTS OFF) TABLE cast_answers;

\i sql/support/end.sql
DROP ROLE regress_reader;
