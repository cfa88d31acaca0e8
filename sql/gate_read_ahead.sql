-- A gated join reads its outer rows early only where nobody can tell.
\i sql/support/begin.sql
\i sql/support/gate.sql

CALL gated_users('id int, username text', '(username)', $$n, 'user' || n$$);
CREATE TABLE import AS
SELECT n, CASE n % 5 WHEN 0 THEN 'user' || n WHEN 1 THEN NULL ELSE 'free' || n END AS name
FROM generate_series(1, 203) n;
INSERT INTO import VALUES (204, repeat('compressed', 1000));
ANALYZE import;
\set is_free 'NOT EXISTS (SELECT FROM users WHERE username = name)'
SELECT quote_literal(array_agg(name)) AS names FROM import \gset

-- Each kind of outer side, with the same rows in the same order
CALL check_gated('SELECT * FROM import WHERE ' || :'is_free');
CALL check_gated('SELECT ctid, n FROM import WHERE n > 9 AND ' || :'is_free');
CALL check_gated('SELECT * FROM import LEFT JOIN users ON username = name');
CALL check_gated('SELECT * FROM (SELECT * FROM import ORDER BY -n OFFSET 0) i JOIN users ON username = name');
CALL check_gated(format('SELECT * FROM unnest(%s::text[]) name WHERE %s', :'names', :'is_free'));
CALL check_gated(format('SELECT * FROM (SELECT unnest(%s::text[]) AS name) i WHERE %s', :'names', :'is_free'));

-- A join that is started again, at its end or with rows in the queue
CALL check_gated(format($$SELECT ARRAY(SELECT n FROM import WHERE %s LIMIT wanted)
                          FROM unnest('{50, 1000, 3, 41, 1000}'::int[]) wanted$$, :'is_free'));
CALL check_gated(format($$SELECT ARRAY(SELECT name FROM unnest((%s::text[])[first:]) name WHERE %s LIMIT 37)
                          FROM unnest('{1, 190, 7, 100}'::int[]) first$$, :'names', :'is_free'));

-- Rows past a LIMIT raise no error, and have no effect.
CALL check_gated(format('SELECT * FROM import WHERE 1 / (n - 52) < 9 AND %s LIMIT 40', :'is_free'));
CREATE SEQUENCE rows_read;
SET username_bloom.gate_queries = on;
SELECT count(*) FROM (SELECT FROM (SELECT nextval('rows_read'), name FROM import) i WHERE :is_free LIMIT 40) q;
SELECT currval('rows_read');

-- The statistics show that rows were read early: 49 are needed.
BEGIN;
SELECT pg_stat_get_xact_tuples_returned('import'::regclass) AS before \gset
SELECT count(*) FROM (SELECT FROM import WHERE :is_free LIMIT 40) q;
SELECT pg_stat_get_xact_tuples_returned('import'::regclass) - :before AS rows_read;
COMMIT;

\i sql/support/end.sql
