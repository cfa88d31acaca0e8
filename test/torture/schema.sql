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
    SELECT name_of(generate_series(last_value + 50 - count, last_value + 49))
    FROM numbers);

-- Reads under the caller's snapshot, but locks the table only once called.
CREATE FUNCTION names_in(tab regclass, condition text) RETURNS SETOF text
LANGUAGE plpgsql STABLE ROWS 5000 AS $$
BEGIN
    RETURN QUERY EXECUTE
        format('SELECT username::text FROM %s WHERE %s', tab, condition);
END $$;

-- The sequence <table>_epoch is odd while the table is being migrated.
CREATE FUNCTION epoch(tab text) RETURNS bigint
RETURN pg_sequence_last_value((tab || '_epoch')::regclass);

-- PostgreSQL's own queries can disagree under one snapshot if a migration
-- overlaps it: on the rows of a partition that comes or goes, and on a standby
-- on rows deleted since, which a new index lacks.  Returns the other names.
-- A partition's row is excused only if two plain queries really do disagree on
-- it: one planned before the lookups, which found realm_3_before, and one after.
CREATE FUNCTION unexplained(names text[], tab text, first_epoch bigint,
    realm_3_before text[])
RETURNS text[] LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    realm_3_after text[] := ARRAY(SELECT names_in(tab, 'realm = 3'));
BEGIN
    IF first_epoch < 0 OR (first_epoch % 2 = 0 AND first_epoch = epoch(tab)) THEN
        RETURN names;
    END IF;
    RETURN ARRAY(
        SELECT unnest(names)
        EXCEPT SELECT name FROM unnest(names) name
               WHERE tab = 'partitioned'
                 AND (name = ANY (realm_3_before)) <> (name = ANY (realm_3_after))
        EXCEPT SELECT names_in(tab, $c$ xmax <> '0' AND pg_is_in_recovery() $c$));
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
