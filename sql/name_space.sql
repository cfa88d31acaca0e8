-- One name space over several tables: each target answers as its own query would.
\i sql/support/begin.sql

CREATE EXTENSION citext;
CALL fresh_users();
CREATE TABLE orgs (slug varchar(8), closed boolean DEFAULT false);
CREATE UNIQUE INDEX orgs_key ON orgs (lower(slug)) WHERE NOT closed;
INSERT INTO orgs VALUES ('User1', false), ('New1', false), ('new2', true), ('ADA2', false);
CREATE TABLE reserved (word citext PRIMARY KEY);
INSERT INTO reserved VALUES ('NEW1'), ('new3'), ('Ada3');
CREATE TABLE bots (username text UNIQUE) PARTITION BY HASH (username);
CREATE TABLE bots0 PARTITION OF bots FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE bots1 PARTITION OF bots FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO bots SELECT numbered('new', 6) UNION ALL VALUES ('ada1');
CALL attach_and_check('orgs_key', 'lower(slug) = lower(asked) AND NOT closed');
CALL attach_and_check('bots');
\set targets '{users,orgs_key,reserved,bots}'

CREATE FUNCTION holder(asked text) RETURNS regclass LANGUAGE sql STABLE
SET enable_indexscan = off SET enable_indexonlyscan = off SET enable_bitmapscan = off SET jit = off
RETURN CASE WHEN EXISTS (SELECT FROM users WHERE username = asked) THEN 'users'::regclass
            WHEN EXISTS (SELECT FROM orgs WHERE lower(slug) = lower(asked) AND NOT closed) THEN 'orgs_key'
            WHEN EXISTS (SELECT FROM reserved WHERE word = asked::citext) THEN 'reserved'
            WHEN EXISTS (SELECT FROM bots WHERE username = asked) THEN 'bots' END;
PREPARE compared AS
SELECT username_taken_in(asked, :'targets') AS holder, count(*),
       bool_and(username_taken_in(asked, :'targets') IS NOT DISTINCT FROM holder(asked)) AS exact
FROM probes GROUP BY 1 ORDER BY 1;
CREATE PROCEDURE reset_counters() LANGUAGE sql
AS 'SELECT username_bloom.reset_counters(index_name) FROM username_bloom.filters';
CREATE VIEW use AS
SELECT table_name, definitely_free > 300 AS filter_in_use FROM username_bloom.filters ORDER BY 1;

CALL reset_counters();
EXECUTE compared;
TABLE use;

CALL reset_counters();
BEGIN ISOLATION LEVEL SERIALIZABLE;
EXECUTE compared;
COMMIT;
TABLE use;

-- The first holder comes back as it was passed, while the array changes from row to row.
SELECT targets, username_taken_in('new1', targets)
FROM (VALUES ('{orgs}'::regclass[]), ('{users,users,orgs_key,orgs}'), ('{reserved,orgs}'), ('{users}'),
             ('{{users,bots},{orgs,reserved}}'), ('[5:5]={reserved_pkey}')) q (targets);
SELECT username_taken_in('new3', ARRAY['users', 'reserved']) AS strings,
       username_taken_in(targets => ARRAY['users'::regclass, 'reserved'], name => 'new3') AS named,
       username_taken_in(NULL, :'targets') AS null_name;

-- A prepared statement follows two indexes that swap names.
CREATE INDEX other_key ON orgs (slug);
PREPARE by_index AS SELECT username_taken_in('new1', '{orgs_key}');
EXECUTE by_index;
BEGIN;
ALTER INDEX orgs_key RENAME TO old_key;
ALTER INDEX other_key RENAME TO orgs_key;
EXECUTE by_index;
ROLLBACK;
DROP INDEX other_key;

-- A plan is parallel only if every target allows it.
CREATE TABLE many WITH (parallel_workers = 2) AS TABLE probes;
CREATE TEMP TABLE drafts (username text UNIQUE);
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL parallel_leader_participation = off;
EXPLAIN (COSTS OFF) SELECT count(username_taken_in(asked, :'targets')) FROM many;
SELECT count(username_taken_in(asked, :'targets')) FROM many;
EXPLAIN (COSTS OFF) SELECT count(username_taken_in(asked, ARRAY['users', 'orgs'])) FROM many;
EXPLAIN (COSTS OFF) SELECT count(username_taken_in(asked, '{users,drafts}')) FROM many;
EXPLAIN (COSTS OFF) SELECT count(username_taken_in(asked, ARRAY['users', asked::regclass])) FROM many;
COMMIT;

-- Every target needs SELECT, even if an earlier one holds the name, and has its own policies.
CREATE ROLE regress_visitor;
GRANT SELECT ON users, orgs, bots TO regress_visitor;
SET ROLE regress_visitor;
CALL refused($$SELECT username_taken_in('user1', '{users,reserved}')$$);
CALL refused($$SELECT username_suggest_in('user1', '{users,reserved}')$$);
RESET ROLE;
GRANT SELECT ON reserved TO regress_visitor;
ALTER TABLE orgs ENABLE ROW LEVEL SECURITY;
SET ROLE regress_visitor;
EXECUTE compared;
SELECT ARRAY(SELECT username_suggest_in('ada', :'targets', 2));
RESET ROLE;

-- Suggestions are free in all targets, and fit the shortest column and max_length.
SELECT name, pattern, max_length, separators,
       ARRAY(SELECT username_suggest_in(name, :'targets', 3, pattern, max_length, separators))
FROM (VALUES ('ada', NULL, NULL::int, '_'), ('ada', '^[a-z]+[-.]\d+$', NULL, '_.-'), ('ada', '7', NULL, '_'),
             ('lovelace', NULL, NULL, '_'), ('lovelace', NULL, 20, '_'), ('lovelace', NULL, 5, '_'),
             ('lovelace', NULL, 1, '_'), ('quill ', NULL, NULL, '_'), ('   ', NULL, NULL, '_'),
             (NULL, NULL, NULL, '_'), ('fern_', '__', NULL, '_')) q (name, pattern, max_length, separators);
SELECT count(*), count(holder(s)) AS taken, count(DISTINCT lower(s)) AS different, max(length(s))
FROM username_suggest_in('user', :'targets', 100) s;

-- No target calls two of them equal.
CREATE TABLE loose (username text);
CREATE UNIQUE INDEX ON loose (translate(username, '_', ''));
SELECT ARRAY(SELECT username_suggest_in('eve', '{users}', 5, '^eve_?[12]$')) AS without_it,
       ARRAY(SELECT username_suggest_in('eve', '{users,loose}', 5, '^eve_?[12]$')) AS with_it;

-- After a digit a separator comes first, if there is one and the pattern allows it.
SELECT pattern, max_length, separators,
       ARRAY(SELECT username_suggest_in('john1990', '{users}', 2, pattern, max_length, separators))
FROM (VALUES (NULL, NULL::int, '_'), (NULL, NULL, '-.'), (NULL, NULL, ''), (NULL, NULL, NULL),
             ('^[a-z0-9]+$', NULL, '_'), (NULL, 9, '_')) q (pattern, max_length, separators);
SELECT username_suggest('john1990', 1);

-- The work is bounded when nothing matches, or when no variation differs from the name.
CREATE TABLE letters (username text);
CREATE UNIQUE INDEX ON letters (translate(username, '_0123456789', ''));
CALL reset_counters();
SELECT count(*) FROM username_suggest_in('eve', '{users}', 100, '^$');
SELECT lookups FROM status_of('users');
SELECT count(*) FROM username_suggest_in('eve1', '{users,letters}');
SELECT lookups = 995 + 867 AS documented_bound FROM status_of('users');

-- Rejected variations take no memory.  The last target calls them all equal, and looks during the last batch.
CREATE FUNCTION check_memory(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF right(name, 9) ~ '^1[0-9]{8}' THEN
        ASSERT sum(total_bytes) < 20e6 FROM pg_backend_memory_contexts;
    END IF;
    RETURN '';
END $$;
CREATE INDEX letters_lower ON letters (lower(username));
CREATE INDEX letters_memory ON letters (check_memory(username));
SELECT count(*) FROM username_suggest_in(repeat('a', 1000), array_fill('letters_lower'::regclass, '{10}') || 'letters_memory'::regclass);

-- A pattern that takes very long can be canceled.
SET statement_timeout = '100ms';
SELECT username_suggest_in(repeat('a', 1000), '{users}', 5, '^(a*)(a*)(a*)(a*)\4\3\2\1a\d\d$');
RESET statement_timeout;

CREATE TABLE accounts (id int PRIMARY KEY, realm int, username text, UNIQUE (realm, username));
CALL refused($$SELECT username_taken_in('user1', NULL)$$);
CALL refused($$SELECT username_taken_in('user1', '{}')$$);
CALL refused($$SELECT username_taken_in('user1', '{users,NULL}')$$);
CALL refused($$SELECT username_taken_in('user1', ARRAY['users', to_regclass('misspelt')])$$);
CALL refused($$SELECT username_taken_in('user1', ARRAY['users', 'misspelt'])$$);
CALL refused($$SELECT username_taken_in('user1', '{users,accounts}')$$);
CALL refused($$SELECT username_suggest_in('ada', NULL)$$);
CALL refused($$SELECT username_suggest_in('ada', '{users,accounts}')$$);
CALL refused($$SELECT username_suggest_in('ada', '{users,accounts_pkey}')$$);
CALL refused($$SELECT username_suggest_in(repeat('a', 1001), '{users}')$$);
CALL refused($$SELECT username_suggest_in('ada', '{users}', 101)$$);
CALL refused($$SELECT username_suggest_in('ada', '{users}', NULL)$$);
CALL refused($$SELECT username_suggest_in('', '{users}', pattern => '(')$$);
CALL refused($$SELECT username_suggest_in('ada', '{users}', max_length => 0)$$);
CALL refused($$SELECT username_suggest_in('ada', '{users}', separators => '_.-+=~!#$')$$);
CALL refused($$SELECT username_suggest_in('ada', '{users}', separators => '_1')$$);
CALL refused($$SELECT username_suggest_in('ada', '{users}', separators => U&'\0301')$$);

\i sql/support/end.sql
DROP ROLE regress_visitor;
