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
