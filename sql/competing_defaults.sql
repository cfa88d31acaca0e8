-- A trigger that is marked as the default by hand diverts no lookup.
\i sql/support/begin.sql

CREATE ROLE regress_app;
CREATE ROLE regress_rival;

-- The competing default is the older, as a restore can make it.
SET ROLE regress_rival;
CREATE TABLE rivals (username text UNIQUE);
CREATE TRIGGER claim AFTER INSERT ON rivals FOR EACH ROW
EXECUTE FUNCTION username_bloom.registration('index=rivals_username_key', 'columns=username', 'default=true');
SET ROLE regress_app;
CREATE TABLE users (username text UNIQUE);
INSERT INTO users VALUES ('user1');
CREATE TRIGGER claim AFTER INSERT ON users FOR EACH ROW
EXECUTE FUNCTION username_bloom.registration('index=users_username_key', 'columns=username', 'default=true');
RESET ROLE;
CREATE VIEW defaults AS SELECT table_name FROM username_bloom.filters WHERE is_default;

-- Between owners of equal rank, neither filter is the default.
CALL refused($$SELECT username_maybe_taken('user1')$$);
TABLE defaults;

-- An owner who could overload the lookups anyway comes first...
GRANT CREATE ON SCHEMA public TO regress_app;
SELECT username_maybe_taken('user1');
TABLE defaults;
REVOKE CREATE ON SCHEMA public FROM regress_app;

-- ...unless the other table belongs to the database's owner.
BEGIN;
GRANT CREATE ON SCHEMA public TO regress_rival;
ALTER TABLE users OWNER TO CURRENT_USER;
SELECT username_maybe_taken('user1');
TABLE defaults;
ROLLBACK;

-- The owner who comes first needs no rights on the other table.
BEGIN;
GRANT CREATE ON SCHEMA public TO regress_app;
SET ROLE regress_app;
SELECT username_bloom.detach('users');
CALL refused($$SELECT username_maybe_taken('user1')$$);
SELECT username_bloom.attach('users', make_default => true);
SELECT username_maybe_taken('user1');
ROLLBACK;

-- The hint's fix works.
CALL refused($$SELECT username_maybe_taken('user1')$$);
SELECT username_bloom.attach('users', make_default => true);
SELECT username_maybe_taken('user1');
CALL check_settled();

\i sql/support/end.sql
DROP ROLE regress_app, regress_rival;
