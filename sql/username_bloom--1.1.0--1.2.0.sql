\echo Use "ALTER EXTENSION username_bloom UPDATE TO '1.2.0'" to load this file. \quit

CREATE FUNCTION username_bloom.estimate(
    names bigint, false_positive_rate float8, partitions integer,
    OUT size_bytes bigint, OUT bits_per_name float8,
    OUT hashes integer, OUT expected_rate float8)
AS 'MODULE_PATHNAME', 'username_bloom_estimate'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION username_bloom.estimate(bigint, float8, integer) IS
'the size of a filter that also locates names among this many partitions';
GRANT EXECUTE ON FUNCTION username_bloom.estimate(bigint, float8, integer) TO PUBLIC;

COMMENT ON FUNCTION username_bloom.wait_ready IS
'wait until a filter is ready and no build is pending; false at the timeout, or if the build waits for this transaction';
COMMENT ON FUNCTION username_bloom.verify IS
'count the rows whose key the filter wrongly lacks';
COMMENT ON FUNCTION username_bloom.estimate(bigint, float8) IS
'the size of a filter for this many keys, of any type';
COMMENT ON COLUMN username_bloom.filters.names IS
'about how many keys the filter holds, of whatever type';
COMMENT ON COLUMN username_bloom.filters.lookups IS
'the keys that lookups and gated scans have asked about';
COMMENT ON COLUMN username_bloom.filters.definitely_free IS
'of those, the keys that the filter lacked, for which no page was read';

CREATE FUNCTION username_bloom.candidate_indexes(
    OUT index_name regclass, OUT table_name regclass,
    OUT searches bigint, OUT empty_share float8,
    OUT blocks_read bigint, OUT blocks_hit bigint,
    OUT size_bytes bigint, OUT attach_call text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'username_bloom_candidate_indexes' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION username_bloom.candidate_indexes IS
'internal: the rows of the candidates view';

-- The order is by the searches that found nothing, times the cost of an average
-- block of the index.  A block that is read costs about as much as 25 hits.
CREATE VIEW username_bloom.candidates AS
SELECT * FROM username_bloom.candidate_indexes()
ORDER BY searches * empty_share * (blocks_hit + 25 * blocks_read)
         / greatest(blocks_hit + blocks_read, 1) DESC, index_name;
COMMENT ON VIEW username_bloom.candidates IS
'indexes that could have a filter, have none, and whose searches often find nothing, best first';
COMMENT ON COLUMN username_bloom.candidates.empty_share IS
'at least this share of the searches found nothing; a filter helps those that were for an equal key';
COMMENT ON COLUMN username_bloom.candidates.size_bytes IS
'the shared memory that its filter would ask for';

GRANT EXECUTE ON FUNCTION username_bloom.candidate_indexes TO PUBLIC;
GRANT SELECT ON username_bloom.candidates TO PUBLIC;

-- A unique key across partitions.

CREATE FUNCTION username_bloom.add_unique(target regclass) RETURNS regclass
AS 'MODULE_PATHNAME', 'username_bloom_add_unique' LANGUAGE C STRICT;
COMMENT ON FUNCTION username_bloom.add_unique IS
'keep the key of a partitioned index unique across all partitions';

CREATE FUNCTION username_bloom.drop_unique(target regclass) RETURNS void
AS 'MODULE_PATHNAME', 'username_bloom_drop_unique' LANGUAGE C STRICT;
COMMENT ON FUNCTION username_bloom.drop_unique IS
'undo add_unique, and keep the filter';

CREATE FUNCTION username_bloom.is_unique(index regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'username_bloom_is_unique' LANGUAGE C STABLE STRICT;
COMMENT ON FUNCTION username_bloom.is_unique IS
'whether every write is now checked for a duplicate of the index''s key';

CREATE FUNCTION username_bloom.check_unique(regclass, oid, tid) RETURNS boolean
AS 'MODULE_PATHNAME', 'username_bloom_check_unique' LANGUAGE C STRICT;
COMMENT ON FUNCTION username_bloom.check_unique IS
'internal: refuses a row just written if its key is taken, from the trigger''s WHEN clause';

CREATE FUNCTION username_bloom.unique_key() RETURNS trigger
AS 'MODULE_PATHNAME', 'username_bloom_registration' LANGUAGE C;
COMMENT ON FUNCTION username_bloom.unique_key IS
'internal: does nothing; its trigger''s WHEN clause keeps a key unique';

CREATE FUNCTION username_bloom.guard_unique() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'username_bloom_guard_unique' LANGUAGE C;
COMMENT ON FUNCTION username_bloom.guard_unique IS
'internal: keeps unique keys in force through DDL';

CREATE EVENT TRIGGER username_bloom_before_ddl ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'CREATE TABLE', 'CREATE TRIGGER',
             'DROP EXTENSION', 'DROP INDEX', 'DROP TRIGGER')
EXECUTE FUNCTION username_bloom.guard_unique();
ALTER EVENT TRIGGER username_bloom_before_ddl ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER username_bloom_before_ddl IS
'internal: locks out the writers of a unique key before DDL that could bring in a duplicate';

CREATE EVENT TRIGGER username_bloom_after_ddl ON ddl_command_end
WHEN TAG IN ('ALTER INDEX', 'ALTER TABLE', 'CREATE FUNCTION', 'CREATE TABLE', 'CREATE TRIGGER')
EXECUTE FUNCTION username_bloom.guard_unique();
ALTER EVENT TRIGGER username_bloom_after_ddl ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER username_bloom_after_ddl IS
'internal: checks the rows that DDL has brought under a unique key';

GRANT EXECUTE ON FUNCTION username_bloom.add_unique, username_bloom.drop_unique,
    username_bloom.is_unique, username_bloom.check_unique, username_bloom.unique_key,
    username_bloom.guard_unique TO PUBLIC;

CREATE OR REPLACE VIEW username_bloom.filters AS
SELECT *, username_bloom.is_unique(index_name) FROM username_bloom.filter_status();
