/*
 * held_partitions.c
 *		Whether a filter holds the keys of a partition.
 *
 * A filter is used for a partition only if shmem/partition_set.c lists it.  One
 * that was attached, rewritten or reindexed since the build has an identifier
 * that is not listed, and its index answers until a worker has added its keys.
 * The other partitions are not affected.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "filter/held_partitions.h"
#include "shmem/filter_access.h"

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
 * True if the bits in the handle hold every key of the partition.  Waits for
 * no lock.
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

/* True if partition_is_held() is, for each of the tree's partitions. */
bool
partitions_are_held(const Filter *filter, const IndexTree *tree)
{
	ListCell *cell;

	foreach (cell, tree->partitioned ? tree->leaves : NIL)
	{
		if (!partition_is_held(filter, lfirst(cell)))
			return false;
	}
	return true;
}
