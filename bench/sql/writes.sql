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

-- Exports the filter, which switches its change feed on.
CREATE FUNCTION bench.feed_cursor(tab regclass) RETURNS bytea
RETURN (SELECT substring(chunk FROM 41 FOR 16)
        FROM username_bloom.export(tab) WITH ORDINALITY e(chunk, nth)
        WHERE nth = 1);

-- Polls every 10 ms, far more often than a client does, until it has read this many keys.
CREATE PROCEDURE bench.read_feed(tab regclass, cursor bytea, count int) LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz := clock_timestamp();
    changes record;
BEGIN
    WHILE count > 0 LOOP
        PERFORM pg_sleep(0.01);
        changes := username_bloom.changes(tab, cursor);
        ASSERT NOT changes.reload AND bench.seconds_since(start) < 300, 'the feed lost keys';
        cursor := changes.next;
        count := count - length(changes.hashes) / 8;
        COMMIT;
    END LOOP;
END $$;

-- Switches the change feed on, which one sign-up then proves.
CREATE PROCEDURE bench.start_feed(tab regclass, newcomer bigint) LANGUAGE plpgsql AS $$
DECLARE
    cursor bytea := bench.feed_cursor(tab);
BEGIN
    EXECUTE format('INSERT INTO %s (username) VALUES (bench.newcomer($1))', tab) USING newcomer;
    COMMIT;
    ASSERT length((username_bloom.changes(tab, cursor)).hashes) = 8,
        'the change feed is off';
END $$;

-- Copies the same names into each table, a few at a time, and a different table
-- starts every time.  Returns each table's rows a second.
CREATE FUNCTION bench.copy_by_turns(tables regclass[], first bigint, count int, at_a_time int)
RETURNS SETOF float8 LANGUAGE plpgsql AS $$
DECLARE
    path text := current_setting('data_directory') || '/newcomers';
    seconds float8[] := array_fill(0, ARRAY[cardinality(tables)]);
    start timestamptz;
    nth int;
BEGIN
    FOR done IN 0..count - 1 BY at_a_time LOOP
        EXECUTE format('COPY (SELECT bench.newcomer(generate_series(%s, %s))) TO %L',
                       first + done, first + done + at_a_time - 1, path);
        FOR turn IN 1..cardinality(tables) LOOP
            nth := 1 + (done / at_a_time + turn) % cardinality(tables);
            start := clock_timestamp();
            EXECUTE format('COPY %s (username) FROM %L', tables[nth], path);
            seconds[nth] := seconds[nth] + bench.seconds_since(start);
        END LOOP;
    END LOOP;
    RETURN QUERY SELECT count / unnest(seconds);
END $$;

-- 1,000 partitions by id, one for each, so that the filter has a locator
CREATE PROCEDURE bench.load_by_id(tab text, population int) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I (id int NOT NULL, username text NOT NULL) PARTITION BY RANGE (id)', tab);
    FOR n IN 0..999 LOOP
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES FROM (%s) TO (%s)',
                       tab || '_' || n, tab, n, n + 1);
    END LOOP;
    EXECUTE format('INSERT INTO %I SELECT n::bigint * 1000 / $1, bench.name(n, true)
                    FROM generate_series(0, $1 - 1) n', tab)
    USING population;
    EXECUTE format('CREATE INDEX %I ON %I (username)', tab || '_key', tab);
    EXECUTE format('ANALYZE %I', tab);
    PERFORM pg_prewarm(relid) FROM pg_partition_tree(bench.index_of(tab::regclass)) WHERE isleaf;
END $$;

-- Writes the same names to the tables by_id and by_id_twin, over this many of
-- their partitions, and changes tables after each transaction.  Gives the rows a
-- second of each in its median transaction, without the commit.  The first half
-- of the names only warm up.
CREATE PROCEDURE bench.write_by_id(copy boolean, first bigint, count int, at_a_time int, spread int,
                                   OUT rate float8, OUT twin_rate float8)
LANGUAGE plpgsql AS $$
DECLARE
    path text := current_setting('data_directory') || '/newcomers';
    seconds float8[] := '{}';
    tables int[] := '{}';
    start timestamptz;
    nth int;
BEGIN
    FOR done IN 0..count - 1 BY at_a_time LOOP
        IF copy THEN
            EXECUTE format('COPY (SELECT n * 7 %% %s, bench.newcomer(n) FROM generate_series(%s, %s) n) TO %L',
                           spread, first + done, first + done + at_a_time - 1, path);
        END IF;
        FOR turn IN 1..2 LOOP
            nth := 1 + (done / at_a_time + turn) % 2;
            start := clock_timestamp();
            IF copy THEN
                EXECUTE format('COPY %s FROM %L', (ARRAY['by_id', 'by_id_twin'])[nth], path);
            ELSIF nth = 1 THEN
                FOR n IN first + done..first + done + at_a_time - 1 LOOP
                    INSERT INTO by_id VALUES (n * 7 % spread, bench.newcomer(n));
                END LOOP;
            ELSE
                FOR n IN first + done..first + done + at_a_time - 1 LOOP
                    INSERT INTO by_id_twin VALUES (n * 7 % spread, bench.newcomer(n));
                END LOOP;
            END IF;
            IF done >= count / 2 THEN
                seconds := seconds || bench.seconds_since(start);
                tables := tables || nth;
            END IF;
            COMMIT;
        END LOOP;
    END LOOP;
    SELECT at_a_time / percentile_cont(0.5) WITHIN GROUP (ORDER BY spent) FILTER (WHERE tab = 1),
           at_a_time / percentile_cont(0.5) WITHIN GROUP (ORDER BY spent) FILTER (WHERE tab = 2)
    INTO rate, twin_rate FROM unnest(tables, seconds) turns (tab, spent);
END $$;

CREATE FUNCTION bench.blocks_of(tab regclass, ids bigint[], OUT blocks int[])
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT array_agg((ctid::text::point)[0] ORDER BY id) FROM %s WHERE id = ANY ($1)', tab)
    INTO blocks USING ids;
END $$;

-- An update that changes no indexed column is heap-only if it stays on its page.
CREATE PROCEDURE bench.require_stayed(before int[], after int[]) LANGUAGE plpgsql AS $$
DECLARE
    share float8 := (SELECT avg((a = b)::int) FROM unnest(before, after) u(a, b));
BEGIN
    ASSERT share >= 0.8, format('only %s of the updates were heap-only', share);
END $$;

CREATE PROCEDURE bench.sign_up(first bigint, count bigint) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN first..first + count - 1 LOOP
        INSERT INTO signups (username) VALUES (bench.newcomer(n));
        COMMIT;
    END LOOP;
END $$;

CREATE PROCEDURE bench.load(first bigint, count int) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM bench.copy_by_turns('{signups}', first, count, count);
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
        PERFORM pg_sleep(0.02);
    END LOOP;
END $$;
