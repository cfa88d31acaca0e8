/*
 * index_access.h
 *		Answering for a key that the filter has not ruled out.
 */
#ifndef INDEX_ACCESS_H
#define INDEX_ACCESS_H

#include "lookup/target.h"
#include "search/index_probe.h"

typedef struct IndexAccess
{
	Target *target;
	const VerdictScope *scope;
	KeyEncoder *encoder;
	PartitionList *partitions; /* empty unless the index is partitioned */
	bool needs_planner;

	/* The rest starts out zeroed. */
	const LeafIndex *leaf; /* the index that "probe" has open, or NULL */
	bool has_own_snapshot;
	IndexProbe probe;
} IndexAccess;

extern bool index_access_finds(IndexAccess *access, const Key *key);
extern void index_access_finds_each(IndexAccess *access, const Key *keys,
									int count, bool *found);
extern void index_access_end(IndexAccess *access);

#endif /* INDEX_ACCESS_H */
