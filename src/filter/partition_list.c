/*
 * partition_list.c
 *		Finding and locking the partitions that can hold a key.
 *
 * Like the planner, we go down from the root, prune, and lock only the tables
 * that are left, each before we look at it.  So a lookup waits for no lock, and
 * holds none, that the same query would not.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "storage/lmgr.h"
#include "utils/syscache.h"

#include "base/backend_cache.h"
#include "filter/partition_list.h"

static void
lock_relation(PartitionList *list, Oid relation)
{
	if (!list->has_new_locks)
		list->has_new_locks = !relation_is_locked(relation, AccessShareLock);
	LockRelationOid(relation, AccessShareLock);
}

/* Locks a table and its index.  Returns NULL if the table has been dropped. */
static Partition *
lock_partition(PartitionList *list, Oid table, Oid root_index)
{
	Partition *partition = partition_peek(table, root_index);
	uint64 cache_counter = cache_invalidation_counter;

	if (partition != NULL && partition->locked_at == cache_counter)
		return partition;
	lock_relation(list, table);
	if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)))
		return NULL;
	partition = partition_fetch(table, root_index);
	if (partition->leaf != NULL)
		lock_relation(list, partition->leaf->index);
	partition->locked_at = cache_counter;
	return partition;
}

static void
append_member(PartitionList *list, Partition *partition)
{
	if (list->count == list->capacity)
	{
		Size size = Max(4, 2 * list->count) * sizeof(Partition *);

		list->members = list->members != NULL
							? repalloc(list->members, size)
							: MemoryContextAlloc(list->context, size);
		list->capacity = (int) (size / sizeof(Partition *));
	}
	list->members[list->count++] = partition;
}

/* Locks and adds a table, and those below it that can hold the key. */
static void
add_table(PartitionList *list, Oid table, Oid root_index, const Key *key)
{
	Partition *partition;
	const LeafIndex *leaf;
	Bitmapset *matches;

	CHECK_FOR_INTERRUPTS();
	partition = lock_partition(list, table, root_index);
	if (partition == NULL)
		return;
	append_member(list, partition);
	if (!partition->partitioned)
	{
		leaf = partition->leaf;
		list->needs_planner |= leaf == NULL || leaf_index_is_too_new(leaf) ||
							   (leaf->unlogged && RecoveryInProgress());
		return;
	}

	if (key != NULL && partition->pruner != NULL)
	{
		list->reusable = false;
		matches = pruner_match(partition->pruner, key);
	}
	else
		matches = bms_add_range(NULL, 0, partition->child_count - 1);
	for (int i = -1; (i = bms_next_member(matches, i)) >= 0;)
	{
		if (OidIsValid(partition->children[i]))
			add_table(list, partition->children[i], root_index, key);
		else
		{
			/* A query reads it only if its snapshot precedes the DETACH. */
			list->reusable = false;
			list->needs_planner |=
				XidInMVCCSnapshot(partition->detached_by, GetActiveSnapshot());
		}
	}
}

/*
 * Fills the list with the tables that can hold a key of the partitioned index,
 * or with all for NULL.  Takes AccessShareLock on them and on their indexes.
 * The caller has locked the root table, and holds the cache.  Allocates in the
 * current memory context.
 */
void
partition_list_fill(PartitionList *list, const IndexDef *def, const Key *key)
{
	uint64 cache_counter;

	Assert(cache_held_at_level > 0);

	if (list->reusable && list->cache_counter == cache_invalidation_counter)
		return;

	/*
	 * Waiting for a lock may have outdated the tables that we passed before.  A
	 * pass that held all its locks from the start is final whatever was
	 * invalidated, or frequent DDL elsewhere could keep us here for ever.  To
	 * save time, the first pass does not check which locks it held.
	 */
	for (bool first = true;; first = false)
	{
		cache_counter = cache_invalidation_counter;
		*list = (PartitionList){.context = list->context,
								.capacity = list->capacity,
								.members = list->members,
								.reusable = true,
								.has_new_locks = first};
		add_table(list, def->table, def->index, key);
		if (cache_counter == cache_invalidation_counter || !list->has_new_locks)
			break;
	}
	list->cache_counter = cache_counter;
}

/* True if partition_filter_is_built() is, for every partition in the list. */
bool
partition_list_is_built(const PartitionList *list, CachedFilter *cached)
{
	for (int i = 0; i < list->count; i++)
	{
		if (!list->members[i]->partitioned &&
			!partition_filter_is_built(list->members[i], cached))
			return false;
	}
	return true;
}

/* True if the filter holds the key of every visible row of these tables. */
bool
partition_list_is_ready(PartitionList *list, CachedFilter *cached)
{
	bool lasts = true;

	if (list->ready && list->ready_bits == filter_bits_id(&cached->filter))
		return true;
	if (list->needs_planner)
		return false;
	for (int i = 0; i < list->count; i++)
	{
		Partition *partition = list->members[i];

		if (!partition->partitioned &&
			!partition_filter_is_ready(partition, cached))
			return false;
		lasts &= !partition->has_earlier_query;
	}
	list->ready = lasts;
	list->ready_bits = filter_bits_id(&cached->filter);
	return true;
}

/*
 * True if the snapshot is too old to read the rows of a partition in the list,
 * because of a migration.  The root table is for the caller to check.
 */
bool
partition_list_was_migrated_since(const PartitionList *list, Snapshot snapshot)
{
	for (int i = 1; i < list->count; i++)
	{
		Partition *partition = list->members[i];

		if (!snapshot_is_known_good(&partition->snapshot_check, snapshot) &&
			snapshot_misses_partition_migration(&partition->snapshot_check,
												partition->table, snapshot))
			return true;
	}
	return false;
}
