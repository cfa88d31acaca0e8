-- What cannot be answered exactly is refused at attach, with the reason.
\i sql/support/begin.sql

CREATE TABLE users (username text, tags text[], words tsvector);
INSERT INTO users (username, words) VALUES ('user1', 'user1'), ('user1', 'user2');

-- Relations that are not plain tables
CREATE VIEW a_view AS TABLE users;
CALL refused($$SELECT username_bloom.attach('a_view')$$);
CREATE SEQUENCE a_sequence;
CALL refused($$SELECT username_bloom.attach('a_sequence')$$);
CREATE MATERIALIZED VIEW a_snapshot AS SELECT DISTINCT username FROM users;
CREATE UNIQUE INDEX a_snapshot_key ON a_snapshot (username);
CALL refused($$SELECT username_bloom.attach('a_snapshot_key')$$);
CREATE TEMP TABLE temporary_users (username text UNIQUE);
CALL refused($$SELECT username_bloom.attach('temporary_users')$$);
CALL refused($$SELECT username_bloom.attach('pg_authid_rolname_index')$$);
CREATE ACCESS METHOD regress_other TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE not_heap (username text UNIQUE) USING regress_other;
CALL refused($$SELECT username_bloom.attach('not_heap')$$);
CREATE TABLE parent (username text UNIQUE);
CREATE TABLE child () INHERITS (parent);
CALL refused($$SELECT username_bloom.attach('parent')$$);

-- Indexes
CREATE INDEX by_hash ON users USING hash (username);
CALL refused($$SELECT username_bloom.attach('by_hash')$$);
\set VERBOSITY sqlstate
CREATE UNIQUE INDEX CONCURRENTLY invalid ON users (username);
\set VERBOSITY default
CALL refused($$SELECT username_bloom.attach('invalid')$$);
CREATE FUNCTION name_of(users) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$BEGIN RETURN $1.username; END$$;
CREATE INDEX by_whole_row ON users (name_of(users));
CALL refused($$SELECT username_bloom.attach('by_whole_row')$$);
CREATE INDEX by_constant ON users ((1));
CALL refused($$SELECT username_bloom.attach('by_constant')$$);
CREATE INDEX by_array ON users (tags);
CALL refused($$SELECT username_bloom.attach('by_array')$$);
CREATE INDEX by_range ON users (int4range(0, length(username)));
CALL refused($$SELECT username_bloom.attach('by_range')$$);
CREATE INDEX by_words ON users (words);
CALL refused($$SELECT username_bloom.attach('by_words')$$);

-- An equality of the user's own, for which text's hash function would be wrong
CREATE FUNCTION compare_folded(text, text) RETURNS int LANGUAGE sql IMMUTABLE RETURN bttextcmp(lower($1), lower($2));
CREATE FUNCTION equal_folded(text, text) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN lower($1) = lower($2);
CREATE OPERATOR === (FUNCTION = equal_folded, LEFTARG = text, RIGHTARG = text);
CREATE OPERATOR CLASS folded_ops FOR TYPE text USING btree AS OPERATOR 3 ===, FUNCTION 1 compare_folded;
CREATE INDEX by_own_equality ON users (username folded_ops);
CALL refused($$SELECT username_bloom.attach('by_own_equality')$$);

SELECT count(*) AS filters FROM username_bloom.filters;

-- Lookups need no filter, and are exact where the hint promises it.
CALL check_now('by_own_equality', 'username === asked');
CALL check_now('by_words', 'words = asked::tsvector');
CALL check_now('invalid');
INSERT INTO not_heap VALUES ('new1');
CALL check_now('not_heap');
DROP TABLE not_heap;
DROP ACCESS METHOD regress_other;
INSERT INTO temporary_users VALUES ('new1');
CALL check_now('temporary_users');
INSERT INTO child VALUES ('new1');
CALL check_now('parent');

\i sql/support/end.sql
