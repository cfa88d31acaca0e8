-- A name that the filter calls free costs no page.
\i sql/support/begin.sql

CREATE FUNCTION pages_read(query text, OUT pages int) LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    -- The least of several runs, because the first fills the catalog caches.
    FOR run IN 1..3 LOOP
        EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO plan;
        pages := least(pages, (plan #>> '{0,Plan,Shared Hit Blocks}')::int
                            + (plan #>> '{0,Plan,Shared Read Blocks}')::int);
    END LOOP;
END $$;

CALL fresh_users();
SELECT array_agg(asked) AS free FROM numbered('free', 100) asked
WHERE NOT username_bloom.might_contain(asked) \gset
\set singly 'SELECT username_maybe_taken(unnest(%L::text[]))'
\set batch 'SELECT username_maybe_taken_each(%L)'

SELECT cardinality(:'free'::text[]) > 90 AS most_are_called_free,
       pages_read(format(:'singly', :'free')) AS singly,
       pages_read(format(:'batch', :'free')) AS batch;

-- The measure does see the index.
SELECT pages_read(format(:'singly', '{user1}')) > 0 AS singly,
       pages_read(format(:'batch', '{user1}')) > 0 AS batch;
SET username_bloom.enabled = off;
SELECT pages_read(format(:'singly', :'free')) > 90 AS singly,
       pages_read(format(:'batch', :'free')) > 0 AS batch;

\i sql/support/end.sql
