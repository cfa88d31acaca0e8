/*
 * partition.h
 *		What a backend remembers of one table in a partition tree.
 */
#ifndef FILTER_PARTITION_H
#define FILTER_PARTITION_H

#include "utils/resowner.h"

#include "filter/cached_filter.h"
#include "filter/partition_prune.h"
#include "filter/snapshot_check.h"

/* Belongs to the backend's cache */
typedef struct Partition
{
	Oid table;
	SnapshotCheck snapshot_check;

	/* cache_invalidation_counter when partition_list.c last locked it */
	uint64 locked_at;
	ResourceOwner locked_by; /* another's lock may be released before ours */

	/* Set there too: a query reads partitions in ascending order of this. */
	double rank;

	/* For a partitioned table */
	bool partitioned;
	int child_count;
	Oid *children; /* in the order of their bounds */
	Oid detaching; /* the one that DETACH CONCURRENTLY is working on, if any */
	TransactionId detached_by; /* the transaction that began that */
	Pruner *pruner;			   /* NULL if any child can hold any key */
	List *key_column_names;	   /* the columns that the partition key reads */

	/* For any other; NULL unless the index covers all its rows */
	LeafIndex *leaf;

	/* What is known about the filter that has this trigger */
	Oid trigger;
	bool has_earlier_query;
	bool held;
	BitsId held_by;
} Partition;

extern Partition *partition_peek(Oid table, Oid root_index);
extern Partition *partition_fetch(Oid table, Oid root_index);

extern bool partition_is_held(const Filter *filter, const LeafIndex *leaf);
extern void partition_identify(Partition *partition,
							   const CachedFilter *cached);
extern bool partition_is_in_filter(Partition *partition,
								   const CachedFilter *cached);

#endif /* FILTER_PARTITION_H */
