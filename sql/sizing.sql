-- A filter has the size that estimate gives, and keeps its rate at any size.
\i sql/support/begin.sql

SELECT rate, bits_per_name <= most_bits AS small_enough,
       bits_per_name > -ln(rate) / ln(2) ^ 2 AS above_the_classic_bound,
       expected_rate BETWEEN rate * 0.9 AND rate AS meets_the_rate,
       abs(size_bytes * 8 / 1e6 - bits_per_name) < 0.001 AS consistent
FROM (VALUES (0.5, 1.6), (0.01, 10.0), (0.001, 15.7), (0.000001, 45)) q (rate, most_bits),
     username_bloom.estimate(1000000, rate);
SELECT size_bytes BETWEEN 1.19e9 AND 1.25e9 AS a_billion_names FROM username_bloom.estimate(1000000000);
SELECT size_bytes BETWEEN 11.9e9 AND 12.5e9 AS ten_billion_names FROM username_bloom.estimate(10000000000);
SELECT size_bytes AS one_name FROM username_bloom.estimate(1);
CALL refused('SELECT username_bloom.estimate(0)');
CALL refused('SELECT username_bloom.estimate(-1)');
CALL refused('SELECT username_bloom.estimate(9223372036854775807)');
CALL refused('SELECT username_bloom.estimate(1000, 0.99)');
CALL refused($$SELECT username_bloom.estimate(1000, 'NaN')$$);
SELECT partitions, round(located.bits_per_name - plain.bits_per_name) AS more_bits,
       (located.hashes, located.expected_rate) = (plain.hashes, plain.expected_rate) AS same_rate
FROM unnest('{0, 10, 100, 1000, 10000}'::int[]) partitions,
     username_bloom.estimate(1000000) plain, username_bloom.estimate(1000000, 0.01, partitions) located;
CALL refused('SELECT username_bloom.estimate(1000, 0.01, partitions => -1)');

CREATE FUNCTION measured_rate(samples int) RETURNS float8 LANGUAGE sql
RETURN (SELECT avg(username_bloom.might_contain(asked)::int) FROM numbered('free', samples) asked);

-- Tables of 0, 1 and 2 rows, in the smallest filter
CREATE TABLE users (username text UNIQUE);
SELECT username_bloom.attach('users', capacity => 1);
CALL check_settled();
SELECT names, size_bytes, measured_rate(10000) FROM username_bloom.filters;
INSERT INTO users VALUES ('user1');
CALL check_settled();
SELECT measured_rate(10000) <= 0.01 AS meets_the_rate;
INSERT INTO users VALUES ('user2');
CALL check_settled();
SELECT measured_rate(10000) <= 0.01 AS meets_the_rate;

-- The ends of the range of rates
INSERT INTO users SELECT 'user' || generate_series(3, 5000);
SELECT username_bloom.attach('users', 0.5, 5000);
SELECT username_bloom.wait_ready('users');
SELECT capacity, measured_rate(20000) BETWEEN 0.42 AND 0.55 AS about_half, username_bloom.verify('users')
FROM username_bloom.filters;
SELECT username_bloom.attach('users', 0.000001, 5000);
CALL settle('users');
SELECT measured_rate(20000) < 0.0005 AS hardly_any, username_bloom.verify('users');

-- A filter that is outgrown twenty times over grows by itself.
SELECT username_bloom.attach('users', capacity => 5000);
SELECT username_bloom.wait_ready('users');
INSERT INTO users SELECT 'user' || generate_series(5001, 100000);
CALL settle('users');
SELECT capacity >= 100000 AS grown, measured_rate(20000) < 0.015 AS meets_the_rate,
       username_bloom.verify('users')
FROM username_bloom.filters;

-- A capacity beyond the memory does no harm.
CALL fresh_users();
SELECT username_bloom.attach('users', capacity => 100000000000);
CALL check_settled();
SELECT username_bloom.attach('users');
CALL check_settled();

\i sql/support/end.sql
