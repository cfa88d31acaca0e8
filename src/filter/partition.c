/*
 * partition.c
 *		What a backend remembers of one table in a partition tree.
 *
 * Each table has a cache entry of its own, so a change to one partition costs
 * nothing for the others.  Nothing here takes a lock on a table or an index.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/backend_cache.h"
#include "base/catalog.h"
#include "filter/partition.h"

/* Notes the child that is being detached; a table can have only one. */
static void
find_detaching_child(Partition *partition)
{
	ListCell *cell;

	foreach (cell, catalog_children(partition->table, NULL))
	{
		HeapTuple row = lfirst(cell);
		Form_pg_inherits link = catalog_form(row);

		if (link->inhdetachpending)
		{
			partition->detaching = link->inhrelid;
			partition->detached_by = HeapTupleHeaderGetXmin(row->t_data);
		}
	}
}

static List *
key_column_names(Relation table)
{
	List *names = NIL;
	bool in_expression;

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Bitmapset *column =
			bms_make_singleton(i + 1 - FirstLowInvalidHeapAttributeNumber);

		if (has_partition_attrs(table, column, &in_expression))
			names = lappend(
				names,
				pstrdup(NameStr(
					TupleDescAttr(RelationGetDescr(table), i)->attname)));
	}
	return names;
}

static void
load_children(Partition *partition, Oid index)
{
	Relation table = table_open(partition->table, NoLock);
	IndexDef *def = index_def_load(index);
	PartitionDesc partitions = RelationGetPartitionDesc(table, false);

	partition->child_count = partitions->nparts;
	partition->children = palloc(partitions->nparts * sizeof(Oid));
	for (int i = 0; i < partitions->nparts; i++)
		partition->children[i] = partitions->oids[i];
	if (partitions->detached_exist)
		find_detaching_child(partition);
	if (def != NULL)
		partition->pruner = pruner_create(table, partitions, def);
	partition->key_column_names = key_column_names(table);
	table_close(table, NoLock);
}

/* The CacheLoader that builds a Partition.  It opens no leaf, which is slow. */
static void *
load_partition(Oid relid, Oid root_index, List **relations)
{
	Partition *partition = palloc0(sizeof(Partition));
	Oid index = index_tree_find_index(relid, root_index);

	partition->table = relid;
	partition->snapshot_check.context = CurrentMemoryContext;
	partition->partitioned =
		get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;
	if (partition->partitioned)
		load_children(partition, index);
	else if (OidIsValid(index) && index_tree_check_table(relid) == NULL)
		partition->leaf = index_tree_load_leaf(relid, index);

	*relations = list_make2_oid(relid, index);
	return partition;
}

/* Like partition_fetch(), but needs no lock, and returns NULL if not cached. */
Partition *
partition_peek(Oid table, Oid root_index)
{
	return cache_peek(load_partition, table, root_index);
}

/*
 * Returns the Partition for a locked table.  That is the table of the
 * partitioned index "root_index", or any table below it.
 */
Partition *
partition_fetch(Oid table, Oid root_index)
{
	Assert(relation_is_locked(table, AccessShareLock));
	return cache_fetch(load_partition, table, root_index);
}

/* False also if the table is gone, or somebody else has locked it. */
static bool
has_no_pages(Oid relid)
{
	Relation table;
	bool empty = false;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return false;
	if ((table = try_table_open(relid, NoLock)) != NULL)
	{
		empty = RelationGetNumberOfBlocks(table) == 0;
		table_close(table, NoLock);
	}
	UnlockRelationOid(relid, AccessShareLock);
	return empty;
}

/*
 * True if the bits in the handle hold every key of a partition.  One that was
 * attached, rewritten or reindexed since the build has a new identifier, and is
 * not held until a worker has added its keys.  Waits for no lock.
 *
 * An empty partition is listed at once: the bits were in use before we found it
 * empty, so the trigger adds every row to them.  Not so on a standby, where a
 * worker must first tell WAL replay of the index's file.  Nor in a transaction
 * that has written, which may have made that file: see write/row_counts.c.
 */
bool
partition_is_held(const Filter *filter, const LeafIndex *leaf)
{
	BitsId bits = filter_bits_id(filter);

	if (leaf->id == INVALID_PARTITION_ID)
		return false;
	return partition_set_contains(bits, leaf->id) ||
		   (!RecoveryInProgress() &&
			!TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
			has_no_pages(leaf->table) &&
			partition_set_add(bits, leaf_index_as_held(leaf)));
}

/* Sets leaf->id and has_earlier_query of a locked Partition that has a leaf. */
void
partition_identify(Partition *partition, const CachedFilter *cached)
{
	const Registration *registration = cached->eligibility->registration;

	if (likely(partition->trigger == registration->trigger))
		return;
	eligibility_identify_partition(cached->eligibility, partition->leaf);
	partition->has_earlier_query =
		earlier_triggers_may_run_query(registration, partition->table);
	partition->held = false;
	partition->trigger = registration->trigger;
}

/*
 * Like partition_is_held(), for a locked Partition, which remembers the answer.
 * Calls partition_identify().
 */
bool
partition_is_in_filter(Partition *partition, const CachedFilter *cached)
{
	BitsId bits = filter_bits_id(&cached->filter);

	Assert(!partition->partitioned);

	if (partition->leaf == NULL)
		return false;
	partition_identify(partition, cached);
	if (!partition->held || partition->held_by != bits)
		partition->held = partition_is_held(&cached->filter, partition->leaf);
	partition->held_by = bits;
	return partition->held;
}
