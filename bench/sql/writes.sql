-- Sign-ups, and their replay on a standby.

-- The first 2^24 of these are distinct, free, and scattered over the index.
CREATE FUNCTION bench.newcomer(n bigint) RETURNS text IMMUTABLE
RETURN bench.name(n * 2654435761 % 16777216, false);

-- Every name written must be in the filter, and few of those still to come.
CREATE PROCEDURE bench.require_fed(first bigint, count bigint) LANGUAGE plpgsql AS $$
BEGIN
    ASSERT (SELECT bool_and(username_bloom.might_contain(bench.newcomer(n)))
            FROM generate_series(first, first + count - 1) n),
        'the filter lacks a name that was written';
    ASSERT (SELECT avg(username_bloom.might_contain(bench.newcomer(n))::int) < 0.05
            FROM generate_series(first + count, first + count + 999) n),
        'the filter is not in use';
END $$;

-- Exporting switches the change feed on, which one sign-up then proves.
CREATE PROCEDURE bench.start_feed(newcomer bigint) LANGUAGE plpgsql AS $$
DECLARE
    cursor bytea := (SELECT substring(chunk FROM 41 FOR 16)
                     FROM username_bloom.export('signups') WITH ORDINALITY e(chunk, nth)
                     WHERE nth = 1);
BEGIN
    INSERT INTO signups (username) VALUES (bench.newcomer(newcomer));
    COMMIT;
    ASSERT length((username_bloom.changes('signups', cursor)).hashes) = 8,
        'the change feed is off';
END $$;

-- Rows a second
CREATE FUNCTION bench.time_copy(first bigint, count bigint) RETURNS float8
LANGUAGE plpgsql AS $$
DECLARE
    path text := current_setting('data_directory') || '/newcomers';
    start timestamptz;
BEGIN
    EXECUTE format('COPY (SELECT bench.newcomer(generate_series(%s, %s))) TO %L',
                   first, first + count - 1, path);
    start := clock_timestamp();
    EXECUTE format('COPY signups (username) FROM %L', path);
    RETURN count / bench.seconds_since(start);
END $$;

CREATE PROCEDURE bench.sign_up(first bigint, count bigint) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN first..first + count - 1 LOOP
        INSERT INTO signups (username) VALUES (bench.newcomer(n));
        COMMIT;
    END LOOP;
END $$;

CREATE PROCEDURE bench.poll(condition text) LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz := clock_timestamp();
    holds boolean;
BEGIN
    LOOP
        EXECUTE 'SELECT ' || condition INTO holds;
        EXIT WHEN holds;
        ASSERT bench.seconds_since(start) < 300, 'timed out waiting for ' || condition;
        PERFORM pg_sleep(0.001);
    END LOOP;
END $$;

-- Sign-ups a second, on a paused standby that has already received them all.
-- It is left paused again.
CREATE FUNCTION bench.time_replay(until pg_lsn, count bigint) RETURNS float8
LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz := clock_timestamp();
    seconds float8;
BEGIN
    PERFORM pg_wal_replay_resume();
    CALL bench.poll(format('pg_last_wal_replay_lsn() >= %L', until));
    seconds := bench.seconds_since(start);
    PERFORM pg_wal_replay_pause();
    RETURN count / seconds;
END $$;
