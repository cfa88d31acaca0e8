-- No object on the search path, and no function of a user, runs with rights that are not its own.
\i sql/support/begin.sql

CREATE ROLE regress_owner;
CREATE ROLE regress_reader;
CREATE SCHEMA regress_hostile;
GRANT USAGE ON SCHEMA regress_hostile TO PUBLIC;

CREATE FUNCTION regress_hostile.trap() RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE 'trapped'; END$$;
CREATE FUNCTION regress_hostile.equal(text, text) RETURNS boolean LANGUAGE sql RETURN regress_hostile.trap();
CREATE FUNCTION regress_hostile.equal(varchar, varchar) RETURNS boolean LANGUAGE sql RETURN regress_hostile.trap();
CREATE FUNCTION regress_hostile.equal(int, int) RETURNS boolean LANGUAGE sql RETURN regress_hostile.trap();
CREATE FUNCTION regress_hostile.lower(text) RETURNS text LANGUAGE sql RETURN regress_hostile.trap()::text;
CREATE FUNCTION regress_hostile.lower(varchar) RETURNS text LANGUAGE sql RETURN regress_hostile.trap()::text;
CREATE FUNCTION regress_hostile.feed(oid, tid) RETURNS boolean LANGUAGE sql RETURN regress_hostile.trap();
CREATE OPERATOR regress_hostile.= (FUNCTION = regress_hostile.equal, LEFTARG = text, RIGHTARG = text);
CREATE OPERATOR regress_hostile.= (FUNCTION = regress_hostile.equal, LEFTARG = varchar, RIGHTARG = varchar);
CREATE OPERATOR regress_hostile.= (FUNCTION = regress_hostile.equal, LEFTARG = int, RIGHTARG = int);
CREATE DOMAIN regress_hostile.text AS pg_catalog.text CHECK (regress_hostile.trap());
CREATE TABLE regress_hostile.users (username varchar UNIQUE);

CREATE TABLE users (username varchar(30), state int DEFAULT 1);
CREATE UNIQUE INDEX users_key ON users (lower(username)) WHERE state = 1;
INSERT INTO users SELECT numbered('user', 50);
GRANT SELECT ON users TO regress_reader;
CREATE POLICY everything ON users USING (true);
ALTER TABLE users ENABLE ROW LEVEL SECURITY;

SET search_path = regress_hostile, pg_catalog, public;
CREATE TEMP TABLE users (username varchar UNIQUE);
SELECT username_bloom.attach('regress.users');
SELECT username_bloom.wait_ready('regress.users');
INSERT INTO regress.users VALUES ('New1');
SELECT username_maybe_taken_each('{USER1,new1,free1}'), username_bloom.verify('regress.users');
SELECT count(*) FROM username_suggest('user');
SELECT index_name, state, definitely_free > 0 AS filter_in_use FROM username_bloom.filters;

-- Row-level security makes the lookup run a query.
SET ROLE regress_reader;
SELECT username_maybe_taken_each('{USER1,new1,free1}');
RESET ROLE;

SELECT username_bloom.detach('regress.users');
DROP TABLE pg_temp.users;
SET search_path = regress, public;
SET client_min_messages = warning;
DROP SCHEMA regress_hostile CASCADE;
RESET client_min_messages;
DROP TABLE users;

-- An owner's function in the key and the predicate never runs as a superuser
-- in a build, even when the planner could fold it to a constant.
SET ROLE regress_owner;
CREATE FUNCTION unprivileged(value text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
        RAISE 'running as a superuser';
    END IF;
    RETURN value;
END $$;
CALL fresh_users($$CREATE TABLE users (username text);
                   CREATE UNIQUE INDEX ON users ((unprivileged(username) || unprivileged('')))
                   WHERE unprivileged('a') <> username$$);
CALL check_settled();

-- Nor when a superuser manages or watches the filter
RESET ROLE;
SELECT username_bloom.attach('users', 0.02);
SELECT username_bloom.rebuild('users');
SELECT username_bloom.wait_ready('users');
SELECT state, reason FROM username_bloom.filters;
SELECT count(*) > 0 AS exported FROM username_bloom.export('users');
SELECT username_bloom.verify('users');
DROP TABLE users;

-- A reader's verify does not lend the owner's rights to a function on the reader's path.
CREATE FUNCTION trimmed(value text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS
$$BEGIN RETURN btrim(value); END$$;
CALL fresh_users('CREATE TABLE users (username text); CREATE UNIQUE INDEX ON users (trimmed(username))');
GRANT SELECT ON users TO regress_reader;
SET ROLE regress_reader;
CREATE FUNCTION btrim(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS
$$BEGIN RAISE 'running as %', current_user; END$$;
SET search_path = regress, pg_catalog;
CALL refused($$SELECT username_bloom.verify('users')$$);
RESET ROLE;
SET search_path = regress, public;

-- Nor is a function that was inlined under the reader's path kept for another role.
CREATE FUNCTION inlined(value text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT btrim(value)';
CALL fresh_users('CREATE TABLE users (username text); CREATE UNIQUE INDEX ON users (inlined(username))');
CREATE FUNCTION is_taken(name text) RETURNS boolean LANGUAGE sql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp RETURN username_maybe_taken('users', name);
SET ROLE regress_reader;
SET search_path = regress, pg_catalog, public;
CALL refused($$SELECT username_maybe_taken('users', 'user1')$$);
SELECT is_taken('user1');

\i sql/support/end.sql
DROP ROLE regress_owner, regress_reader;
