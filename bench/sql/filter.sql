-- Getting a filter ready, and proving afterwards that it did the work.

CREATE FUNCTION bench.status(tab regclass) RETURNS username_bloom.filters
RETURN (SELECT f FROM username_bloom.filters f WHERE table_name = tab);

CREATE PROCEDURE bench.await(tab regclass) LANGUAGE plpgsql AS $$
BEGIN
    IF NOT username_bloom.wait_ready(bench.index_of(tab), '30 min') THEN
        RAISE 'the filter on % is not ready: %', tab, (bench.status(tab)).reason;
    END IF;
END $$;

CREATE PROCEDURE bench.attach(tab regclass) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_prewarm(oid) FROM pg_class WHERE oid = bench.index_of(tab) AND relkind = 'i';
    PERFORM username_bloom.attach(bench.index_of(tab), make_default => true);
    COMMIT;
    CALL bench.await(tab);
END $$;

CREATE PROCEDURE bench.rebuild(tab regclass) LANGUAGE plpgsql AS $$
DECLARE
    builds bigint := (bench.status(tab)).builds;
BEGIN
    PERFORM username_bloom.rebuild(tab);
    COMMIT;
    CALL bench.await(tab);
    ASSERT (bench.status(tab)).builds > builds, 'no build took place';
END $$;

-- Since reset_counters, the filter must have seen at least this many free
-- names and answered nearly all of them itself, and exactly this many names
-- must have turned out taken.
CREATE PROCEDURE bench.require_counted(tab regclass, free bigint, taken bigint)
LANGUAGE plpgsql AS $$
DECLARE
    status username_bloom.filters := bench.status(tab);
BEGIN
    IF (status.state = 'ready'
        AND status.definitely_free >= 0.98 * free
        AND status.lookups - status.definitely_free - status.false_positives = taken)
        IS NOT TRUE
    THEN
        RAISE 'the filter on % did not answer % free and % taken names', tab, free, taken
        USING DETAIL = to_json(status);
    END IF;
END $$;

-- The wall time from asking for a build until the new filter serves
CREATE PROCEDURE bench.time_build(tab regclass, OUT seconds float8)
LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz := clock_timestamp();
BEGIN
    CALL bench.rebuild(tab);
    seconds := bench.seconds_since(start);
END $$;

CREATE FUNCTION bench.time_count(tab regclass, population bigint) RETURNS float8
LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz := clock_timestamp();
    counted bigint;
BEGIN
    EXECUTE format('SELECT count(username) FROM %s', tab) INTO counted;
    ASSERT counted = population, 'the table has the wrong number of rows';
    RETURN bench.seconds_since(start);
END $$;
