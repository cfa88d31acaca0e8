/*
 * partition_list.c
 *		Finding and locking the partitions that can hold a key.
 *
 * Like the planner, we go down from the root, prune, and lock only the tables
 * that are left, each before we look at it.  So a lookup waits for no lock, and
 * holds none, that the same query would not.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/syscache.h"

#include "base/backend_cache.h"
#include "base/snapshot_notes.h"
#include "filter/partition_list.h"

/* What stays the same on the way down from the root */
typedef struct Walk
{
	PartitionList *list;
	Oid root_index;
	const Key *key; /* or NULL */

	/* The only children to go to, if list->narrowed */
	const PartitionStep *steps;
	int step_count;
} Walk;

static void
lock_relation(PartitionList *list, Oid relation)
{
	if (!list->has_new_locks)
		list->has_new_locks = !relation_is_locked(relation, AccessShareLock);
	lock_after_snapshot(relation, AccessShareLock);
}

/* Locks a table and its index.  Returns NULL if the table has been dropped. */
static Partition *
lock_partition(PartitionList *list, Oid table, Oid root_index)
{
	Partition *partition = partition_peek(table, root_index);
	uint64 cache_counter = cache_invalidation_counter;

	if (partition != NULL && partition->locked_at == cache_counter &&
		partition->locked_by == CurrentResourceOwner)
		return partition;
	lock_relation(list, table);
	if (partition == NULL || cache_counter != cache_invalidation_counter)
	{
		if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)))
			return NULL;
		partition = partition_fetch(table, root_index);
	}
	if (partition->leaf != NULL)
		lock_relation(list, partition->leaf->index);
	partition->locked_at = cache_counter;
	partition->locked_by = CurrentResourceOwner;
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

static bool
needs_planner(const Partition *partition)
{
	return partition->leaf == NULL || leaf_index_needs_planner(partition->leaf);
}

/* The positions of those children that can hold the key */
static Bitmapset *
match_children(const Walk *walk, const Partition *partition)
{
	Bitmapset *matches = NULL;

	if (!walk->list->narrowed)
		matches = bms_add_range(NULL, 0, partition->child_count - 1);
	for (int i = 0; i < walk->step_count; i++)
	{
		const PartitionStep *step = &walk->steps[i];

		if (step->parent == partition->table &&
			step->position < partition->child_count)
			matches = bms_add_member(matches, step->position);
	}
	if (walk->key == NULL || partition->pruner == NULL)
		return matches;
	walk->list->reusable = false;
	return bms_int_members(matches, pruner_match(partition->pruner, walk->key));
}

/*
 * Locks and adds a table, and those below it that can hold the key.  Their
 * ranks will be from "rank" up to "rank" + "width".
 */
static void
add_table(const Walk *walk, Oid table, double rank, double width)
{
	PartitionList *list = walk->list;
	Partition *partition;
	Bitmapset *matches;

	CHECK_FOR_INTERRUPTS();
	partition = lock_partition(list, table, walk->root_index);
	if (partition == NULL)
		return;
	partition->rank = rank;
	append_member(list, partition);
	if (!partition->partitioned)
	{
		list->needs_planner |= needs_planner(partition);
		return;
	}

	matches = match_children(walk, partition);
	width /= Max(partition->child_count, 1);
	for (int i = -1; (i = bms_next_member(matches, i)) >= 0;)
	{
		if (partition->children[i] == partition->detaching)
		{
			/* A query reads it only if its snapshot precedes the DETACH. */
			list->reusable = false;
			if (!XidInMVCCSnapshot(partition->detached_by, GetActiveSnapshot()))
				continue;
			list->needs_planner = true;
		}
		add_table(walk, partition->children[i], rank + i * width, width);
	}
	bms_free(matches);
}

static void
empty_list(PartitionList *list)
{
	*list = (PartitionList){.context = list->context,
							.capacity = list->capacity,
							.members = list->members};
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
		empty_list(list);
		list->reusable = true;
		list->has_new_locks = first;
		add_table(&(Walk){list, def->index, key, NULL, 0}, def->table, 0, 1);
		if (cache_counter == cache_invalidation_counter || !list->has_new_locks)
			break;
	}
	list->cache_counter = cache_counter;
}

/*
 * Like partition_list_fill(), but goes only to the children in "steps".  The
 * result is good only if cache_invalidation_counter has not changed since those
 * were worked out.
 */
void
partition_list_fill_some(PartitionList *list, const IndexDef *def,
						 const Key *key, const PartitionStep *steps,
						 int step_count)
{
	empty_list(list);
	list->narrowed = true;
	list->has_new_locks = true;
	if (step_count > 0)
		add_table(&(Walk){list, def->index, key, steps, step_count}, def->table,
				  0, 1);
}

/*
 * Fills the list with one partition, which the caller has locked.  It may not
 * be filled in any other way afterwards.
 */
void
partition_list_set_one(PartitionList *list, Partition **partition)
{
	*list = (PartitionList){.count = 1,
							.members = partition,
							.needs_planner = needs_planner(*partition)};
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
