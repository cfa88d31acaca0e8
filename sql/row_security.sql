-- Under row-level security a role learns only of the rows that it may see.
\i sql/support/begin.sql

CREATE ROLE regress_owner;
CREATE ROLE regress_tenant;
SET ROLE regress_owner;
CALL fresh_users();
GRANT SELECT, INSERT ON users TO regress_tenant;

-- The policy applies from the next lookup on.
SET ROLE regress_tenant;
CALL check_settled();
SET ROLE regress_owner;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
SET ROLE regress_tenant;
CALL check_now();
SET ROLE regress_owner;
CREATE POLICY own_rows ON users FOR SELECT USING (id <= current_setting('regress.last_id')::int);
CREATE POLICY sign_up ON users FOR INSERT WITH CHECK (true);
SET ROLE regress_tenant;
SET regress.last_id = 10;
CALL check_now();
SET regress.last_id = 20;
CALL check_now();

-- Nothing tells a hidden name from a free one.
SELECT username_bloom.might_contain('user30') AS hidden, username_bloom.might_contain('free1') AS free;
SELECT username_suggest('user', 1) AS a_hidden_name;
CALL refused($$SELECT username_bloom.verify('users')$$);

-- Nor does the view tell how many names there are, except to a monitoring role.
CREATE VIEW figures WITH (security_invoker) AS
SELECT state, num_nonnulls(names, capacity, size_bytes, hashes, fill, estimated_rate) AS figures
FROM username_bloom.filters;
TABLE figures;
RESET ROLE;
TABLE figures;
GRANT pg_read_all_stats TO regress_tenant;
SET ROLE regress_tenant;
TABLE figures;
RESET ROLE;
REVOKE pg_read_all_stats FROM regress_tenant;
SET ROLE regress_tenant;

-- As for a SELECT, row_security = off is an error and no way around.
SET row_security = off;
CALL refused($$SELECT username_maybe_taken('free1')$$);
RESET row_security;

-- A row that its writer cannot see reaches the filter, which the owner still uses.
INSERT INTO users VALUES (99, 'new1');
CALL check_now();
SET ROLE regress_owner;
CALL check_settled();

-- Unless the policies are forced on the owner; a build reads every row even then.
ALTER TABLE users FORCE ROW LEVEL SECURITY;
SELECT username_bloom.rebuild('users');
CALL check_now();
RESET ROLE;
CALL check_settled();
ALTER ROLE regress_tenant BYPASSRLS;
SET ROLE regress_tenant;
CALL check_settled();
RESET ROLE;
ALTER ROLE regress_tenant NOBYPASSRLS;
SET ROLE regress_tenant;
CALL check_now();

-- The query that applies the policy keeps the index's rule: expression, NULL column, predicate.
SET ROLE regress_owner;
CALL fresh_users($$CREATE TABLE users (id serial, username text, domain text);
                   CREATE UNIQUE INDEX ON users (lower(username), domain) WHERE id > 5$$);
GRANT SELECT ON users TO regress_tenant;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_rows ON users USING (id <= 20);
SET ROLE regress_tenant;
CALL check_now('users', 'lower(username) = lower(asked) AND domain IS NULL AND id > 5', 'asked, NULL');
CALL check_now('users', $$domain = 'remote'$$, $$asked, 'remote'$$);

-- A foreign key's action exempts the owner from forced policies, but only while it runs.
SET ROLE regress_owner;
CALL fresh_users();
ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY first_ten ON users USING (id <= 10);
CREATE TABLE parents (id int PRIMARY KEY);
CREATE TABLE children (parent int REFERENCES parents ON DELETE CASCADE);
INSERT INTO parents VALUES (1), (2);
INSERT INTO children VALUES (1), (2);
CREATE FUNCTION sees_hidden_row() RETURNS boolean LANGUAGE plpgsql AS
$$BEGIN RETURN username_maybe_taken('user30'); END$$;
CREATE FUNCTION compare_in_cascade() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    expected boolean;
BEGIN
    EXECUTE 'SELECT EXISTS (SELECT FROM users WHERE username = $1)' INTO expected USING 'user30';
    RAISE NOTICE 'in the cascade: query %, lookup %', expected, sees_hidden_row();
    RETURN OLD;
END $$;
CREATE TRIGGER compare BEFORE DELETE ON children FOR EACH ROW EXECUTE FUNCTION compare_in_cascade();
BEGIN;
DELETE FROM parents WHERE id = 1;
SELECT sees_hidden_row(), EXISTS (SELECT FROM users WHERE username = 'user30');
DELETE FROM parents WHERE id = 2;
CALL check_now();
COMMIT;

\i sql/support/end.sql
DROP ROLE regress_owner, regress_tenant;
