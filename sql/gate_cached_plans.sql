-- A cached plan follows the settings, and outlasts any change to its filter.
\i sql/support/begin.sql
\i sql/support/gate.sql

CALL gated_users('username text', '(username)', $$'user' || n$$);
PREPARE find (text[]) AS SELECT username FROM users WHERE username = ANY ($1) ORDER BY 1;
PREPARE find_two (text, text) AS SELECT username FROM users WHERE username IN ($1, $2);

SET plan_cache_mode = force_custom_plan;
CALL check_gated($$EXECUTE find('{user1,free1}')$$);
CALL check_gated($$EXECUTE find_two('user1', 'free1')$$);
SET plan_cache_mode = force_generic_plan;
CALL check_gated($$EXECUTE find('{user1,free1}')$$);
CALL check_gated($$EXECUTE find(NULL)$$);
CALL check_gated($$EXECUTE find_two('user1', 'free1')$$);

-- An OR is two scans, or from PostgreSQL 18 on one scan with an array.
PREPARE find_either (text, text) AS SELECT username FROM users WHERE username = $1 OR username = $2;
SELECT username_bloom.reset_counters('users');
SET enable_indexonlyscan = off;
SELECT rows_of($$EXECUTE find_either('free1', 'user1')$$, true);
RESET enable_indexonlyscan;
SELECT lookups, definitely_free FROM status_of('users');

-- PL/pgSQL passes an expanded array, which must stay as it is.
SET username_bloom.gate_queries = on;
DO $$
DECLARE
    names text[] := '{free1}';
BEGIN
    names[2] := 'user1';
    RAISE NOTICE '% of %', ARRAY(SELECT username FROM users WHERE username = ANY (names)), names;
END $$;
SET username_bloom.gate_queries = off;

-- Unlike check_gated(), these change no setting, which would replace the plan.
-- No index serves the condition that gives the expected rows.
CREATE PROCEDURE check_rows() LANGUAGE plpgsql AS $$
DECLARE
    names text[] := '{free1,new1,new2,new3,user1}';
    expected text[] := ARRAY(SELECT username FROM users WHERE username || '' = ANY (names) ORDER BY 1);
    actual text[] := '{}';
    line text;
    gated boolean := false;
BEGIN
    FOR line IN EXECUTE format('EXECUTE find(%L)', names) LOOP
        actual := actual || line;
    END LOOP;
    IF actual <> expected THEN
        RAISE 'the gate changed % to %', expected, actual;
    END IF;
    FOR line IN EXECUTE format('EXPLAIN EXECUTE find(%L)', names) LOOP
        gated := gated OR line LIKE '%username_bloom.gate(%';
    END LOOP;
    RAISE NOTICE '%, %', actual, CASE WHEN gated THEN 'gated' ELSE 'not gated' END;
END $$;

CREATE PROCEDURE check_cached() LANGUAGE plpgsql AS $$
DECLARE
    before record := total_counts();
BEGIN
    CALL check_rows();
    COMMIT;
    RAISE NOTICE '% lacking', (total_counts()).free - before.free;
END $$;

-- Either setting
CALL check_cached();
SET username_bloom.gate_queries = on;
CALL check_cached();
SET username_bloom.enabled = off;
CALL check_cached();
RESET username_bloom.enabled;
CALL check_cached();
BEGIN;
SET LOCAL username_bloom.gate_queries = off;
CALL check_rows();
ROLLBACK;
CALL check_cached();

-- Inserts and a rebuild
INSERT INTO users VALUES ('new1');
CALL check_cached();
SELECT username_bloom.rebuild('users');
CALL check_rows();
CALL settle('users');
CALL check_cached();

-- A row that the trigger does not see
BEGIN;
ALTER TABLE users DISABLE TRIGGER ALL;
INSERT INTO users VALUES ('new2');
CALL check_rows();
COMMIT;
CALL check_cached();
CALL why($$EXECUTE find('{new2}')$$);
CALL attach_exact('users');
CALL check_cached();

-- The index gets a new file, and then a new OID while its twin is scanned.
REINDEX INDEX users_key;
CALL check_rows();
CALL settle('users');
CALL check_cached();
CREATE INDEX users_twin ON users (username COLLATE "C");
DEALLOCATE find;
PREPARE find (text[]) AS SELECT username FROM users WHERE username COLLATE "C" = ANY ($1) ORDER BY 1;
CALL check_cached();
REINDEX INDEX CONCURRENTLY users_key;
INSERT INTO users VALUES ('new3');
CALL check_rows();
CALL settle('users');
CALL check_cached();

-- The function is dropped, or for a while not everybody may execute it.
BEGIN;
SET LOCAL client_min_messages = warning;
DROP EXTENSION username_bloom CASCADE;
RESET client_min_messages;
CALL check_rows();
ROLLBACK;
CALL settle('users');
CALL check_cached();
REVOKE EXECUTE ON FUNCTION username_bloom.gate FROM PUBLIC;
CALL check_cached();
CALL why($$SELECT * FROM users WHERE username = 'free1'$$);
GRANT EXECUTE ON FUNCTION username_bloom.gate TO PUBLIC;
CALL check_cached();

SELECT username_bloom.detach('users');
CALL check_cached();

\i sql/support/end.sql
