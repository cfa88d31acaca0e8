-- The C functions of src/support.c, and what is built directly on them.

-- Declared like username_maybe_taken
CREATE FUNCTION bench.empty(name text) RETURNS boolean
AS :'support', 'bench_empty' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 10;

CREATE FUNCTION bench.name(number bigint, taken boolean) RETURNS text
AS :'support', 'bench_name' LANGUAGE C IMMUTABLE STRICT;

CREATE FUNCTION bench.pages_touched() RETURNS bigint
AS :'support', 'bench_pages_touched' LANGUAGE C;

CREATE FUNCTION bench.drop_buffers(regclass) RETURNS void
AS :'support', 'bench_drop_buffers' LANGUAGE C STRICT;

CREATE FUNCTION bench.drop_file_cache(path text) RETURNS bigint
AS :'support', 'bench_drop_file_cache' LANGUAGE C STRICT;

-- A line of a results file
CREATE TYPE bench.sample AS (race text, contender text, round int, value float8);

CREATE FUNCTION bench.seconds_since(start timestamptz) RETURNS float8
RETURN date_part('epoch', clock_timestamp() - start);

CREATE FUNCTION bench.index_of(tab regclass) RETURNS regclass STABLE
RETURN (tab::text || '_key')::regclass;

-- Takes an index out of shared buffers and out of the kernel's cache.
CREATE PROCEDURE bench.evict(index regclass) LANGUAGE plpgsql AS $$
DECLARE
    segment_bytes bigint := pg_size_bytes(current_setting('segment_size'));
    stayed bigint;
BEGIN
    PERFORM bench.drop_buffers(index);
    SELECT sum(bench.drop_file_cache(
               concat_ws('.', pg_relation_filepath(index), nullif(segment, 0))))
    INTO stayed
    FROM generate_series(0, (pg_relation_size(index) - 1) / segment_bytes) segment;
    IF stayed > 0 THEN
        RAISE '% pages of % could not be evicted', stayed, index
        USING HINT = 'Use --keep with a folder on a disk, not in a tmpfs.';
    END IF;
END $$;
