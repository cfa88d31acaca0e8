/*
 * citus.c
 *		Recognizing the tables that Citus manages, and their shards.
 *
 * Citus moves the rows of a distributed, reference or managed local table into
 * shards.  What it leaves looks like an ordinary heap table with an index, but
 * only a planned query reaches the rows.  Citus invalidates the table's
 * relcache entry when it takes the table over or gives it up.
 *
 * We read Citus's catalogs and call none of its functions.  Without Citus, that
 * costs one syscache lookup.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/relcache.h"

#include "metadata/citus.h"

/* The OID of one of Citus's catalogs or their indexes, or InvalidOid */
static Oid
catalog_oid(const char *name)
{
	return get_relname_relid(name, PG_CATALOG_NAMESPACE);
}

/*
 * Finds the row of a Citus catalog whose "column" equals "value", and returns
 * the table that it describes.  Returns InvalidOid if there is no such row, or
 * no Citus.
 */
static Oid
find_table(const char *catalog_name, const char *index_name, const char *column,
		   RegProcedure equality, Datum value)
{
	Oid relid = catalog_oid(catalog_name);
	Oid table = InvalidOid;
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	Oid index;
	bool isnull;

	if (!OidIsValid(relid) ||
		(catalog = try_table_open(relid, AccessShareLock)) == NULL)
		return InvalidOid;

	index = catalog_oid(index_name);
	ScanKeyInit(&key, get_attnum(relid, column), BTEqualStrategyNumber,
				equality, value);
	scan = systable_beginscan(catalog, index, OidIsValid(index), NULL, 1, &key);
	row = systable_getnext(scan);
	if (HeapTupleIsValid(row))
		table = DatumGetObjectId(
			heap_getattr(row, get_attnum(relid, "logicalrelid"),
						 RelationGetDescr(catalog), &isnull));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return table;
}

/* True if Citus keeps the table's rows in shards.  Locks no user table. */
bool
citus_manages_table(Oid table)
{
	return OidIsValid(
		find_table("pg_dist_partition", "pg_dist_partition_logical_relid_index",
				   "logicalrelid", F_OIDEQ, ObjectIdGetDatum(table)));
}

/*
 * True if the table is a shard.  Locks no user table.
 *
 * A shard is in its table's schema.  Its name is the table's, an underscore and
 * the shard's ID; if that is too long, the end of the table's name is replaced
 * by a hash.
 */
bool
citus_is_shard(Oid table)
{
	char *name = get_rel_name(table);
	char *suffix = name != NULL ? strrchr(name, '_') : NULL;
	char *parent_name;
	Oid parent;

	if (suffix == NULL || suffix[1 + strspn(suffix + 1, "0123456789")] != '\0')
		return false;
	parent =
		find_table("pg_dist_shard", "pg_dist_shard_shardid_index", "shardid",
				   F_INT8EQ, Int64GetDatum(strtoi64(suffix + 1, NULL, 10)));
	parent_name = OidIsValid(parent) ? get_rel_name(parent) : NULL;
	if (parent_name == NULL ||
		get_rel_namespace(parent) != get_rel_namespace(table))
		return false;
	return strlen(parent_name) + strlen(suffix) >= NAMEDATALEN - 1 ||
		   strcmp(name, psprintf("%s%s", parent_name, suffix)) == 0;
}
