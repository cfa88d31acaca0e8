/*
 * partition.c
 *		What a backend remembers of one table in a partition tree.
 *
 * Each table has a cache entry of its own, so a change to one partition costs
 * nothing for the others.  Nothing here takes a lock on a table or an index.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "base/backend_cache.h"
#include "base/catalog.h"
#include "filter/partition.h"

/* Notes which children are still attached, and who began to detach another. */
static void
omit_detached_children(Partition *partition)
{
	List *attached = NIL;
	ListCell *cell;

	foreach (cell, catalog_children(partition->table, NULL))
	{
		HeapTuple row = lfirst(cell);
		Form_pg_inherits link = catalog_form(row);

		if (link->inhdetachpending)
			partition->detached_by = HeapTupleHeaderGetXmin(row->t_data);
		else
			attached = lappend_oid(attached, link->inhrelid);
	}
	for (int i = 0; i < partition->child_count; i++)
	{
		if (!list_member_oid(attached, partition->children[i]))
			partition->children[i] = InvalidOid;
	}
}

static void
load_children(Partition *partition, Relation table, Oid index)
{
	IndexDef *def = index_def_load(index);
	PartitionDesc partitions = RelationGetPartitionDesc(table, false);

	partition->child_count = partitions->nparts;
	partition->children = palloc(partitions->nparts * sizeof(Oid));
	for (int i = 0; i < partitions->nparts; i++)
		partition->children[i] = partitions->oids[i];
	if (partitions->detached_exist)
		omit_detached_children(partition);
	if (def != NULL)
		partition->pruner = pruner_create(table, partitions, def);
}

/* The CacheLoader that builds a Partition */
static void *
load_partition(Oid relid, Oid root_index, List **relations)
{
	Partition *partition = palloc0(sizeof(Partition));
	Relation table = table_open(relid, NoLock);
	Oid index = index_tree_find_index(relid, root_index);

	partition->table = relid;
	partition->snapshot_check.context = CurrentMemoryContext;
	partition->partitioned =
		table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	if (partition->partitioned)
		load_children(partition, table, index);
	else if (OidIsValid(index) && index_tree_check_table(relid) == NULL)
		partition->leaf = index_tree_load_leaf(relid, index);
	table_close(table, NoLock);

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

/*
 * Like partition_is_held(), for a locked Partition, which remembers the answer.
 * Also sets partition->has_earlier_query.
 */
bool
partition_is_in_filter(Partition *partition, const CachedFilter *cached)
{
	const Registration *registration = cached->eligibility->registration;
	BitsId bits = filter_bits_id(&cached->filter);

	Assert(!partition->partitioned);

	if (partition->leaf == NULL)
		return false;
	if (unlikely(partition->trigger != registration->trigger))
	{
		eligibility_identify_partition(cached->eligibility, partition->leaf);
		partition->has_earlier_query =
			earlier_triggers_may_run_query(registration, partition->table);
		partition->held = false;
		partition->trigger = registration->trigger;
	}
	if (!partition->held || partition->held_by != bits)
		partition->held = partition_is_held(&cached->filter, partition->leaf);
	partition->held_by = bits;
	return partition->held;
}
