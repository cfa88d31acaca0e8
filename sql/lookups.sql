-- Every form of lookup gives the answer that EXISTS gives.
\i sql/support/begin.sql

CALL fresh_users();
CALL check_settled();
SELECT compare_gated('users', 'username = asked', 'TABLE probes') AS comparisons_have_a_gate;

-- The default filter, and the same by table and by index
SELECT asked, username_maybe_taken(asked) AS by_default,
       username_maybe_taken('users', asked) AS by_table,
       username_maybe_taken('users_username_key', asked) AS by_index,
       EXISTS (SELECT FROM users WHERE username = asked)
FROM unnest(ARRAY['user1', 'User1', 'user1 ', 'user', 'user51', '']) asked;
SELECT username_bloom.might_contain('user1') AS taken,
       count(*) FILTER (WHERE username_bloom.might_contain(asked)) < 30 AS few_free_names_pass
FROM numbered('free', 300) asked;

-- Names are text, whatever they look like.
CREATE TABLE odd (asked) AS
VALUES (''), (' '), ('NULL'), ('{a,b}'), ('o''brien'), ('%'), (E'a\\b'), (E'a\nb'),
       ('"; DROP TABLE users; --'), (U&'Zo\00EB'), (U&'\+01F600');
CALL check_settled(names => 'TABLE odd');
INSERT INTO users (username) TABLE odd;
CALL check_settled(names => $$TABLE odd UNION ALL TABLE probes UNION ALL VALUES (U&'Zoe\0308')$$);
SELECT username_maybe_taken('{a,b}') AS one_name, username_maybe_taken_each('{a,b}') AS two_names;
SELECT username_maybe_taken(repeat('x', 1000000)) AS longer_than_any_index_entry;

-- NULL gives NULL, even when a row has no name.
INSERT INTO users (username) VALUES (NULL);
SELECT username_maybe_taken(NULL) AS name, username_maybe_taken('users', NULL) AS key,
       username_maybe_taken(NULL, 'user1') AS target;
SELECT username_bloom.might_contain(NULL) AS name, username_bloom.might_contain('users', NULL) AS key,
       username_bloom.might_contain(NULL, 'user1') AS target;
SELECT username_maybe_taken_each(NULL) AS names, username_maybe_taken_each('users', NULL::text[]) AS key,
       username_maybe_taken_each(NULL, ARRAY['user1']) AS target;

-- A batch has the dimensions of its argument.
SELECT names, username_maybe_taken_each(names) AS answers,
       username_maybe_taken_each('users', names) = username_maybe_taken_each(names) AS same_by_target
FROM (VALUES ('{}'::text[]), ('{NULL}'), ('{user1,free1,NULL,user2,user1,free1}'),
             ('{{user1,free1},{NULL,user2}}'), ('{{{user1}},{{free1}}}'),
             ('[-1:1]={free1,user1,free2}')) batches (names);

-- A long batch keeps its order, with NULLs among the names.
SELECT username_maybe_taken_each(array_agg(asked)) = array_agg(asked IN (SELECT numbered('user', 50))) AS exact
FROM (SELECT CASE WHEN n % 7 > 0 THEN 'user' || n % 101 END FROM generate_series(1, 20000) n) q (asked);

-- The answer is byte for byte the array that PostgreSQL would have built.
SELECT bool_and(ROW(username_maybe_taken_each(names))::record *= ROW(answers)::record) AS identical
FROM (SELECT array_agg(asked), array_agg(asked = 'user1')
      FROM generate_series(1, 20) length, generate_series(1, length) n,
           LATERAL (SELECT CASE WHEN n < length OR n % 2 = 0 THEN 'user' || (n % 3 * 99 + 1) END) q (asked)
      GROUP BY length) batches (names, answers);

-- An array that PL/pgSQL has expanded, and names that are compressed or out of line
DO $$
DECLARE
    names text[] := '{user1}';
BEGIN
    names[3] := 'free1';
    RAISE NOTICE '%', username_maybe_taken_each(names);
END $$;
CREATE TABLE stored (asked text);
INSERT INTO stored VALUES ('free1'), (repeat('a', 2500)), (repeat('b', 2500));
ALTER TABLE stored ALTER asked SET STORAGE EXTERNAL;
INSERT INTO stored VALUES (repeat('c', 2500)), (repeat('d', 2500));
INSERT INTO users (username) VALUES (repeat('a', 2500)), (repeat('c', 2500));
CALL check_settled(names => 'TABLE stored');

-- One call site may meet several targets.
CREATE TABLE teams (slug text PRIMARY KEY);
INSERT INTO teams VALUES ('free1');
CALL attach_and_check('teams', 'slug = asked');
SELECT target, asked, username_maybe_taken(target, asked), username_maybe_taken_each(target, ARRAY[asked])
FROM (VALUES ('users'::regclass, 'user1'), ('teams', 'user1'), ('users', 'free1'), ('teams', 'free1')) q (target, asked);

-- A deleted or changed name is free at once, though its bits remain.
DELETE FROM users WHERE username = 'user1';
UPDATE users SET username = 'new1' WHERE username = 'user2';
SELECT asked, username_maybe_taken(asked), username_bloom.might_contain(asked)
FROM unnest(ARRAY['user1', 'user2', 'new1']) asked;

-- Switched off, lookups use the index alone, and writes still add their keys.
SET username_bloom.enabled = off;
INSERT INTO users (username) VALUES ('new2');
CALL check_settled();
RESET username_bloom.enabled;
CALL check_settled();

-- An index with no filter is answered too.
SELECT username_bloom.detach('users');
CALL check_now();
SELECT username_bloom.might_contain('users', 'free1') AS without_a_filter;

\i sql/support/end.sql
