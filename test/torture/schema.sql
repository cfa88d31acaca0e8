-- What the torture test's sessions share, apart from the tables under test.

CREATE EXTENSION citext;
CREATE SCHEMA elsewhere;

-- Every name is written once, so no leftover bit can hide one that was lost.
CREATE SEQUENCE numbers;

-- Names ascend within each of sixteen prefixes.  So pages split at the high end
-- of each range, and empty at its low end, to be deleted and recycled.
CREATE FUNCTION name_of(number bigint) RETURNS text IMMUTABLE
RETURN 'User' || (number % 16)::text || '_' || number::text;

CREATE FUNCTION fresh_numbers(count int) RETURNS SETOF bigint LANGUAGE sql
AS $$ SELECT nextval('numbers') FROM generate_series(1, count) $$;

-- The latest names, and a few that may be written at any moment
CREATE FUNCTION latest_names(count int) RETURNS text[] STABLE
RETURN ARRAY(
    SELECT name_of(generate_series(greatest(last_value + 50 - count, 1), last_value + 49))
    FROM numbers);

-- These two read under the caller's snapshot, but lock the table only once called.
-- No index can serve a CASE on a column that none of them holds, so the gate
-- cannot either.  An old snapshot sees NULLs in a column that was added and
-- filled since, which IN must not meet.
CREATE FUNCTION names_in_heap(tab text, condition text) RETURNS SETOF text
LANGUAGE plpgsql STABLE ROWS 5000 AS $$
BEGIN
    RETURN QUERY EXECUTE format(
        'SELECT username::text FROM %I
         WHERE CASE WHEN (writer, username) IS NOT NULL THEN %s END',
        tab, condition);
END $$;

-- "matches" says when a row holds the name $1.
CREATE FUNCTION index_has(tab text, matches text, name text) RETURNS boolean
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET username_bloom.gate_queries = off AS $$
DECLARE
    has boolean;
BEGIN
    EXECUTE format('SELECT EXISTS (SELECT FROM %I WHERE %s)', tab, matches)
        INTO has USING name;
    RETURN has;
END $$;

-- The same as a login asks it: for one name, which is known when it is planned
CREATE FUNCTION logs_in(tab text, matches text, name text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    found_rows bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM %I WHERE %s', tab, matches)
        INTO found_rows USING name;
    RETURN found_rows > 0;
END $$;

-- The sequence <table>_epoch is odd while the table is being migrated.
CREATE FUNCTION epoch(tab text) RETURNS bigint
RETURN pg_sequence_last_value((tab || '_epoch')::regclass);

-- What the lookup, a heap scan and might_contain said about a name
CREATE TYPE difference AS (name text, answer boolean, taken boolean, maybe boolean);

-- Returns "<verdict>:<difference>" for each one.  The verdict is "wrong" unless
-- a migration overlapped the transaction, an index scan disagrees with the heap
-- scan under this snapshot, and the lookup and the filter agree with the index
-- scan.  Then it is "excused_free" or "excused_taken", after the lookup's answer.
--
-- The scans can disagree because a new index lacks deleted rows that a standby's
-- snapshot still sees, or because a partition has been attached or detached
-- since the heap scan was planned.
CREATE FUNCTION verdicts(differences difference[], tab text, matches text,
    first_epoch bigint)
RETURNS SETOF text LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    migrated boolean :=
        first_epoch >= 0 AND (first_epoch % 2 = 1 OR first_epoch <> epoch(tab));
BEGIN
    RETURN QUERY
    SELECT CASE
        WHEN NOT migrated OR answer IS NULL THEN 'wrong'
        WHEN answer <> taken AND (maybe OR NOT answer)
            AND answer = index_has(tab, matches, name)
            THEN CASE WHEN answer THEN 'excused_taken' ELSE 'excused_free' END
        ELSE 'wrong' END || ':' || (name, answer, taken, maybe)::text
    FROM unnest(differences);
END $$;

-- Finishes a migration that a crash may have cut short anywhere.
CREATE PROCEDURE finish_migration(tab text) LANGUAGE plpgsql AS $$
DECLARE
    key text := tab || '_key';
    indexes regclass[] := ARRAY(
        SELECT indexrelid FROM pg_index
        WHERE indrelid = tab::regclass AND NOT indisprimary
        ORDER BY indisvalid DESC, indexrelid);
    leftover regclass;
BEGIN
    FOREACH leftover IN ARRAY indexes[2:] LOOP
        EXECUTE format('DROP INDEX %s', leftover);
    END LOOP;
    IF indexes[1]::text <> key THEN
        EXECUTE format('ALTER INDEX %s RENAME TO %I', indexes[1], key);
    END IF;
    COMMIT;

    -- What REINDEX CONCURRENTLY leaves on partitions
    FOR leftover IN SELECT oid FROM pg_class WHERE relname ~ '_cc(new|old)\d*$' LOOP
        EXECUTE format('DROP INDEX %s', leftover);
        COMMIT;
    END LOOP;

    IF EXISTS (SELECT FROM pg_inherits
               WHERE inhparent = tab::regclass AND inhrelid = to_regclass('child')) THEN
        EXECUTE format('LOCK %1$I;
            INSERT INTO %1$I (id, username, realm, deleted, writer)
            SELECT id, username, realm, deleted, writer FROM child;
            DROP TABLE child', tab);
        COMMIT;
    END IF;

    IF tab = 'partitioned' THEN
        IF EXISTS (SELECT FROM pg_inherits WHERE inhdetachpending) THEN
            ALTER TABLE partitioned DETACH PARTITION realm_3 FINALIZE;
            COMMIT;
        END IF;
        IF pg_partition_root('realm_3') IS NULL THEN
            ALTER TABLE partitioned ATTACH PARTITION realm_3 FOR VALUES IN (3);
            COMMIT;
        END IF;
    END IF;

    IF EXISTS (SELECT FROM pg_trigger
               WHERE tab::regclass IN (tgrelid, pg_partition_root(tgrelid))
                   AND tgname LIKE 'username\_bloom%' AND tgenabled <> 'A') THEN
        PERFORM username_bloom.attach(key);
        COMMIT;
    END IF;
    PERFORM setval(tab || '_epoch', (epoch(tab) + 1) & ~1);
END $$;
