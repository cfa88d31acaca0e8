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

	/* If valid, older snapshots see rows that the index lacks. */
	TransactionId built_by;

	/* The last to change its catalog rows.  A rewrite changes both. */
	TransactionId table_changed_by;
	TransactionId index_changed_by;
} LeafIndex;

typedef struct IndexTree
{
	List *tables;	 /* the root first, then every partition at any level */
	List *relations; /* all that it depends on */
	List *leaves;
	bool partitioned;

	/* Why a filter cannot stand for all the table's rows, or else NULL */
	const char *incomplete_reason;

	/* Changes with anything that may put entries in without the trigger */
	uint64 fingerprint;
} IndexTree;

/*
 * The caller has locked the root table, and this locks the others alike.
 * Returns NULL if that would mean waiting and "wait" is false.
 */
extern IndexTree *index_tree_load(const IndexDef *def, LOCKMODE mode,
								  bool wait);

#endif /* INDEX_TREE_H */
