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
#include "access/xlog.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "metadata/held_partitions.h"
#include "shmem/filter_access.h"

static bool
has_no_pages(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	bool empty = RelationGetNumberOfBlocks(table) == 0;

	table_close(table, NoLock);
	return empty;
}

/*
 * True if the bits in the handle hold every key of the partition, whose table
 * the caller has locked.
 *
 * An empty partition is listed at once: the bits were in use before we found it
 * empty, so the trigger adds every row to them.  Not so on a standby, where a
 * worker must first tell WAL replay of the index's file.
 */
bool
partition_is_held(const Filter *filter, const LeafIndex *leaf)
{
	BitsId bits = filter_bits_id(filter);

	Assert(relation_is_locked(leaf->table, AccessShareLock));

	if (leaf->id == INVALID_PARTITION_ID)
		return false;
	return partition_set_contains(bits, leaf->id) ||
		   (!RecoveryInProgress() && has_no_pages(leaf->table) &&
			partition_set_add(bits, leaf->id));
}

/*
 * True if the bits in the handle hold all the tree's partitions, or it has
 * none. The caller has locked all its tables.
 */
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
