\echo Use "CREATE EXTENSION username_bloom" to load this file. \quit

-- Rails's schema.rb creates the schema username_bloom before the extension.  An
-- empty one is dropped, so that no grant or default privilege on it applies to
-- the extension's own.  It must be a superuser's: we drop nobody else's.

DO $$
DECLARE
    existing record;
    contents text;
BEGIN
    SELECT n.oid, r.rolsuper INTO existing
    FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_roles r ON r.oid = n.nspowner
    WHERE n.nspname = 'username_bloom';
    IF NOT FOUND THEN
        RETURN;
    END IF;

    IF NOT existing.rolsuper THEN
        RAISE duplicate_schema USING
            MESSAGE = 'schema "username_bloom" already exists, and its owner is not a superuser',
            DETAIL = 'Its owner could put objects in it that pass for the extension''s.',
            HINT = 'Drop or rename the schema. The extension creates its own.';
    END IF;
    IF EXISTS (SELECT FROM pg_catalog.pg_extension
               WHERE extname = 'username_bloom' AND extnamespace = existing.oid) THEN
        RAISE duplicate_schema USING
            MESSAGE = 'the extension cannot be installed in schema "username_bloom"',
            HINT = 'Name another schema for the lookups, as in CREATE EXTENSION username_bloom SCHEMA public.';
    END IF;

    DROP SCHEMA username_bloom RESTRICT;
EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS contents = PG_EXCEPTION_DETAIL;
    RAISE duplicate_schema USING
        MESSAGE = 'schema "username_bloom" already exists, and is not empty',
        DETAIL = contents,
        HINT = 'Drop or rename the schema. The extension creates its own.';
END $$;

-- Lookups, in the schema that the extension is installed in.
-- They are STABLE so that they answer under the calling statement's snapshot.

CREATE FUNCTION username_maybe_taken(name text) RETURNS boolean
AS 'MODULE_PATHNAME', 'username_maybe_taken'
LANGUAGE C STABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION username_maybe_taken(text) IS
'whether the default filter''s table holds this name';

CREATE FUNCTION username_maybe_taken(target regclass, VARIADIC key "any")
RETURNS boolean
AS 'MODULE_PATHNAME', 'username_maybe_taken_in'
LANGUAGE C STABLE PARALLEL SAFE COST 10;
COMMENT ON FUNCTION username_maybe_taken(regclass, "any") IS
'whether the index holds the key made from these column values';

CREATE FUNCTION username_maybe_taken_each(names text[]) RETURNS boolean[]
AS 'MODULE_PATHNAME', 'username_maybe_taken_each'
LANGUAGE C STABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION username_maybe_taken_each(text[]) IS
'username_maybe_taken for each name of an array';

CREATE FUNCTION username_maybe_taken_each(target regclass, VARIADIC key "any")
RETURNS boolean[]
AS 'MODULE_PATHNAME', 'username_maybe_taken_each_in'
LANGUAGE C STABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION username_maybe_taken_each(regclass, "any") IS
'username_maybe_taken for each element of the one argument that is an array';

CREATE FUNCTION username_suggest(
    name text,
    count integer DEFAULT 5,
    target regclass DEFAULT NULL,
    other_keys text[] DEFAULT NULL,
    separators text DEFAULT '_')
RETURNS SETOF text
AS 'MODULE_PATHNAME', 'username_suggest'
LANGUAGE C STABLE PARALLEL SAFE COST 100 ROWS 5;
COMMENT ON FUNCTION username_suggest(text, integer, regclass, text[], text) IS
'free variations of a name, shortest first';

CREATE FUNCTION username_taken_in(name text, targets regclass[])
RETURNS regclass
AS 'MODULE_PATHNAME', 'username_taken_in'
LANGUAGE C STABLE PARALLEL SAFE COST 30;
COMMENT ON FUNCTION username_taken_in(text, regclass[]) IS
'the first of the targets that holds this name, or NULL';

CREATE FUNCTION username_suggest_in(
    name text,
    targets regclass[],
    count integer DEFAULT 5,
    pattern text DEFAULT NULL,
    max_length integer DEFAULT NULL,
    separators text DEFAULT '_')
RETURNS SETOF text
AS 'MODULE_PATHNAME', 'username_suggest_in'
LANGUAGE C STABLE PARALLEL SAFE COST 300 ROWS 5;
COMMENT ON FUNCTION username_suggest_in(text, regclass[], integer, text, integer, text) IS
'variations of a name that are free in all of the targets';

-- Everything else has a schema of its own.

CREATE SCHEMA username_bloom;
COMMENT ON SCHEMA username_bloom IS 'management of username_bloom filters';

CREATE FUNCTION username_bloom.might_contain(name text) RETURNS boolean
AS 'MODULE_PATHNAME', 'username_bloom_might_contain'
LANGUAGE C STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION username_bloom.might_contain(text) IS
'the default filter alone: false is certain';

CREATE FUNCTION username_bloom.might_contain(target regclass, VARIADIC key "any")
RETURNS boolean
AS 'MODULE_PATHNAME', 'username_bloom_might_contain_in'
LANGUAGE C PARALLEL SAFE COST 10;
COMMENT ON FUNCTION username_bloom.might_contain(regclass, "any") IS
'the index''s filter alone: false is certain';

CREATE FUNCTION username_bloom.attach(
    target regclass,
    false_positive_rate float8 DEFAULT 0.01,
    capacity bigint DEFAULT NULL,
    make_default boolean DEFAULT false)
RETURNS regclass
AS 'MODULE_PATHNAME', 'username_bloom_attach' LANGUAGE C;
COMMENT ON FUNCTION username_bloom.attach IS
'keep a filter for an index, or change its options and repair its trigger';

CREATE FUNCTION username_bloom.detach(target regclass) RETURNS void
AS 'MODULE_PATHNAME', 'username_bloom_detach' LANGUAGE C STRICT;
COMMENT ON FUNCTION username_bloom.detach IS
'remove a filter and its trigger';

CREATE FUNCTION username_bloom.rebuild(target regclass) RETURNS void
AS 'MODULE_PATHNAME', 'username_bloom_rebuild' LANGUAGE C STRICT;
COMMENT ON FUNCTION username_bloom.rebuild IS
'ask for a new build; the old filter serves meanwhile';

CREATE FUNCTION username_bloom.wait_ready(
    target regclass, timeout interval DEFAULT '1 min')
RETURNS boolean
AS 'MODULE_PATHNAME', 'username_bloom_wait_ready' LANGUAGE C STRICT;
COMMENT ON FUNCTION username_bloom.wait_ready IS
'wait until a filter is ready and no build is pending; false at the timeout, or if the build waits for this transaction';

CREATE FUNCTION username_bloom.verify(target regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'username_bloom_verify' LANGUAGE C STABLE STRICT;
COMMENT ON FUNCTION username_bloom.verify IS
'count the rows whose key the filter wrongly lacks';

CREATE FUNCTION username_bloom.estimate(
    names bigint, false_positive_rate float8 DEFAULT 0.01,
    OUT size_bytes bigint, OUT bits_per_name float8,
    OUT hashes integer, OUT expected_rate float8)
AS 'MODULE_PATHNAME', 'username_bloom_estimate'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION username_bloom.estimate(bigint, float8) IS
'the size of a filter for this many keys, of any type';

CREATE FUNCTION username_bloom.estimate(
    names bigint, false_positive_rate float8, partitions integer,
    OUT size_bytes bigint, OUT bits_per_name float8,
    OUT hashes integer, OUT expected_rate float8)
AS 'MODULE_PATHNAME', 'username_bloom_estimate'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION username_bloom.estimate(bigint, float8, integer) IS
'the size of a filter that also locates names among this many partitions';

-- Local copies.

CREATE FUNCTION username_bloom.export(target regclass) RETURNS SETOF bytea
AS 'MODULE_PATHNAME', 'username_bloom_export' LANGUAGE C STRICT;
COMMENT ON FUNCTION username_bloom.export IS
'a copy of a filter, in chunks';

CREATE FUNCTION username_bloom.changes(
    target regclass, since bytea,
    OUT reload boolean, OUT next bytea, OUT hashes bytea)
AS 'MODULE_PATHNAME', 'username_bloom_changes' LANGUAGE C STRICT;
COMMENT ON FUNCTION username_bloom.changes IS
'the hashes added to a filter since a cursor, or word to export it again';

-- The trigger that attach installs.

CREATE FUNCTION username_bloom.feed(oid, tid) RETURNS boolean
AS 'MODULE_PATHNAME', 'username_bloom_feed' LANGUAGE C STRICT;
COMMENT ON FUNCTION username_bloom.feed IS
'internal: adds a row just written to its table''s filters, from the trigger''s WHEN clause';

CREATE FUNCTION username_bloom.registration() RETURNS trigger
AS 'MODULE_PATHNAME', 'username_bloom_registration' LANGUAGE C;
COMMENT ON FUNCTION username_bloom.registration IS
'internal: does nothing; its trigger''s arguments are a filter''s options';

-- What username_bloom.gate_queries puts in a plan.

CREATE FUNCTION username_bloom.gate(VARIADIC "any") RETURNS void
AS 'MODULE_PATHNAME', 'username_bloom_gate' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION username_bloom.gate IS
'internal: keeps keys that a filter lacks from an index scan; only a plan can call it';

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

-- Monitoring.

CREATE FUNCTION username_bloom.filter_status(
    OUT index_name regclass, OUT table_name regclass, OUT is_default boolean,
    OUT state text, OUT reason text,
    OUT names bigint, OUT capacity bigint, OUT size_bytes bigint,
    OUT hashes integer, OUT fill float8,
    OUT target_rate float8, OUT estimated_rate float8,
    OUT lookups bigint, OUT definitely_free bigint, OUT false_positives bigint,
    OUT builds bigint, OUT build_progress float8,
    OUT last_build_at timestamptz, OUT last_build_duration interval)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'username_bloom_filter_status' LANGUAGE C ROWS 4;
COMMENT ON FUNCTION username_bloom.filter_status IS
'internal: the rows of the filters view';

CREATE VIEW username_bloom.filters AS
SELECT *, username_bloom.is_unique(index_name) FROM username_bloom.filter_status();
COMMENT ON VIEW username_bloom.filters IS
'one row for each filter of this database whose table the role may read';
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

CREATE FUNCTION username_bloom.pool_status(
    OUT max_bytes bigint, OUT used_bytes bigint, OUT free_bytes bigint,
    OUT largest_free_bytes bigint, OUT max_filters integer, OUT filters integer)
AS 'MODULE_PATHNAME', 'username_bloom_pool_status' LANGUAGE C;
COMMENT ON FUNCTION username_bloom.pool_status IS
'internal: the row of the pool view';

CREATE VIEW username_bloom.pool AS
SELECT * FROM username_bloom.pool_status();
COMMENT ON VIEW username_bloom.pool IS
'the shared memory and filter slots in use, over all databases';

CREATE FUNCTION username_bloom.server_filter_status(
    OUT database_name name, OUT schema_name name, OUT index_name name,
    OUT state text, OUT wanted_bytes bigint, OUT held_bytes bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'username_bloom_server_filter_status' LANGUAGE C ROWS 32;
COMMENT ON FUNCTION username_bloom.server_filter_status IS
'internal: the rows of the server_filters view';

CREATE VIEW username_bloom.server_filters AS
SELECT * FROM username_bloom.server_filter_status();
COMMENT ON VIEW username_bloom.server_filters IS
'one row for each filter of any database, with the memory that it wants and holds';

CREATE FUNCTION username_bloom.reset_counters(target regclass) RETURNS void
AS 'MODULE_PATHNAME', 'username_bloom_reset_counters' LANGUAGE C STRICT;
COMMENT ON FUNCTION username_bloom.reset_counters IS
'set a filter''s lookups, definitely_free and false_positives to zero';

-- Each function checks the caller's rights on the table.  The grants are
-- spelled out because default privileges may withhold them, and a writer
-- that cannot execute feed cannot insert.

GRANT USAGE ON SCHEMA username_bloom TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA username_bloom TO PUBLIC;
GRANT SELECT ON username_bloom.filters TO PUBLIC;
GRANT SELECT ON username_bloom.candidates TO PUBLIC;
GRANT SELECT ON username_bloom.pool TO pg_monitor;
REVOKE EXECUTE ON FUNCTION username_bloom.pool_status FROM PUBLIC;
GRANT EXECUTE ON FUNCTION username_bloom.pool_status TO pg_monitor;
GRANT SELECT ON username_bloom.server_filters TO pg_monitor;
REVOKE EXECUTE ON FUNCTION username_bloom.server_filter_status FROM PUBLIC;
GRANT EXECUTE ON FUNCTION username_bloom.server_filter_status TO pg_monitor;
