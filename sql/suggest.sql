-- Suggestions are free, distinct under the index's rule, and fit the column.
\i sql/support/begin.sql

CREATE EXTENSION citext;
CALL fresh_users();
INSERT INTO users (username) VALUES ('ada'), ('ada1'), ('ada3');

-- Shortest and most natural first
SELECT array_agg(s) FROM username_suggest('ada') s;
SELECT array_agg(s) FROM username_suggest('user', 3) s;
SELECT array_agg(s) FROM username_suggest('user1', 3) s;
INSERT INTO users (username) SELECT numbered('eve', 98) UNION ALL SELECT numbered('eve.', 7);
SELECT array_agg(s) FROM username_suggest('eve') s;
SELECT array_agg(s) FROM username_suggest('eve', separators => '.-') s;
SELECT array_agg(length(s)) FROM username_suggest('eve', separators => '') s;
SELECT definitely_free > 0 AS filter_in_use FROM username_bloom.filters;

-- White space at the ends is dropped, also where the name is cut.
CREATE TABLE short (username varchar(5) UNIQUE);
SELECT quote_literal(name) AS name, ARRAY(SELECT username_suggest(name, 2, target)) AS suggested
FROM (VALUES ('quill ', 'users'::regclass), (' quill', 'users'), ('   ', 'users'),
             ('a quill', 'users'), ('abc de', 'short')) q (name, target);
SELECT username_suggest(U&'\3000quill\00A0\0009\000A', 1);

-- A separator is never doubled.
INSERT INTO users (username) SELECT numbered('fern' || separator, 99) FROM unnest('{_,+}'::text[]) separator;
SELECT name, separators, (SELECT bool_and(s ~ '^fern.\d{3}$') FROM username_suggest(name, separators => separators) s)
FROM (VALUES ('fern_', '_'), ('fern_', '-.'), ('fern+', '_+')) q (name, separators);

-- A flag is not cut in half.
SELECT username_suggest(U&'abc\+01F1EB\+01F1F7', 1, 'short');

-- What must hold for any list, with names compared by "folded"
CREATE FUNCTION judge(suggestions text[], folded text DEFAULT '%s',
                      OUT count bigint, OUT repeated bigint, OUT taken bigint,
                      OUT longest int, OUT shortest_first boolean)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT count(*), count(*) - count(DISTINCT %1$s),
                           count(*) FILTER (WHERE %1$s IN (SELECT %2$s FROM users)), max(length(s)),
                           array_agg(length(s) ORDER BY n) = array_agg(length(s) ORDER BY length(s))
                    FROM unnest($1) WITH ORDINALITY q (s, n)',
                   format(folded, 's'), format(folded, 'username'))
    INTO count, repeated, taken, longest, shortest_first USING suggestions;
END $$;
SELECT * FROM judge(ARRAY(SELECT username_suggest('ada', 100)));
SELECT * FROM judge(ARRAY(SELECT username_suggest('ada', 100, separators => '__' || U&'\00B7')));
CALL refused($$SELECT username_suggest('ada', separators => '_1')$$);

-- With tens of thousands of variations taken, few are tried.
INSERT INTO users (username) SELECT numbered('bob' || separator, 20000) FROM unnest('{"",_}'::text[]) separator;
CALL settle('users');
SELECT username_bloom.reset_counters('users');
SELECT count, repeated, taken, shortest_first FROM judge(ARRAY(SELECT username_suggest('bob')));
SELECT lookups < 5000 AS bounded FROM username_bloom.filters;

-- The index's own rule decides what is taken, and what is the same.
CALL fresh_users('CREATE TABLE users (username citext UNIQUE)');
SELECT * FROM judge(ARRAY(SELECT username_suggest('USER', 20)), 'lower(%s::text)');
CALL fresh_users($$CREATE TABLE users (username text);
                   CREATE UNIQUE INDEX ON users (translate(lower(username), '_.', ''))$$);
SELECT * FROM judge(ARRAY(SELECT username_suggest('User', 100, separators => '_.')), $$translate(lower(%s), '_.', '')$$);

-- A variation that the index calls the name itself is none.
CREATE TABLE letters (username text);
CREATE UNIQUE INDEX ON letters (translate(username, '_0123456789', ''));
SELECT count(*) FROM username_suggest('ada', 5, 'letters');

-- The column's length is in characters, and may come from a domain.
CALL fresh_users('CREATE TABLE users (username varchar(6) UNIQUE)');
SELECT * FROM judge(ARRAY(SELECT username_suggest('user', 100)));
SELECT * FROM judge(ARRAY(SELECT username_suggest('user10', 100)));
SELECT * FROM judge(ARRAY(SELECT username_suggest(repeat(U&'\00E9', 20), 20)));
CREATE DOMAIN handle AS char(6);
CALL fresh_users('CREATE TABLE users (username handle UNIQUE)');
SELECT * FROM judge(ARRAY(SELECT username_suggest('user10', 100)), '%s::text');
CREATE TABLE tiny (username varchar(1) UNIQUE);
SELECT count(*) FROM username_suggest('a', 100, 'tiny');
CALL fresh_users('CREATE TABLE users (username name UNIQUE)');
SELECT count(*), max(octet_length(s)) FROM username_suggest(repeat(U&'\00E9', 40), 20) s;

-- With a target, and the other columns of its key
CREATE TABLE accounts (realm int, username text, domain text, UNIQUE (realm, username, domain));
INSERT INTO accounts VALUES (7, 'ada1', NULL), (8, 'ada2', NULL), (7, 'ada3', 'remote');
CALL attach_and_check('accounts', 'false', '7, asked, NULL');
SELECT other_keys, ARRAY(SELECT username_suggest('ada', 3, 'accounts', other_keys))
FROM (VALUES ('{7,NULL}'::text[]), ('{8,NULL}'), ('{7,remote}')) q (other_keys);

-- Odd arguments
SELECT (SELECT count(*) FROM username_suggest(NULL)) AS null_name,
       (SELECT count(*) FROM username_suggest('ada', 0)) AS none_wanted,
       (SELECT count(*) FROM username_suggest('')) AS empty_name;
CALL refused($$SELECT username_suggest('ada', -1)$$);
CALL refused($$SELECT username_suggest('ada', 101)$$);
CALL refused($$SELECT username_suggest('ada', NULL)$$);
CALL refused($$SELECT username_suggest(repeat('a', 1001))$$);
CALL refused($$SELECT username_suggest('ada', separators => '_.-+=~!#$')$$);
CALL refused($$SELECT username_suggest('ada', 5, 'accounts')$$);
CALL refused($$SELECT username_suggest('ada', 5, 'accounts', '{7}')$$);
CALL refused($$SELECT username_suggest('ada', 5, 'accounts', '{seven,NULL}')$$);
CALL refused($$SELECT username_suggest('ada', 5, 'users', '{7}')$$);
CREATE TABLE numbers (id int PRIMARY KEY);
CALL refused($$SELECT username_suggest('ada', 5, 'numbers_pkey')$$);

\i sql/support/end.sql
