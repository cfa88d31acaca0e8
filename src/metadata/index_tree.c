/*
 * index_tree.c
 *		The tables and physical indexes behind an index, partitioned or not.
 *
 * Entries get into an index without the trigger running only when the index is
 * built, and then it has a new OID or a new file.  A filter remembers a
 * fingerprint of those, and a lookup compares it with what its own transaction
 * sees.  So REINDEX, every kind of table rewrite, and tools that swap files
 * need no hook, and a rollback needs no special handling.
 *
 * A partitioned index's fingerprint leaves its partitions out.  Each of those
 * is identified on its own: see filter/partition.c.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_inherits.h"
#include "commands/extension.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/catalog.h"
#include "metadata/citus.h"
#include "metadata/index_tree.h"

/* Mixes the bytes into the tree's fingerprint. */
static void
fingerprint(IndexTree *tree, const void *data, size_t length)
{
	tree->fingerprint =
		hash_bytes_extended(data, (int) length, tree->fingerprint);
}

/*
 * Mixes in a collation's version.  "get_version" is an SQL function that gets
 * it from the collation library, not from the catalog.
 */
static void
fingerprint_version(IndexTree *tree, PGFunction get_version, Oid object)
{
	LOCAL_FCINFO(fcinfo, 1);
	Datum version;

	InitFunctionCallInfoData(*fcinfo, NULL, 1, InvalidOid, NULL, NULL);
	fcinfo->args[0] = (NullableDatum){ObjectIdGetDatum(object), false};
	version = get_version(fcinfo);
	if (!fcinfo->isnull)
	{
		char *string = TextDatumGetCString(version);

		fingerprint(tree, string, strlen(string));
	}
}

/*
 * Mixes in the hash functions and collation versions, so that a filter saved at
 * shutdown is not used after the way its keys are hashed has changed.
 */
static void
fingerprint_layout(IndexTree *tree, const KeyLayout *layout)
{
	for (int i = 0; i < layout->column_count; i++)
	{
		const KeyColumnLayout *key_column = &layout->columns[i];

		fingerprint(tree, &key_column->hash_function, sizeof(Oid));
		if (!OidIsValid(key_column->collation))
			continue;
		fingerprint_version(tree, pg_database_collation_actual_version,
							MyDatabaseId);
		if (key_column->collation != DEFAULT_COLLATION_OID)
			fingerprint_version(tree, pg_collation_actual_version,
								key_column->collation);
	}
}

/* Describes a physical index of a locked table.  The result is palloc'd. */
LeafIndex *
index_tree_load_leaf(Oid table, Oid index)
{
	FormData_pg_class class = relation_row(index);
	HeapTuple index_row =
		SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
	LeafIndex *leaf = palloc0(sizeof(LeafIndex));

	if (!HeapTupleIsValid(index_row) || !OidIsValid(class.oid))
		elog(ERROR, "cache lookup failed for index %u", index);
	leaf->table = table;
	leaf->index = index;
	leaf->file.spcOid = OidIsValid(class.reltablespace) ? class.reltablespace
														: MyDatabaseTableSpace;
	leaf->file.dbOid = MyDatabaseId;
	leaf->file.relNumber = class.relfilenode;
	leaf->tuples = class.reltuples;
	leaf->unlogged = class.relpersistence != RELPERSISTENCE_PERMANENT;
	if (((Form_pg_index) GETSTRUCT(index_row))->indcheckxmin)
		leaf->built_by = HeapTupleHeaderGetXmin(index_row->t_data);

	return leaf;
}

/*
 * Returns the index of a locked partition that is part of the partitioned index
 * "root", or InvalidOid.  Takes no lock on any index.
 *
 * REINDEX CONCURRENTLY may be replacing it with a newer one.  Going by OID, we
 * find the old index before that, or else the new one after it.
 */
Oid
index_tree_find_index(Oid partition, Oid root)
{
	ListCell *cell;

	foreach (cell, table_index_oids(partition))
	{
		if (lfirst_oid(cell) == root ||
			list_member_oid(get_partition_ancestors(lfirst_oid(cell)), root))
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

/* Why a filter could not cover the rows of a locked table, or NULL */
const char *
index_tree_check_table(Oid table)
{
	FormData_pg_class class = relation_row(table);

	if (citus_manages_table(table))
		return "Citus keeps the table's rows in shards";
	if (class.relkind == RELKIND_PARTITIONED_TABLE)
		return NULL;
	if (!class.relispartition &&
		OidIsValid(get_extension_oid("timescaledb", true)) &&
		has_superclass(table))
		return "TimescaleDB may keep the chunk's rows compressed in another table";
	if (find_inheritance_children(table, NoLock) != NIL)
		return "the table has inheritance children, which its index does not cover";
	if (class.relam != HEAP_TABLE_AM_OID)
		return "the table does not use the heap access method";
	return NULL;
}

/*
 * Adds a locked table and its index, which may be InvalidOid.  Returns that
 * index if it is a physical one, or else NULL.
 */
LeafIndex *
index_tree_add_table(IndexTree *tree, Oid table, Oid index)
{
	const char *reason = OidIsValid(index)
							 ? index_tree_check_table(table)
							 : "a partition is not covered by the index";

	if (reason != NULL)
		tree->incomplete_reason = reason;
	tree->relations = lappend_oid(tree->relations, table);
	if (!OidIsValid(index))
		return NULL;
	tree->tables = lappend_oid(tree->tables, table);
	tree->relations = lappend_oid(tree->relations, index);
	if (get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
		return NULL;
	tree->leaves = lappend(tree->leaves, index_tree_load_leaf(table, index));
	tree->relations =
		list_concat(tree->relations, find_inheritance_children(table, NoLock));
	return llast(tree->leaves);
}

/*
 * Returns the index's tree, palloc'd, without any partitions.  The caller has
 * locked the table.
 */
IndexTree *
index_tree_load_root(const IndexDef *def)
{
	IndexTree *tree = palloc0(sizeof(IndexTree));

	Assert(relation_is_locked(def->table, AccessShareLock));

	tree->partitioned =
		get_rel_relkind(def->table) == RELKIND_PARTITIONED_TABLE;
	index_tree_add_table(tree, def->table, def->index);
	if (!def->valid)
		tree->incomplete_reason = "the index is not valid";

	fingerprint_layout(tree, &def->layout);
	if (!tree->partitioned)
		fingerprint(tree, &((LeafIndex *) linitial(tree->leaves))->file,
					sizeof(RelFileLocator));
	return tree;
}
