/*
 * key_search.c
 *		Finding the rows that have a key, in all of a table's partitions.
 *
 * The filter only shortens the search.  In any doubt every partition is
 * searched, and one that cannot be is an error.  Each is locked only while it
 * is searched, so that writers cannot fill the lock table.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/backend_cache.h"
#include "base/settings.h"
#include "filter/partition_locate.h"
#include "search/index_probe.h"
#include "unique/key_search.h"

/* Raises the error for a partition that cannot be searched. */
void
key_search_report_uncovered(const IndexDef *def, Oid table)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot check unique constraint \"%s\"", def->name),
			errdetail("The index does not cover partition \"%s\".",
					  get_rel_name(table)));
}

/* Returns false if the search must end, to let its caller wait for the lock. */
static bool
lock_relation(const KeySearch *search, Oid relation)
{
	if (search->locked_table == NULL)
		LockRelationOid(relation, AccessShareLock);
	else if (!ConditionalLockRelationOid(relation, AccessShareLock))
	{
		*search->locked_table = relation;
		return false;
	}
	return true;
}

/* Searches a locked table and index, and unlocks the index. */
static bool
search_leaf(const KeySearch *search, const LeafIndex *leaf)
{
	int column_count = search->def->layout.column_count;
	FoundRow row = {.table = table_open(leaf->table, NoLock)};
	Relation index = index_open(leaf->index, NoLock);
	IndexScanDesc scan = index_beginscan(row.table, index, search->snapshot,
										 NULL, column_count, 0, SO_NONE);
	ScanKeyData conditions[INDEX_MAX_KEYS];
	bool ended = false;

	if (!index->rd_index->indisready)
		key_search_report_uncovered(search->def, leaf->table);
	row.slot = table_slot_create(row.table, NULL);
	index_probe_conditions(search->def, index, search->key, conditions);
	index_rescan(scan, conditions, column_count, NULL, 0);
	while (!ended && index_getnext_tid(scan, ForwardScanDirection) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		row.entry = scan->xs_heaptid;

		/* A dirty snapshot can see several versions in one HOT chain. */
		while (!ended && index_fetch_heap(scan, row.slot))
		{
			ended = search->visit(&row, search->arg);
			if (!scan->xs_heap_continue)
				break;
		}
	}
	ExecDropSingleTupleTableSlot(row.slot);
	index_endscan(scan);
	index_close(index, AccessShareLock);
	table_close(row.table, NoLock);
	return ended;
}

static bool search_table(const KeySearch *search, Oid table);

static bool
search_children(const KeySearch *search, const Partition *parent)
{
	Bitmapset *matches = parent->pruner != NULL
							 ? pruner_match(parent->pruner, search->key)
							 : bms_add_range(NULL, 0, parent->child_count - 1);

	for (int i = -1; (i = bms_next_member(matches, i)) >= 0;)
	{
		if (search_table(search, parent->children[i]))
			return true;
	}
	return false;
}

/* Searches a table and those below it, unless it has left the tree. */
static bool
search_table(const KeySearch *search, Oid table)
{
	const Partition *partition;
	bool ended = false;

	CHECK_FOR_INTERRUPTS();
	if (!lock_relation(search, table))
		return true;
	partition = partition_peek(table, search->def->index);
	if (partition == NULL &&
		SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)))
		partition = partition_fetch(table, search->def->index);

	if (partition != NULL && partition->partitioned)
		ended = search_children(search, partition);
	else if (partition != NULL && partition->leaf != NULL)
		ended = !lock_relation(search, partition->leaf->index) ||
				search_leaf(search, partition->leaf);
	else if (partition != NULL &&
			 list_member_oid(get_partition_ancestors(table),
							 search->def->table))
		key_search_report_uncovered(search->def, table);
	UnlockRelationOid(table, AccessShareLock);
	return ended;
}

/*
 * Sets *leaves to the numbers of those that the filter does not rule out, and
 * returns the map.  Returns NULL if the filter cannot be used.
 */
static const PartitionMap *
locate(const KeySearch *search, List **leaves)
{
	VerdictScope scope = {.cached = cached_filter_of_index(search->def->table,
														   search->def->index),
						  .is_audit = true};
	PartitionMap *map;
	LocatorSlots slots;
	Verdict verdict;

	if (!setting_enabled || scope.cached == NULL || !ActiveSnapshotSet() ||
		search->def->hashing_may_run_query ||
		(map = partition_locate_summary(scope.cached)) == NULL)
		return NULL;
	scope.partitions = &map->summary;
	verdict = verdict_locate(&scope, search->encoder, search->key, &slots);
	if (verdict == FILTER_NOT_USED ||
		(verdict == FILTER_PASSES &&
		 !filter_has_locator(&scope.cached->filter)))
		return NULL;
	*leaves =
		partition_map_leaves(map, verdict == FILTER_PASSES ? &slots : NULL);
	return map;
}

/*
 * Calls the visitor for each row that has the key, and that the snapshot sees.
 * Returns true if the search ended early.  The caller has locked the root
 * table, and holds the cache.  Allocates in the current memory context.
 */
bool
key_search(const KeySearch *search)
{
	uint64 cache_counter = cache_invalidation_counter;
	List *leaves = NIL;
	const PartitionMap *map = locate(search, &leaves);
	ListCell *cell;

	/* A partition may have been created, and written to, since we took our
	 * locks. */
	AcceptInvalidationMessages();
	foreach (cell, leaves)
	{
		if (search_table(search, map->tables[lfirst_int(cell)].leaf.table))
			return true;
	}
	if (map != NULL && cache_counter == cache_invalidation_counter)
		return false;
	return search_table(search, search->def->table);
}
