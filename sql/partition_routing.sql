-- A lookup searches every partition that could hold its key.
SELECT to_regcollation('"en-x-icu"') IS NULL AS without_icu \gset
\if :without_icu
\quit
\endif
\i sql/support/begin.sql

-- Bounds for hash partitions
CREATE FUNCTION hashes(count int) RETURNS text[] LANGUAGE sql
RETURN ARRAY(SELECT format('FOR VALUES WITH (MODULUS %s, REMAINDER %s)', count, n) FROM generate_series(0, count - 1) n);

-- Makes the partitions PARENT_1, PARENT_2 and so on.  Every other one has its
-- columns in reverse order, after a dropped one.
CREATE PROCEDURE add_partitions(parent regclass, bounds text[]) LANGUAGE plpgsql AS $$
DECLARE
    reversed text := (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum DESC)
                      FROM pg_attribute WHERE attrelid = parent AND attnum > 0);
BEGIN
    FOR n IN 1..cardinality(bounds) LOOP
        EXECUTE format(CASE n % 2 WHEN 1 THEN 'CREATE TABLE %1$s_%2$s PARTITION OF %1$s %3$s'
                       ELSE 'CREATE TABLE %1$s_%2$s AS SELECT 0 AS gone, %4$s FROM %1$s WITH NO DATA;
                             ALTER TABLE %1$s_%2$s DROP gone;
                             ALTER TABLE %1$s ATTACH PARTITION %1$s_%2$s %3$s' END,
                       parent, n, bounds[n], reversed);
    END LOOP;
END $$;

-- Takes the arguments of check_index, and compares once the build has added
-- user1..user50 and the trigger new1..new10.  The index is not unique, so it need
-- not agree with the partition key.  Partition users_1 is divided by "below".
CREATE PROCEDURE check_routing(
    columns text, strategy text, bounds text[], index text DEFAULT '(username)',
    matches text DEFAULT 'username = asked', key text DEFAULT 'asked',
    stored text DEFAULT 'asked', names text DEFAULT 'TABLE probes', below text[] DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    store text := format('INSERT INTO users SELECT %s FROM numbered($1, $2) WITH ORDINALITY q (asked, n)', stored);
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS users;
    EXECUTE format('CREATE TABLE users (%s) PARTITION BY %s', columns, strategy);
    CALL add_partitions('users', bounds);
    IF below IS NOT NULL THEN
        CALL add_partitions('users_1', below);
    END IF;
    EXECUTE format('CREATE INDEX users_key ON users %s', index);
    EXECUTE store USING 'user', 50;
    PERFORM username_bloom.attach('users_key');
    COMMIT;
    CALL settle('users_key');
    EXECUTE store USING 'new', 10;
    CALL check_settled('users_key', matches, key, names);
END $$;

-- Taken names lie on these bounds, and on both sides of them.
\set ranges 'ARRAY[$$FOR VALUES FROM (MINVALUE) TO (''new5'')$$, $$FOR VALUES FROM (''new5'') TO (''user2'')$$, $$FOR VALUES FROM (''user2'') TO (''user30'')$$, $$FOR VALUES FROM (''user30'') TO (MAXVALUE)$$]'
\set lists 'ARRAY[$$DEFAULT$$, $$FOR VALUES IN (''user1'', ''new1'', ''free1'')$$, $$FOR VALUES IN (''user2'', NULL)$$, $$FOR VALUES IN (''USER3'')$$]'
\set realms 'ARRAY[$$FOR VALUES IN (0)$$, $$FOR VALUES IN (1, NULL)$$, $$DEFAULT$$]'
\set bytewise 'username text COLLATE "C"'
\set with_realm 'realm int, username text COLLATE "C"'

-- Each strategy
CALL check_routing(:'bytewise', 'HASH (username)', hashes(5));
CALL check_routing(:'bytewise', 'RANGE (username)', :ranges);
CALL check_routing(:'bytewise', 'LIST (username)', :lists);
CALL check_routing(:'bytewise', 'HASH (username)', (hashes(2))[1:1] || (hashes(4))[2] || (hashes(4))[4]);
CALL check_routing(:'bytewise', 'RANGE (username)', (:ranges)[2:3] || 'DEFAULT'::text);

-- Two levels, of which the key decides both, the upper or the lower
CALL check_routing(:'bytewise', 'LIST (username)', ARRAY['DEFAULT PARTITION BY HASH (username)'] || (:lists)[2:], below => hashes(3));
CALL check_routing(:'with_realm', 'LIST (username)', ARRAY['DEFAULT PARTITION BY LIST (realm)'] || (:lists)[2:],
                   stored => 'n % 3, asked', below => :realms);
CALL check_routing(:'with_realm', 'LIST (realm)', ARRAY['FOR VALUES IN (0) PARTITION BY RANGE (username)', 'DEFAULT'],
                   stored => 'n % 3, asked', below => :ranges);

-- Partition keys of several columns, in the index's order or not, and known in whole or in part
\set pairs 'ARRAY[$$FOR VALUES FROM (MINVALUE, MINVALUE) TO (1, ''user2'')$$, $$FOR VALUES FROM (1, ''user2'') TO (1, ''user4'')$$, $$FOR VALUES FROM (1, ''user4'') TO (MAXVALUE, MAXVALUE)$$]'
\set in_realm_1 '''realm = 1 AND username = asked'''
CALL check_routing(:'with_realm', 'HASH (realm, username)', hashes(5), '(realm, username)', :in_realm_1, '1, asked', 'n % 2, asked');
CALL check_routing(:'with_realm', 'HASH (realm, username)', hashes(5), '(username, realm)', :in_realm_1, 'asked, 1', 'n % 2, asked');
CALL check_routing(:'with_realm', 'RANGE (realm, username)', :pairs, '(username, realm)', :in_realm_1, 'asked, 1', 'n % 2, asked');
CALL check_routing(:'with_realm', 'HASH (realm, username)', hashes(5), stored => 'n % 3, asked');
CALL check_routing(:'with_realm', 'RANGE (realm, username)', :pairs, stored => 'n % 3, asked');
CALL check_routing(:'with_realm', 'RANGE (username, realm)',
                   ARRAY[$$FOR VALUES FROM (MINVALUE, MINVALUE) TO ('user2', 2)$$, $$FOR VALUES FROM ('user2', 2) TO ('user4', 5)$$, 'DEFAULT'],
                   stored => 'n, asked');

-- A partition key that the index lacks, or has only in INCLUDE or in its predicate
CALL check_routing(:'with_realm', 'LIST (realm)', :realms, stored => 'n % 3, asked');
CALL check_routing(:'with_realm', 'HASH (realm)', hashes(3), '(username) INCLUDE (realm)', stored => 'n, asked');
CALL check_routing(:'with_realm', 'LIST (realm)', :realms, '(username) WHERE realm > 0', 'realm > 0 AND username = asked', stored => 'n % 3, asked');

-- Expressions: the same one, one on either side alone, and two different ones
\set any_case '''lower(username) = lower(asked)'''
\set mixed '''CASE n % 2 WHEN 0 THEN upper(asked) ELSE asked END'''
CALL check_routing(:'bytewise', 'HASH (lower(username))', hashes(5), '(lower(username))', :any_case, stored => :mixed);
CALL check_routing(:'bytewise', 'HASH (username)', hashes(5), '(lower(username))', :any_case, stored => :mixed);
CALL check_routing(:'bytewise', 'RANGE (username)', :ranges, '(lower(username))', :any_case, stored => :mixed);
CALL check_routing(:'bytewise', 'HASH (lower(username))', hashes(5), stored => :mixed);
CALL check_routing(:'bytewise', 'HASH (upper(username))', hashes(5), '(lower(username))', :any_case, stored => :mixed);
CALL check_routing(:'bytewise', 'LIST (left(username, 1))', ARRAY[$$FOR VALUES IN ('u')$$, $$FOR VALUES IN ('U')$$, 'DEFAULT'],
                   '(lower(username))', :any_case, stored => :mixed);
CALL check_routing('username text COLLATE "C", email text COLLATE "C"', 'HASH (lower(email))', hashes(5), '(lower(username))', :any_case,
                   stored => $$asked, asked || '@'$$);

-- The partition key's expression fails for names that can then not be stored.
CALL check_routing(:'bytewise', $$HASH ((1 / (ascii(username) - ascii('U'))))$$, hashes(2));

-- Other types, and a key whose index stores another type than its column has
CALL check_routing('username varchar(12)', 'HASH (username)', hashes(5));
CALL check_routing('username varchar(12) COLLATE "C"', 'RANGE (username)', :ranges);
CALL check_routing('username char(12)', 'HASH (username)', hashes(5), matches => 'username = asked::bpchar',
                   names => $$SELECT asked || ' ' FROM probes$$);
CALL check_routing('username name', 'HASH (username)', hashes(5));
CREATE DOMAIN handle AS varchar(12) CHECK (VALUE <> 'free1');
CALL check_routing('username handle', 'HASH (username)', hashes(5));
CALL check_routing('realm bigint, username text', 'HASH (realm)', hashes(5), '(realm, username)',
                   'realm = -1 AND username = asked', '(-1)::smallint, asked', '-(n % 2), asked');
CALL check_routing('realm numeric, username text', 'HASH (realm)', hashes(5), '(realm, username)', :in_realm_1, '1.00, asked', 'n % 2, asked');

-- citext, also where only the index or only the partition key ignores case
CREATE EXTENSION citext SCHEMA regress;
\set as_citext '''username = asked::citext'''
CALL check_routing('username citext', 'HASH (username)', hashes(5), matches => :as_citext, stored => :mixed);
CALL check_routing('username citext COLLATE "C"', 'RANGE (username)', :ranges, matches => :as_citext, stored => :mixed);
CALL check_routing('username citext', 'LIST (username)', :lists, matches => :as_citext, stored => :mixed);
CALL check_routing('username citext', 'HASH (username text_ops)', hashes(5), matches => :as_citext, stored => :mixed);
CALL check_routing('username citext COLLATE "C"', 'RANGE (username text_ops)', :ranges, matches => :as_citext, stored => :mixed);
CALL check_routing('username citext', 'HASH (username)', hashes(5), '(username text_ops)', 'username::text = asked', stored => :mixed);

-- Another operator class or direction in the index
CALL check_routing(:'bytewise', 'RANGE (username)', :ranges, '(username text_pattern_ops DESC)');
CALL check_routing('username text', 'RANGE (username text_pattern_ops)', :ranges);

-- Collations that differ between the partition key and the index
SET client_min_messages = warning;
CREATE COLLATION by_number (provider = icu, locale = 'und-u-kn');
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
RESET client_min_messages;
\set as_any_case '''username = asked COLLATE any_case'''
CALL check_routing(:'bytewise', 'RANGE (username COLLATE by_number)', :ranges, stored => :mixed);
CALL check_routing('username text COLLATE by_number', 'RANGE (username COLLATE "C")', :ranges, stored => :mixed);
CALL check_routing('username text COLLATE any_case', 'HASH (username)', hashes(5), stored => :mixed);
CALL check_routing('username text COLLATE any_case', 'RANGE (username)', :ranges, stored => :mixed);
CALL check_routing(:'bytewise', 'HASH (username)', hashes(5), '(username COLLATE any_case)', :as_any_case, stored => :mixed);
CALL check_routing(:'bytewise', 'LIST (username)', :lists, '(username COLLATE any_case)', :as_any_case, stored => :mixed);
CALL check_routing(:'bytewise', 'HASH (username COLLATE any_case)', hashes(5), stored => :mixed);

-- Some versions hash such a key with its padding.
CALL check_routing('username char(12) COLLATE any_case', 'HASH (username)', hashes(5), matches => 'username::text = asked', stored => :mixed);
CREATE ROLE regress_reader;
GRANT SELECT ON users TO regress_reader;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY all_rows ON users USING (true);
SET ROLE regress_reader;
SELECT count(*) FILTER (WHERE username_maybe_taken('users_key', 'user' || n)) AS under_row_security FROM generate_series(1, 50) n;
RESET ROLE;

-- NULL in a key of several columns means IS NULL.  Its rows are in the list that names it, in the default, or hashed.
\set in_no_realm '''realm IS NULL AND username = asked'', ''NULL::int, asked'', ''nullif(n % 2, 0), asked'''
CALL check_routing(:'with_realm', 'LIST (realm)', :realms, '(realm, username)', :in_no_realm);
CALL check_routing(:'with_realm', 'LIST (realm)', ARRAY['FOR VALUES IN (0, 1)', 'DEFAULT'], '(realm, username)', :in_no_realm);
CALL check_routing(:'with_realm', 'RANGE (realm, username)', :pairs || 'DEFAULT'::text, '(realm, username)', :in_no_realm);
CALL check_routing(:'with_realm', 'HASH (realm)', hashes(5), '(realm, username)', :in_no_realm);
CALL check_routing(:'with_realm', 'HASH (realm, username)', hashes(5), '(realm, username)', :in_no_realm);

-- The index takes NULL for 0, and the partition key does not.
CALL check_routing(:'with_realm', 'LIST (realm)', :realms, '(coalesce(realm, 0), username)',
                   'coalesce(realm, 0) = 0 AND username = asked', '0, asked', 'nullif(n % 3, 2), asked');

-- A NULL name alone gives NULL, even if a partition holds one.
CALL check_routing(:'bytewise', 'LIST (username)', :lists, stored => $$nullif(asked, 'user7')$$);
SELECT username_maybe_taken('users', NULL::text), username_maybe_taken_each('users', ARRAY['user1', NULL, 'user7']);

-- A key with no partition is free: below, between and above ranges, in no list, and with no remainder.
CALL check_routing(:'bytewise', 'RANGE (username)',
                   ARRAY[$$FOR VALUES FROM ('f') TO ('g')$$, $$FOR VALUES FROM ('n') TO ('o')$$, $$FOR VALUES FROM ('u') TO ('v')$$]);
SELECT username_maybe_taken_each('users', ARRAY['', 'a', 'g', 'new1', 'o', 'user1', 'v', 'z']);
CALL check_routing(:'with_realm', 'LIST (realm)', ARRAY['FOR VALUES IN (0)', 'FOR VALUES IN (1)', 'FOR VALUES IN (2) PARTITION BY HASH (username)'],
                   '(realm, username)', :in_realm_1, '1, asked', 'n % 2, asked');
SELECT username_maybe_taken_each('users', ARRAY[0, 1, 2, 3, NULL], 'user1');
CALL check_routing(:'bytewise', 'HASH (username)', hashes(8));
DROP TABLE users_3;
CALL check_settled();

-- A partition as the target, also one that is partitioned, answers for its own rows.
CALL check_routing(:'bytewise', 'LIST (username)', ARRAY['DEFAULT PARTITION BY HASH (username)'] || (:lists)[2:], below => hashes(3));
CALL check_now('users_1_username_idx');
CALL check_now('users_2_username_idx');

\i sql/support/end.sql
DROP ROLE regress_reader;
