\echo Use "ALTER EXTENSION username_bloom UPDATE TO '1.1.0'" to load this file. \quit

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

GRANT SELECT ON username_bloom.server_filters TO pg_monitor;
REVOKE EXECUTE ON FUNCTION username_bloom.server_filter_status FROM PUBLIC;
GRANT EXECUTE ON FUNCTION username_bloom.server_filter_status TO pg_monitor;

CREATE FUNCTION username_bloom.gate(VARIADIC "any") RETURNS void
AS 'MODULE_PATHNAME', 'username_bloom_gate' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION username_bloom.gate IS
'internal: keeps keys that a filter lacks from an index scan; only a plan can call it';
GRANT EXECUTE ON FUNCTION username_bloom.gate TO PUBLIC;
