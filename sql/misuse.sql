-- No call that any role may make corrupts a filter, crashes the server or breaks a write.
\i sql/support/begin.sql

CREATE ROLE regress_mallory;
CALL fresh_users();
CREATE VIEW bits AS SELECT state, names, fill, builds FROM username_bloom.filters WHERE table_name = 'users'::regclass;
CREATE TABLE bits_before AS TABLE bits;
GRANT UPDATE (id) ON users TO regress_mallory;
SET ROLE regress_mallory;
CREATE TABLE own (username text UNIQUE);
SELECT username_bloom.attach('own');
CALL settle('own');

-- feed, on every kind of relation and with rows that exist or do not
CREATE TEMP TABLE tids AS
SELECT unnest('{"(0,0)","(0,1)","(0,51)","(0,65535)","(1,1)","(4294967294,1)","(4294967295,1)"}'::tid[]) AS tid;
CREATE TEMP VIEW feed_everything AS
SELECT bool_or(username_bloom.feed(oid, tid)) AS ever_true
FROM (SELECT oid FROM pg_class UNION ALL VALUES (0::oid), (1), (4294967295)) relations, tids;
TABLE feed_everything;

-- The same while holding the locks of a writer, with live, dead and aborted rows of one's own
BEGIN;
UPDATE users SET id = 0 WHERE false;
INSERT INTO own VALUES ('new1'), ('new2');
DELETE FROM own WHERE username = 'new1';
SAVEPOINT aborted;
INSERT INTO own SELECT numbered(repeat('x', 100), 100);
ROLLBACK TO aborted;
TABLE feed_everything;
TRUNCATE own;
TABLE feed_everything;
ROLLBACK;
CALL check_settled('own');
RESET ROLE;
SELECT bits = bits_before::text::bits AS untouched FROM bits, bits_before;
SET ROLE regress_mallory;

CALL refused('SELECT username_bloom.registration()');

-- Every function that takes a target, on what is no table or is another's
CREATE TYPE a_type AS (username text);
CREATE SEQUENCE a_sequence;
CREATE PROCEDURE try_everywhere(call text) LANGUAGE plpgsql AS $$
DECLARE
    relation oid;
    errors text[];
BEGIN
    FOREACH relation IN ARRAY '{0,4294967295,a_type,a_sequence,pg_roles,pg_authid_rolname_index,users}'::regclass[]
                              || (SELECT reltoastrelid::regclass FROM pg_class WHERE oid = 'own'::regclass) LOOP
        BEGIN
            EXECUTE format('SELECT ' || call, relation || '::regclass');
            errors := errors || 'none'::text;
        EXCEPTION WHEN OTHERS THEN
            errors := errors || SQLSTATE;
        END;
    END LOOP;
    RAISE NOTICE '%', errors;
END $$;
CALL try_everywhere($$username_maybe_taken(%s, 'a')$$);
CALL try_everywhere($$username_maybe_taken_each(%s, ARRAY['a'])$$);
CALL try_everywhere($$username_suggest('a', 1, %s)$$);
CALL try_everywhere($$username_taken_in('a', ARRAY[%s])$$);
CALL try_everywhere($$username_suggest_in('a', ARRAY[%s])$$);
CALL try_everywhere($$username_bloom.might_contain(%s, 'a')$$);
CALL try_everywhere('username_bloom.attach(%s)');
CALL try_everywhere('username_bloom.detach(%s)');
CALL try_everywhere('username_bloom.rebuild(%s)');
CALL try_everywhere('username_bloom.reset_counters(%s)');
CALL try_everywhere('username_bloom.wait_ready(%s)');
CALL try_everywhere('username_bloom.verify(%s)');
CALL try_everywhere('username_bloom.export(%s)');
CALL try_everywhere($$username_bloom.changes(%s, '')$$);

-- Triggers made by hand, with arguments that attach would never write.  Each is
-- ignored, or is a filter like any other.
CREATE PROCEDURE forge(arguments text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TRIGGER forged AFTER INSERT OR UPDATE ON own FOR EACH ROW
                    WHEN (username_bloom.feed(NEW.tableoid, NEW.ctid))
                    EXECUTE FUNCTION username_bloom.registration(%s)', arguments);
    ALTER TABLE own ENABLE ALWAYS TRIGGER forged;
    COMMIT;
    INSERT INTO own VALUES ('new' || (SELECT count(*) + 1 FROM own));
    COMMIT;
    IF (status_of('own')).state IS NULL THEN
        RAISE NOTICE 'ignored';
    ELSIF (status_of('own')).index_name IS NULL THEN
        RAISE NOTICE '%', (status_of('own')).state;
    ELSE
        CALL check_settled('own');
    END IF;
    DROP TRIGGER forged ON own;
END $$;
SELECT username_bloom.detach('own');
CALL forge('');
CALL forge($$'', '=', '%s%n', 7$$);
CALL forge(repeat($$'x', $$, 500) || quote_literal(repeat('y', 5000)));
\set valid '''index=own_username_key'', ''columns=username'''
CALL forge(:'valid');
CALL forge(:'valid' || $$, 'rate=NaN'$$);
CALL forge(:'valid' || $$, 'rate=1e-300'$$);
CALL forge(:'valid' || $$, 'capacity=-1'$$);
CALL forge(:'valid' || $$, 'capacity=99999999999999999999'$$);
CALL forge(:'valid' || $$, 'signature=%n', 'bystanders="', 'former_columns=,,', 'unknown=1'$$);
CALL forge($$'index=own_username_key', 'columns="'$$);
CALL forge($$'index=own_username_key', 'columns=ctid'$$);
CALL forge($$'index=users_username_key', 'columns=password'$$);
CALL forge(format($$'index=%1$s', 'columns=%1$s'$$, repeat('x', 5000)));

-- Triggers of the wrong kind, and on relations that attach refuses
CREATE TRIGGER before_row BEFORE INSERT OR UPDATE OR DELETE ON own FOR EACH ROW EXECUTE FUNCTION username_bloom.registration();
CREATE TRIGGER on_truncate AFTER TRUNCATE ON own EXECUTE FUNCTION username_bloom.registration();
CREATE TRIGGER too_early BEFORE INSERT ON own FOR EACH ROW WHEN (username_bloom.feed(0, '(0,1)'))
EXECUTE FUNCTION username_bloom.registration();
TRUNCATE own;
INSERT INTO own VALUES ('new1'), ('new2');
UPDATE own SET username = 'new3' WHERE username = 'new1';
DELETE FROM own WHERE username = 'new2';
TABLE own;
CREATE VIEW own_view AS TABLE own;
CREATE TRIGGER on_view INSTEAD OF INSERT ON own_view FOR EACH ROW EXECUTE FUNCTION username_bloom.registration(:valid);
CREATE TEMP TABLE own_temporary (username text UNIQUE);
CREATE TRIGGER on_temporary AFTER INSERT OR UPDATE ON own_temporary FOR EACH ROW
WHEN (username_bloom.feed(NEW.tableoid, NEW.ctid)) EXECUTE FUNCTION username_bloom.registration(:valid);
INSERT INTO own_temporary VALUES ('new1');
CALL check_now('own_temporary');
SELECT count(*) AS usable FROM username_bloom.filters WHERE state <> 'bypassed';

-- Through all this, the other filter has kept working, and is still the default.
RESET ROLE;
SELECT username_bloom.rebuild('users');
CALL check_settled();
SELECT username_maybe_taken('user1');

\i sql/support/end.sql
DROP ROLE regress_mallory;
