/*
 * index_tree.h
 *		The tables and physical indexes behind an index, partitioned or not.
 */
#ifndef INDEX_TREE_H
#define INDEX_TREE_H

#include "access/transam.h"
#include "access/xlog.h"
#include "storage/lockdefs.h"

#include "base/compat.h"
#include "key/index_def.h"
#include "shmem/partition_set.h"

typedef struct LeafIndex
{
	Oid table;
	Oid index;
	RelFileLocator file; /* of the index */
	double tuples;		 /* in the index, by the last VACUUM or ANALYZE */
	bool unlogged;

	/* Set if indcheckxmin is: older snapshots see rows that the index lacks. */
	TransactionId built_by;

	/* Set by eligibility.c for a partition that a filter may be used for */
	PartitionId id;
} LeafIndex;

typedef struct IndexTree
{
	List *tables;	 /* the root first, then the partitions that were added */
	List *relations; /* OIDs of all tables and indexes it depends on */
	List *leaves;	 /* a LeafIndex for each physical index */
	bool partitioned;

	/* Why a filter could not cover all the table's rows, or else NULL */
	const char *incomplete_reason;

	/* Changes whenever index entries may have been made without the trigger */
	uint64 fingerprint;
} IndexTree;

/* The partition as shmem/partition_set.c records it */
static inline HeldPartition
leaf_index_as_held(const LeafIndex *leaf)
{
	return (HeldPartition){leaf->id, leaf->table, (float4) leaf->tuples};
}

/*
 * True if this transaction may see rows that the index lacks.  This is the
 * planner's test of indcheckxmin.
 */
static inline bool
leaf_index_is_too_new(const LeafIndex *leaf)
{
	return TransactionIdIsValid(leaf->built_by) &&
		   !TransactionIdPrecedes(leaf->built_by, TransactionXmin);
}

/* True if a probe of the index could miss a visible row, or cannot be made. */
static inline bool
leaf_index_needs_planner(const LeafIndex *leaf)
{
	return leaf_index_is_too_new(leaf) ||
		   (leaf->unlogged && RecoveryInProgress());
}

extern IndexTree *index_tree_load_root(const IndexDef *def);
extern LeafIndex *index_tree_add_table(IndexTree *tree, Oid table, Oid index);

/* For one partition at a time */
extern Oid index_tree_find_index(Oid partition, Oid root);
extern LeafIndex *index_tree_load_leaf(Oid table, Oid index);
extern const char *index_tree_check_table(Oid table);

#endif /* INDEX_TREE_H */
