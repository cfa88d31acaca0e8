-- The same plain SQL with the query gate on and off.

-- What an anti join returns
CREATE TYPE bench.free_names AS (names text[]);

CREATE FUNCTION bench.taken_among(names text[], answer bench.free_names) RETURNS text[]
RETURN ARRAY(SELECT unnest(names) EXCEPT SELECT unnest((answer).names));

-- bench.turn() sets the gate as these contenders' names say.
CREATE PROCEDURE bench.define_gate_contenders(tab regclass) LANGUAGE plpgsql AS $$
DECLARE
    gate text;
BEGIN
    FOREACH gate IN ARRAY '{gate on, gate off}'::text[] LOOP
        CALL bench.define(gate || ': = ANY', format(
            'SELECT array_agg(username) AS answer FROM %s WHERE username = ANY (names)', tab));
        CALL bench.define(gate || ': anti join', format(
            'SELECT ROW(array_agg(name))::bench.free_names AS answer
             FROM (SELECT unnest(names) AS name) asked
             WHERE NOT EXISTS (SELECT FROM %s WHERE username = name)', tab));
    END LOOP;
END $$;

CREATE PROCEDURE bench.map_memory_ungated(tab regclass)
LANGUAGE plpgsql SET username_bloom.gate_queries = off AS $$
BEGIN
    CALL bench.map_memory(tab);
END $$;

-- Since reset_counters, the gate must have tested exactly this many names, and
-- kept nearly all the free ones from the index.  If none is free, it stops asking.
CREATE PROCEDURE bench.require_gated(tab regclass, asked bigint, free bigint)
LANGUAGE plpgsql AS $$
DECLARE
    status username_bloom.filters := bench.status(tab);
BEGIN
    IF (status.lookups BETWEEN CASE free WHEN 0 THEN least(asked, 1) ELSE asked END AND asked
        AND status.definitely_free BETWEEN 0.98 * free AND free) IS NOT TRUE THEN
        RAISE 'the gate on % did not test % names, % of them free', tab, asked, free
        USING DETAIL = to_json(status);
    END IF;
END $$;

-- A table of names to import, with the statistics that autovacuum would give it
CREATE PROCEDURE bench.load_import(population bigint, count int, free_percent int)
LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS bench.import;
    CREATE TABLE bench.import AS
    SELECT unnest(names) AS name FROM bench.draw(population, 0, count, free_percent, false);
    ANALYZE bench.import;
END $$;

-- Seconds per imported name, with the planner's default settings or a gated nested loop
CREATE FUNCTION bench.time_import(contender text, expected bigint) RETURNS float8 LANGUAGE plpgsql
SET work_mem = '4MB' SET max_parallel_workers_per_gather = 2 SET jit = on
AS $$
DECLARE
    total bigint := (SELECT count(*) FROM bench.import);
    start timestamptz;
    free bigint;
BEGIN
    PERFORM set_config('username_bloom.gate_queries', (contender <> 'gate off')::text, true);
    IF contender = 'nested loop' THEN
        SET LOCAL enable_hashjoin = off;
        SET LOCAL enable_mergejoin = off;
    END IF;
    start := clock_timestamp();
    EXECUTE 'SELECT count(*) FROM bench.import WHERE NOT EXISTS (SELECT FROM users WHERE username = name)'
    INTO free;
    ASSERT free = expected, 'the free names were not all returned';
    RETURN bench.seconds_since(start) / total;
END $$;
