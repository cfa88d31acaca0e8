\pset numericlocale on

\echo '== The filter beside the index\n'
SELECT state, (SELECT count(*) FROM users) AS names, capacity,
       pg_size_pretty(size_bytes) AS "filter size",
       pg_size_pretty(pg_relation_size(index_name)) AS "index size"
FROM username_bloom.filters;

\echo '== False positives: free names that the filter leaves to the index\n'
SELECT count(*) AS "free names",
       count(*) FILTER (WHERE passed) AS "false positives",
       round(100 * avg(passed::int), 3) || '%' AS "measured rate",
       (SELECT 100 * target_rate || '%' FROM username_bloom.filters)
           AS "rate at capacity",
       count(*) FILTER (WHERE username_maybe_taken(name)) AS "wrong answers"
FROM free_names, username_bloom.might_contain(name) AS passed;

CREATE TEMP TABLE batches AS
SELECT array_agg(name) AS names FROM free_names GROUP BY n % 100;

-- The best of three runs
CREATE FUNCTION pg_temp.cost(query text, gated boolean,
                             OUT microseconds numeric, OUT pages numeric)
LANGUAGE plpgsql AS $$
DECLARE
    lookups CONSTANT bigint := count(*) FROM free_names;
    report json;
BEGIN
    PERFORM set_config('username_bloom.gate_queries', gated::text, true);
    FOR run IN 1..3 LOOP
        EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) ' || query
            INTO report;
        microseconds := least(microseconds,
            1000 * (report #>> '{0,Execution Time}')::numeric / lookups);
    END LOOP;
    pages := ((report #>> '{0,Plan,Shared Hit Blocks}')::numeric +
              (report #>> '{0,Plan,Shared Read Blocks}')::numeric) / lookups;
END $$;

-- OFFSET 0 keeps the planner from turning the lookups into a join.
\set plain 'SELECT EXISTS (SELECT FROM users WHERE username = name OFFSET 0) FROM free_names'

\echo '== The cost of one free name, inside the server (no round trip)\n'
SELECT lookup, round(microseconds, 2) AS microseconds, round(pages, 3) AS pages
FROM (VALUES
    ('plain SELECT on the index', false, :'plain'),
    ('the same SELECT, gated', true, :'plain'),
    ('username_maybe_taken', false,
     'SELECT username_maybe_taken(name) FROM free_names'),
    ('username_maybe_taken_each, 1,000 a call', false,
     'SELECT username_maybe_taken_each(names) FROM batches')
) ways (lookup, gated, query), pg_temp.cost(query, gated);
