/*
 * index_tree.h
 *		The tables and physical indexes behind an index, partitioned or not.
 */
#ifndef INDEX_TREE_H
#define INDEX_TREE_H

#include "storage/lockdefs.h"

#include "base/compat.h"
#include "key/index_def.h"

typedef struct LeafIndex
{
	Oid table;
	Oid index;
	RelFileLocator file; /* of the index */
	double tuples;		 /* in the index, by the last VACUUM or ANALYZE */
	bool unlogged;

	/* Set if indcheckxmin is: older snapshots see rows that the index lacks. */
	TransactionId built_by;

} LeafIndex;

typedef struct IndexTree
{
	List *tables;	 /* the root first, then every partition at any level */
	List *relations; /* OIDs of all tables and indexes it depends on */
	List *leaves;	 /* a LeafIndex for each physical index */
	bool partitioned;

	/* Why a filter could not cover all the table's rows, or else NULL */
	const char *incomplete_reason;

	/* Changes whenever index entries may have been made without the trigger */
	uint64 fingerprint;
} IndexTree;

extern IndexTree *index_tree_load(const IndexDef *def, LOCKMODE mode,
								  bool wait);

#endif /* INDEX_TREE_H */
