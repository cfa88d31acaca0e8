-- Tables with many hash partitions.

CREATE PROCEDURE bench.load_partitioned(tab text, partitions int, population int)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I (username text NOT NULL) PARTITION BY HASH (username)', tab);
    FOR n IN 0..partitions - 1 LOOP
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES WITH (MODULUS %s, REMAINDER %s)',
                       tab || '_' || n, tab, partitions, n);
    END LOOP;
    EXECUTE format('INSERT INTO %I SELECT bench.name(generate_series(0, $1 - 1), true)', tab)
    USING population;
    EXECUTE format('CREATE UNIQUE INDEX %I ON %I (username)', tab || '_key', tab);
    EXECUTE format('ANALYZE %I', tab);
    PERFORM pg_prewarm(relid) FROM pg_partition_tree(bench.index_of(tab::regclass)) WHERE isleaf;
END $$;

-- These two fill a new backend's caches for nearly every partition.  They use a
-- transaction for each name: one that locked all partitions would enlarge the
-- backend's lock table, and so slow down every later commit.
CREATE PROCEDURE bench.warm_lookups(tab regclass) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN 1..4000 LOOP
        EXECUTE format('SELECT username_maybe_taken($1), EXISTS (SELECT FROM %s WHERE username = $1)', tab)
        USING bench.name(n, false);
        COMMIT;
    END LOOP;
END $$;

CREATE PROCEDURE bench.warm_inserts(tab regclass) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN 1..4000 LOOP
        EXECUTE format('INSERT INTO %s VALUES ($1)', tab) USING bench.newcomer(n);
        ROLLBACK;
    END LOOP;
END $$;
