/*
 * partition_map.c
 *		What a backend remembers of a whole partition tree, without locking it.
 *
 * The map leads from the locator's slots to partitions, and knows which
 * partitions the bits do not hold.  A table is locked only while it is read
 * into the map.  Any invalidation of one discards the map, which is then put
 * together again from the Partitions that are still cached.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/backend_cache.h"
#include "filter/partition_map.h"

typedef struct Load
{
	PartitionMap *map;
	const CachedFilter *cached;
	int capacity;
	List *relations;
} Load;

/*
 * Returns a table's Partition, or NULL if the table is gone or locked.  We do
 * not wait, since plain SQL might prune the table.
 */
static Partition *
read_partition(Load *load, Oid table)
{
	Partition *partition = partition_peek(table, load->map->root_index);

	if (partition != NULL &&
		(partition->leaf == NULL || partition->trigger == load->map->trigger))
		return partition;

	if (!ConditionalLockRelationOid(table, AccessShareLock))
	{
		load->map->locked_table = table;
		return NULL;
	}
	partition = SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table))
					? partition_fetch(table, load->map->root_index)
					: NULL;
	if (partition != NULL && partition->leaf != NULL)
		partition_identify(partition, load->cached);
	UnlockRelationOid(table, AccessShareLock);
	return partition;
}

static void
note_leaf(Load *load, int number, const Partition *partition, bool detaching)
{
	PartitionMap *map = load->map;
	LeafIndex *leaf = &map->tables[number].leaf;
	int *first = &map->first_in_slot[locator_slot(partition->table)];

	map->leaf_count++;
	map->tables[number].next_in_slot = *first;
	*first = number;
	if (partition->leaf == NULL)
	{
		map->has_foreign_table |=
			get_rel_relkind(partition->table) == RELKIND_FOREIGN_TABLE;
		return;
	}

	*leaf = *partition->leaf;
	if (detaching)
		leaf->id = INVALID_PARTITION_ID;
	load->relations = lappend_oid(load->relations, leaf->index);
	map->summary.has_earlier_query |= partition->has_earlier_query;
	map->tuples += Max(leaf->tuples, 0);
	if (leaf->tuples > map->largest.tuples)
		map->largest = *leaf;
	if (TransactionIdFollows(leaf->built_by, map->newest.built_by))
		map->newest = *leaf;
}

static void
note_partitioned_table(Load *load, const Partition *partition)
{
	const IndexDef *def = load->cached->def;
	PartitionMap *map = load->map;
	ListCell *cell;

	map->partitioned_tables =
		lappend_oid(map->partitioned_tables, partition->table);
	foreach (cell, partition->key_column_names)
	{
		if (!index_def_reads_column(def, lfirst(cell)))
			map->pruning_columns = bms_add_member(
				map->pruning_columns, get_attnum(def->table, lfirst(cell)));
	}
}

/* Adds the tables below "parent", which has the number "parent_number". */
static void
add_children(Load *load, const Partition *parent, int parent_number,
			 bool detaching)
{
	PartitionMap *map = load->map;

	note_partitioned_table(load, parent);
	load->capacity += parent->child_count;
	map->tables = repalloc(map->tables, load->capacity * sizeof(MappedTable));

	for (int i = 0; i < parent->child_count && !OidIsValid(map->locked_table);
		 i++)
	{
		Oid table = parent->children[i];
		bool is_detaching = detaching || table == parent->detaching;
		const Partition *partition;
		int number;

		CHECK_FOR_INTERRUPTS();
		load->relations = lappend_oid(load->relations, table);
		if ((partition = read_partition(load, table)) == NULL)
			continue;
		number = map->table_count++;
		map->tables[number] =
			(MappedTable){.step = {parent->table, i},
						  .parent = parent_number,
						  .partitioned = partition->partitioned,
						  .leaf.table = table};
		if (partition->partitioned)
			add_children(load, partition, number, is_detaching);
		else
			note_leaf(load, number, partition, is_detaching);
	}
}

/* The CacheLoader that builds a PartitionMap */
static void *
load_map(Oid table, Oid index, List **relations)
{
	Load load = {.cached = cached_filter_of_index(table, index)};
	PartitionMap *map;

	*relations = list_make2_oid(table, index);
	if (load.cached == NULL)
		return NULL;

	map = load.map = palloc0(sizeof(PartitionMap));
	map->root_index = index;
	map->trigger = load.cached->eligibility->registration->trigger;
	map->tables = palloc(0);
	for (int i = 0; i < LOCATOR_SLOTS; i++)
		map->first_in_slot[i] = NO_TABLE;
	add_children(&load, partition_fetch(table, index), NO_TABLE, false);

	map->summary.is_summary = true;
	map->unheld = palloc(map->leaf_count * sizeof(int));
	map->snapshot_check.context = CurrentMemoryContext;
	snapshot_remember_present(&map->snapshot_check);
	*relations = list_concat(*relations, load.relations);
	return map;
}

/*
 * Returns the map for a partitioned index, or NULL if it has no filter or a
 * lock is in the way.  The caller has locked its table, and holds the cache.
 */
PartitionMap *
partition_map_fetch(const IndexDef *def)
{
	PartitionMap *map = cache_fetch(load_map, def->table, def->index);

	Assert(cache_held_at_level > 0);

	if (map != NULL && OidIsValid(map->locked_table) &&
		ConditionalLockRelationOid(map->locked_table, AccessShareLock))
	{
		UnlockRelationOid(map->locked_table, AccessShareLock);
		cache_discard(load_map, def->table, def->index);
		map = cache_fetch(load_map, def->table, def->index);
	}
	return map != NULL && !OidIsValid(map->locked_table) ? map : NULL;
}

/*
 * Brings map->summary and map->unheld up to date, for the bits that are in the
 * handle and for this transaction.  Asks for a worker if a partition is
 * missing.
 */
void
partition_map_summarize(PartitionMap *map, const Filter *filter)
{
	PartitionList *summary = &map->summary;
	int kept = 0;

	summary->needs_planner = leaf_index_is_too_new(&map->newest);
	if (unlikely(!summary->held || summary->held_by != filter_bits_id(filter)))
	{
		map->unheld_count = 0;
		for (int i = 0; i < map->table_count; i++)
		{
			if (!map->tables[i].partitioned)
				map->unheld[map->unheld_count++] = i;
		}
	}
	if (likely(map->unheld_count == 0 && summary->held))
		return;

	/* After an error in this loop, the next call starts again. */
	summary->held = false;
	for (int i = 0; i < map->unheld_count; i++)
	{
		if (!partition_is_held(filter, &map->tables[map->unheld[i]].leaf))
			map->unheld[kept++] = map->unheld[i];
	}
	map->unheld_count = kept;
	summary->held = true;
	summary->held_by = filter_bits_id(filter);
	if (kept > 0)
		filter_request_build(filter);
}

/*
 * Lists the numbers of the leaves that the bits do not hold, and of those that
 * have one of these slots.  "slots" may be NULL, and a leaf may be listed
 * twice.
 */
List *
partition_map_leaves(const PartitionMap *map, const LocatorSlots *slots)
{
	List *leaves = NIL;

	for (int i = 0; slots != NULL && i < LOCATOR_SLOTS / 64; i++)
	{
		for (uint64 word = slots->words[i]; word != 0; word &= word - 1)
		{
			int slot = 64 * i + pg_rightmost_one_pos64(word);

			for (int leaf = map->first_in_slot[slot]; leaf != NO_TABLE;
				 leaf = map->tables[leaf].next_in_slot)
				leaves = lappend_int(leaves, leaf);
		}
	}
	for (int i = 0; i < map->unheld_count; i++)
		leaves = lappend_int(leaves, map->unheld[i]);
	return leaves;
}

/* True if a table was migrated since the snapshot, or is being. */
static bool
may_be_migrated(Oid table, Oid root_index, Snapshot snapshot)
{
	Partition *partition = partition_peek(table, root_index);
	bool migrated;

	if (partition != NULL &&
		snapshot_is_known_good(&partition->snapshot_check, snapshot))
		return false;
	if (partition == NULL ||
		!ConditionalLockRelationOid(table, AccessShareLock))
		return true;
	migrated = !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)) ||
			   snapshot_misses_partition_migration(&partition->snapshot_check,
												   table, snapshot);
	UnlockRelationOid(table, AccessShareLock);
	return migrated;
}

/*
 * False if a partition may have been migrated since the snapshot was taken.
 * Rows that the snapshot would see there can then be in any other partition,
 * where it does not.  The root table is for the caller to check.
 */
bool
partition_map_fits_snapshot(const IndexDef *def, Snapshot snapshot)
{
	PartitionMap *map = partition_map_fetch(def);

	if (map == NULL)
		return false;
	if (likely(snapshot_is_known_good(&map->snapshot_check, snapshot)))
		return true;
	for (int i = 0; i < map->table_count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (may_be_migrated(map->tables[i].leaf.table, def->index, snapshot))
			return false;
	}
	snapshot_remember(&map->snapshot_check, snapshot);
	return true;
}
