-- A name that passes the filter is found wherever it lies in the index.
\i sql/support/begin.sql

-- There is no filter, so every name reaches the index.  Long names make it deep.
CREATE FUNCTION padded(n int) RETURNS text LANGUAGE sql IMMUTABLE RETURN lpad(n::text, 200, '0');
CREATE TABLE users (n int, username text, domain text) WITH (autovacuum_enabled = off);
CREATE INDEX plain ON users (username) WITH (fillfactor = 10);
CREATE INDEX backwards ON users (domain DESC NULLS LAST, username DESC) WITH (deduplicate_items = off);
CREATE VIEW answers AS
SELECT count(*) FILTER (WHERE taken) AS taken,
       count(*) FILTER (WHERE username_maybe_taken('plain', padded(n)) <> taken) AS wrong,
       count(*) FILTER (WHERE username_maybe_taken('backwards', NULL, padded(n)) <> local) AS wrong_backwards
FROM (SELECT n, count(username) > 0 AS taken, count(username) > count(domain) AS local
      FROM generate_series(0, 2001) n LEFT JOIN users USING (n) GROUP BY n) q;

-- An index with no root, and then of several levels
TABLE answers;
INSERT INTO users SELECT n, padded(n), CASE WHEN n % 3 = 0 THEN 'remote' END FROM generate_series(2, 2000, 2) n;
TABLE answers;

-- Copies of a name that fill several leaves, of which only the last is alive
INSERT INTO users SELECT 1001, padded(1001) FROM generate_series(1, 3000);
DELETE FROM users WHERE n = 1001;
TABLE answers;
INSERT INTO users VALUES (1001, padded(1001));
TABLE answers;

-- Dead entries, before and after a scan has marked them, and after VACUUM
DELETE FROM users WHERE n <= 500;
UPDATE users SET domain = domain WHERE n BETWEEN 501 AND 600;
TABLE answers;
TABLE answers;
VACUUM users;
TABLE answers;

-- Rows deleted from pages that VACUUM had found all visible
DELETE FROM users WHERE n % 100 = 0;
TABLE answers;

-- The index's statistics count each search once, and the entry that it finds.
BEGIN;
SELECT pg_stat_get_xact_numscans('plain'::regclass) AS searches,
       pg_stat_get_xact_tuples_returned('plain'::regclass) AS entries \gset
SELECT username_maybe_taken_each('plain', ARRAY[padded(502), padded(503)]);
SELECT pg_stat_get_xact_numscans('plain'::regclass) - :searches AS searches,
       pg_stat_get_xact_tuples_returned('plain'::regclass) - :entries AS entries;
COMMIT;

\i sql/support/end.sql
