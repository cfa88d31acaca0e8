/*
 * partition_map.h
 *		What a backend remembers of a whole partition tree, without locking it.
 */
#ifndef PARTITION_MAP_H
#define PARTITION_MAP_H

#include "bloom/locator.h"
#include "filter/partition_list.h"

#define NO_TABLE (-1)

/* A table below the root.  Numbers are positions in PartitionMap.tables. */
typedef struct MappedTable
{
	PartitionStep step;
	int parent;		  /* NO_TABLE for the root */
	int next_in_slot; /* another leaf with the same locator_slot() */
	bool partitioned;
	LeafIndex leaf; /* only "table" is set, unless the index covers its rows */
} MappedTable;

/* Belongs to the backend's cache */
typedef struct PartitionMap
{
	Oid root_index;
	Oid trigger;
	Oid locked_table; /* set if somebody's lock on it has cut the load short */

	int table_count;
	int leaf_count;
	MappedTable *tables;
	int first_in_slot[LOCATOR_SLOTS];

	/*
	 * Stands for all the leaves in a VerdictScope.  Its "held" leaves out those
	 * in "unheld", so those must be searched whatever the verdict.
	 */
	PartitionList summary;
	int *unheld;
	int unheld_count;

	LeafIndex newest; /* the last to be too new for a snapshot, if any can be */
	SnapshotCheck snapshot_check;

	/* For the planner */
	List *partitioned_tables;
	Bitmapset
		*pruning_columns; /* partition keys read them; the index does not */
	bool has_foreign_table;
	double tuples;
	LeafIndex largest;
} PartitionMap;

extern PartitionMap *partition_map_fetch(const IndexDef *def);
extern void partition_map_summarize(PartitionMap *map, const Filter *filter);
extern List *partition_map_leaves(const PartitionMap *map,
								  const LocatorSlots *slots);
extern bool partition_map_fits_snapshot(const IndexDef *def, Snapshot snapshot);

#endif /* PARTITION_MAP_H */
