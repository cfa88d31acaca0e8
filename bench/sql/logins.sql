-- Tables that are partitioned by id, and searched by name.

-- Row n's name.  It is all digits, so that pgbench can compute it; one more is free.
CREATE FUNCTION bench.login(n bigint) RETURNS text IMMUTABLE
RETURN (n * 2654435761 % 4294967291 * 2)::text;

-- Partition n of N begins at (n / N) ^ skew of the ids.  With none, a plain table.
CREATE PROCEDURE bench.load_logins(tab text, population bigint, partitions int, skew int DEFAULT 1)
LANGUAGE plpgsql AS $$
DECLARE
    first bigint := 0;
    next bigint;
BEGIN
    EXECUTE format('CREATE TABLE %I (id bigint NOT NULL, username text NOT NULL) %s',
                   tab, CASE WHEN partitions > 0 THEN 'PARTITION BY RANGE (id)' END);
    FOR n IN 1..partitions LOOP
        next := greatest(first + 1, population * (n::float8 / partitions) ^ skew);
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES FROM (%s) TO (%s)',
                       tab || '_' || n, tab, first, next);
        first := next;
    END LOOP;
    EXECUTE format('INSERT INTO %I SELECT n, bench.login(n) FROM generate_series(0, $1 - 1) n', tab)
    USING population;
    EXECUTE format('CREATE INDEX %I ON %I (username)', tab || '_key', tab);
END $$;

-- The usual workaround: a table from name to id, which a trigger would keep
CREATE PROCEDURE bench.load_side_table(tab regclass) LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS side;
    EXECUTE format('CREATE TABLE side AS SELECT username, id FROM %s', tab);
    ALTER TABLE side ADD PRIMARY KEY (username);
    EXECUTE format('CREATE INDEX ON %s (id)', tab);
END $$;

-- Fills a new backend's caches, and maps the shared memory that it will read.
-- Each name has a transaction of its own, as in bench.warm_lookups.
CREATE PROCEDURE bench.warm_logins(tab regclass) LANGUAGE plpgsql AS $$
DECLARE
    population bigint := (SELECT reltuples FROM pg_class WHERE oid = 'flat'::regclass);
BEGIN
    FOR n IN 1..40000 LOOP
        EXECUTE format('SELECT * FROM %s WHERE username = $1', tab)
        USING bench.login(abs(hashint4(n)::bigint) % population);
        COMMIT;
    END LOOP;
END $$;

-- Seconds per taken name, with none of the table's pages in memory
CREATE FUNCTION bench.time_cold_logins(tab regclass, population bigint, count int)
RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    query text := format('SELECT id FROM %s WHERE username = $1', tab);
    relation regclass;
    start timestamptz;
    wanted bigint;
    found bigint;
BEGIN
    EXECUTE query USING '';
    FOR relation IN
        SELECT oid FROM pg_class WHERE relkind IN ('r', 'i') AND relname ~ ('^' || tab || '($|_)')
    LOOP
        CALL bench.evict(relation);
    END LOOP;
    start := clock_timestamp();
    FOR n IN 1..count LOOP
        wanted := floor(random() * population);
        EXECUTE query INTO found USING bench.login(wanted);
        ASSERT found = wanted, 'a login found the wrong row';
    END LOOP;
    RETURN bench.seconds_since(start) / count;
END $$;

-- This backend's private memory, in bytes, once it has searched for an array
-- of taken names, and before the executor frees anything.
CREATE FUNCTION bench.memory_for_array(tab regclass, population bigint, count int)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    found bigint;
    bytes bigint;
BEGIN
    EXECUTE format($query$
        SELECT count(*), (SELECT sum(total_bytes) FROM pg_backend_memory_contexts) FROM %s
        WHERE username = ANY (ARRAY(SELECT bench.login(n * (%s / %s)) FROM generate_series(0, %3$s - 1) n))
        $query$, tab, population, count)
    INTO found, bytes;
    ASSERT found = count, 'a name was not found';
    RETURN bytes;
END $$;
