-- On every kind of index that applications have, the filter is in use and exact.
\i sql/support/begin.sql

CREATE EXTENSION citext;

-- String types
CALL check_index('username text', '(username)');
CALL check_index('username varchar(30)', '(username)');
CALL check_index('username name', '(username)');
CALL check_index('username citext', '(username)', 'username = asked::citext');
CALL check_index('username char(12)', '(username)', 'username = asked::bpchar',
                 names => $$TABLE probes UNION ALL SELECT asked || '  ' FROM probes$$);
CALL check_index('username bpchar', '(username)', 'username = asked::bpchar', stored => $$asked || ' '$$);
CREATE DOMAIN handle AS varchar(20) NOT NULL CHECK (VALUE ~ '^[a-z]+[0-9]+$');
CREATE DOMAIN any_case AS citext;
CREATE DOMAIN nested AS any_case;
CALL check_index('username handle', '(username)');
CALL check_index('username nested', '(username)', 'username = asked::citext');

-- Expressions.  The caller passes raw values.
CALL check_index('username varchar(30)', '(lower(username))', 'lower(username) = lower(asked)',
                 stored => 'initcap(asked)');
CALL check_index('username handle', '(upper(username))', 'upper(username) = upper(asked)');
CALL check_index('username citext', '((username::text))', 'username::text = asked');
CALL check_index('username char(12)', '(lower(username))', 'lower(username) = lower(asked::bpchar)',
                 names => $$TABLE probes UNION ALL SELECT asked || '  ' FROM probes$$);
CALL check_index('username text', '(md5(username))');
CALL check_index('username text', '((md5(username)::uuid))');
CREATE FUNCTION canonical(text) RETURNS text LANGUAGE sql IMMUTABLE RETURN replace(lower($1), '-', '');
CALL check_index('username text', '(canonical(username))', 'canonical(username) = canonical(asked)',
                 stored => $$'-' || asked$$);
CREATE FUNCTION backwards(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS
$$BEGIN RETURN reverse(lower($1)); END$$;
CALL check_index('username text', '(backwards(username))', 'lower(username) = lower(asked)');
CALL check_index('profile jsonb', $$((profile ->> 'name'))$$, $$profile ->> 'name' = asked ->> 'name'$$,
                 stored => $$jsonb_build_object('name', asked, 'age', 7)$$,
                 names => $$SELECT jsonb_build_object('name', asked) FROM probes$$);

-- lower() outside ASCII is whatever the column's collation makes of it.
CREATE TABLE accented (asked) AS
SELECT letter || n FROM unnest(ARRAY['i', 'I', U&'\0130', U&'\0131', U&'\00DF', U&'\1E9E', 'ss', U&'\03A3',
                                     U&'\03C3', U&'\03C2', U&'\212A', 'k', U&'\00C9', U&'\00E9']) letter,
                        generate_series(1, 14) n;
CALL check_index('username text', '(lower(username))', 'lower(username) = lower(asked)', is_unique => false);
INSERT INTO users SELECT asked FROM (SELECT asked, row_number() OVER () AS n FROM accented) q WHERE n % 15 = 1;
SELECT taken >= 13 AS exact
FROM compare('users', 'lower(username) = lower(asked)', 'asked', 'TABLE accented');

-- Partial indexes.  The names that end in 0 are deleted.
CALL check_index('username text, deleted_at timestamptz', '(username) WHERE deleted_at IS NULL',
                 'username = asked AND deleted_at IS NULL',
                 stored => $$asked, CASE WHEN asked LIKE '%0' THEN now() END$$);
CALL check_index('username text, deleted boolean', '(lower(username)) WHERE deleted = false',
                 'lower(username) = lower(asked) AND deleted = false',
                 stored => $$asked, nullif(asked LIKE '%0', true)$$);
CALL check_index('username text', $$(username) WHERE username NOT LIKE '%0'$$,
                 $$username = asked AND username NOT LIKE '%0'$$);

-- A key that can only be computed for the rows in the index breaks no other write.
CALL check_index('code text, is_number boolean', '((code::int)) WHERE is_number',
                 'CASE WHEN is_number THEN code::int = asked::int END',
                 stored => $$CASE WHEN asked LIKE 'user%' THEN substr(asked, 5) ELSE asked END, asked LIKE 'user%'$$,
                 names => $$SELECT numbered('', 400)$$);

-- Indexes that are not unique, with duplicates that the B-tree packs together
CALL check_index('username text', '(lower(username))', 'lower(username) = lower(asked)', is_unique => false);
CALL check_index('username text, copy int', '(username)',
                 stored => 'asked, generate_series(1, 40)', is_unique => false);
DELETE FROM users WHERE copy < 40 OR username = 'user1';
CALL check_settled();

-- Options of the index
CALL check_index('username text', '(username text_pattern_ops)');
CALL check_index('username varchar(30)', '(username varchar_pattern_ops)');
CALL check_index('username char(12)', '(username bpchar_pattern_ops)', 'username = asked::bpchar');
CALL check_index('username citext', '(username citext_pattern_ops)', 'username = asked::citext');
CALL check_index('username citext', '(username text_ops)', 'username::text = asked');
CALL check_index('username varchar(30)', '(username bpchar_ops)', 'username::bpchar = asked::bpchar',
                 stored => $$asked || ' '$$);
CALL check_index('username text', '(username COLLATE "C" DESC NULLS LAST)');
CALL check_index('username text, id serial', '(username) INCLUDE (id)');
CALL check_index('username text', '(username) NULLS NOT DISTINCT');

-- Long keys: compressed in the index, and stored out of line in the table
CALL check_index('username citext', '(username)', 'username = asked::citext', stored => 'repeat(asked, 500)',
                 names => 'SELECT repeat(asked, 500) FROM probes');
CALL check_index('username text', '(username)', stored => 'repeat(asked, 2000)',
                 names => 'SELECT repeat(asked, 2000) FROM probes');
ALTER TABLE users ALTER username SET STORAGE EXTERNAL;
INSERT INTO users VALUES (repeat('NEW1', 600));
CALL check_settled(names => $$TABLE probes UNION ALL TABLE users$$);

-- A deferred constraint, while it is broken and afterwards
CALL fresh_users('CREATE TABLE users (id serial, username text UNIQUE DEFERRABLE INITIALLY DEFERRED)');
BEGIN;
INSERT INTO users (username) VALUES ('user1'), ('new1'), ('new1');
CALL check_now();
DELETE FROM users WHERE id IN (1, 52);
COMMIT;
CALL check_settled();

-- An unlogged table, with a dropped column and a column that old rows do not store
CALL fresh_users('CREATE UNLOGGED TABLE users (gone int, username text);
                  CREATE UNIQUE INDEX ON users (username)');
ALTER TABLE users DROP gone, ADD active boolean DEFAULT true;
CREATE UNIQUE INDEX users_active ON users (lower(username)) WHERE active;
CALL attach_and_check('users_active', 'lower(username) = lower(asked) AND active');
UPDATE users SET username = 'new1' WHERE username = 'user1';
CALL check_settled('users_username_idx');
CALL check_settled('users_active', 'lower(username) = lower(asked) AND active');

-- Names that need quoting, and names of the greatest length
CREATE TABLE "Odd ""table"", it's" ("User\name, =x" text CONSTRAINT "Odd ""key"", it's" UNIQUE);
CALL attach_and_check($$"Odd ""key"", it's"$$, '"User\name, =x" = asked');
INSERT INTO "Odd ""table"", it's" VALUES ('new1');
CALL check_settled($$"Odd ""table"", it's"$$, '"User\name, =x" = asked');
SELECT repeat('x', 62) || 'a' AS index_a, repeat('x', 62) || 'b' AS index_b \gset
CREATE TABLE long_names (a text CONSTRAINT :index_a UNIQUE, b text CONSTRAINT :index_b UNIQUE);
CALL attach_and_check(:'index_a', 'a = asked');
CALL attach_and_check(:'index_b', 'b = asked');
INSERT INTO long_names VALUES ('new1', 'new2'), ('new3', NULL);
CALL check_settled(:'index_a', 'a = asked');
CALL check_settled(:'index_b', 'b = asked');

\i sql/support/end.sql
