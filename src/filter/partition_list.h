/*
 * partition_list.h
 *		Finding and locking the partitions that can hold a key.
 */
#ifndef PARTITION_LIST_H
#define PARTITION_LIST_H

#include "filter/partition.h"

/* Reused from one key to the next; it starts out zeroed but for "context". */
typedef struct PartitionList
{
	MemoryContext context;
	uint64 cache_counter; /* cache_invalidation_counter when it was filled */
	bool reusable;		  /* it is the same for every key and snapshot */
	bool narrowed;		  /* it lacks partitions that the locator ruled out */
	bool has_new_locks;	  /* filling it may have waited for a lock */

	int count;
	int capacity;
	Partition **members; /* each partitioned table before its partitions */

	bool needs_planner; /* probing the members' indexes is not enough */

	/* For verdict.c: the bits that are known to hold all the members */
	bool held;
	BitsId held_by;
	bool has_earlier_query; /* any of them has */

	/* It has no members, and its owner sets the rest: see partition_map.h. */
	bool is_summary;
} PartitionList;

/* One child of a partitioned table */
typedef struct PartitionStep
{
	Oid parent;
	int position; /* in Partition.children */
} PartitionStep;

extern void partition_list_fill(PartitionList *list, const IndexDef *def,
								const Key *key);
extern void partition_list_fill_some(PartitionList *list, const IndexDef *def,
									 const Key *key, const PartitionStep *steps,
									 int step_count);
extern void partition_list_set_one(PartitionList *list, Partition **partition);
extern bool partition_list_was_migrated_since(const PartitionList *list,
											  Snapshot snapshot);

#endif /* PARTITION_LIST_H */
