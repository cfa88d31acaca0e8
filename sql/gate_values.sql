-- The filter is asked about the very values that the scan uses.
\i sql/support/begin.sql
\i sql/support/gate.sql

CALL gated_users('realm int, zone int, username text', '(realm, username)', $$1, 1, 'user' || n$$, false);

-- Each run begins with the setting at 1.  A subquery then changes it.
CREATE FUNCTION found(condition text) RETURNS SETOF text LANGUAGE plpgsql
SET regress.realm = 1 AS $$
BEGIN
    RETURN QUERY EXECUTE 'SELECT username FROM users WHERE ' || condition;
END $$;
CREATE PROCEDURE check_condition(condition text) LANGUAGE plpgsql AS $$
BEGIN
    CALL check_gated(format('SELECT * FROM found(%L)', condition));
END $$;
\set realm 'current_setting(''regress.realm'')::int'
\set changing 'FROM set_config(''regress.realm'', ''2'', true)'

CALL check_condition(format($$realm = %s AND username = (SELECT 'user7' %s)$$, :'realm', :'changing'));
CALL check_condition(format($$realm = %s AND username = (SELECT 'free7' %s)$$, :'realm', :'changing'));

-- Only one column's value can be taken from the scan.
CALL check_condition(format($$realm = %s AND username = (SELECT 'user' %s) || %1$s$$, :'realm', :'changing'));
CALL check_condition(format($$realm = %s AND username = ANY (ARRAY(SELECT 'user7' %s))$$, :'realm', :'changing'));

-- The gate runs no subquery ahead of a value that the subquery could change.
INSERT INTO users SELECT 1, zone, 'user7' FROM generate_series(3, 2000) zone;
CREATE INDEX users_zone ON users (realm, zone, username);
ANALYZE users;
CALL check_condition(format($$realm = %s AND zone = %1$s AND username = (SELECT 'user7' %s)$$, :'realm', :'changing'));
CALL check_condition(format($$realm = 1 AND zone = %s AND username = (SELECT 'user7' %s)$$, :'realm', :'changing'));

\i sql/support/end.sql
