-- Among a million look-alike names none is called free, and a full filter keeps its rate.
\i sql/support/begin.sql

-- Half come from the build, and half from the trigger.
CREATE UNLOGGED TABLE users (username text COLLATE "C") WITH (autovacuum_enabled = off);
INSERT INTO users SELECT numbered('user', 500000);
CREATE UNIQUE INDEX ON users (username);
SELECT username_bloom.attach('users', capacity => 1000000);
SELECT username_bloom.wait_ready('users');
INSERT INTO users SELECT 'user' || generate_series(500001, 1000000);

CREATE VIEW called_free AS
SELECT count(*) AS names, count(*) FILTER (WHERE NOT username_bloom.might_contain(username)) AS called_free
FROM users;
CREATE VIEW measured AS
SELECT avg(username_bloom.might_contain('user' || n)::int) AS rate
FROM (SELECT generate_series(1000001, 1500000)) q (n);

-- The upper bounds allow five standard errors.
TABLE called_free;
SELECT builds, capacity, size_bytes * 8 <= 10.0 * capacity AS small_enough,
       rate BETWEEN 0.008 AND 0.0107 AS meets_the_rate,
       estimated_rate / rate BETWEEN 0.85 AND 1.15 AS view_agrees
FROM username_bloom.filters, measured;

SELECT username_bloom.attach('users', 0.001, 1000000);
SELECT username_bloom.wait_ready('users');
TABLE called_free;
SELECT names, capacity, size_bytes * 8 <= 15.7 * capacity AS small_enough,
       rate BETWEEN 0.0007 AND 0.00123 AS meets_the_rate
FROM username_bloom.filters, measured;

\i sql/support/end.sql
