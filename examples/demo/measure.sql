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
CREATE FUNCTION pg_temp.cost(query text, OUT microseconds numeric, OUT pages numeric)
LANGUAGE plpgsql AS $$
DECLARE
    lookups CONSTANT bigint := count(*) FROM free_names;
    report json;
BEGIN
    FOR run IN 1..3 LOOP
        EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) ' || query
            INTO report;
        microseconds := least(microseconds,
            1000 * (report #>> '{0,Execution Time}')::numeric / lookups);
    END LOOP;
    pages := ((report #>> '{0,Plan,Shared Hit Blocks}')::numeric +
              (report #>> '{0,Plan,Shared Read Blocks}')::numeric) / lookups;
END $$;

\echo '== The cost of one free name, inside the server (no round trip)\n'
SELECT lookup, round(microseconds, 2) AS microseconds, round(pages, 3) AS pages
FROM (VALUES
    -- OFFSET 0 keeps the planner from turning the lookups into a join.
    ('plain SELECT on the index',
     'SELECT EXISTS (SELECT FROM users WHERE username = name OFFSET 0) FROM free_names'),
    ('username_maybe_taken',
     'SELECT username_maybe_taken(name) FROM free_names'),
    ('username_maybe_taken_each, 1,000 a call',
     'SELECT username_maybe_taken_each(names) FROM batches')
) ways (lookup, query), pg_temp.cost(query);
