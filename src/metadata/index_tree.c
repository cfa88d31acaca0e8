/*
 * index_tree.c
 *		The tables and physical indexes behind an index, partitioned or not.
 *
 * Entries get into an index without the trigger running only when the index is
 * built, and then it has a new OID or a new file.  A filter remembers a
 * fingerprint of those, and a lookup compares it with what its own transaction
 * sees.  So REINDEX, every kind of table rewrite, and tools that swap files
 * need no hook, and a rollback needs no special handling.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_inherits.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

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

/* A palloc'd copy of the relation's row in the given syscache */
static HeapTuple
catalog_row(int cache, Oid relation)
{
	HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(relation));

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", relation);
	return row;
}

/* Appends a physical index to the tree, and to its fingerprint. */
static void
add_leaf(IndexTree *tree, Oid table, Oid index)
{
	HeapTuple class_row = catalog_row(RELOID, index);
	Form_pg_class class = (Form_pg_class) GETSTRUCT(class_row);
	HeapTuple index_row = catalog_row(INDEXRELID, index);
	LeafIndex *leaf = palloc0(sizeof(LeafIndex));

	leaf->table = table;
	leaf->index = index;
	leaf->file.spcOid = OidIsValid(class->reltablespace) ? class->reltablespace
														 : MyDatabaseTableSpace;
	leaf->file.dbOid = MyDatabaseId;
	leaf->file.relNumber = class->relfilenode;
	leaf->tuples = class->reltuples;
	leaf->unlogged = class->relpersistence != RELPERSISTENCE_PERMANENT;
	if (((Form_pg_index) GETSTRUCT(index_row))->indcheckxmin)
		leaf->built_by = HeapTupleHeaderGetXmin(index_row->t_data);

	tree->leaves = lappend(tree->leaves, leaf);
	fingerprint(tree, &leaf->index, sizeof(Oid));
	fingerprint(tree, &leaf->file, sizeof(RelFileLocator));
}

/* Includes partitions being detached, since old snapshots still see them. */
static List *
children_of(Oid parent)
{
	return find_inheritance_children_extended(parent, false, NoLock, NULL,
											  NULL);
}

/*
 * Adds a locked table and its index, then locks and adds their partitions.
 * Returns false if a lock is not available and "wait" is false.
 */
static bool
add_tree(IndexTree *tree, Oid table, Oid index, LOCKMODE mode, bool wait)
{
	Form_pg_class class = (Form_pg_class) GETSTRUCT(catalog_row(RELOID, table));
	List *child_tables = children_of(table);
	List *child_indexes = children_of(index);
	ListCell *cell;

	tree->tables = lappend_oid(tree->tables, table);
	tree->relations = lappend_oid(tree->relations, table);
	tree->relations = lappend_oid(tree->relations, index);
	tree->relations = list_concat(tree->relations, child_tables);

	if (class->relkind == RELKIND_PARTITIONED_TABLE)
	{
		tree->partitioned = true;
		if (list_length(child_tables) != list_length(child_indexes))
			tree->incomplete_reason = "a partition is not covered by the index";
	}
	else
	{
		add_leaf(tree, table, index);
		if (child_tables != NIL)
			tree->incomplete_reason =
				"the table has inheritance children, which its index does not cover";
		else if (class->relam != HEAP_TABLE_AM_OID)
			tree->incomplete_reason =
				"the table does not use the heap access method";
	}

	if (citus_manages_table(table))
		tree->incomplete_reason = "Citus keeps the table's rows in shards";

	foreach (cell, child_indexes)
	{
		Oid child = IndexGetRelation(lfirst_oid(cell), false);

		if (wait)
			LockRelationOid(child, mode);
		else if (!ConditionalLockRelationOid(child, mode))
			return false;

		/* It may have been reindexed concurrently while we waited. */
		if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(lfirst_oid(cell))))
		{
			tree->relations = lappend_oid(tree->relations, lfirst_oid(cell));
			tree->incomplete_reason =
				"a partition's index has just been replaced";
		}
		else if (!add_tree(tree, child, lfirst_oid(cell), mode, wait))
			return false;
	}
	return true;
}

/*
 * Returns the index's tree, palloc'd.  The caller has locked the root table,
 * and this locks the partitions' tables in "mode".  Returns NULL if that would
 * mean waiting and "wait" is false.
 */
IndexTree *
index_tree_load(const IndexDef *def, LOCKMODE mode, bool wait)
{
	IndexTree *tree = palloc0(sizeof(IndexTree));

	Assert(relation_is_locked(def->table, mode));

	fingerprint_layout(tree, &def->layout);
	if (!def->valid)
	{
		tree->tables = list_make1_oid(def->table);
		tree->relations = list_make2_oid(def->table, def->index);
		tree->incomplete_reason = "the index is not valid";
		return tree;
	}
	return add_tree(tree, def->table, def->index, mode, wait) ? tree : NULL;
}
